apiVersion: reseat.dev/v1
kind: TestCase
name: the default protections, and the annotation that lifts them
policy:
  profiles:
    - name: p
      pluginConfig:
        - {name: PodLifeTime, args: {maxPodLifeTimeSeconds: 60}}
      plugins:
        deschedule: {enabled: [PodLifeTime]}
cluster:
  nodes: [{name: n1}, {name: n2}]
  pods:
    - {name: bare, node: n1, owner: none}
    - {name: agent, node: n1, owner: DaemonSet/agent}
    - {name: critical, node: n1, priority: 2000000000}
    - {name: scratch, node: n1, spec: {volumes: [{emptyDir: {}}]}}
    - {name: mirror, node: n1, annotations: {kubernetes.io/config.mirror: x}}
    - {name: going, node: n1, terminating: true, annotations: &evict {descheduler.alpha.kubernetes.io/evict: ""}}
    - {name: willing, node: n1, owner: none, annotations: *evict}
expect:
  evicted: [default/willing]
  refused:
    default/bare: NoOwner
    default/agent: DaemonSet
    default/critical: SystemCritical
    default/scratch: LocalStorage
    default/mirror: StaticPod
    default/going: Terminating
---
apiVersion: reseat.dev/v1
kind: TestCase
name: the optional protections
policy:
  profiles:
    - name: p
      pluginConfig:
        - {name: DefaultEvictor, args: {minPodAge: 10m, noEvictionPolicy: Mandatory, priorityThreshold: {name: high}, podProtections: {extraEnabled: [PodsWithPVC, PodsWithResourceClaims], config: {PodsWithPVC: {protectedStorageClasses: [{name: fast}]}}}}}
        - {name: PodLifeTime, args: {maxPodLifeTimeSeconds: 60}}
      plugins:
        deschedule: {enabled: [PodLifeTime]}
cluster:
  nodes: [{name: n1}, {name: n2}]
  pods:
    - {name: young, node: n1, age: 5m}
    - {name: asks, node: n1, annotations: {descheduler.alpha.kubernetes.io/prefer-no-eviction: ""}}
    - {name: high, node: n1, priority: 100}
    - {name: device, node: n1, spec: {resourceClaims: [{name: gpu}]}}
    - {name: slow, node: n1, spec: {volumes: [{persistentVolumeClaim: {claimName: slow}}]}}
    - {name: unknown, node: n1, spec: {volumes: [{persistentVolumeClaim: {claimName: lost}}]}}
  objects:
    - {apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: high}, value: 100}
    - {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: slow}, spec: {storageClassName: slow}}
expect:
  evicted: [default/slow]
  refused:
    default/young: MinPodAge
    default/asks: NoEvictionAnnotation
    default/high: PriorityThreshold
    default/device: ResourceClaims
    default/unknown: VolumeClaim
---
apiVersion: reseat.dev/v1
kind: TestCase
name: a failed pod is no second replica
policy:
  profiles:
    - name: p
      pluginConfig:
        - {name: DefaultEvictor, args: {minReplicas: 2}}
        - {name: PodLifeTime, args: {maxPodLifeTimeSeconds: 60, states: [Running]}}
      plugins:
        deschedule: {enabled: [PodLifeTime]}
cluster:
  nodes: [{name: n1}, {name: n2}]
  pods:
    - {name: solo, node: n1}
    - {name: dead, node: n1, owner: ReplicaSet/solo, phase: Failed}
expect:
  evicted: []
  refused: {default/solo: MinReplicas}
---
apiVersion: reseat.dev/v1
kind: TestCase
name: budgets apply as the Eviction API applies them
policy:
  profiles:
    - name: p
      pluginConfig:
        - {name: PodLifeTime, args: {maxPodLifeTimeSeconds: 60}}
      plugins:
        deschedule: {enabled: [PodLifeTime]}
cluster:
  nodes: [{name: n1}, {name: n2}]
  pods:
    - {name: web, node: n1, replicas: 2, labels: {app: web}}
    - {name: web-pending, node: n1, phase: Pending, labels: {app: web}}
    - {name: sick, node: n1, ready: false, labels: {app: strict}}
    - {name: sick-allowed, node: n1, ready: false, labels: {app: lenient}}
    - {name: lagging, node: n1, labels: {app: lagging}}
    - {name: twice, node: n1, labels: {app: twice}}
  objects:
    - apiVersion: policy/v1
      kind: PodDisruptionBudget
      metadata: {name: web, generation: 1}
      spec: {selector: {matchLabels: {app: web}}}
      status: {observedGeneration: 1, disruptionsAllowed: 1}
    - apiVersion: policy/v1
      kind: PodDisruptionBudget
      metadata: {name: strict, generation: 1}
      spec: {selector: {matchLabels: {app: strict}}}
      status: {observedGeneration: 1, currentHealthy: 0, desiredHealthy: 1}
    - apiVersion: policy/v1
      kind: PodDisruptionBudget
      metadata: {name: lenient, generation: 1}
      spec: {selector: {matchLabels: {app: lenient}}, unhealthyPodEvictionPolicy: AlwaysAllow}
      status: {observedGeneration: 1, currentHealthy: 0, desiredHealthy: 1}
    - apiVersion: policy/v1
      kind: PodDisruptionBudget
      metadata: {name: lagging, generation: 1}
      spec: {selector: {matchLabels: {app: lagging}}}
      status: {observedGeneration: 0, disruptionsAllowed: 5}
    - apiVersion: policy/v1
      kind: PodDisruptionBudget
      metadata: {name: twice, generation: 1}
      spec: {selector: {matchLabels: {app: twice}}}
      status: {observedGeneration: 1, disruptionsAllowed: 5}
    - apiVersion: policy/v1
      kind: PodDisruptionBudget
      metadata: {name: again, generation: 1}
      spec: {selector: {matchLabels: {app: twice}}}
      status: {observedGeneration: 1, disruptionsAllowed: 5}
expect:
  evicted: [default/web-0, default/web-pending, default/sick-allowed]
  refused:
    default/web-1: DisruptionBudget
    default/sick: DisruptionBudget
    default/lagging: DisruptionBudget
    default/twice: DisruptionBudget
---
apiVersion: reseat.dev/v1
kind: TestCase
name: room is promised once, across strategies
policy:
  profiles:
    - name: p
      pluginConfig:
        - {name: DefaultEvictor, args: {nodeFit: true}}
        - {name: RemovePodsHavingTooManyRestarts, args: {podRestartThreshold: 5}}
        - {name: PodLifeTime, args: {maxPodLifeTimeSeconds: 60}}
      plugins:
        deschedule: {enabled: [RemovePodsHavingTooManyRestarts, PodLifeTime]}
cluster:
  nodes: [{name: n1}, {name: n2, cpu: 3}]
  pods:
    - {name: crashing, node: n1, cpu: 2, restarts: 5}
    - {name: old, node: n1, cpu: 2}
expect:
  evicted: [default/crashing]
  refused: {default/old: NoFit}
---
apiVersion: reseat.dev/v1
kind: TestCase
name: a misfit is summed up as the scheduler does it
policy:
  reseat: {nodeFit: true}
  profiles:
    - name: p
      pluginConfig:
        - {name: PodLifeTime, args: {maxPodLifeTimeSeconds: 60}}
      plugins:
        deschedule: {enabled: [PodLifeTime]}
cluster:
  nodes: [{name: n1}, {name: n2, memory: 1Gi}, {name: n3, memory: 1Gi}, {name: n4, taints: ["x:NoSchedule"]}]
  pods:
    - {name: a, node: n1, memory: 2Gi}
expect:
  evicted: []
  says: ["2 lack memory, 1 has an untolerated taint"]
---
apiVersion: reseat.dev/v1
kind: TestCase
name: what fit cannot weigh is named
policy:
  profiles:
    - name: p
      pluginConfig:
        - {name: DefaultEvictor, args: {nodeFit: true}}
        - {name: PodLifeTime, args: {maxPodLifeTimeSeconds: 60}}
      plugins:
        deschedule: {enabled: [PodLifeTime]}
cluster:
  nodes: [{name: n1}, {name: n2}]
  pods:
    - {name: a, node: n1, spec: {schedulerName: volcano}}
expect:
  evicted: [default/a]
  says: [the rules of scheduler volcano]
---
apiVersion: reseat.dev/v1
kind: TestCase
name: the workload cap counts a replica that is down already
policy:
  reseat: {maxUnavailable: 50%}
  profiles:
    - name: p
      pluginConfig:
        - {name: PodLifeTime, args: {maxPodLifeTimeSeconds: 60}}
      plugins:
        deschedule: {enabled: [PodLifeTime]}
cluster:
  nodes: [{name: n1}, {name: n2}]
  pods:
    - {name: web, node: n1, replicas: 3}
    - {name: new, owner: ReplicaSet/web}
expect:
  evicted: [default/web-0]
  refused: {default/web-1: WorkloadCap}
---
apiVersion: reseat.dev/v1
kind: TestCase
name: and one that has not been created yet
policy:
  reseat: {maxUnavailable: 1}
  profiles:
    - name: p
      pluginConfig:
        - {name: PodLifeTime, args: {maxPodLifeTimeSeconds: 60}}
      plugins:
        deschedule: {enabled: [PodLifeTime]}
cluster:
  nodes: [{name: n1}, {name: n2}]
  pods:
    - {name: web, node: n1, replicas: 2, owner: ReplicaSet/web-5d, labels: {pod-template-hash: 5d}}
  objects:
    - {apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 3}}
expect:
  evicted: []
  refused: {default/web-0: WorkloadCap}
---
apiVersion: reseat.dev/v1
kind: TestCase
name: a profile's window takes the policy's time zone
policy:
  reseat:
    windows: {timeZone: Asia/Tokyo}
    profiles: {p: {windows: {forbid: [{days: [Thu], from: 09:00, to: 17:00}]}}}
  profiles:
    - name: p
      pluginConfig:
        - {name: PodLifeTime, args: {maxPodLifeTimeSeconds: 60}}
      plugins:
        deschedule: {enabled: [PodLifeTime]}
cluster:
  nodes: [{name: n1}, {name: n2}]
  pods:
    - {name: a, node: n1}
expect:
  evicted: []
  refused: {default/a: Window}
  says: [Thu 09:00 JST is in a forbidden window]
---
apiVersion: reseat.dev/v1
kind: TestCase
name: a namespace can be paused
policy:
  profiles:
    - name: p
      pluginConfig:
        - {name: PodLifeTime, args: {maxPodLifeTimeSeconds: 60}}
      plugins:
        deschedule: {enabled: [PodLifeTime]}
cluster:
  nodes: [{name: n1}, {name: n2}]
  pods:
    - {name: a, node: n1}
    - {name: b, namespace: shop, node: n1}
  objects:
    - {apiVersion: v1, kind: Namespace, metadata: {name: shop, annotations: {reseat.dev/paused: "true"}}}
expect:
  evicted: [default/a]
  refused: {shop/b: Paused}
---
apiVersion: reseat.dev/v1
kind: TestCase
name: the ceiling counts the last minute's evictions
policy:
  reseat: {maxEvictionsPerMinute: 3}
  profiles:
    - name: p
      pluginConfig:
        - {name: PodLifeTime, args: {maxPodLifeTimeSeconds: 60}}
      plugins:
        deschedule: {enabled: [PodLifeTime]}
cluster:
  nodes: [{name: n1}, {name: n2}]
  pods:
    - {name: a, node: n1, replicas: 3}
  history: {version: 1, moves: [], holds: [], recent: [[1767225500, 9], [1767225570, 2]]}
expect:
  evicted: [default/a-0]
  refused: {default/a-1: RateLimit}
---
apiVersion: reseat.dev/v1
kind: TestCase
name: an observed strategy takes no slot
policy:
  maxNoOfPodsToEvictTotal: 1
  reseat: {plugins: [{name: PodLifeTime, observe: true}]}
  profiles:
    - name: p
      pluginConfig:
        - {name: PodLifeTime, args: {maxPodLifeTimeSeconds: 60}}
        - {name: RemoveFailedPods}
      plugins:
        deschedule: {enabled: [PodLifeTime, RemoveFailedPods]}
cluster:
  nodes: [{name: n1}, {name: n2}]
  pods:
    - {name: a, node: n1, age: 9h}
    - {name: dead, node: n1, phase: Failed}
expect:
  evicted: [default/dead]
  says: [only observed]
---
apiVersion: reseat.dev/v1
kind: TestCase
name: with one Ready node nothing goes
policy:
  profiles:
    - name: p
      pluginConfig:
        - {name: PodLifeTime, args: {maxPodLifeTimeSeconds: 60}}
      plugins:
        deschedule: {enabled: [PodLifeTime]}
cluster:
  nodes: [{name: n1}, {name: n2, ready: false}]
  pods:
    - {name: a, node: n1}
expect:
  evicted: []
  says: [fewer than two nodes are Ready]
---
apiVersion: reseat.dev/v1
kind: TestCase
name: the evict annotation lifts nothing if it says false
policy:
  profiles:
    - name: p
      pluginConfig:
        - {name: PodLifeTime, args: {maxPodLifeTimeSeconds: 1}}
      plugins:
        deschedule: {enabled: [PodLifeTime]}
cluster:
  nodes:
    - {name: n1}
    - {name: n2}
  pods:
    - {name: a, node: n1, owner: none, annotations: {descheduler.alpha.kubernetes.io/evict: "false"}}
    - {name: b, node: n1, owner: none, annotations: {descheduler.alpha.kubernetes.io/evict: "False"}}
    - {name: c, node: n1, owner: none, annotations: {descheduler.alpha.kubernetes.io/evict: "true"}}
    - {name: d, node: n1, owner: none, annotations: {descheduler.alpha.kubernetes.io/evict: ""}}
expect:
  evicted: [default/c, default/d]
  refused: {default/a: NoOwner, default/b: NoOwner}
---
apiVersion: reseat.dev/v1
kind: TestCase
name: a claim that is being deleted keeps its pod, whatever the pod says
policy:
  profiles:
    - name: p
      pluginConfig:
        - {name: PodLifeTime, args: {maxPodLifeTimeSeconds: 1}}
      plugins:
        deschedule: {enabled: [PodLifeTime]}
cluster:
  nodes:
    - {name: n1}
    - {name: n2}
  pods:
    - {name: db, node: n1, annotations: {descheduler.alpha.kubernetes.io/evict: "true"}, spec: {volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]}}
  objects:
    - {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data, deletionTimestamp: "2025-12-31T00:00:00Z"}}
expect:
  evicted: []
  refused: {default/db: ClaimBeingDeleted}
---
apiVersion: reseat.dev/v1
kind: TestCase
name: a terminating namespace takes no eviction
policy:
  profiles:
    - name: p
      pluginConfig:
        - {name: PodLifeTime, args: {maxPodLifeTimeSeconds: 1}}
      plugins:
        deschedule: {enabled: [PodLifeTime]}
cluster:
  nodes:
    - {name: n1}
    - {name: n2}
  pods:
    - {name: web, namespace: old, node: n1}
  objects:
    - {apiVersion: v1, kind: Namespace, metadata: {name: old}, status: {phase: Terminating}}
expect:
  evicted: []
  refused: {old/web: Terminating}
  says: [namespace old is terminating]
---
apiVersion: reseat.dev/v1
kind: TestCase
name: a finished pod needs no room
policy:
  profiles:
    - name: p
      pluginConfig:
        - {name: DefaultEvictor, args: {nodeFit: true}}
        - {name: RemoveFailedPods, args: {}}
      plugins:
        deschedule: {enabled: [RemoveFailedPods]}
cluster:
  nodes:
    - {name: n1}
    - {name: n2, cpu: 1}
  pods:
    - {name: job, node: n1, cpu: 3, phase: Failed}
expect:
  evicted: [default/job]

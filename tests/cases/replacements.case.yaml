apiVersion: reseat.dev/v1
kind: TestCase
name: a pod that runs to completion is not moved, unless it migrates or consents
policy: policies/leave.yaml
cluster:
  nodes:
    - {name: old, taints: ["retiring:NoSchedule"]}
    - {name: new}
  pods:
    - {name: job, node: old, owner: Job/job, spec: {restartPolicy: Never}}
    - {name: step, node: old, owner: Workflow/etl, spec: {restartPolicy: OnFailure}}
    - {name: vm, node: old, owner: VirtualMachineInstance/vm, spec: {restartPolicy: Never}, annotations: {descheduler.alpha.kubernetes.io/request-evict-only: ""}}
    - {name: willing, node: old, owner: Job/willing, spec: {restartPolicy: Never}, annotations: {descheduler.alpha.kubernetes.io/evict: "true"}}
    - {name: web, node: old, spec: {restartPolicy: Always}}
expect:
  evicted: [default/vm, default/web, default/willing]
  refused: {default/job: RunsToCompletion, default/step: RunsToCompletion}
---
apiVersion: reseat.dev/v1
kind: TestCase
name: a policy may opt in to moving it
policy:
  reseat: {evictRunningJobs: true}
  profiles:
    - name: p
      pluginConfig:
        - {name: DefaultEvictor, args: {}}
        - {name: RemovePodsViolatingNodeTaints, args: {}}
      plugins: {deschedule: {enabled: [RemovePodsViolatingNodeTaints]}}
cluster:
  nodes:
    - {name: old, taints: ["retiring:NoSchedule"]}
    - {name: new}
  pods:
    - {name: job, node: old, owner: Job/job, spec: {restartPolicy: Never}}
    - {name: step, node: old, owner: Workflow/etl, spec: {restartPolicy: OnFailure}}
expect:
  evicted: [default/job, default/step]
---
apiVersion: reseat.dev/v1
kind: TestCase
name: a renewal takes it
policy: policies/renew.yaml
cluster:
  nodes:
    - {name: old, taints: ["retiring:NoSchedule"]}
    - {name: new}
  pods:
    - {name: job, node: old, owner: Job/job, spec: {restartPolicy: Never}}
    - {name: step, node: old, owner: Workflow/etl, spec: {restartPolicy: OnFailure}}
expect:
  evicted: [default/job, default/step]
---
apiVersion: reseat.dev/v1
kind: TestCase
name: a strategy that balances takes another pod in its place
policy:
  reseat: {}
  profiles:
    - name: p
      pluginConfig:
        - {name: DefaultEvictor, args: {}}
        - {name: LowNodeUtilization, args: {thresholds: {cpu: 20}, targetThresholds: {cpu: 50}}}
      plugins: {balance: {enabled: [LowNodeUtilization]}}
cluster:
  nodes:
    - {name: n1}
    - {name: n2}
  pods:
    - {name: a-job, node: n1, cpu: 1500m, owner: Job/job, spec: {restartPolicy: Never}}
    - {name: web, node: n1, cpu: 1500m}
expect:
  evicted: [default/web]
---
apiVersion: reseat.dev/v1
kind: TestCase
name: an OrderedReady StatefulSet makes no pod above one that is unready or missing
policy: policies/leave.yaml
cluster:
  nodes:
    - {name: old, taints: ["retiring:NoSchedule"]}
    - {name: new}
  pods:
    - {name: db-0, node: old, owner: StatefulSet/db}
    - {name: db-1, node: new, owner: StatefulSet/db, ready: false}
    - {name: db-2, node: old, owner: StatefulSet/db}
    - {name: gap-1, node: old, owner: StatefulSet/gap}
    - {name: late-5, node: old, owner: StatefulSet/late}
    - {name: late-6, node: old, owner: StatefulSet/late}
    - {name: free-0, node: new, owner: StatefulSet/free, ready: false}
    - {name: free-1, node: old, owner: StatefulSet/free}
  objects:
    - {apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db}, spec: {replicas: 3}}
    - {apiVersion: apps/v1, kind: StatefulSet, metadata: {name: gap}, spec: {replicas: 2}}
    - {apiVersion: apps/v1, kind: StatefulSet, metadata: {name: late}, spec: {replicas: 1, ordinals: {start: 5}}}
    - {apiVersion: apps/v1, kind: StatefulSet, metadata: {name: free}, spec: {replicas: 2, podManagementPolicy: Parallel}}
expect:
  evicted: [default/db-0, default/free-1, default/late-5]
  refused: {default/db-2: NotReplaced, default/gap-1: NotReplaced, default/late-6: NotReplaced}
  says: ["no pod after db-1"]
---
apiVersion: reseat.dev/v1
kind: TestCase
name: a file without the StatefulSet leaves that open, and the plan says so
policy: policies/leave.yaml
cluster:
  nodes:
    - {name: old, taints: ["retiring:NoSchedule"]}
    - {name: new}
  pods:
    - {name: db-0, node: new, owner: StatefulSet/db, ready: false}
    - {name: db-1, node: old, owner: StatefulSet/db}
expect:
  evicted: [default/db-1]
  says: ["whether its StatefulSet waits for a lower ordinal"]
---
apiVersion: reseat.dev/v1
kind: TestCase
name: a quota must take the replacement once the pod has gone
policy: policies/leave.yaml
cluster:
  nodes:
    - {name: old, taints: ["retiring:NoSchedule"]}
    - {name: new}
  pods:
    - {name: web, namespace: full, node: old, cpu: 500m, spec: {priorityClassName: high}}
    - {name: web, namespace: overdrawn, node: old, cpu: 500m, spec: {priorityClassName: high}}
    - {name: web, namespace: counted, node: old, cpu: 500m, spec: {priorityClassName: high}}
    - {name: web, namespace: scoped, node: old, cpu: 500m, spec: {priorityClassName: high}}
    - {name: web, namespace: other-scope, node: old, cpu: 500m, spec: {priorityClassName: high}}
  objects:
    - {apiVersion: v1, kind: ResourceQuota, metadata: {name: q, namespace: full}, spec: {}, status: {hard: {requests.cpu: 500m}, used: {requests.cpu: 500m}}}
    - {apiVersion: v1, kind: ResourceQuota, metadata: {name: q, namespace: overdrawn}, spec: {}, status: {hard: {cpu: 600m}, used: {cpu: "1"}}}
    - {apiVersion: v1, kind: ResourceQuota, metadata: {name: q, namespace: counted}, spec: {}, status: {hard: {pods: "1"}, used: {pods: "2"}}}
    - {apiVersion: v1, kind: ResourceQuota, metadata: {name: q, namespace: scoped}, spec: {scopeSelector: {matchExpressions: [{scopeName: PriorityClass, operator: In, values: [high]}]}}, status: {hard: {pods: "0"}, used: {pods: "1"}}}
    - {apiVersion: v1, kind: ResourceQuota, metadata: {name: q, namespace: other-scope}, spec: {scopes: [BestEffort]}, status: {hard: {pods: "0"}, used: {pods: "1"}}}
expect:
  evicted: [full/web, other-scope/web]
  refused: {overdrawn/web: NotReplaced, counted/web: NotReplaced, scoped/web: NotReplaced}
---
apiVersion: reseat.dev/v1
kind: TestCase
name: replacements that grow share what the quota has left
policy: policies/leave.yaml
cluster:
  nodes:
    - {name: old, taints: ["retiring:NoSchedule"]}
    - {name: new}
  pods:
    - {name: web, node: old, cpu: 1, replicas: 2}
  objects:
    - {apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: web}, spec: {replicas: 2, template: {spec: {restartPolicy: Always, containers: [{name: main, resources: {requests: {cpu: 2}}}]}}}}
    - {apiVersion: v1, kind: ResourceQuota, metadata: {name: q, namespace: default}, spec: {}, status: {hard: {cpu: "3"}, used: {cpu: "2"}}}
expect:
  evicted: [default/web-0]
  refused: {default/web-1: NotReplaced}
---
apiVersion: reseat.dev/v1
kind: TestCase
name: a quota on limits refuses a pod without them, unless a LimitRange gives it some
policy: policies/leave.yaml
cluster:
  nodes:
    - {name: old, taints: ["retiring:NoSchedule"]}
    - {name: new}
  pods:
    - {name: web, namespace: strict, node: old, cpu: 500m}
    - {name: web, namespace: helped, node: old, cpu: 500m}
    - {name: web, namespace: too-generous, node: old, cpu: 500m}
    - {name: web, namespace: bounded, node: old, cpu: 500m}
    - {name: web, namespace: stingy, node: old, cpu: 500m}
  objects:
    - {apiVersion: v1, kind: ResourceQuota, metadata: {name: q, namespace: strict}, spec: {}, status: {hard: {limits.cpu: "4"}, used: {limits.cpu: "0"}}}
    - {apiVersion: v1, kind: ResourceQuota, metadata: {name: q, namespace: helped}, spec: {}, status: {hard: {limits.cpu: "4"}, used: {limits.cpu: "0"}}}
    - {apiVersion: v1, kind: ResourceQuota, metadata: {name: q, namespace: too-generous}, spec: {}, status: {hard: {limits.cpu: "4"}, used: {limits.cpu: "0"}}}
    - {apiVersion: v1, kind: LimitRange, metadata: {name: l, namespace: helped}, spec: {limits: [{type: Container, default: {cpu: 1}}]}}
    - {apiVersion: v1, kind: LimitRange, metadata: {name: l, namespace: too-generous}, spec: {limits: [{type: Container, default: {cpu: 8}}]}}
    - {apiVersion: v1, kind: LimitRange, metadata: {name: l, namespace: bounded}, spec: {limits: [{type: Container, min: {cpu: 1}}]}}
    - {apiVersion: v1, kind: LimitRange, metadata: {name: l, namespace: stingy}, spec: {limits: [{type: Container, default: {cpu: 100m}}]}}
expect:
  evicted: [helped/web]
  refused: {strict/web: NotReplaced, too-generous/web: NotReplaced, bounded/web: NotReplaced, stingy/web: NotReplaced}
  says: ["does not set limits.cpu"]
---
apiVersion: reseat.dev/v1
kind: TestCase
name: a member of a PodGroup goes alone only if its group says that it may
policy: policies/leave.yaml
cluster:
  nodes:
    - {name: old, taints: ["retiring:NoSchedule"]}
    - {name: new}
  pods:
    - {name: all, node: old, replicas: 2, spec: {schedulingGroup: {podGroupName: all}}}
    - {name: single, node: old, replicas: 2, spec: {schedulingGroup: {podGroupName: single}}}
    - {name: unseen, node: old, replicas: 2, spec: {schedulingGroup: {podGroupName: unseen}}}
    - {name: lone, node: old, replicas: 1, spec: {schedulingGroup: {podGroupName: lone}}}
  objects:
    - {apiVersion: scheduling.k8s.io/v1beta1, kind: PodGroup, metadata: {name: all}, spec: {disruptionMode: {all: {}}}}
    - {apiVersion: scheduling.k8s.io/v1beta1, kind: PodGroup, metadata: {name: single}, spec: {disruptionMode: {single: {}}}}
    - {apiVersion: scheduling.k8s.io/v1beta1, kind: PodGroup, metadata: {name: lone}, spec: {disruptionMode: {all: {}}}}
expect:
  evicted: [default/lone-0, default/single-0, default/single-1]
  refused: {default/all-0: PodGroup, default/unseen-0: PodGroup}
---
apiVersion: reseat.dev/v1
kind: TestCase
name: the replacement has its template's rules
policy: policies/steer.yaml
cluster:
  nodes:
    - {name: old, taints: ["retiring:NoSchedule"], labels: {pool: blue}}
    - {name: blue, labels: {pool: blue}}
    - {name: green, labels: {pool: green}}
    - {name: special, labels: {pool: special}, taints: ["special:NoSchedule"]}
  pods:
    - {name: pinned, node: old}
    - {name: moved-0, node: old, owner: StatefulSet/moved, spec: {nodeSelector: {pool: blue}}}
    - {name: kept-0, node: old, owner: StatefulSet/kept, labels: {statefulset.kubernetes.io/pod-name: kept-0}, spec: {nodeSelector: {pool: blue}}}
    - {name: intolerant-0, node: old, owner: StatefulSet/intolerant, spec: {nodeSelector: {pool: special}, tolerations: [{key: special, operator: Exists}]}}
    - {name: lonely-0, node: old, owner: StatefulSet/lonely}
  objects:
    - {apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: pinned}, spec: {template: {spec: {restartPolicy: Always, nodeName: old}}}}
    - {apiVersion: apps/v1, kind: StatefulSet, metadata: {name: moved}, spec: {template: {spec: {restartPolicy: Always, nodeSelector: {pool: green}}}}}
    - {apiVersion: apps/v1, kind: StatefulSet, metadata: {name: kept}, spec: {updateStrategy: {rollingUpdate: {partition: 1}}, template: {spec: {restartPolicy: Always, nodeSelector: {pool: green}}}}}
    - {apiVersion: apps/v1, kind: StatefulSet, metadata: {name: intolerant}, spec: {template: {spec: {restartPolicy: Always, nodeSelector: {pool: special}}}}}
    - {apiVersion: apps/v1, kind: StatefulSet, metadata: {name: lonely}, spec: {template: {spec: {restartPolicy: Always, affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: pool, labelSelector: {matchLabels: {app: absent}}}]}}}}}}
expect:
  evicted: [default/kept-0, default/moved-0]
  destinations: {default/moved-0: green, default/kept-0: blue}
  refused: {default/pinned: NoFit, default/intolerant-0: NoFit, default/lonely-0: NoFit}
---
apiVersion: reseat.dev/v1
kind: TestCase
name: an Argo Rollout is one workload, which wants what its ReplicaSets do
policy:
  reseat: {maxUnavailable: 2}
  profiles:
    - name: p
      pluginConfig:
        - {name: DefaultEvictor, args: {}}
        - {name: RemovePodsViolatingNodeTaints, args: {}}
      plugins: {deschedule: {enabled: [RemovePodsViolatingNodeTaints]}}
cluster:
  nodes:
    - {name: old, taints: ["retiring:NoSchedule"]}
    - {name: new}
  pods:
    - {name: cart-a, node: old, owner: ReplicaSet/cart-a, labels: {rollouts-pod-template-hash: a}}
    - {name: cart-b, node: old, owner: ReplicaSet/cart-b, labels: {rollouts-pod-template-hash: b}}
  objects:
    - {apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: cart-a, ownerReferences: [{kind: Rollout, name: cart, controller: true}]}, spec: {replicas: 2}}
    - {apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: cart-b, ownerReferences: [{kind: Rollout, name: cart, controller: true}]}, spec: {replicas: 1}}
expect:
  evicted: [default/cart-a]
  refused: {default/cart-b: WorkloadCap}
---
apiVersion: reseat.dev/v1
kind: TestCase
name: with surge, a lone replica goes only if it is known that it can be surged
policy: policies/surge.yaml
cluster:
  nodes:
    - {name: old, taints: ["retiring:NoSchedule"]}
    - {name: new}
  pods:
    - {name: web, node: old, owner: ReplicaSet/web-a, labels: {pod-template-hash: a}}
    - {name: unseen, node: old, owner: ReplicaSet/unseen-a, labels: {pod-template-hash: a}}
    - {name: recreated, node: old, owner: ReplicaSet/recreated-a, labels: {pod-template-hash: a}}
    - {name: mounting, node: old, owner: ReplicaSet/mounting-a, labels: {pod-template-hash: a}, spec: {volumes: [{name: v, persistentVolumeClaim: {claimName: unseen}}]}}
    - {name: huge, node: old, owner: ReplicaSet/huge-a, labels: {pod-template-hash: a}, cpu: 9}
  objects:
    - {apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {}}
    - {apiVersion: apps/v1, kind: Deployment, metadata: {name: mounting}, spec: {}}
    - {apiVersion: apps/v1, kind: Deployment, metadata: {name: huge}, spec: {}}
    - {apiVersion: apps/v1, kind: Deployment, metadata: {name: recreated}, spec: {strategy: {type: Recreate}}}
expect:
  evicted: [default/web]
  refused: {default/unseen: MinAvailable, default/recreated: MinAvailable, default/mounting: MinAvailable, default/huge: NoFit}
---
apiVersion: reseat.dev/v1
kind: TestCase
name: a pod whose template names its node stays, even without fit
policy: policies/leave.yaml
cluster:
  nodes: [{name: old, taints: ["retiring:NoSchedule"]}, {name: new}]
  pods: [{name: pinned, node: old}]
  objects:
    - {apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: pinned}, spec: {template: {spec: {nodeName: old}}}}
expect:
  evicted: []
  refused: {default/pinned: NoFit}

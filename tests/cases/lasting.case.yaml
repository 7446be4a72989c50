apiVersion: reseat.dev/v1
kind: TestCase
name: a move that makes a duplicate gives way to one that does not
policy:
  profiles:
    - name: p
      pluginConfig:
        - {name: DefaultEvictor, args: {nodeFit: true}}
        - {name: RemoveDuplicates, args: {}}
        - {name: LowNodeUtilization, args: {thresholds: {cpu: 20}, targetThresholds: {cpu: 50}}}
      plugins:
        balance: {enabled: [RemoveDuplicates, LowNodeUtilization]}
cluster:
  nodes:
    - {name: hot}
    - {name: cold}
  pods:
    - {name: web-0, owner: ReplicaSet/web, node: hot, cpu: 700m}
    - {name: web-1, owner: ReplicaSet/web, node: cold, cpu: 700m}
    - {name: api, node: hot, cpu: 700m, priority: 1}
    - {name: base, node: hot, cpu: 1, priority: 9}
expect:
  evicted: [default/api]
  refused: {default/web-0: WouldBeUndone}
  says: [the scheduler would put it back]
---
apiVersion: reseat.dev/v1
kind: TestCase
name: without nodeFit nothing looks ahead
policy:
  profiles:
    - name: p
      pluginConfig:
        - {name: RemoveDuplicates, args: {}}
        - {name: LowNodeUtilization, args: {thresholds: {cpu: 20}, targetThresholds: {cpu: 50}}}
      plugins:
        balance: {enabled: [RemoveDuplicates, LowNodeUtilization]}
cluster:
  nodes:
    - {name: hot}
    - {name: cold}
  pods:
    - {name: web-0, owner: ReplicaSet/web, node: hot, cpu: 700m}
    - {name: web-1, owner: ReplicaSet/web, node: cold, cpu: 700m}
    - {name: base, node: hot, cpu: 1700m, priority: 9}
expect:
  evicted: [default/web-0]
---
apiVersion: reseat.dev/v1
kind: TestCase
name: a duplicate stays if its only other node would then be emptied
policy:
  profiles:
    - name: p
      pluginConfig:
        - {name: DefaultEvictor, args: {nodeFit: true}}
        - {name: RemoveDuplicates, args: {}}
        - {name: HighNodeUtilization, args: {thresholds: {cpu: 30}}}
      plugins:
        balance: {enabled: [RemoveDuplicates, HighNodeUtilization]}
cluster:
  nodes:
    - {name: n1}
    - {name: n2}
  pods:
    - {name: web, node: n1, cpu: 1, replicas: 2}
    - {name: base, node: n1, cpu: 1500m}
expect:
  evicted: []
  refused: {default/web-1: WouldBeUndone}
  says: [HighNodeUtilization would move it again]
---
apiVersion: reseat.dev/v1
kind: TestCase
name: a preferred node draws the replacement back
policy:
  profiles:
    - name: p
      pluginConfig:
        - {name: DefaultEvictor, args: {nodeFit: true}}
        - {name: RemoveDuplicates, args: {}}
      plugins:
        balance: {enabled: [RemoveDuplicates]}
cluster:
  nodes:
    - {name: n1, labels: {disk: ssd}}
    - {name: n2}
  pods:
    - {name: web, node: n1, replicas: 2, spec: {affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 10, preference: {matchExpressions: [{key: disk, operator: Exists}]}}]}}}}
expect:
  evicted: []
  refused: {default/web-1: WouldBeUndone}
  says: [its own preferences]
---
apiVersion: reseat.dev/v1
kind: TestCase
name: a node that it prefers as much does not
policy:
  profiles:
    - name: p
      pluginConfig:
        - {name: DefaultEvictor, args: {nodeFit: true}}
        - {name: RemoveDuplicates, args: {}}
      plugins:
        balance: {enabled: [RemoveDuplicates]}
cluster:
  nodes:
    - {name: n1, labels: {disk: ssd}}
    - {name: n2, labels: {disk: ssd}}
  pods:
    - {name: web, node: n1, replicas: 2, spec: {affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 10, preference: {matchExpressions: [{key: disk, operator: Exists}]}}]}}}}
expect:
  evicted: [default/web-1]
---
apiVersion: reseat.dev/v1
kind: TestCase
name: a preferred neighbour draws the replacement back
policy:
  profiles:
    - name: p
      pluginConfig:
        - {name: DefaultEvictor, args: {nodeFit: true}}
        - {name: RemoveDuplicates, args: {}}
      plugins:
        balance: {enabled: [RemoveDuplicates]}
cluster:
  nodes:
    - {name: n1}
    - {name: n2}
  pods:
    - {name: db, node: n1, labels: {role: db}}
    - {name: web, node: n1, replicas: 2, spec: {affinity: {podAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 10, podAffinityTerm: {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {role: db}}}}]}}}}
expect:
  evicted: []
  refused: {default/web-1: WouldBeUndone}
---
apiVersion: reseat.dev/v1
kind: TestCase
name: a soft taint on the only other node sends the replacement back
policy:
  profiles:
    - name: p
      pluginConfig:
        - {name: DefaultEvictor, args: {nodeFit: true}}
        - {name: RemoveDuplicates, args: {}}
      plugins:
        balance: {enabled: [RemoveDuplicates]}
cluster:
  nodes:
    - {name: n1}
    - {name: n2, taints: ["spot:PreferNoSchedule"]}
  pods:
    - {name: web, node: n1, replicas: 2}
expect:
  evicted: []
  refused: {default/web-1: WouldBeUndone}
---
apiVersion: reseat.dev/v1
kind: TestCase
name: one soft constraint is not traded for another
policy:
  profiles:
    - name: p
      pluginConfig:
        - {name: DefaultEvictor, args: {nodeFit: true}}
        - {name: RemovePodsViolatingTopologySpreadConstraint, args: {constraints: [ScheduleAnyway]}}
      plugins:
        balance: {enabled: [RemovePodsViolatingTopologySpreadConstraint]}
cluster:
  nodes:
    - {name: n1, zone: a}
    - {name: n2, zone: b}
    - {name: n3, zone: b}
  pods:
    - {name: a, owner: ReplicaSet/web, node: n1, replicas: 3, labels: {app: web}, spec: {topologySpreadConstraints: [{maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: {app: web}}}, {maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: {app: web}}}]}}
    - {name: b, owner: ReplicaSet/web, node: n2, replicas: 2, labels: {app: web}, spec: {topologySpreadConstraints: [{maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: {app: web}}}, {maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: {app: web}}}]}}
    - {name: c, owner: ReplicaSet/web, node: n3, replicas: 1, labels: {app: web}, spec: {topologySpreadConstraints: [{maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: {app: web}}}, {maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: {app: web}}}]}}
expect:
  evicted: []
---
apiVersion: reseat.dev/v1
kind: TestCase
name: protected replicas count towards an even share
policy:
  profiles:
    - name: p
      pluginConfig:
        - {name: DefaultEvictor, args: {minPodAge: 10m}}
        - {name: RemoveDuplicates, args: {}}
      plugins:
        balance: {enabled: [RemoveDuplicates]}
cluster:
  nodes:
    - {name: n1}
    - {name: n2}
  pods:
    - {name: old, owner: ReplicaSet/web, node: n1, replicas: 2}
    - {name: young, owner: ReplicaSet/web, node: n2, replicas: 2, age: 1m}
expect:
  evicted: []
---
apiVersion: reseat.dev/v1
kind: TestCase
name: a duplicate of a protected replica goes
policy:
  profiles:
    - name: p
      pluginConfig:
        - {name: DefaultEvictor, args: {minPodAge: 10m}}
        - {name: RemoveDuplicates, args: {}}
      plugins:
        balance: {enabled: [RemoveDuplicates]}
cluster:
  nodes:
    - {name: n1}
    - {name: n2}
  pods:
    - {name: old, owner: ReplicaSet/web, node: n1}
    - {name: young, owner: ReplicaSet/web, node: n1, age: 1m}
expect:
  evicted: [default/old]
---
apiVersion: reseat.dev/v1
kind: TestCase
name: spread moves only pods that carry the constraint
policy:
  profiles:
    - name: p
      pluginConfig:
        - {name: RemovePodsViolatingTopologySpreadConstraint, args: {}}
      plugins:
        balance: {enabled: [RemovePodsViolatingTopologySpreadConstraint]}
cluster:
  nodes:
    - {name: n1}
    - {name: n2}
  pods:
    - {name: front, node: n1, labels: {app: web}, spec: {topologySpreadConstraints: [{maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: web}}}]}}
    - {name: queue, node: n1, labels: {app: web}, replicas: 3}
expect:
  evicted: [default/front]

apiVersion: reseat.dev/v1
kind: TestCase
name: the fewest pods restore one constraint
policy:
  profiles:
    - name: p
      pluginConfig:
        - {name: RemovePodsViolatingTopologySpreadConstraint}
      plugins:
        balance: {enabled: [RemovePodsViolatingTopologySpreadConstraint]}
cluster:
  nodes: [{name: n1, zone: a}, {name: n2, zone: b}, {name: n3, zone: c}]
  pods:
    - name: a
      node: n1
      replicas: 5
      labels: &web {app: web}
      spec: &spread
        topologySpreadConstraints:
          - {maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: web}}}
    - {name: b, node: n2, replicas: 2, labels: *web, spec: *spread}
expect:
  evicted: [default/a-0, default/a-1]
  says: ["a has 5 of its pods and the emptiest 0, maxSkew 1"]
---
apiVersion: reseat.dev/v1
kind: TestCase
name: protected pods count, and terminating ones do not
policy:
  profiles:
    - name: p
      pluginConfig:
        - {name: RemovePodsViolatingTopologySpreadConstraint}
      plugins:
        balance: {enabled: [RemovePodsViolatingTopologySpreadConstraint]}
cluster:
  nodes: [{name: n1, zone: a}, {name: n2, zone: b}]
  pods:
    - name: kept
      node: n1
      replicas: 2
      owner: none
      labels: &web {app: web}
      spec: &spread
        topologySpreadConstraints:
          - {maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: web}}}
    - {name: free, node: n1, labels: *web, spec: *spread}
    - {name: b, node: n2, labels: *web, spec: *spread}
    - {name: going, node: n2, terminating: true, labels: *web, spec: *spread}
expect:
  evicted: [default/free]
---
apiVersion: reseat.dev/v1
kind: TestCase
name: one move serves two constraints
policy:
  profiles:
    - name: p
      pluginConfig:
        - {name: RemovePodsViolatingTopologySpreadConstraint}
      plugins:
        balance: {enabled: [RemovePodsViolatingTopologySpreadConstraint]}
cluster:
  nodes: [{name: n1, zone: a}, {name: n2, zone: a}, {name: n3, zone: b}, {name: n4, zone: b}]
  pods:
    - name: a
      node: n1
      replicas: 2
      labels: &web {app: web}
      spec: &spread
        topologySpreadConstraints:
          - {maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: web}}}
          - {maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: web}}}
    - {name: b, node: n2, replicas: 2, labels: *web, spec: *spread}
expect:
  evicted: [default/a-0, default/b-0]
---
apiVersion: reseat.dev/v1
kind: TestCase
name: a soft constraint never breaks a hard one, even with the fit check off
policy:
  profiles:
    - name: p
      pluginConfig:
        - {name: RemovePodsViolatingTopologySpreadConstraint, args: {constraints: [DoNotSchedule, ScheduleAnyway], topologyBalanceNodeFit: false}}
      plugins:
        balance: {enabled: [RemovePodsViolatingTopologySpreadConstraint]}
cluster:
  nodes: [{name: n1, zone: a}, {name: n2, zone: b}, {name: n3, zone: b}, {name: n4, zone: b}]
  pods:
    - name: a
      node: n1
      replicas: 2
      labels: &web {app: web}
      spec: &spread
        topologySpreadConstraints:
          - {maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: web}}}
          - {maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: {app: web}}}
    - {name: b, node: n2, labels: *web, spec: *spread}
    - {name: c, node: n3, labels: *web, spec: *spread}
expect:
  evicted: []
  refused: {default/a-0: NoBetterNode}
---
apiVersion: reseat.dev/v1
kind: TestCase
name: a full domain takes no pod
policy:
  profiles:
    - name: p
      pluginConfig:
        - {name: RemovePodsViolatingTopologySpreadConstraint}
      plugins:
        balance: {enabled: [RemovePodsViolatingTopologySpreadConstraint]}
cluster:
  nodes: [{name: n1, zone: a}, {name: n2, zone: b, cpu: 1}]
  pods:
    - name: a
      node: n1
      replicas: 2
      cpu: 2
      labels: &web {app: web}
      spec: &spread
        topologySpreadConstraints:
          - {maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: web}}}
expect:
  evicted: []
  says: ["1 lacks cpu"]
---
apiVersion: reseat.dev/v1
kind: TestCase
name: with the fit check off, a pod goes for the autoscaler to place
policy:
  profiles:
    - name: p
      pluginConfig:
        - {name: RemovePodsViolatingTopologySpreadConstraint, args: {topologyBalanceNodeFit: false}}
      plugins:
        balance: {enabled: [RemovePodsViolatingTopologySpreadConstraint]}
cluster:
  nodes: [{name: n1, zone: a}, {name: n2, zone: b, cpu: 1}]
  pods:
    - name: a
      node: n1
      replicas: 2
      cpu: 2
      labels: &web {app: web}
      spec: &spread
        topologySpreadConstraints:
          - {maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: web}}}
expect:
  evicted: [default/a-0]
---
apiVersion: reseat.dev/v1
kind: TestCase
name: duplicates are spread to an even share
policy:
  profiles:
    - name: p
      pluginConfig:
        - {name: RemoveDuplicates}
      plugins:
        balance: {enabled: [RemoveDuplicates]}
cluster:
  nodes: [{name: n1}, {name: n2}, {name: n3}, {name: n4, cordoned: true}]
  pods:
    - {name: web, node: n1, replicas: 5}
expect:
  evicted: [default/web-2, default/web-3, default/web-4]
  says: ["an even share of 5 over 3 nodes is 2"]
---
apiVersion: reseat.dev/v1
kind: TestCase
name: pods that run other images are no duplicates
policy:
  profiles:
    - name: p
      pluginConfig:
        - {name: RemoveDuplicates}
      plugins:
        balance: {enabled: [RemoveDuplicates]}
cluster:
  nodes: [{name: n1}, {name: n2}]
  pods:
    - {name: a, node: n1, owner: ReplicaSet/web}
    - {name: b, node: n1, owner: ReplicaSet/web, spec: {containers: [{name: main, image: other}]}}
expect:
  evicted: []

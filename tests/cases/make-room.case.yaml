apiVersion: reseat.dev/v1
kind: TestCase
name: the fewest pods make room
policy:
  reseat: {moves: {steer: true}}
  profiles:
    - name: p
      pluginConfig:
        - {name: MakeRoomForPendingPods, args: {}}
      plugins:
        balance: {enabled: [MakeRoomForPendingPods]}
cluster:
  nodes: [{name: n1}, {name: n2}]
  pods:
    - {name: a, node: n1, cpu: 2}
    - {name: b, node: n2, cpu: 1, replicas: 2}
    - {name: big, cpu: 4}
expect:
  evicted: [default/a]
  says: ["in the way of default/big, Pending for 1h"]
---
apiVersion: reseat.dev/v1
kind: TestCase
name: only as many as it takes
policy:
  reseat: {moves: {steer: true}}
  profiles:
    - name: p
      pluginConfig:
        - {name: MakeRoomForPendingPods, args: {}}
      plugins:
        balance: {enabled: [MakeRoomForPendingPods]}
cluster:
  nodes: [{name: n1}, {name: n2}]
  pods:
    - {name: a, node: n1, cpu: 1, replicas: 3}
    - {name: b, node: n2, cpu: 3, owner: none}
    - {name: big, cpu: 2}
expect:
  evicted: [default/a-0]
---
apiVersion: reseat.dev/v1
kind: TestCase
name: an autoscaler has the first turn
policy:
  reseat: {moves: {steer: true}}
  profiles:
    - name: p
      pluginConfig:
        - {name: MakeRoomForPendingPods, args: {}}
      plugins:
        balance: {enabled: [MakeRoomForPendingPods]}
cluster:
  nodes: [{name: n1}, {name: n2}]
  pods:
    - {name: a, node: n1, cpu: 2}
    - {name: b, node: n2, cpu: 1, replicas: 2}
    - {name: big, cpu: 4, age: 20s}
expect:
  evicted: []
  says: [it has waited only 20s]
---
apiVersion: reseat.dev/v1
kind: TestCase
name: the higher priority gets the one place
policy:
  reseat: {moves: {steer: true}}
  profiles:
    - name: p
      pluginConfig:
        - {name: MakeRoomForPendingPods, args: {}}
      plugins:
        balance: {enabled: [MakeRoomForPendingPods]}
cluster:
  nodes: [{name: n1}, {name: n2}]
  pods:
    - {name: a, node: n1, cpu: 2}
    - {name: b, node: n2, cpu: 1, replicas: 2}
    - {name: old, cpu: 4, age: 9h}
    - {name: dear, cpu: 4, priority: 5}
expect:
  evicted: [default/a]
  says: [in the way of default/dear, no moves for default/old]
---
apiVersion: reseat.dev/v1
kind: TestCase
name: among equals the older gets it
policy:
  reseat: {moves: {steer: true}}
  profiles:
    - name: p
      pluginConfig:
        - {name: MakeRoomForPendingPods, args: {}}
      plugins:
        balance: {enabled: [MakeRoomForPendingPods]}
cluster:
  nodes: [{name: n1}, {name: n2}]
  pods:
    - {name: a, node: n1, cpu: 2}
    - {name: b, node: n2, cpu: 1, replicas: 2}
    - {name: new, cpu: 4}
    - {name: old, cpu: 4, age: 9h}
expect:
  evicted: [default/a]
  says: [in the way of default/old]
---
apiVersion: reseat.dev/v1
kind: TestCase
name: a DaemonSet's pod gets room on its own node
policy:
  reseat: {moves: {steer: true}}
  profiles:
    - name: p
      pluginConfig:
        - {name: MakeRoomForPendingPods, args: {}}
      plugins:
        balance: {enabled: [MakeRoomForPendingPods]}
cluster:
  nodes: [{name: n1}, {name: n2}]
  pods:
    - {name: a, node: n1, cpu: 2}
    - {name: b, node: n2, cpu: 1, replicas: 2}
    - {name: agent, owner: DaemonSet/agent, cpu: 3, spec: {affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: [n2]}]}]}}}}}
expect:
  evicted: [default/b-0]
---
apiVersion: reseat.dev/v1
kind: TestCase
name: nothing moves if the cluster lacks the room
policy:
  reseat: {moves: {steer: true}}
  profiles:
    - name: p
      pluginConfig:
        - {name: MakeRoomForPendingPods, args: {}}
      plugins:
        balance: {enabled: [MakeRoomForPendingPods]}
cluster:
  nodes: [{name: n1}, {name: n2}]
  pods:
    - {name: a, node: n1, cpu: 3}
    - {name: b, node: n2, cpu: 3}
    - {name: big, cpu: 2}
expect:
  evicted: []
  says: [fit nowhere else]
---
apiVersion: reseat.dev/v1
kind: TestCase
name: nothing moves for a pod that no node would take
policy:
  reseat: {moves: {steer: true}}
  profiles:
    - name: p
      pluginConfig:
        - {name: MakeRoomForPendingPods, args: {}}
      plugins:
        balance: {enabled: [MakeRoomForPendingPods]}
cluster:
  nodes: [{name: n1}, {name: n2}]
  pods:
    - {name: a, node: n1, cpu: 2}
    - {name: b, node: n2, cpu: 1, replicas: 2}
    - {name: picky, cpu: 3, spec: {nodeSelector: {disk: ssd}}}
    - {name: huge, cpu: 5}
expect:
  evicted: []
  says: ["default/picky: no node would take it", "default/huge: no node would take it"]
---
apiVersion: reseat.dev/v1
kind: TestCase
name: after a refusal it makes room elsewhere
policy:
  reseat: {moves: {steer: true}}
  profiles:
    - name: p
      pluginConfig:
        - {name: MakeRoomForPendingPods, args: {}}
      plugins:
        balance: {enabled: [MakeRoomForPendingPods]}
cluster:
  nodes: [{name: n1}, {name: n2}]
  pods:
    - {name: a, node: n1, cpu: 2, labels: {app: a}}
    - {name: b, node: n2, cpu: 1, replicas: 2}
    - {name: big, cpu: 4}
  objects:
    - {apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: a, namespace: default}, spec: {selector: {matchLabels: {app: a}}}}
expect:
  evicted: [default/b-0, default/b-1]

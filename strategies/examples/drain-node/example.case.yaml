apiVersion: reseat.dev/v1
kind: TestCase
name: pods that each fit alone do not share the room, and leave it to the next node
policy:
  reseat:
    plugins: [{name: DrainNode, source: drain-node.wasm}]
  profiles:
    - name: p
      pluginConfig: [{name: DrainNode, args: {label: drain}}]
      plugins:
        deschedule: {enabled: [DrainNode]}
cluster:
  nodes: [{name: n1, labels: {drain: ""}}, {name: n2, labels: {drain: ""}}, {name: n3}]
  pods:
    - {name: a, node: n1, cpu: 2, replicas: 2}
    - {name: b, node: n2, cpu: 3}
    - {name: base, node: n3, cpu: 1}
expect:
  evicted: [default/b]
  refused: {default/a-1: NoBetterNode}
---
apiVersion: reseat.dev/v1
kind: TestCase
name: a workload's cap keeps the whole node, and is free for the next
policy:
  reseat:
    maxUnavailable: 1
    plugins: [{name: DrainNode, source: drain-node.wasm}]
  profiles:
    - name: p
      pluginConfig: [{name: DrainNode, args: {label: drain}}]
      plugins:
        deschedule: {enabled: [DrainNode]}
cluster:
  nodes: [{name: n1, labels: {drain: ""}}, {name: n2, labels: {drain: ""}}, {name: n3}]
  pods:
    - {name: a, owner: ReplicaSet/web, node: n1, replicas: 2}
    - {name: b, owner: ReplicaSet/web, node: n2}
expect:
  evicted: [default/b]
  refused: {default/a-1: WorkloadCap}
---
apiVersion: reseat.dev/v1
kind: TestCase
name: a node with more pods than its limit loses none
policy:
  maxNoOfPodsToEvictPerNode: 2
  reseat:
    plugins: [{name: DrainNode, source: drain-node.wasm}]
  profiles:
    - name: p
      pluginConfig: [{name: DrainNode, args: {label: drain}}]
      plugins:
        deschedule: {enabled: [DrainNode]}
cluster:
  nodes: [{name: n1, labels: {drain: ""}}, {name: n2, labels: {drain: ""}}, {name: n3}]
  pods:
    - {name: a, node: n1, replicas: 3}
    - {name: b, node: n2, replicas: 2}
    - {name: agent, owner: DaemonSet/agent, node: n2}
expect:
  evicted: [default/b-0, default/b-1]
  says: ["n1 stays as it is: the limit of 2 for its node is reached (NodeLimit)"]

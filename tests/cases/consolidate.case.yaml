apiVersion: reseat.dev/v1
kind: TestCase
name: a node goes whole, and DaemonSet and finished pods do not hold it
policy:
  reseat: {moves: {steer: true}}
  profiles:
    - name: p
      pluginConfig:
        - {name: ConsolidateNodes, args: {maxNodes: 100%}}
      plugins:
        balance: {enabled: [ConsolidateNodes]}
cluster:
  nodes: [{name: n1}, {name: n2}]
  pods:
    - {name: a, node: n1, cpu: 1, replicas: 2}
    - {name: agent, node: n1, owner: DaemonSet/agent}
    - {name: done, node: n1, phase: Succeeded}
    - {name: base, node: n2, cpu: 1, owner: none}
expect:
  evicted: [default/a-0, default/a-1]
---
apiVersion: reseat.dev/v1
kind: TestCase
name: a node whose pods do not all fit loses none
policy:
  reseat: {moves: {steer: true}}
  profiles:
    - name: p
      pluginConfig:
        - {name: ConsolidateNodes, args: {maxNodes: 100%}}
      plugins:
        balance: {enabled: [ConsolidateNodes]}
cluster:
  nodes: [{name: n1}, {name: n2}]
  pods:
    - {name: a, node: n1, cpu: 2, replicas: 2}
    - {name: base, node: n2, cpu: 1, owner: none}
expect:
  evicted: []
  says: [no node can be emptied]
---
apiVersion: reseat.dev/v1
kind: TestCase
name: a protected pod holds its node
policy:
  reseat: {moves: {steer: true}}
  profiles:
    - name: p
      pluginConfig:
        - {name: ConsolidateNodes, args: {maxNodes: 100%}}
      plugins:
        balance: {enabled: [ConsolidateNodes]}
cluster:
  nodes: [{name: n1}, {name: n2}]
  pods:
    - {name: a, node: n1, cpu: 1}
    - {name: bare, node: n1, owner: none}
    - {name: base, node: n2, cpu: 1, owner: none}
expect:
  evicted: []
---
apiVersion: reseat.dev/v1
kind: TestCase
name: among equals the node with fewer pods goes
policy:
  reseat: {moves: {steer: true}}
  profiles:
    - name: p
      pluginConfig:
        - {name: ConsolidateNodes, args: {maxNodes: 100%}}
      plugins:
        balance: {enabled: [ConsolidateNodes]}
cluster:
  nodes: [{name: n1}, {name: n2}]
  pods:
    - {name: a, node: n1, cpu: 500m, replicas: 3}
    - {name: b, node: n2, cpu: 2}
expect:
  evicted: [default/b]
---
apiVersion: reseat.dev/v1
kind: TestCase
name: two small nodes are given up for a large one that was empty
policy:
  reseat: {moves: {steer: true}}
  profiles:
    - name: p
      pluginConfig:
        - {name: ConsolidateNodes, args: {cost: Count, maxNodes: 100%}}
      plugins:
        balance: {enabled: [ConsolidateNodes]}
cluster:
  nodes: [{name: n1}, {name: n2}, {name: large, cpu: 16}]
  pods:
    - {name: a, node: n1, cpu: 3}
    - {name: b, node: n2, cpu: 3}
expect:
  evicted: [default/a, default/b]
---
apiVersion: reseat.dev/v1
kind: TestCase
name: by size they are not
policy:
  reseat: {moves: {steer: true}}
  profiles:
    - name: p
      pluginConfig:
        - {name: ConsolidateNodes, args: {maxNodes: 100%}}
      plugins:
        balance: {enabled: [ConsolidateNodes]}
cluster:
  nodes: [{name: n1}, {name: n2}, {name: large, cpu: 16}]
  pods:
    - {name: a, node: n1, cpu: 3}
    - {name: b, node: n2, cpu: 3}
expect:
  evicted: []
---
apiVersion: reseat.dev/v1
kind: TestCase
name: the dearer node goes, and one without a price stays
policy:
  reseat: {moves: {steer: true}}
  profiles:
    - name: p
      pluginConfig:
        - {name: ConsolidateNodes, args: {cost: {label: price}, maxNodes: 1}}
      plugins:
        balance: {enabled: [ConsolidateNodes]}
cluster:
  nodes: [{name: n1, labels: {price: "0.5"}}, {name: n2, labels: {price: "2"}}, {name: n3}]
  pods:
    - {name: a, node: n1, cpu: 1}
    - {name: b, node: n2, cpu: 1, replicas: 2}
    - {name: c, node: n3, cpu: 1}
expect:
  evicted: [default/b-0, default/b-1]
  says: ["no price, such as n3"]
---
apiVersion: reseat.dev/v1
kind: TestCase
name: by default a tenth of the nodes go in a cycle
policy:
  reseat: {moves: {steer: true}}
  profiles:
    - name: p
      pluginConfig:
        - {name: ConsolidateNodes, args: {}}
      plugins:
        balance: {enabled: [ConsolidateNodes]}
cluster:
  nodes: [{name: n1}, {name: n2}, {name: n3}]
  pods:
    - {name: a, node: n1, cpu: 100m}
    - {name: b, node: n2, cpu: 100m, replicas: 2}
    - {name: c, node: n3, cpu: 100m, replicas: 3}
expect:
  evicted: [default/a]
---
apiVersion: reseat.dev/v1
kind: TestCase
name: only selected nodes go
policy:
  reseat: {moves: {steer: true}}
  profiles:
    - name: p
      pluginConfig:
        - {name: ConsolidateNodes, args: {maxNodes: 100%, nodeSelector: "kubernetes.io/hostname=n2"}}
      plugins:
        balance: {enabled: [ConsolidateNodes]}
cluster:
  nodes: [{name: n1}, {name: n2}]
  pods:
    - {name: a, node: n1, cpu: 1}
    - {name: b, node: n2, cpu: 1, replicas: 2}
expect:
  evicted: [default/b-0, default/b-1]
---
apiVersion: reseat.dev/v1
kind: TestCase
name: no destination is filled past the ceiling
policy:
  reseat: {moves: {steer: true}}
  profiles:
    - name: p
      pluginConfig:
        - {name: ConsolidateNodes, args: {maxNodes: 100%, maxUtilization: 70}}
      plugins:
        balance: {enabled: [ConsolidateNodes]}
cluster:
  nodes: [{name: n1}, {name: n2}]
  pods:
    - {name: a, node: n1, cpu: 2}
    - {name: base, node: n2, cpu: 1, owner: none}
expect:
  evicted: []
---
apiVersion: reseat.dev/v1
kind: TestCase
name: the headroom is kept
policy:
  reseat: {moves: {steer: true}}
  profiles:
    - name: p
      pluginConfig:
        - {name: ConsolidateNodes, args: {maxNodes: 100%, headroom: 30}}
      plugins:
        balance: {enabled: [ConsolidateNodes]}
cluster:
  nodes: [{name: n1}, {name: n2}]
  pods:
    - {name: a, node: n1, cpu: 2}
    - {name: base, node: n2, cpu: 1, owner: none}
expect:
  evicted: []
---
apiVersion: reseat.dev/v1
kind: TestCase
name: a smaller headroom leaves a node to free
policy:
  reseat: {moves: {steer: true}}
  profiles:
    - name: p
      pluginConfig:
        - {name: ConsolidateNodes, args: {maxNodes: 100%, headroom: 25, maxUtilization: 75}}
      plugins:
        balance: {enabled: [ConsolidateNodes]}
cluster:
  nodes: [{name: n1}, {name: n2}]
  pods:
    - {name: a, node: n1, cpu: 2}
    - {name: base, node: n2, cpu: 1, owner: none}
expect:
  evicted: [default/a]
---
apiVersion: reseat.dev/v1
kind: TestCase
name: the autoscalers' opt-outs hold nodes
policy:
  reseat: {moves: {steer: true}}
  profiles:
    - name: p
      pluginConfig:
        - {name: ConsolidateNodes, args: {maxNodes: 100%}}
      plugins:
        balance: {enabled: [ConsolidateNodes]}
cluster:
  nodes: [{name: n1}, {name: n2}, {name: n3}, {name: n6}]
  pods:
    - {name: a, node: n1, annotations: {karpenter.sh/do-not-disrupt: "true"}}
    - {name: b, node: n2, annotations: {cluster-autoscaler.kubernetes.io/safe-to-evict: "false"}}
    - {name: c, node: n3, annotations: {cluster-autoscaler.kubernetes.io/safe-to-evict: "true"}}
    - {name: d, node: n4}
    - {name: e, node: n5}
  objects:
    - {apiVersion: v1, kind: Node, metadata: {name: n4, annotations: {karpenter.sh/do-not-disrupt: "true"}}, spec: {}, status: {allocatable: {cpu: 4, memory: 16Gi, pods: 110}}}
    - {apiVersion: v1, kind: Node, metadata: {name: n5, annotations: {cluster-autoscaler.kubernetes.io/scale-down-disabled: "true"}}, spec: {}, status: {allocatable: {cpu: 4, memory: 16Gi, pods: 110}}}
expect:
  evicted: [default/c]
---
apiVersion: reseat.dev/v1
kind: TestCase
name: a node that an autoscaler or reseat is removing takes no pod
policy:
  reseat: {moves: {steer: true}}
  profiles:
    - name: p
      pluginConfig:
        - {name: ConsolidateNodes, args: {maxNodes: 100%}}
      plugins:
        balance: {enabled: [ConsolidateNodes]}
cluster:
  nodes: [{name: n1}, {name: n2, taints: ["DeletionCandidateOfClusterAutoscaler=1:PreferNoSchedule"]}, {name: n3, taints: ["status-taint.cluster-autoscaler.kubernetes.io/reseat=empty-1767225000:NoSchedule"]}]
  pods:
    - {name: a, node: n1, cpu: 1}
    - {name: base, node: n2, cpu: 1, owner: none}
expect:
  evicted: []
---
apiVersion: reseat.dev/v1
kind: TestCase
name: a rule that the model lacks sends a pod to another node
policy:
  reseat: {moves: {steer: true}}
  profiles:
    - name: p
      pluginConfig:
        - {name: ConsolidateNodes, args: {maxNodes: 100%}}
      plugins:
        balance: {enabled: [ConsolidateNodes]}
cluster:
  nodes: [{name: n1}, {name: n2}, {name: n3}]
  pods:
    - {name: a, owner: ReplicaSet/web, node: n1, labels: {app: web}, spec: {affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: db}}}]}}}}
    - {name: db, node: n3, owner: none, labels: {app: db}}
    - {name: base, node: n2, cpu: 1, owner: none}
expect:
  evicted: [default/a]
---
apiVersion: reseat.dev/v1
kind: TestCase
name: it does not make duplicates for another strategy to undo
policy:
  reseat: {moves: {steer: true}}
  profiles:
    - name: p
      pluginConfig:
        - {name: DefaultEvictor, args: {nodeFit: true}}
        - {name: RemoveDuplicates, args: {}}
        - {name: ConsolidateNodes, args: {maxNodes: 100%}}
      plugins:
        balance: {enabled: [RemoveDuplicates, ConsolidateNodes]}
cluster:
  nodes: [{name: n1}, {name: n2}]
  pods:
    - {name: a, owner: ReplicaSet/web, node: n1}
    - {name: b, owner: ReplicaSet/web, node: n2}
    - {name: base, node: n2, cpu: 1, owner: none}
expect:
  evicted: []
  refused: {default/a: WouldBeUndone}
---
apiVersion: reseat.dev/v1
kind: TestCase
name: it does not empty a node for another strategy to fill
policy:
  reseat: {moves: {steer: true}}
  profiles:
    - name: p
      pluginConfig:
        - {name: LowNodeUtilization, args: {thresholds: {cpu: 20}, targetThresholds: {cpu: 60}}}
        - {name: ConsolidateNodes, args: {maxNodes: 100%}}
      plugins:
        balance: {enabled: [LowNodeUtilization, ConsolidateNodes]}
cluster:
  nodes: [{name: n1}, {name: n2}]
  pods:
    - {name: a, node: n1, cpu: 1500m, priority: 9}
    - {name: b, node: n2, cpu: 500m, replicas: 3}
expect:
  evicted: []
  says: [LowNodeUtilization would]
---
apiVersion: reseat.dev/v1
kind: TestCase
name: a taint is due to be lifted when it is old, or its drain has stopped
policy:
  reseat: {moves: {steer: true}}
  profiles:
    - name: p
      pluginConfig:
        - {name: ConsolidateNodes, args: {maxNodes: 100%}}
      plugins:
        balance: {enabled: [ConsolidateNodes]}
cluster:
  nodes: [{name: n1, taints: ["status-taint.cluster-autoscaler.kubernetes.io/reseat=empty-1767223800:NoSchedule"]}, {name: n2, taints: ["status-taint.cluster-autoscaler.kubernetes.io/reseat=empty-1767225599:NoSchedule"]}, {name: n3, taints: ["status-taint.cluster-autoscaler.kubernetes.io/reseat=empty-1767223801:NoSchedule"]}]
  pods:
    - {name: base, node: n2, cpu: 1, owner: none}
expect:
  evicted: []
  says: ["lifted from 2 nodes, such as n1"]
---
apiVersion: reseat.dev/v1
kind: TestCase
name: a Pending pod opens one emptied node
policy:
  reseat: {moves: {steer: true}}
  profiles:
    - name: p
      pluginConfig:
        - {name: ConsolidateNodes, args: {maxNodes: 100%}}
      plugins:
        balance: {enabled: [ConsolidateNodes]}
cluster:
  nodes: [{name: n1, taints: ["status-taint.cluster-autoscaler.kubernetes.io/reseat=empty-1767225599:NoSchedule"]}, {name: n2, taints: ["status-taint.cluster-autoscaler.kubernetes.io/reseat=empty-1767225599:NoSchedule"]}]
  pods:
    - {name: new, cpu: 2, replicas: 2}
expect:
  evicted: []
  says: ["lifted from 1 node, such as n1"]
---
apiVersion: reseat.dev/v1
kind: TestCase
name: pods that may not be down together leave their node in turns
policy:
  reseat: {moves: {steer: true}, maxUnavailable: 1, minAvailable: 1}
  profiles:
    - name: p
      pluginConfig:
        - {name: ConsolidateNodes, args: {nodeSelector: kubernetes.io/hostname=n1}}
      plugins:
        balance: {enabled: [ConsolidateNodes]}
cluster:
  nodes: [{name: n1}, {name: n2}]
  pods:
    - {name: pair, node: n1, cpu: 100m, replicas: 2}
    - {name: base, node: n2, cpu: 1}
expect:
  evicted: [default/pair-0, default/pair-1]
---
apiVersion: reseat.dev/v1
kind: TestCase
name: nodes that the gate refuses only as a whole do not starve the others
policy:
  reseat: {moves: {steer: true}}
  maxNoOfPodsToEvictPerNamespace: 1
  profiles:
    - name: p
      pluginConfig:
        - {name: ConsolidateNodes, args: {maxNodes: 1}}
      plugins:
        balance: {enabled: [ConsolidateNodes]}
cluster:
  nodes: [{name: n1}, {name: n2}, {name: n3}, {name: n4}, {name: n5}, {name: n6}]
  pods:
    - {name: pair1, node: n1, cpu: 100m, replicas: 2}
    - {name: pair2, node: n2, cpu: 100m, replicas: 2}
    - {name: pair3, node: n3, cpu: 100m, replicas: 2}
    - {name: pair4, node: n4, cpu: 100m, replicas: 2}
    - {name: pair5, node: n5, cpu: 100m, replicas: 2}
    - {name: a, node: n6, cpu: 100m, namespace: a}
    - {name: b, node: n6, cpu: 100m, namespace: b}
    - {name: c, node: n6, cpu: 100m, namespace: c}
expect:
  evicted: [a/a, b/b, c/c]

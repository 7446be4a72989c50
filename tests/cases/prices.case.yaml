apiVersion: reseat.dev/v1
kind: TestCase
name: the dearer node goes, by the row of the table that names the most
policy:
  reseat: {moves: {steer: true}, prices: {currency: EUR, table: [{instanceType: m, perHour: 0.4}, {instanceType: m, capacityType: spot, perHour: 0.1}]}}
  profiles:
    - name: p
      pluginConfig:
        - {name: ConsolidateNodes, args: {maxNodes: 100%}}
      plugins: {balance: {enabled: [ConsolidateNodes]}}
cluster:
  nodes:
    - {name: dear, labels: {node.kubernetes.io/instance-type: m}}
    - {name: cheap, labels: {node.kubernetes.io/instance-type: m, karpenter.sh/capacity-type: spot}}
  pods:
    - {name: a, node: dear, cpu: 1, replicas: 2}
    - {name: b, node: cheap, cpu: 1}
expect:
  evicted: [default/a-0, default/a-1]
---
apiVersion: reseat.dev/v1
kind: TestCase
name: a pod goes to the cheaper of two nodes that stay
policy:
  reseat: {moves: {steer: true}, prices: {currency: EUR, table: [{instanceType: m, perHour: 0.4}, {instanceType: m, capacityType: spot, perHour: 0.1}]}}
  profiles:
    - name: p
      pluginConfig:
        - {name: ConsolidateNodes, args: {maxNodes: 100%}}
      plugins: {balance: {enabled: [ConsolidateNodes]}}
cluster:
  nodes:
    - {name: a-dear, labels: {node.kubernetes.io/instance-type: m}}
    - {name: cheap, labels: {node.kubernetes.io/instance-type: m, karpenter.sh/capacity-type: spot}}
    - {name: going, labels: {node.kubernetes.io/instance-type: m}}
    - {name: z-dear, labels: {node.kubernetes.io/instance-type: m}}
  pods:
    - {name: web, node: going, cpu: 1}
    - {name: a, node: a-dear, cpu: 3, owner: none}
    - {name: b, node: cheap, cpu: 1, owner: none}
    - {name: c, node: z-dear, cpu: 3, owner: none}
expect:
  destinations: {default/web: cheap}
---
apiVersion: reseat.dev/v1
kind: TestCase
name: an empty node is taken into use if it is cheaper
policy:
  reseat: {moves: {steer: true}, prices: {currency: EUR, table: [{instanceType: m, perHour: 0.4}, {instanceType: m, capacityType: spot, perHour: 0.1}]}}
  profiles:
    - name: p
      pluginConfig:
        - {name: ConsolidateNodes, args: {maxNodes: 100%}}
      plugins: {balance: {enabled: [ConsolidateNodes]}}
cluster:
  nodes:
    - {name: dear, labels: {node.kubernetes.io/instance-type: m}}
    - {name: cheap, labels: {node.kubernetes.io/instance-type: m, karpenter.sh/capacity-type: spot}}
  pods:
    - {name: web, node: dear, cpu: 1}
expect:
  evicted: [default/web]
---
apiVersion: reseat.dev/v1
kind: TestCase
name: a node without a price stays
policy:
  reseat: {moves: {steer: true}, prices: {currency: EUR, table: [{instanceType: m, perHour: 0.4}, {instanceType: m, capacityType: spot, perHour: 0.1}]}}
  profiles:
    - name: p
      pluginConfig:
        - {name: ConsolidateNodes, args: {maxNodes: 100%}}
      plugins: {balance: {enabled: [ConsolidateNodes]}}
cluster:
  nodes:
    - {name: odd}
    - {name: dear, labels: {node.kubernetes.io/instance-type: m}}
  pods:
    - {name: web, node: odd}
    - {name: base, node: dear, owner: none}
expect:
  evicted: []
---
apiVersion: reseat.dev/v1
kind: TestCase
name: prices come from OpenCost
policy:
  reseat: {moves: {steer: true}, prices: {query: OpenCost}}
  metricsProviders: [{source: Prometheus, prometheus: {url: "https://prometheus.example"}}]
  profiles:
    - name: p
      pluginConfig:
        - {name: ConsolidateNodes, args: {maxNodes: 100%}}
      plugins: {balance: {enabled: [ConsolidateNodes]}}
cluster:
  nodes:
    - {name: n1}
    - {name: n2}
  pods:
    - {name: a, node: n1, replicas: 2}
    - {name: b, node: n2}
  queries: {OpenCost: {n1: 0.9, n2: 0.1}}
expect:
  evicted: [default/a-0, default/a-1]
---
apiVersion: reseat.dev/v1
kind: TestCase
name: a pod that prefers spot is not packed onto a node on demand
policy: policies/pack.yaml
cluster:
  nodes:
    - {name: dear, labels: {node.kubernetes.io/instance-type: m}}
    - {name: cheap, labels: {node.kubernetes.io/instance-type: m, karpenter.sh/capacity-type: spot}}
  pods:
    - {name: batch, node: cheap, spec: {affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, preference: {matchExpressions: [{key: karpenter.sh/capacity-type, operator: In, values: [spot]}]}}]}}}}
    - {name: base, node: dear, owner: none}
expect:
  evicted: []
---
apiVersion: reseat.dev/v1
kind: TestCase
name: a pod that prefers spot goes there from a node on demand
policy: policies/pack.yaml
cluster:
  nodes:
    - {name: a, labels: {node.kubernetes.io/instance-type: m}}
    - {name: going, labels: {node.kubernetes.io/instance-type: m}}
    - {name: spot, labels: {node.kubernetes.io/instance-type: m, karpenter.sh/capacity-type: spot}}
    - {name: z, labels: {node.kubernetes.io/instance-type: m}}
  pods:
    - {name: batch, node: going, cpu: 1, spec: {affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, preference: {matchExpressions: [{key: karpenter.sh/capacity-type, operator: In, values: [spot]}]}}]}}}}
    - {name: a, node: a, cpu: 3, owner: none}
    - {name: b, node: spot, cpu: 1, owner: none}
    - {name: c, node: z, cpu: 3, owner: none}
expect:
  destinations: {default/batch: spot}
---
apiVersion: reseat.dev/v1
kind: TestCase
name: a preference for spot does not bring all replicas onto one spot node
policy: policies/pack.yaml
cluster:
  nodes:
    - {name: dear, labels: {node.kubernetes.io/instance-type: m}}
    - {name: s1, labels: {node.kubernetes.io/instance-type: m, karpenter.sh/capacity-type: spot}}
    - {name: s2, labels: {node.kubernetes.io/instance-type: m, karpenter.sh/capacity-type: spot}}
  pods:
    - {name: batch-a, node: s1, owner: ReplicaSet/batch, spec: {affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, preference: {matchExpressions: [{key: karpenter.sh/capacity-type, operator: In, values: [spot]}]}}]}}}}
    - {name: batch-b, node: s2, owner: ReplicaSet/batch, spec: {affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, preference: {matchExpressions: [{key: karpenter.sh/capacity-type, operator: In, values: [spot]}]}}]}}}}
    - {name: base, node: dear, owner: none}
expect:
  evicted: []

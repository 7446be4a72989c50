apiVersion: reseat.dev/v1
kind: TestCase
name: cheap pods go until the node is at its target
policy:
  profiles:
    - name: p
      pluginConfig:
        - {name: LowNodeUtilization, args: {thresholds: {cpu: 20}, targetThresholds: {cpu: 50}}}
      plugins:
        balance: {enabled: [LowNodeUtilization]}
cluster:
  nodes: [{name: n1}, {name: n2}]
  pods:
    - {name: dear, node: n1, cpu: 1, priority: 5, replicas: 2}
    - {name: cheap, node: n1, cpu: 1, priority: 1}
expect:
  evicted: [default/cheap]
  says: ["cpu 75%, target 50%"]
---
apiVersion: reseat.dev/v1
kind: TestCase
name: a pod that would overload its target stays under nodeFit
policy:
  profiles:
    - name: p
      pluginConfig:
        - {name: DefaultEvictor, args: {nodeFit: true}}
        - {name: LowNodeUtilization, args: {thresholds: {cpu: 20}, targetThresholds: {cpu: 50}}}
      plugins:
        balance: {enabled: [LowNodeUtilization]}
cluster:
  nodes: [{name: n1}, {name: n2}]
  pods:
    - {name: giant, node: n1, cpu: 3}
expect:
  evicted: []
  refused: {default/giant: NoBetterNode}
  says: [would overload]
---
apiVersion: reseat.dev/v1
kind: TestCase
name: without nodeFit it goes, as upstream has it
policy:
  profiles:
    - name: p
      pluginConfig:
        - {name: LowNodeUtilization, args: {thresholds: {cpu: 20}, targetThresholds: {cpu: 50}}}
      plugins:
        balance: {enabled: [LowNodeUtilization]}
cluster:
  nodes: [{name: n1}, {name: n2}]
  pods:
    - {name: giant, node: n1, cpu: 3}
expect:
  evicted: [default/giant]
---
apiVersion: reseat.dev/v1
kind: TestCase
name: an empty plan names the nearest node
policy:
  profiles:
    - name: p
      pluginConfig:
        - {name: LowNodeUtilization, args: {thresholds: {cpu: 20}, targetThresholds: {cpu: 50}}}
      plugins:
        balance: {enabled: [LowNodeUtilization]}
cluster:
  nodes: [{name: n1}, {name: n2}]
  pods:
    - {name: a, node: n1, cpu: 3}
    - {name: b, node: n2, cpu: 1}
expect:
  evicted: []
  says: ["no node is under the thresholds; the nearest is n2 (cpu 25%, threshold 20%)"]
---
apiVersion: reseat.dev/v1
kind: TestCase
name: deviation thresholds follow the mean
policy:
  profiles:
    - name: p
      pluginConfig:
        - {name: LowNodeUtilization, args: {useDeviationThresholds: true, thresholds: {cpu: 10}, targetThresholds: {cpu: 10}}}
      plugins:
        balance: {enabled: [LowNodeUtilization]}
cluster:
  nodes: [{name: n1}, {name: n2}]
  pods:
    - {name: a, node: n1, cpu: 500m, replicas: 6}
    - {name: b, node: n2, cpu: 1}
expect:
  evicted: [default/a-0, default/a-1]
  says: ["target 60%"]
---
apiVersion: reseat.dev/v1
kind: TestCase
name: measured usage decides, and a silent node is left out
policy:
  metricsProviders: [{source: KubernetesMetrics}]
  profiles:
    - name: p
      pluginConfig:
        - {name: LowNodeUtilization, args: {thresholds: {cpu: 20}, targetThresholds: {cpu: 50}, metricsUtilization: {source: KubernetesMetrics}}}
      plugins:
        balance: {enabled: [LowNodeUtilization]}
cluster:
  nodes: [{name: n1}, {name: n2}, {name: n3}]
  pods:
    - {name: a, node: n1, replicas: 2}
  objects:
    - {apiVersion: metrics.k8s.io/v1beta1, kind: NodeMetrics, metadata: {name: n1}, usage: {cpu: 3, memory: 0}}
    - {apiVersion: metrics.k8s.io/v1beta1, kind: NodeMetrics, metadata: {name: n2}, usage: {cpu: 0, memory: 0}}
    - {apiVersion: metrics.k8s.io/v1beta1, kind: PodMetrics, metadata: {name: a-0}, containers: [{usage: {cpu: 1, memory: 0}}]}
    - {apiVersion: metrics.k8s.io/v1beta1, kind: PodMetrics, metadata: {name: a-1}, containers: [{usage: {cpu: 1, memory: 0}}]}
expect:
  evicted: [default/a-0]
  says: ["left out 1 of 3 nodes that have no sample, such as n3"]
---
apiVersion: reseat.dev/v1
kind: TestCase
name: by a query, one pod goes from each overloaded node
policy:
  metricsProviders: [{source: Prometheus, prometheus: {url: "https://prometheus.example"}}]
  profiles:
    - name: p
      pluginConfig:
        - {name: LowNodeUtilization, args: {thresholds: {MetricResource: 20}, targetThresholds: {MetricResource: 50}, metricsUtilization: {source: Prometheus, prometheus: {query: load}}}}
      plugins:
        balance: {enabled: [LowNodeUtilization]}
cluster:
  nodes: [{name: n1}, {name: n2}]
  pods:
    - {name: a, node: n1, replicas: 3}
  queries: {load: {n1: 0.9, n2: 0.1}}
expect:
  evicted: [default/a-0]
---
apiVersion: reseat.dev/v1
kind: TestCase
name: a bad sample stops only the strategy that needs it
policy:
  metricsProviders: [{source: Prometheus, prometheus: {url: "https://prometheus.example"}}]
  profiles:
    - name: p
      pluginConfig:
        - {name: RemoveFailedPods}
        - {name: LowNodeUtilization, args: {thresholds: {MetricResource: 20}, targetThresholds: {MetricResource: 50}, metricsUtilization: {source: Prometheus, prometheus: {query: load}}}}
      plugins:
        deschedule: {enabled: [RemoveFailedPods]}
        balance: {enabled: [LowNodeUtilization]}
cluster:
  nodes: [{name: n1}, {name: n2}]
  pods:
    - {name: a, node: n1}
    - {name: dead, node: n1, phase: Failed}
  queries: {load: {n1: 7, n2: 0.1}}
expect:
  evicted: [default/dead]
  failure: must be between 0 and 1
---
apiVersion: reseat.dev/v1
kind: TestCase
name: an idle node is emptied into a busy one, unless a pod of an excluded namespace holds it
policy:
  profiles:
    - name: p
      pluginConfig:
        - {name: HighNodeUtilization, args: {thresholds: {cpu: 20}, evictableNamespaces: {exclude: [infra]}}}
      plugins:
        balance: {enabled: [HighNodeUtilization]}
cluster:
  nodes: [{name: n1}, {name: n2}, {name: n3}]
  pods:
    - {name: a, node: n1, cpu: 100m}
    - {name: b, namespace: infra, node: n3, cpu: 100m}
    - {name: beside-b, node: n3, cpu: 100m}
    - {name: c, node: n2, cpu: 2}
expect:
  evicted: [default/a]
---
apiVersion: reseat.dev/v1
kind: TestCase
name: a node without a resource is not idle in it
policy:
  profiles:
    - name: p
      pluginConfig:
        - {name: HighNodeUtilization, args: {thresholds: {example.com/gpu: 30}}}
      plugins:
        balance: {enabled: [HighNodeUtilization]}
cluster:
  nodes:
    - {name: idle, status: {allocatable: {example.com/gpu: 4}}}
    - {name: busy, status: {allocatable: {example.com/gpu: 4}}}
    - {name: plain}
  pods:
    - {name: infer, node: idle, spec: {containers: [{name: main, resources: {requests: {example.com/gpu: 1}}}]}}
    - {name: train, node: busy, spec: {containers: [{name: main, resources: {requests: {example.com/gpu: 2}}}]}}
    - {name: web, node: plain}
expect:
  evicted: [default/infer]
---
apiVersion: reseat.dev/v1
kind: TestCase
name: a resource that no target has keeps only the pods that ask for it
policy:
  profiles:
    - name: p
      pluginConfig:
        - {name: LowNodeUtilization, args: {thresholds: {cpu: 20, example.com/gpu: 20}, targetThresholds: {cpu: 50, example.com/gpu: 50}}}
      plugins:
        balance: {enabled: [LowNodeUtilization]}
cluster:
  nodes:
    - {name: hot, status: {allocatable: {example.com/gpu: 4}}}
    - {name: cold}
  pods:
    - {name: train, node: hot, spec: {containers: [{name: main, resources: {requests: {example.com/gpu: 3}}}]}}
    - {name: web, node: hot, cpu: 1500m, replicas: 2}
expect:
  evicted: [default/web-0]
  refused: {default/train: NoBetterNode}
---
apiVersion: reseat.dev/v1
kind: TestCase
name: nodes are ranked by shares, whatever their size
policy:
  profiles:
    - name: p
      pluginConfig:
        - {name: DefaultEvictor, args: {nodeFit: true}}
        - {name: LowNodeUtilization, args: {thresholds: {cpu: 20}, targetThresholds: {cpu: 50}}}
      plugins:
        balance: {enabled: [LowNodeUtilization]}
cluster:
  nodes:
    - {name: large, cpu: 64}
    - {name: small}
    - {name: idle, cpu: 2}
  pods:
    - {name: fixed, node: large, cpu: 33, memory: 8Gi, priority: 9}
    - {name: a, node: large, cpu: 1}
    - {name: b, node: small, cpu: 1}
    - {name: c, node: small, cpu: 2500m, priority: 9}
expect:
  evicted: [default/b]
---
apiVersion: reseat.dev/v1
kind: TestCase
name: a terminating pod is relief already
policy:
  profiles:
    - name: p
      pluginConfig:
        - {name: LowNodeUtilization, args: {thresholds: {cpu: 20}, targetThresholds: {cpu: 50}}}
      plugins:
        balance: {enabled: [LowNodeUtilization]}
cluster:
  nodes:
    - {name: n1}
    - {name: n2}
  pods:
    - {name: old, node: n1, cpu: 2, terminating: true}
    - {name: web, node: n1, cpu: 1}
expect:
  evicted: []
  says: [no node is over the target]
---
apiVersion: reseat.dev/v1
kind: TestCase
name: a pod that frees none of the overused resource stays
policy:
  profiles:
    - name: p
      pluginConfig:
        - {name: LowNodeUtilization, args: {thresholds: {cpu: 20}, targetThresholds: {cpu: 50}}}
      plugins:
        balance: {enabled: [LowNodeUtilization]}
cluster:
  nodes:
    - {name: n1}
    - {name: n2}
  pods:
    - {name: cache, node: n1, cpu: 0, memory: 1Gi}
    - {name: web, node: n1, cpu: 1, priority: 5, replicas: 3}
expect:
  evicted: [default/web-0]
---
apiVersion: reseat.dev/v1
kind: TestCase
name: a node with a protected pod is not emptied, but one with a DaemonSet pod is
policy:
  profiles:
    - name: p
      pluginConfig:
        - {name: HighNodeUtilization, args: {thresholds: {cpu: 30}}}
      plugins:
        balance: {enabled: [HighNodeUtilization]}
cluster:
  nodes:
    - {name: stuck}
    - {name: free}
    - {name: busy}
  pods:
    - {name: bare, node: stuck, owner: none}
    - {name: a, node: stuck}
    - {name: agent, node: free, owner: DaemonSet/agent}
    - {name: b, node: free}
    - {name: base, node: busy, cpu: 2}
expect:
  evicted: [default/b]
  refused: {default/bare: NoOwner}
  says: [cannot be emptied]
---
apiVersion: reseat.dev/v1
kind: TestCase
name: a node whose pods fit elsewhere only one at a time is not emptied
policy:
  profiles:
    - name: p
      pluginConfig:
        - {name: DefaultEvictor, args: {nodeFit: true}}
        - {name: HighNodeUtilization, args: {thresholds: {cpu: 30}}}
      plugins:
        balance: {enabled: [HighNodeUtilization]}
cluster:
  nodes:
    - {name: n1}
    - {name: n2}
  pods:
    - {name: web, node: n1, cpu: 500m, replicas: 2}
    - {name: base, node: n2, cpu: 3300m}
expect:
  evicted: []
  says: [cannot be emptied]

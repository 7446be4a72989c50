apiVersion: reseat.dev/v1
kind: TestCase
name: a node whose requests are low takes no pod while its real CPU is high
policy: policies/pack.yaml
cluster:
  nodes:
    - {name: n1, usage: {cpu: 200m, memory: 1Gi}}
    - {name: n2, usage: {cpu: 3400m, memory: 1Gi}}
  pods:
    - {name: web, node: n1, cpu: 100m, usage: {cpu: 100m, memory: 100Mi}}
    - {name: base, node: n2, cpu: 1, owner: none}
expect:
  evicted: []
---
apiVersion: reseat.dev/v1
kind: TestCase
name: the same node takes it once it is cool
policy: policies/pack.yaml
cluster:
  nodes:
    - {name: n1, usage: {cpu: 200m, memory: 1Gi}}
    - {name: n2, usage: {cpu: 1400m, memory: 1Gi}}
  pods:
    - {name: web, node: n1, cpu: 100m, usage: {cpu: 100m, memory: 100Mi}}
    - {name: base, node: n2, cpu: 1, owner: none}
expect:
  evicted: [default/web]
---
apiVersion: reseat.dev/v1
kind: TestCase
name: real memory guards a destination too
policy: policies/pack.yaml
cluster:
  nodes:
    - {name: n1, usage: {cpu: 200m, memory: 3Gi}}
    - {name: n2, usage: {cpu: 200m, memory: 13Gi}}
  pods:
    - {name: web, node: n1, usage: {cpu: 100m, memory: 2Gi}}
    - {name: base, node: n2, owner: none}
expect:
  evicted: []
---
apiVersion: reseat.dev/v1
kind: TestCase
name: a policy may allow more
policy:
  reseat: {moves: {steer: true}, maxUsage: {cpu: 100}}
  profiles:
    - name: p
      pluginConfig:
        - {name: ConsolidateNodes, args: {maxNodes: 100%}}
      plugins: {balance: {enabled: [ConsolidateNodes]}}
cluster:
  nodes:
    - {name: n1, usage: {cpu: 200m, memory: 1Gi}}
    - {name: n2, usage: {cpu: 3400m, memory: 1Gi}}
  pods:
    - {name: web, node: n1, cpu: 100m, usage: {cpu: 100m, memory: 100Mi}}
    - {name: base, node: n2, cpu: 1, owner: none}
expect:
  evicted: [default/web]
---
apiVersion: reseat.dev/v1
kind: TestCase
name: or do without usage
policy:
  reseat: {moves: {steer: true}, usage: {source: None}}
  profiles:
    - name: p
      pluginConfig:
        - {name: ConsolidateNodes, args: {maxNodes: 100%}}
      plugins: {balance: {enabled: [ConsolidateNodes]}}
cluster:
  nodes:
    - {name: n1, usage: {cpu: 200m, memory: 1Gi}}
    - {name: n2, usage: {cpu: 3400m, memory: 1Gi}}
  pods:
    - {name: web, node: n1, cpu: 100m, usage: {cpu: 100m, memory: 100Mi}}
    - {name: base, node: n2, cpu: 1, owner: none}
expect:
  evicted: [default/web]
---
apiVersion: reseat.dev/v1
kind: TestCase
name: without usage the plan says that it packs by requests
policy: policies/pack.yaml
cluster:
  nodes:
    - {name: n1}
    - {name: n2}
  pods:
    - {name: web, node: n1}
    - {name: base, node: n2, owner: none}
expect:
  evicted: [default/web]
  says: [packs by requests alone]
---
apiVersion: reseat.dev/v1
kind: TestCase
name: a node that nothing has measured takes no pod, where others are measured
policy: policies/pack.yaml
cluster:
  nodes:
    - {name: n1, usage: {cpu: 200m, memory: 1Gi}}
    - {name: n2}
  pods:
    - {name: web, node: n1, usage: {cpu: 100m, memory: 100Mi}}
    - {name: base, node: n2, owner: none}
expect:
  evicted: []
---
apiVersion: reseat.dev/v1
kind: TestCase
name: a pod without a sample counts as its sibling
policy: policies/pack.yaml
cluster:
  nodes:
    - {name: n1, usage: {cpu: 0, memory: 0}}
    - {name: n2, usage: {cpu: 2, memory: 1Gi}}
  pods:
    - {name: web-new, node: n1, owner: ReplicaSet/web, cpu: 100m}
    - {name: web-old, node: n2, owner: ReplicaSet/web, cpu: 100m, usage: {cpu: 2, memory: 1Gi}}
    - {name: base, node: n2, owner: none, usage: {cpu: 0, memory: 0}}
expect:
  evicted: []
---
apiVersion: reseat.dev/v1
kind: TestCase
name: a pod without a sample or a sibling counts as its requests
policy: policies/pack.yaml
cluster:
  nodes:
    - {name: n1, usage: {cpu: 0, memory: 0}}
    - {name: n2, usage: {cpu: 1, memory: 1Gi}}
  pods:
    - {name: web, node: n1, cpu: 3}
    - {name: base, node: n2, owner: none, usage: {cpu: 1, memory: 1Gi}}
expect:
  evicted: []
---
apiVersion: reseat.dev/v1
kind: TestCase
name: two workloads that peak at the same hour stay apart
policy: policies/pack.yaml
cluster:
  nodes:
    - {name: n1}
    - {name: n2}
  pods:
    - {name: web, node: n1, series: {stepSeconds: 10800, cpuMillicores: [200, 200, 200, 2000, 200, 200, 200, 200]}}
    - {name: base, node: n2, owner: none, series: {stepSeconds: 10800, cpuMillicores: [200, 200, 200, 2000, 200, 200, 200, 200]}}
expect:
  evicted: []
---
apiVersion: reseat.dev/v1
kind: TestCase
name: two that peak at different hours share a node
policy: policies/pack.yaml
cluster:
  nodes:
    - {name: n1}
    - {name: n2}
  pods:
    - {name: web, node: n1, series: {stepSeconds: 10800, cpuMillicores: [200, 200, 200, 2000, 200, 200, 200, 200]}}
    - {name: base, node: n2, owner: none, series: {stepSeconds: 10800, cpuMillicores: [200, 200, 200, 200, 200, 2000, 200, 200]}}
expect:
  evicted: [default/web]
---
apiVersion: reseat.dev/v1
kind: TestCase
name: packing by usage puts a pod where it has the fewest siblings
policy: policies/pack.yaml
cluster:
  nodes:
    - {name: going}
    - {name: n1}
    - {name: n2}
    - {name: n3}
  pods:
    - {name: web, node: going, series: {stepSeconds: 86400, cpuMillicores: [200]}}
    - {name: web-n1, node: n1, replicas: 2, owner: ReplicaSet/web}
    - {name: web-n2, node: n2, replicas: 1, owner: ReplicaSet/web}
    - {name: web-n3, node: n3, replicas: 2, owner: ReplicaSet/web}
    - {name: base-n1, node: n1, owner: none, series: {stepSeconds: 86400, cpuMillicores: [100]}}
    - {name: base-n2, node: n2, owner: none, series: {stepSeconds: 86400, cpuMillicores: [900]}}
    - {name: base-n3, node: n3, owner: none, series: {stepSeconds: 86400, cpuMillicores: [1200]}}
expect:
  evicted: [default/web]
  destinations: {default/web: n2}
---
apiVersion: reseat.dev/v1
kind: TestCase
name: another strategy's pod is steered to the cool node, though the hot one has fewer requests
policy: policies/steer.yaml
cluster:
  nodes:
    - {name: old, taints: ["retiring:NoSchedule"], usage: {cpu: 1, memory: 1Gi}}
    - {name: cool, usage: {cpu: 1, memory: 1Gi}}
    - {name: hot, usage: {cpu: 3, memory: 1Gi}}
  pods:
    - {name: web, node: old, cpu: 100m, usage: {cpu: 1, memory: 1Gi}}
    - {name: a, node: cool, cpu: 3, usage: {cpu: 1, memory: 1Gi}}
    - {name: b, node: hot, cpu: 100m, usage: {cpu: 3, memory: 1Gi}}
expect:
  destinations: {default/web: cool}
---
apiVersion: reseat.dev/v1
kind: TestCase
name: a hot node loses the one pod that cools it
policy: policies/relieve.yaml
cluster:
  nodes:
    - {name: n1}
    - {name: n2}
  pods:
    - {name: base, node: n1, owner: none, series: {stepSeconds: 86400, cpuMillicores: [2000]}}
    - {name: big, node: n1, series: {stepSeconds: 86400, cpuMillicores: [1200]}}
    - {name: small, node: n1, replicas: 3, series: {stepSeconds: 86400, cpuMillicores: [150]}}
expect:
  evicted: [default/big]
  says: [uses 91% of its CPU]
---
apiVersion: reseat.dev/v1
kind: TestCase
name: a spike moves nothing
policy: policies/relieve.yaml
cluster:
  nodes:
    - {name: n1}
    - {name: n2}
  pods:
    - {name: base, node: n1, owner: none, series: {stepSeconds: 86400, cpuMillicores: [2000]}}
    - {name: web, node: n1, series: {cpuMillicores: [500, 500, 500, 500, 500, 1900]}}
expect:
  evicted: []
  says: [not known to last]
---
apiVersion: reseat.dev/v1
kind: TestCase
name: one sample moves nothing
policy: policies/relieve.yaml
cluster:
  nodes:
    - {name: n1, usage: {cpu: 3900m, memory: 1Gi}}
    - {name: n2, usage: {cpu: 0, memory: 0}}
  pods:
    - {name: web, node: n1, replicas: 3, usage: {cpu: 1300m, memory: 100Mi}}
expect:
  evicted: []
  says: [not known to last]
---
apiVersion: reseat.dev/v1
kind: TestCase
name: a series that has ended moves nothing
policy: policies/relieve.yaml
cluster:
  nodes:
    - {name: n1}
    - {name: n2}
  pods:
    - {name: base, node: n1, owner: none, series: {stepSeconds: 86400, cpuMillicores: [2600]}}
    - {name: web, node: n1, series: {cpuMillicores: [1000, 1000, 1000, 1000, null, null, null, null, null, null]}}
expect:
  evicted: []
---
apiVersion: reseat.dev/v1
kind: TestCase
name: a peak that came at this time yesterday is met before it comes
policy: policies/relieve.yaml
cluster:
  nodes:
    - {name: n1}
    - {name: n2}
  pods:
    - {name: base, node: n1, owner: none, series: {stepSeconds: 86400, cpuMillicores: [2000]}}
    - {name: web, node: n1, series: {stepSeconds: 10800, cpuMillicores: [200, 1800, 200, 200, 200, 200, 200, 200, 200]}}
expect:
  evicted: [default/web]
  says: [is expected to use 93% of its CPU]
---
apiVersion: reseat.dev/v1
kind: TestCase
name: a peak that is half a day away can wait
policy: policies/relieve.yaml
cluster:
  nodes:
    - {name: n1}
    - {name: n2}
  pods:
    - {name: base, node: n1, owner: none, series: {stepSeconds: 86400, cpuMillicores: [2000]}}
    - {name: web, node: n1, series: {stepSeconds: 10800, cpuMillicores: [200, 200, 200, 200, 1800, 200, 200, 200]}}
expect:
  evicted: []
  says: [no node is hot]
---
apiVersion: reseat.dev/v1
kind: TestCase
name: a pod goes to the node that stays cool all day, not to the one that is coolest now
policy: policies/relieve.yaml
cluster:
  nodes:
    - {name: n1}
    - {name: nightly}
    - {name: steady}
  pods:
    - {name: base, node: n1, owner: none, series: {stepSeconds: 86400, cpuMillicores: [2600]}}
    - {name: web, node: n1, series: {stepSeconds: 86400, cpuMillicores: [1000]}}
    - {name: a, node: nightly, owner: none, series: {stepSeconds: 10800, cpuMillicores: [100, 100, 100, 100, 2800, 100, 100, 100]}}
    - {name: b, node: steady, owner: none, series: {stepSeconds: 86400, cpuMillicores: [1500]}}
expect:
  evicted: [default/web]
  destinations: {default/web: steady}
---
apiVersion: reseat.dev/v1
kind: TestCase
name: a hot node stays so if every other would turn hot
policy: policies/relieve.yaml
cluster:
  nodes:
    - {name: n1}
    - {name: n2}
  pods:
    - {name: base, node: n1, owner: none, series: {stepSeconds: 86400, cpuMillicores: [2600]}}
    - {name: web, node: n1, series: {stepSeconds: 86400, cpuMillicores: [1000]}}
    - {name: a, node: n2, owner: none, series: {stepSeconds: 86400, cpuMillicores: [2500]}}
expect:
  evicted: []
  says: [1 of 1 hot nodes stay so]
---
apiVersion: reseat.dev/v1
kind: TestCase
name: memory that lasts is relieved too
policy: policies/relieve.yaml
cluster:
  nodes:
    - {name: n1}
    - {name: n2}
  pods:
    - {name: base, node: n1, owner: none, series: {stepSeconds: 86400, cpuMillicores: [100], memoryMebibytes: [12000]}}
    - {name: cache, node: n1, series: {stepSeconds: 86400, cpuMillicores: [100], memoryMebibytes: [3600]}}
expect:
  evicted: [default/cache]
  says: [uses 95% of its memory]
---
apiVersion: reseat.dev/v1
kind: TestCase
name: a node in use is preferred to an emptied one
policy: policies/relieve.yaml
cluster:
  nodes:
    - {name: n1}
    - {name: emptied, taints: ["status-taint.cluster-autoscaler.kubernetes.io/reseat=empty-1767225000:NoSchedule"]}
    - {name: used}
  pods:
    - {name: base, node: n1, owner: none, series: {stepSeconds: 86400, cpuMillicores: [2600]}}
    - {name: web, node: n1, series: {stepSeconds: 86400, cpuMillicores: [1000]}}
    - {name: a, node: used, owner: none, series: {stepSeconds: 86400, cpuMillicores: [1500]}}
expect:
  evicted: [default/web]
  destinations: {default/web: used}
---
apiVersion: reseat.dev/v1
kind: TestCase
name: an emptied node is taken back into use where no other will do
policy:
  reseat: {moves: {steer: true}}
  profiles:
    - name: p
      pluginConfig:
        - {name: RelieveHotNodes, args: {}}
        - {name: ConsolidateNodes, args: {maxNodes: 100%}}
      plugins: {balance: {enabled: [RelieveHotNodes, ConsolidateNodes]}}
cluster:
  nodes:
    - {name: n1}
    - {name: emptied, taints: ["status-taint.cluster-autoscaler.kubernetes.io/reseat=empty-1767225000:NoSchedule"]}
    - {name: used}
  pods:
    - {name: base, node: n1, owner: none, series: {stepSeconds: 86400, cpuMillicores: [2600]}}
    - {name: web, node: n1, series: {stepSeconds: 86400, cpuMillicores: [1000]}}
    - {name: a, node: used, owner: none, series: {stepSeconds: 86400, cpuMillicores: [2500]}}
expect:
  evicted: [default/web]
  destinations: {default/web: emptied}
---
apiVersion: reseat.dev/v1
kind: TestCase
name: an emptied node with a taint that the pod does not tolerate is passed over
policy: policies/relieve.yaml
cluster:
  nodes:
    - {name: n1}
    - {name: gpu-0, taints: ["status-taint.cluster-autoscaler.kubernetes.io/reseat=empty-1767225000:NoSchedule", "gpu:NoSchedule"]}
    - {name: gpu-1, taints: ["status-taint.cluster-autoscaler.kubernetes.io/reseat=empty-1767225000:NoSchedule", "gpu:NoSchedule"]}
    - {name: gpu-2, taints: ["status-taint.cluster-autoscaler.kubernetes.io/reseat=empty-1767225000:NoSchedule", "gpu:NoSchedule"]}
    - {name: plain, taints: ["status-taint.cluster-autoscaler.kubernetes.io/reseat=empty-1767225000:NoSchedule"]}
  pods:
    - {name: base, node: n1, owner: none, series: {stepSeconds: 86400, cpuMillicores: [2600]}}
    - {name: web, node: n1, series: {stepSeconds: 86400, cpuMillicores: [1000]}}
expect:
  evicted: [default/web]
  destinations: {default/web: plain}
---
apiVersion: reseat.dev/v1
kind: TestCase
name: an emptied node that an autoscaler is removing is not taken back
policy: policies/relieve.yaml
cluster:
  nodes:
    - {name: n1}
    - {name: emptied, taints: ["status-taint.cluster-autoscaler.kubernetes.io/reseat=empty-1767225000:NoSchedule", "ToBeDeletedByClusterAutoscaler=1:NoSchedule"]}
  pods:
    - {name: base, node: n1, owner: none, series: {stepSeconds: 86400, cpuMillicores: [2600]}}
    - {name: web, node: n1, series: {stepSeconds: 86400, cpuMillicores: [1000]}}
expect:
  evicted: []
---
apiVersion: reseat.dev/v1
kind: TestCase
name: relief and packing work in one plan
policy:
  reseat: {moves: {steer: true}}
  profiles:
    - name: p
      pluginConfig:
        - {name: RelieveHotNodes, args: {}}
        - {name: ConsolidateNodes, args: {maxNodes: 100%}}
      plugins: {balance: {enabled: [RelieveHotNodes, ConsolidateNodes]}}
cluster:
  nodes:
    - {name: n1}
    - {name: n2}
    - {name: n3, cpu: 1}
  pods:
    - {name: base, node: n1, owner: none, series: {stepSeconds: 86400, cpuMillicores: [2600]}}
    - {name: web, node: n1, series: {stepSeconds: 86400, cpuMillicores: [1000]}}
    - {name: a, node: n2, owner: none, series: {stepSeconds: 86400, cpuMillicores: [500]}}
    - {name: idle, node: n3, series: {stepSeconds: 86400, cpuMillicores: [100]}}
expect:
  evicted: [default/web, default/idle]
  destinations: {default/web: n2}

apiVersion: reseat.dev/v1
kind: TestCase
name: only untolerated, counted taints move a pod
policy:
  profiles:
    - name: p
      pluginConfig:
        - {name: RemovePodsViolatingNodeTaints, args: {excludedTaints: [team=a]}}
      plugins:
        deschedule: {enabled: [RemovePodsViolatingNodeTaints]}
cluster:
  nodes: [{name: n1, taints: ["gpu=yes:NoSchedule"]}, {name: n2, taints: ["team=a:NoSchedule", "soft:PreferNoSchedule"]}]
  pods:
    - {name: a, node: n1}
    - {name: tolerant, node: n1, spec: {tolerations: [{key: gpu, operator: Exists}]}}
    - {name: b, node: n2}
expect:
  evicted: [default/a]
  says: ["does not tolerate gpu=yes:NoSchedule"]
---
apiVersion: reseat.dev/v1
kind: TestCase
name: a pod with violated affinity goes only if it has somewhere to go
policy:
  profiles:
    - name: p
      pluginConfig:
        - {name: RemovePodsViolatingNodeAffinity, args: {nodeAffinityType: [requiredDuringSchedulingIgnoredDuringExecution]}}
      plugins:
        deschedule: {enabled: [RemovePodsViolatingNodeAffinity]}
cluster:
  nodes: [{name: n1}, {name: n2, labels: {disk: ssd}}]
  pods:
    - name: a
      node: n1
      spec: {affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: disk, operator: In, values: [ssd]}]}]}}}}
    - name: b
      node: n1
      spec: {affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: disk, operator: In, values: [tape]}]}]}}}}
expect:
  evicted: [default/a]
  refused: {default/b: NoBetterNode}
---
apiVersion: reseat.dev/v1
kind: TestCase
name: under nodeFit a preferred node must have room
policy:
  profiles:
    - name: p
      pluginConfig:
        - {name: DefaultEvictor, args: {nodeFit: true}}
        - {name: RemovePodsViolatingNodeAffinity, args: {nodeAffinityType: [preferredDuringSchedulingIgnoredDuringExecution]}}
      plugins:
        deschedule: {enabled: [RemovePodsViolatingNodeAffinity]}
cluster:
  nodes: [{name: n1}, {name: n2, cpu: 1, labels: {ssd: ""}}, {name: n3}]
  pods:
    - name: web
      node: n1
      replicas: 2
      cpu: 1
      spec: {affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 5, preference: {matchExpressions: [{key: ssd, operator: Exists}]}}]}}}
expect:
  evicted: [default/web-0]
  refused: {default/web-1: NoBetterNode}
---
apiVersion: reseat.dev/v1
kind: TestCase
name: of two pods that repel each other across namespaces, the cheaper goes
policy:
  profiles:
    - name: p
      pluginConfig:
        - {name: RemovePodsViolatingInterPodAntiAffinity}
      plugins:
        deschedule: {enabled: [RemovePodsViolatingInterPodAntiAffinity]}
cluster:
  nodes: [{name: n1, zone: a}, {name: n2, zone: a}, {name: n3, zone: b}]
  pods:
    - name: dear
      node: n1
      priority: 9
      labels: {app: db}
      spec: &apart {affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: topology.kubernetes.io/zone, namespaceSelector: {}, labelSelector: {matchLabels: {app: db}}}]}}}
    - {name: cheap, namespace: other, node: n2, priority: 1, labels: {app: db}, spec: *apart}
expect:
  evicted: [other/cheap]

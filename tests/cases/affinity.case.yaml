apiVersion: reseat.dev/v1
kind: TestCase
name: pods that would rather be apart part only while that helps
policy:
  profiles:
    - name: p
      pluginConfig:
        - {name: RemovePodsViolatingPreferredAntiAffinity}
      plugins:
        balance: {enabled: [RemovePodsViolatingPreferredAntiAffinity]}
cluster:
  nodes: [{name: n1}, {name: n2}]
  pods:
    - name: web
      node: n1
      replicas: 3
      labels: {app: web}
      spec: {affinity: {podAntiAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 10, podAffinityTerm: {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: web}}}}]}}}
expect:
  evicted: [default/web-0]
  destinations: {default/web-0: n2}
---
apiVersion: reseat.dev/v1
kind: TestCase
name: a preference by zone sends each pod to a zone of its own that has room
policy:
  profiles:
    - name: p
      pluginConfig:
        - {name: RemovePodsViolatingPreferredAntiAffinity}
      plugins:
        balance: {enabled: [RemovePodsViolatingPreferredAntiAffinity]}
cluster:
  nodes: [{name: n1, zone: a}, {name: n2, zone: a}, {name: n3, zone: b, cpu: 1}, {name: n4, zone: c}]
  pods:
    - name: web
      node: n1
      replicas: 3
      cpu: 1200m
      labels: {app: web}
      spec: {affinity: {podAntiAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 10, podAffinityTerm: {topologyKey: topology.kubernetes.io/zone, labelSelector: {matchLabels: {app: web}}}}]}}}
expect:
  evicted: [default/web-0]
  destinations: {default/web-0: n4}
---
apiVersion: reseat.dev/v1
kind: TestCase
name: a light preference is ignored under minWeight
policy:
  profiles:
    - name: p
      pluginConfig:
        - {name: RemovePodsViolatingPreferredAntiAffinity, args: {minWeight: 50}}
      plugins:
        balance: {enabled: [RemovePodsViolatingPreferredAntiAffinity]}
cluster:
  nodes: [{name: n1}, {name: n2}]
  pods:
    - name: web
      node: n1
      replicas: 2
      labels: {app: web}
      spec: {affinity: {podAntiAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 49, podAffinityTerm: {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: web}}}}]}}}
expect:
  evicted: []
---
apiVersion: reseat.dev/v1
kind: TestCase
name: a pod follows the one that it must run beside
policy:
  profiles:
    - name: p
      pluginConfig:
        - {name: RemovePodsViolatingInterPodAffinity}
      plugins:
        deschedule: {enabled: [RemovePodsViolatingInterPodAffinity]}
cluster:
  nodes: [{name: n1, zone: a}, {name: n2, zone: b}, {name: n3, zone: c}]
  pods:
    - {name: db, node: n3, labels: {app: db}}
    - {name: db, namespace: other, node: n1, labels: {app: db}}
    - name: left-behind
      node: n1
      spec: &beside {affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: topology.kubernetes.io/zone, labelSelector: {matchLabels: {app: db}}}]}}}
    - {name: near, node: n3, spec: *beside}
expect:
  evicted: [default/left-behind]
  destinations: {default/left-behind: n3}
---
apiVersion: reseat.dev/v1
kind: TestCase
name: a pod stays if its companion is nowhere, or has no room beside it
policy:
  profiles:
    - name: p
      pluginConfig:
        - {name: RemovePodsViolatingInterPodAffinity}
      plugins:
        deschedule: {enabled: [RemovePodsViolatingInterPodAffinity]}
cluster:
  nodes: [{name: n1}, {name: n2}]
  pods:
    - {name: db, node: n2, cpu: 4, labels: {app: db}}
    - name: crowded-out
      node: n1
      cpu: 1
      spec: {affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: db}}}]}}}
    - name: first
      node: n1
      labels: {app: flock}
      spec: {affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: flock}}}]}}}
expect:
  evicted: []
---
apiVersion: reseat.dev/v1
kind: TestCase
name: two pods that want each other do not swap places
policy:
  profiles:
    - name: p
      pluginConfig:
        - {name: RemovePodsViolatingInterPodAffinity}
      plugins:
        deschedule: {enabled: [RemovePodsViolatingInterPodAffinity]}
cluster:
  nodes: [{name: n1}, {name: n2}]
  pods:
    - name: a
      node: n1
      labels: {app: a}
      spec: {affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: b}}}]}}}
    - name: b
      node: n2
      labels: {app: b}
      spec: {affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: a}}}]}}}
expect:
  evicted: [default/b]
  destinations: {default/b: n1}

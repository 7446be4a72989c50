apiVersion: reseat.dev/v1
kind: TestCase
name: the SDK gives what the cluster has
policy:
  metricsProviders:
    - source: KubernetesMetrics
    - {source: Prometheus, prometheus: {url: "https://prometheus.invalid"}}
  profiles:
    - name: p
      pluginConfig: [{name: Probe, args: {mode: survey}}]
      plugins: {balance: {enabled: [Probe]}}
  reseat:
    nodeFit: true
    prices: {currency: EUR, label: price}
    plugins:
      - name: Probe
        source: probe.wasm
        grants:
          podFields: [/spec/priority, /spec/nodeName]
          nodeFields: [/metadata/name, /spec/taints]
          podAnnotations: [note]
          objects: [{apiVersion: v1, kind: ConfigMap}]
          queries: [up]
          store: true
          pastEvictions: true
cluster:
  nodes:
    - {name: n1, cpu: 5, zone: a, labels: {pool: blue, price: "0.25"}, usage: {cpu: 1, memory: 1Gi}}
    - {name: n2, zone: b, taints: ["dedicated=db:NoSchedule"], usage: {cpu: 0, memory: 1Gi}}
    - {name: n3, zone: b, usage: {cpu: 0, memory: 1Gi}, status: {allocatable: {nvidia.com/gpu: "4"}}}
  pods:
    - {name: wait, owner: Job/batch, cpu: 4.5}
    - name: web
      replicas: 2
      node: n1
      age: 2h
      cpu: 0.5
      priority: 7
      restarts: 3
      labels: {app: web}
      annotations: {note: hello}
      usage: {cpu: 0.3, memory: 100Mi}
      series: {cpuMillicores: [300, 300, 300, 300, 300, 300], memoryMebibytes: [100, 100, 100, 100, 100, 100]}
      spec:
        topologySpreadConstraints:
          - {maxSkew: 2, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: web}}}
        affinity:
          nodeAffinity:
            preferredDuringSchedulingIgnoredDuringExecution:
              - {weight: 5, preference: {matchExpressions: [{key: pool, operator: In, values: [blue]}]}}
          podAntiAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: web}}}
  objects:
    - {apiVersion: v1, kind: Namespace, metadata: {name: default, labels: {team: a, tier: b}}}
    - {apiVersion: v1, kind: ConfigMap, metadata: {namespace: default, name: settings}, data: {key: value}}
  queries:
    up: [{labels: {job: api}, value: 1}]
  stores: {Probe: {seen: once}}
  history:
    version: 2
    evictions:
      - {at: 1767100000, name: web-old, uid: old, workload: {namespace: default, kind: ReplicaSet, name: web}, node: n2, strategy: Probe, outcome: Helped}
expect:
  destinations: {default/web-0: n3}
  stores: {Probe: {seen: twice}}
  says:
    - cluster 1767225600 3 2 2 2048 90.
    - sources value api once Helped.
    - node blue dedicated Ready true false 2 2.
    - nodes [n1] [n1n2n3] [] blue 1000 0 4 0.25 true.
    - fields 7 n3 n1 3.
    - pod default/web-0 n1 7200 7 true true true Running true web 500 0 ReplicaSet 3 True 2.
    - pods 2 0 2 2 3 300.
    - annotated web-1 hello.
    - rival web-0 web-1 kubernetes.io/hostname.
    - placement [n1n2n3] [n1n3] false 5 true false true 2 default.
    - waiting [n1n3] [n1n3] 1.
    - usage 80 1000 300 49.
    - landing n3.
    - groups GroupRefused GroupRefused none true true.
    - gate NoBetterNode true 2 none false NoBetterNode true n1.

apiVersion: reseat.dev/v1
kind: TestCase
name: pods part while a node is free of them
policy:
  reseat:
    plugins:
      - name: PreferredAntiAffinity
        source: preferred-anti-affinity.wasm
  profiles:
    - name: p
      pluginConfig:
        - {name: PreferredAntiAffinity}
      plugins:
        balance: {enabled: [PreferredAntiAffinity]}
cluster:
  nodes: [{name: n1}, {name: n2}]
  pods:
    - name: web
      node: n1
      replicas: 3
      labels: {app: web}
      spec:
        affinity:
          podAntiAffinity:
            preferredDuringSchedulingIgnoredDuringExecution:
              - {weight: 10, podAffinityTerm: {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: web}}}}
expect:
  evicted: [default/web-0]
  refused: {default/web-1: NoBetterNode}

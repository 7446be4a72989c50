apiVersion: reseat.dev/v1
kind: TestCase
name: a pod with the label is spared
plugins: [../PACKAGE_NAME.wasm]
policy:
  profiles:
    - name: default
      pluginConfig:
        - name: PLUGIN_NAME
          args: {label: keep}
        - name: PodLifeTime
          args: {maxPodLifeTimeSeconds: 3600}
      plugins:
        filter:
          enabled: [PLUGIN_NAME]
        deschedule:
          enabled: [PodLifeTime]
cluster:
  nodes: [{name: n1}, {name: n2}]
  pods:
    - {name: old, node: n1, age: 12h}
    - {name: kept, node: n1, age: 12h, labels: {keep: "true"}}
expect:
  evicted: [default/old]
  refused: {default/kept: Filter}

apiVersion: reseat.dev/v1
kind: TestCase
name: an old pod with the label is renewed
plugins: [../PACKAGE_NAME.wasm]
policy:
  profiles:
    - name: default
      pluginConfig:
        - name: PLUGIN_NAME
          args: {label: nightly, maxAgeHours: 8}
      plugins:
        deschedule:
          enabled: [PLUGIN_NAME]
cluster:
  nodes: [{name: n1}, {name: n2}]
  pods:
    - {name: old, node: n1, age: 12h, labels: {nightly: "true"}}
    - {name: young, node: n1, age: 1h, labels: {nightly: "true"}}
    - {name: unlabelled, node: n2, age: 12h}
    - {name: agent, node: n2, age: 12h, labels: {nightly: "true"}, owner: DaemonSet/agent}
expect:
  evicted: [default/old]
  refused: {default/agent: DaemonSet}

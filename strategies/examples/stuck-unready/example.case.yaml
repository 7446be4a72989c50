apiVersion: reseat.dev/v1
kind: TestCase
name: a pod that has long been unready is renewed
policy:
  reseat:
    plugins:
      - name: StuckUnready
        source: stuck-unready.wasm
  profiles:
    - name: p
      pluginConfig:
        - {name: StuckUnready, args: {minutes: 30}}
      plugins:
        deschedule: {enabled: [StuckUnready]}
cluster:
  nodes: [{name: n1}, {name: n2}]
  pods:
    - {name: stuck, node: n1, status: {conditions: [{type: Ready, status: "False", lastTransitionTime: "2025-12-31T23:00:00Z"}]}}
    - {name: starting, node: n1, status: {conditions: [{type: Ready, status: "False", lastTransitionTime: "2025-12-31T23:55:00Z"}]}}
    - {name: healthy, node: n1}
expect:
  evicted: [default/stuck]
  says: ["unready for 60 minutes, limit 30"]

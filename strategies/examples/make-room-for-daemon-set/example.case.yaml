apiVersion: reseat.dev/v1
kind: TestCase
name: the cheapest pod makes room, and no other
policy:
  reseat:
    plugins:
      - name: MakeRoomForDaemonSet
        source: make-room-for-daemon-set.wasm
  profiles:
    - name: p
      pluginConfig:
        - {name: MakeRoomForDaemonSet}
      plugins:
        deschedule: {enabled: [MakeRoomForDaemonSet]}
cluster:
  nodes: [{name: n1}, {name: n2}]
  pods:
    - {name: dear, node: n1, cpu: 2, priority: 9}
    - {name: cheap, node: n1, cpu: 2, priority: 1}
    - {name: agent, owner: DaemonSet/agent, cpu: 500m, spec: {nodeSelector: {kubernetes.io/hostname: n1}}}
expect:
  evicted: [default/cheap]
  says: [lacks 500m of cpu for the DaemonSet pod agent]

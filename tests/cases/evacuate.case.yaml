apiVersion: reseat.dev/v1
kind: TestCase
name: a name, a label, a taint or a condition has a node evacuated, and never into another such node
policy:
  profiles:
    - name: p
      pluginConfig:
        - name: EvacuateNodes
          args: {nodeNames: [named], nodeSelector: pool=old, taints: [retire=soon], conditions: [KernelDeadlock, Healthy=False]}
      plugins:
        deschedule: {enabled: [EvacuateNodes]}
cluster:
  nodes:
    - {name: named}
    - {name: labelled, labels: {pool: old}}
    - {name: tainted, taints: ["retire=soon:PreferNoSchedule"]}
    - {name: deadlocked, status: {conditions: [{type: KernelDeadlock, status: "True"}]}}
    - {name: sick, status: {conditions: [{type: Healthy, status: "False"}]}}
    - {name: sound, taints: ["retire=later:PreferNoSchedule"], status: {conditions: [{type: KernelDeadlock, status: "False"}]}}
  pods:
    - {name: a, node: named}
    - {name: b, node: labelled}
    - {name: c, node: tainted}
    - {name: d, node: deadlocked}
    - {name: e, node: sick}
    - {name: agent, node: sick, owner: DaemonSet/agent}
    - {name: done, node: sick, phase: Succeeded}
    - {name: f, node: sound}
expect:
  evicted: [default/a, default/b, default/c, default/d, default/e]
  destinations: {default/a: sound, default/b: sound, default/c: sound, default/d: sound, default/e: sound}
---
apiVersion: reseat.dev/v1
kind: TestCase
name: where the room does not do for all, the important and then the large get it
policy:
  profiles:
    - name: p
      pluginConfig:
        - {name: EvacuateNodes, args: {nodeNames: [n1]}}
      plugins:
        deschedule: {enabled: [EvacuateNodes]}
cluster:
  nodes: [{name: n1, cpu: 8}, {name: n2, cpu: 3}]
  pods:
    - {name: a, node: n1, cpu: 1}
    - {name: b, node: n1, cpu: 2}
    - {name: c, node: n1, cpu: 1, priority: 100}
expect:
  evicted: [default/b, default/c]
  refused: {default/a: NoBetterNode}
---
apiVersion: reseat.dev/v1
kind: TestCase
name: a namespace's windows narrow the policy's, and ones that cannot be read allow nothing
now: 2026-01-01T12:00:00Z
policy:
  reseat:
    windows: {timeZone: Asia/Tokyo, allow: [{from: "20:00", to: "22:00"}]}
  profiles:
    - name: p
      pluginConfig:
        - {name: PodLifeTime, args: {maxPodLifeTimeSeconds: 60}}
      plugins:
        deschedule: {enabled: [PodLifeTime]}
cluster:
  nodes: [{name: n1}, {name: n2}]
  pods:
    - {name: a, node: n1, namespace: open}
    - {name: a, node: n1, namespace: empty}
    - {name: a, node: n1, namespace: closed}
    - {name: a, node: n1, namespace: elsewhere}
    - {name: a, node: n1, namespace: slip}
  objects:
    - apiVersion: v1
      kind: Namespace
      metadata: {name: open, annotations: {reseat.dev/windows: '{"allow": [{"from": "21:00", "to": "21:30"}]}'}}
    - apiVersion: v1
      kind: Namespace
      metadata: {name: empty, annotations: {reseat.dev/windows: "# none yet\r\n"}}
    - apiVersion: v1
      kind: Namespace
      metadata: {name: closed, annotations: {reseat.dev/windows: "forbid: [{days: [Thu]}]"}}
    - apiVersion: v1
      kind: Namespace
      metadata: {name: elsewhere, annotations: {reseat.dev/windows: "{timeZone: UTC, allow: [{from: '21:00', to: '21:30'}]}"}}
    - apiVersion: v1
      kind: Namespace
      metadata: {name: slip, annotations: {reseat.dev/windows: "alow: [{days: [Thu]}]"}}
expect:
  evicted: [open/a, empty/a]
  refused: {closed/a: Window, elsewhere/a: Window, slip/a: Window}
  says: ["for namespace closed, Thu 21:00 JST is in a forbidden window", "did you mean allow?"]
---
apiVersion: reseat.dev/v1
kind: TestCase
name: a namespace's windows open nothing that the policy's keep closed
policy:
  reseat:
    windows: {forbid: [{days: [Thu]}]}
  profiles:
    - name: p
      pluginConfig:
        - {name: PodLifeTime, args: {maxPodLifeTimeSeconds: 60}}
      plugins:
        deschedule: {enabled: [PodLifeTime]}
cluster:
  nodes: [{name: n1}, {name: n2}]
  pods: [{name: a, node: n1}]
  objects:
    - apiVersion: v1
      kind: Namespace
      metadata: {name: default, annotations: {reseat.dev/windows: "allow: [{days: [Thu]}]"}}
expect:
  evicted: []
  refused: {default/a: Window}

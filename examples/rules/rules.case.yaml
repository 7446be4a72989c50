apiVersion: reseat.dev/v1
kind: TestCase
name: unpinned-image
policy: unpinned-image.yaml
cluster:
  nodes: [{name: n1}, {name: n2}]
  pods:
    - {name: pinned, node: n1, spec: {containers: [{name: main, image: "app:1"}]}}
    - {name: sidecar, node: n1, spec: {containers: [{name: main, image: "app:1"}, {name: proxy, image: "proxy:latest"}]}}
    - {name: agent, node: n1, owner: DaemonSet/agent, spec: {containers: [{name: main, image: "agent:latest"}]}}
expect:
  evicted: [default/sidecar]
  refused: {default/agent: DaemonSet}
  says: [runs an unpinned image]
---
apiVersion: reseat.dev/v1
kind: TestCase
name: office-hours
now: 2026-01-01T10:00:00Z
policy: office-hours.yaml
cluster:
  nodes: [{name: n1}, {name: n2}]
  pods:
    - {name: wiki, node: n1, age: 48h, labels: {tier: office}}
    - {name: web, node: n1, age: 48h}
expect:
  evicted: [default/web]
---
apiVersion: reseat.dev/v1
kind: TestCase
name: long-unready
policy: long-unready.yaml
cluster:
  nodes: [{name: n1}, {name: n2}]
  pods:
    - {name: stuck, node: n1, status: {conditions: [{type: Ready, status: "False", lastTransitionTime: "2025-12-31T23:00:00Z"}]}}
    - {name: blip, node: n1, status: {conditions: [{type: Ready, status: "False", lastTransitionTime: "2025-12-31T23:50:00Z"}]}}
    - {name: well, node: n1}
expect:
  evicted: [default/stuck]
---
apiVersion: reseat.dev/v1
kind: TestCase
name: expired
policy: expired.yaml
cluster:
  nodes: [{name: n1}, {name: n2}]
  pods:
    - {name: past, node: n1, annotations: {example.com/expires: "2025-12-01T00:00:00Z"}}
    - {name: future, node: n1, annotations: {example.com/expires: "2026-12-01T00:00:00Z"}}
    - {name: garbled, node: n1, annotations: {example.com/expires: yesterday}}
    - {name: lasting, node: n1}
expect:
  evicted: [default/past]
  says: ["kept 1 of 4 pods because the expression failed on them, such as default/garbled"]
---
apiVersion: reseat.dev/v1
kind: TestCase
name: missing-sidecar
policy: missing-sidecar.yaml
cluster:
  nodes: [{name: n1}, {name: n2}]
  pods:
    - {name: early, node: n1, labels: {mesh: "on"}}
    - {name: injected, node: n1, labels: {mesh: "on"}, spec: {initContainers: [{name: proxy, image: proxy}]}}
    - {name: outside, node: n1}
expect:
  evicted: [default/early]
---
apiVersion: reseat.dev/v1
kind: TestCase
name: out-of-memory
policy: out-of-memory.yaml
cluster:
  nodes: [{name: n1}, {name: n2}]
  pods:
    - {name: leaky, node: n1, status: {containerStatuses: [{name: main, restartCount: 3, lastState: {terminated: {reason: OOMKilled}}}]}}
    - {name: once, node: n1, status: {containerStatuses: [{name: main, restartCount: 1, lastState: {terminated: {reason: OOMKilled}}}]}}
    - {name: crashing, node: n1, restarts: 9}
expect:
  evicted: [default/leaky]
---
apiVersion: reseat.dev/v1
kind: TestCase
name: node-pressure
policy: node-pressure.yaml
cluster:
  nodes:
    - {name: n1, status: {conditions: [{type: Ready, status: "True"}, {type: DiskPressure, status: "True"}]}}
    - {name: n2}
  pods:
    - {name: batch, node: n1}
    - {name: web, node: n1, priority: 100}
    - {name: elsewhere, node: n2}
expect:
  evicted: [default/batch]
---
apiVersion: reseat.dev/v1
kind: TestCase
name: old-kubelet
policy: old-kubelet.yaml
cluster:
  nodes:
    - {name: n1, status: {nodeInfo: {kubeletVersion: v1.32.4}}}
    - {name: n2, status: {nodeInfo: {kubeletVersion: v1.31.9}}}
    - {name: n3, status: {nodeInfo: {kubeletVersion: v1.34.1}}}
  pods:
    - {name: web, node: n1}
    - {name: new, node: n3}
expect:
  evicted: [default/web]
  destinations: {default/web: n3}
---
apiVersion: reseat.dev/v1
kind: TestCase
name: large-on-small
policy: large-on-small.yaml
cluster:
  nodes: [{name: n1}, {name: n2}, {name: n3, memory: 64Gi}]
  pods:
    - {name: db, node: n1, memory: 12Gi}
    - {name: web, node: n1, memory: 512Mi}
    - {name: settled, node: n3, memory: 12Gi}
expect:
  evicted: [default/db]
  destinations: {default/db: n3}
---
apiVersion: reseat.dev/v1
kind: TestCase
name: home-zone
policy: home-zone.yaml
cluster:
  nodes: [{name: n1, zone: a}, {name: n2, zone: b}]
  pods:
    - {name: away, node: n1, cpu: 3, labels: {home-zone: b}}
    - {name: too-late, node: n1, cpu: 1, priority: 9, labels: {home-zone: b}}
    - {name: home, node: n2, cpu: 1, labels: {home-zone: b}}
expect:
  evicted: [default/away]
  destinations: {default/away: n2}
  refused: {default/too-late: NoBetterNode}

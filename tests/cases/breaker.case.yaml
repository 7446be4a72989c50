apiVersion: reseat.dev/v1
kind: TestCase
name: a replacement that came back holds its workload
policy:
  profiles:
    - name: p
      pluginConfig:
        - {name: RemoveDuplicates}
      plugins:
        balance: {enabled: [RemoveDuplicates]}
cluster:
  nodes: [{name: n1}, {name: n2}, {name: n3}]
  pods:
    - {name: web, node: n1, replicas: 2}
    - {name: new, owner: ReplicaSet/web, age: 5m, node: n1}
  history:
    version: 1
    recent: []
    moves:
      - workload: {namespace: default, kind: ReplicaSet, name: web}
        controller: web
        strategy: RemoveDuplicates
        at: 1767225300
        newest: 1767222000
        pods: 1
        replicas: 3
        origins: [n1]
    holds: []
expect:
  evicted: []
  refused: {default/web-1: LoopBreaker}
  says: [came back, "until 2026-01-01T00:30:00Z"]
---
apiVersion: reseat.dev/v1
kind: TestCase
name: each further strike doubles the hold
policy:
  profiles:
    - name: p
      pluginConfig:
        - {name: RemoveDuplicates}
      plugins:
        balance: {enabled: [RemoveDuplicates]}
cluster:
  nodes: [{name: n1}, {name: n2}, {name: n3}]
  pods:
    - {name: web, node: n1, replicas: 2}
    - {name: new, owner: ReplicaSet/web, age: 5m, node: n1}
  history:
    version: 1
    recent: []
    moves:
      - workload: {namespace: default, kind: ReplicaSet, name: web}
        controller: web
        strategy: RemoveDuplicates
        at: 1767225300
        newest: 1767222000
        pods: 1
        replicas: 3
        origins: [n1]
    holds: [{workload: {namespace: default, kind: ReplicaSet, name: web}, strategy: RemoveDuplicates, outcome: CameBack, strikes: 2, until: 1767225000}]
expect:
  evicted: []
  says: ["until 2026-01-01T02:00:00Z"]
---
apiVersion: reseat.dev/v1
kind: TestCase
name: up to the ceiling
policy:
  profiles:
    - name: p
      pluginConfig:
        - {name: RemoveDuplicates}
      plugins:
        balance: {enabled: [RemoveDuplicates]}
cluster:
  nodes: [{name: n1}, {name: n2}, {name: n3}]
  pods:
    - {name: web, node: n1, replicas: 2}
    - {name: new, owner: ReplicaSet/web, age: 5m, node: n1}
  history:
    version: 1
    recent: []
    moves:
      - workload: {namespace: default, kind: ReplicaSet, name: web}
        controller: web
        strategy: RemoveDuplicates
        at: 1767225300
        newest: 1767222000
        pods: 1
        replicas: 3
        origins: [n1]
    holds: [{workload: {namespace: default, kind: ReplicaSet, name: web}, strategy: RemoveDuplicates, outcome: CameBack, strikes: 30, until: 1767225000}]
expect:
  evicted: []
  says: ["until 2026-01-02T00:00:00Z"]
---
apiVersion: reseat.dev/v1
kind: TestCase
name: a replacement that the strategy wants gone again landed no better
policy:
  profiles:
    - name: p
      pluginConfig:
        - {name: RemoveDuplicates}
      plugins:
        balance: {enabled: [RemoveDuplicates]}
cluster:
  nodes: [{name: n1}, {name: n2}, {name: n3}]
  pods:
    - {name: web, node: n1, replicas: 2}
    - {name: new, owner: ReplicaSet/web, age: 5m, node: n1}
  history:
    version: 1
    recent: []
    moves:
      - workload: {namespace: default, kind: ReplicaSet, name: web}
        controller: web
        strategy: RemoveDuplicates
        at: 1767225300
        newest: 1767222000
        pods: 1
        replicas: 3
        origins: [n2]
    holds: []
expect:
  evicted: []
  says: [no better]
---
apiVersion: reseat.dev/v1
kind: TestCase
name: a move that helped holds nothing
policy:
  profiles:
    - name: p
      pluginConfig:
        - {name: RemoveDuplicates}
      plugins:
        balance: {enabled: [RemoveDuplicates]}
cluster:
  nodes: [{name: n1}, {name: n2}, {name: n3}]
  pods:
    - {name: web, node: n1, replicas: 2}
    - {name: new, owner: ReplicaSet/web, age: 5m, node: n2}
  history:
    version: 1
    recent: []
    moves:
      - workload: {namespace: default, kind: ReplicaSet, name: web}
        controller: web
        strategy: RemoveDuplicates
        at: 1767225300
        newest: 1767222000
        pods: 1
        replicas: 3
        origins: [n1]
    holds: []
expect:
  evicted: [default/web-1]
---
apiVersion: reseat.dev/v1
kind: TestCase
name: a renewal may come back to its node
policy:
  profiles:
    - name: p
      pluginConfig:
        - {name: PodLifeTime, args: {maxPodLifeTimeSeconds: 600}}
      plugins:
        deschedule: {enabled: [PodLifeTime]}
cluster:
  nodes: [{name: n1}, {name: n2}]
  pods:
    - {name: web, node: n1, replicas: 2}
    - {name: new, owner: ReplicaSet/web, age: 5m, node: n1}
  history:
    version: 1
    recent: []
    moves:
      - workload: {namespace: default, kind: ReplicaSet, name: web}
        controller: web
        strategy: PodLifeTime
        at: 1767225300
        newest: 1767222000
        pods: 1
        replicas: 3
        origins: []
    holds: []
expect:
  evicted: [default/web-0, default/web-1]
---
apiVersion: reseat.dev/v1
kind: TestCase
name: but must not stay Pending
policy:
  profiles:
    - name: p
      pluginConfig:
        - {name: PodLifeTime, args: {maxPodLifeTimeSeconds: 600}}
      plugins:
        deschedule: {enabled: [PodLifeTime]}
cluster:
  nodes: [{name: n1}, {name: n2}]
  pods:
    - {name: web, node: n1, replicas: 2}
    - {name: new, owner: ReplicaSet/web, age: 5m}
  history:
    version: 1
    recent: []
    moves:
      - workload: {namespace: default, kind: ReplicaSet, name: web}
        controller: web
        strategy: PodLifeTime
        at: 1767225300
        newest: 1767222000
        pods: 1
        replicas: 3
        origins: []
    holds: []
expect:
  evicted: []
  says: [stayed Pending]
---
apiVersion: reseat.dev/v1
kind: TestCase
name: a hold binds only its own strategy
policy:
  profiles:
    - name: p
      pluginConfig:
        - {name: PodLifeTime, args: {maxPodLifeTimeSeconds: 60}}
      plugins:
        deschedule: {enabled: [PodLifeTime]}
cluster:
  nodes: [{name: n1}, {name: n2}]
  pods:
    - {name: web, node: n1, replicas: 2}
  history:
    version: 1
    recent: []
    moves:
      - workload: {namespace: default, kind: ReplicaSet, name: web}
        controller: web
        strategy: RemoveDuplicates
        at: 1767225300
        newest: 1767222000
        pods: 1
        replicas: 3
        origins: [n1]
    holds: [{workload: {namespace: default, kind: ReplicaSet, name: web}, strategy: RemoveDuplicates, outcome: CameBack, strikes: 1, until: 1767229000}]
expect:
  evicted: [default/web-0, default/web-1]

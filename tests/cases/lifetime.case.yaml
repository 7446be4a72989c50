apiVersion: reseat.dev/v1
kind: TestCase
name: the oldest pod goes first
policy:
  maxNoOfPodsToEvictTotal: 1
  profiles:
    - name: p
      pluginConfig:
        - {name: PodLifeTime, args: {maxPodLifeTimeSeconds: 7200}}
      plugins:
        deschedule: {enabled: [PodLifeTime]}
cluster:
  nodes: [{name: n1}, {name: n2}]
  pods:
    - {name: a, node: n1, age: 3h}
    - {name: b, node: n2, age: 50h}
    - {name: exactly, node: n1, age: 2h}
expect:
  evicted: [default/b]
  refused: {default/a: TotalLimit}
  says: ["2d2h old, limit 2h"]
---
apiVersion: reseat.dev/v1
kind: TestCase
name: every criterion must hold
policy:
  profiles:
    - name: p
      pluginConfig:
        - {name: PodLifeTime, args: {states: [OOMKilled], exitCodes: [137], ownerKinds: {exclude: [Job]}}}
      plugins:
        deschedule: {enabled: [PodLifeTime]}
cluster:
  nodes: [{name: n1}, {name: n2}]
  pods:
    - {name: both, node: n1, status: &oom {containerStatuses: [{name: main, state: {terminated: {reason: OOMKilled, exitCode: 137}}}]}}
    - {name: other-code, node: n1, status: {containerStatuses: [{name: main, state: {terminated: {reason: OOMKilled, exitCode: 1}}}]}}
    - {name: job, node: n1, owner: Job/j, status: *oom}
expect:
  evicted: [default/both]
---
apiVersion: reseat.dev/v1
kind: TestCase
name: a condition must have lasted
policy:
  profiles:
    - name: p
      pluginConfig:
        - {name: PodLifeTime, args: {conditions: [{type: Ready, status: "False", minTimeSinceLastTransitionSeconds: 600}]}}
      plugins:
        deschedule: {enabled: [PodLifeTime]}
cluster:
  nodes: [{name: n1}, {name: n2}]
  pods:
    - {name: long, node: n1, status: {conditions: [{type: Ready, status: "False", lastTransitionTime: "2025-12-31T23:50:00Z"}]}}
    - {name: brief, node: n1, status: {conditions: [{type: Ready, status: "False", lastTransitionTime: "2025-12-31T23:50:01Z"}]}}
expect:
  evicted: [default/long]
---
apiVersion: reseat.dev/v1
kind: TestCase
name: failed pods stay for an hour
policy:
  profiles:
    - name: p
      pluginConfig:
        - {name: RemoveFailedPods, args: {reasons: [Evicted]}}
      plugins:
        deschedule: {enabled: [RemoveFailedPods]}
cluster:
  nodes: [{name: n1}, {name: n2}]
  pods:
    - {name: old, node: n1, phase: Failed, status: {reason: Evicted}}
    - {name: fresh, node: n1, phase: Failed, age: 59m, status: {reason: Evicted}}
    - {name: other, node: n1, phase: Failed, status: {reason: Shutdown}}
expect:
  evicted: [default/old]
---
apiVersion: reseat.dev/v1
kind: TestCase
name: restarts of init containers count only on request
policy:
  profiles:
    - name: p
      pluginConfig:
        - {name: RemovePodsHavingTooManyRestarts, args: {podRestartThreshold: 100}}
      plugins:
        deschedule: {enabled: [RemovePodsHavingTooManyRestarts]}
cluster:
  nodes: [{name: n1}, {name: n2}]
  pods:
    - {name: a, node: n1, restarts: 212}
    - {name: b, node: n1, restarts: 99, status: {initContainerStatuses: [{name: init, restartCount: 5}]}}
expect:
  evicted: [default/a]
  says: ["restarted 212 times, limit 100"]

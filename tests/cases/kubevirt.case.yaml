apiVersion: reseat.dev/v1
kind: TestCase
name: machines are spared while they migrate, and for a cooldown that doubles
policy:
  profiles:
    - name: p
      pluginConfig:
        - {name: PodLifeTime, args: {maxPodLifeTimeSeconds: 60}}
        - {name: KubevirtMigrationAware}
      plugins:
        deschedule: {enabled: [PodLifeTime]}
        filter: {enabled: [KubevirtMigrationAware]}
        preEvictionFilter: {enabled: [KubevirtMigrationAware]}
cluster:
  nodes: [{name: n1}, {name: n2}]
  pods:
    - {name: moving, node: n1, annotations: {kubevirt.io/domain: moving}}
    - {name: cooling, node: n1, annotations: {kubevirt.io/domain: cooling}}
    - {name: cooled, node: n1, annotations: {kubevirt.io/domain: cooled}}
    - {name: restless, node: n1, annotations: {kubevirt.io/domain: restless}}
    - {name: slow, node: n1, annotations: {kubevirt.io/domain: slow}}
    - {name: unknown, node: n1, annotations: {kubevirt.io/domain: unknown}}
  objects:
    - apiVersion: kubevirt.io/v1
      kind: VirtualMachineInstance
      metadata: {name: moving, namespace: default}
      status: {migrationState: {startTimestamp: "2025-12-31T23:59:00Z"}}
    - apiVersion: kubevirt.io/v1
      kind: VirtualMachineInstance
      metadata: {name: cooling, namespace: default}
      status: {migrationState: {startTimestamp: "2025-12-31T23:49:00Z", endTimestamp: "2025-12-31T23:50:00Z"}}
    - apiVersion: kubevirt.io/v1
      kind: VirtualMachineInstance
      metadata: {name: cooled, namespace: default}
      status: {migrationState: {startTimestamp: "2025-12-31T23:39:00Z", endTimestamp: "2025-12-31T23:40:00Z"}}
    - apiVersion: kubevirt.io/v1
      kind: VirtualMachineInstanceMigration
      metadata: {name: m1, namespace: default}
      spec: {vmiName: cooled}
      status: {phase: Succeeded, migrationState: {endTimestamp: "2025-12-31T23:40:00Z"}}
    - apiVersion: kubevirt.io/v1
      kind: VirtualMachineInstanceMigration
      metadata: {name: m2, namespace: default}
      spec: {vmiName: cooled}
      status: {phase: Failed, migrationState: {endTimestamp: "2025-12-31T20:00:00Z"}}
    - apiVersion: kubevirt.io/v1
      kind: VirtualMachineInstance
      metadata: {name: restless, namespace: default}
      status: {migrationState: {startTimestamp: "2025-12-31T23:39:00Z", endTimestamp: "2025-12-31T23:40:00Z"}}
    - apiVersion: kubevirt.io/v1
      kind: VirtualMachineInstanceMigration
      metadata: {name: m3, namespace: default}
      spec: {vmiName: restless}
      status: {phase: Succeeded, migrationState: {endTimestamp: "2025-12-31T20:00:00Z"}}
    - apiVersion: kubevirt.io/v1
      kind: VirtualMachineInstance
      metadata: {name: slow, namespace: default}
      status: {migrationState: {startTimestamp: "2025-12-31T22:40:00Z", endTimestamp: "2025-12-31T23:40:00Z"}}
expect:
  evicted: [default/cooled, default/unknown]
  refused:
    default/moving: Filter
    default/cooling: PreEvictionFilter
    default/restless: PreEvictionFilter
    default/slow: PreEvictionFilter
  says: ["restless migrated 20m ago, cooldown 30m", "slow migrated 20m ago, cooldown 1h"]
---
apiVersion: reseat.dev/v1
kind: TestCase
name: a machine is asked to migrate despite the budget that KubeVirt gave it, but not despite its owner's
policy:
  apiVersion: operator.openshift.io/v1
  kind: KubeDescheduler
  metadata: {name: cluster}
  spec: {mode: Automatic, profiles: [AffinityAndTaints], profileCustomizations: {devEnableEvictionsInBackground: true}}
cluster:
  nodes: [{name: n1, taints: ["retiring:NoSchedule"]}, {name: n2}]
  pods:
    - {name: vm-a, node: n1, labels: {kubevirt.io/created-by: a}, annotations: {descheduler.alpha.kubernetes.io/request-evict-only: ""}}
    - {name: vm-b, node: n1, labels: {kubevirt.io/created-by: b, team: db}, annotations: {descheduler.alpha.kubernetes.io/request-evict-only: ""}}
  objects:
    - {apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: a}, spec: {selector: {matchLabels: {kubevirt.io/created-by: a}}}, status: {disruptionsAllowed: 0}}
    - {apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: b}, spec: {selector: {matchLabels: {kubevirt.io/created-by: b}}}, status: {disruptionsAllowed: 0}}
    - {apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: db}, spec: {selector: {matchLabels: {team: db}}}, status: {disruptionsAllowed: 0}}
expect:
  evicted: [default/vm-a]
  refused: {default/vm-b: DisruptionBudget}
  says: [budget db allows]
---
apiVersion: reseat.dev/v1
kind: TestCase
name: a cooldown is any of Go's durations
policy:
  profiles:
    - name: p
      pluginConfig:
        - {name: PodLifeTime, args: {maxPodLifeTimeSeconds: 60}}
        - {name: KubevirtMigrationAware, args: {migrationCooldown: .5h, maxMigrationCooldown: 1.5h30m}}
      plugins:
        deschedule: {enabled: [PodLifeTime]}
        preEvictionFilter: {enabled: [KubevirtMigrationAware]}
cluster:
  nodes: [{name: n1}, {name: n2}]
  pods:
    - {name: quick, node: n1, annotations: {kubevirt.io/domain: quick}}
    - {name: slow, node: n1, annotations: {kubevirt.io/domain: slow}}
  objects:
    - apiVersion: kubevirt.io/v1
      kind: VirtualMachineInstance
      metadata: {name: quick, namespace: default}
      status: {migrationState: {startTimestamp: "2025-12-31T23:39:00Z", endTimestamp: "2025-12-31T23:40:00Z"}}
    - apiVersion: kubevirt.io/v1
      kind: VirtualMachineInstance
      metadata: {name: slow, namespace: default}
      status: {migrationState: {startTimestamp: "2025-12-31T10:00:00Z", endTimestamp: "2025-12-31T23:40:00Z"}}
expect:
  evicted: []
  says: ["quick migrated 20m ago, cooldown 30m", "slow migrated 20m ago, cooldown 2h"]

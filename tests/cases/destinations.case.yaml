apiVersion: reseat.dev/v1
kind: TestCase
name: a pod keeps its operating system, whether or not it names one
policy: policies/steer.yaml
cluster:
  nodes:
    - {name: old, taints: ["retiring:NoSchedule"], labels: {kubernetes.io/os: windows}}
    - {name: old-linux, taints: ["retiring:NoSchedule"]}
    - {name: new, labels: {kubernetes.io/os: linux}}
  pods:
    - {name: named, node: old, spec: {os: {name: windows}}}
    - {name: unnamed, node: old}
    - {name: web, node: old-linux, spec: {os: {name: linux}}}
expect:
  evicted: [default/web]
  says: ["runs another operating system"]
---
apiVersion: reseat.dev/v1
kind: TestCase
name: another architecture is left open, and the plan says so
policy: policies/steer.yaml
cluster:
  nodes:
    - {name: old, taints: ["retiring:NoSchedule"], labels: {kubernetes.io/arch: amd64}}
    - {name: new, labels: {kubernetes.io/arch: arm64}}
  pods:
    - {name: web, node: old}
expect:
  evicted: [default/web]
  says: ["whether its images are built for arm64"]
---
apiVersion: reseat.dev/v1
kind: TestCase
name: a taint that is tolerated for a time is no destination
policy: policies/steer.yaml
cluster:
  nodes:
    - {name: old, taints: ["retiring:NoSchedule"]}
    - {name: new, taints: ["spot:NoExecute"]}
  pods:
    - {name: brief, node: old, spec: {tolerations: [{key: spot, operator: Exists, tolerationSeconds: 30}]}}
    - {name: lasting, node: old, spec: {tolerations: [{key: spot, operator: Exists}]}}
expect:
  evicted: [default/lasting]
  refused: {default/brief: NoFit}
---
apiVersion: reseat.dev/v1
kind: TestCase
name: a node must declare the features that the pod needs
policy: policies/steer.yaml
cluster:
  nodes:
    - {name: old, taints: ["retiring:NoSchedule"], status: {declaredFeatures: [RestartAllContainersOnContainerExits]}}
    - {name: new}
  pods:
    - {name: restarting, node: old, spec: {containers: [{name: main, restartPolicyRules: [{action: RestartAllContainers}]}]}}
    - {name: web, node: old}
expect:
  evicted: [default/web]
  says: ["lacks a feature that it needs", "whether it needs the node feature"]
---
apiVersion: reseat.dev/v1
kind: TestCase
name: a node must have the volume's CSI driver
policy: policies/steer.yaml
cluster:
  nodes:
    - {name: old, taints: ["retiring:NoSchedule"]}
    - {name: bare, cpu: 64}
    - {name: equipped}
  pods:
    - {name: claiming, node: old, spec: {volumes: [{name: v, persistentVolumeClaim: {claimName: share}}]}}
    - {name: inline, node: old, spec: {volumes: [{name: v, csi: {driver: secrets}}]}}
  objects:
    - {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: share}, spec: {volumeName: share, accessModes: [ReadWriteMany]}}
    - {apiVersion: v1, kind: PersistentVolume, metadata: {name: share}, spec: {csi: {driver: files, volumeHandle: h}}}
    - {apiVersion: storage.k8s.io/v1, kind: CSINode, metadata: {name: old}, spec: {drivers: [{name: files}, {name: secrets}]}}
    - {apiVersion: storage.k8s.io/v1, kind: CSINode, metadata: {name: bare}, spec: {drivers: []}}
    - {apiVersion: storage.k8s.io/v1, kind: CSINode, metadata: {name: equipped}, spec: {drivers: [{name: files}]}}
expect:
  evicted: [default/claiming]
  destinations: {default/claiming: equipped}
  refused: {default/inline: NoFit}
---
apiVersion: reseat.dev/v1
kind: TestCase
name: the storage for new volumes is promised once
policy: policies/steer.yaml
cluster:
  nodes:
    - {name: old, taints: ["retiring:NoSchedule"]}
    - {name: new}
  pods:
    - {name: a, node: old, spec: {volumes: [{name: v, ephemeral: {volumeClaimTemplate: {spec: {storageClassName: lvm, resources: {requests: {storage: 30Gi}}}}}}]}}
    - {name: b, node: old, spec: {volumes: [{name: v, ephemeral: {volumeClaimTemplate: {spec: {storageClassName: lvm, resources: {requests: {storage: 15Gi}}}}}}]}}
    - {name: c, node: old, spec: {volumes: [{name: v, ephemeral: {volumeClaimTemplate: {spec: {storageClassName: lvm, resources: {requests: {storage: 15Gi}}}}}}]}}
  objects:
    - {apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: lvm}, provisioner: lvm, volumeBindingMode: WaitForFirstConsumer}
    - {apiVersion: storage.k8s.io/v1, kind: CSIDriver, metadata: {name: lvm}, spec: {storageCapacity: true}}
    - {apiVersion: storage.k8s.io/v1, kind: CSIStorageCapacity, metadata: {name: new}, storageClassName: lvm, capacity: 20Gi, nodeTopology: {matchLabels: {kubernetes.io/hostname: new}}}
expect:
  evicted: [default/b]
  refused: {default/a: NoFit, default/c: NoFit}
---
apiVersion: reseat.dev/v1
kind: TestCase
name: devices serve an extended resource, unless a rule taints them
policy: policies/steer.yaml
cluster:
  nodes:
    - {name: old, taints: ["retiring:NoSchedule"]}
    - {name: new}
  pods:
    - {name: infer, node: old, replicas: 3, spec: {containers: [{name: main, resources: {requests: {example.com/gpu: 1}}}]}}
  objects:
    - {apiVersion: resource.k8s.io/v1, kind: DeviceClass, metadata: {name: gpu}, spec: {extendedResourceName: example.com/gpu}}
    - {apiVersion: resource.k8s.io/v1, kind: ResourceSlice, metadata: {name: new}, spec: {driver: gpu.example.com, nodeName: new, pool: {name: new}, devices: [{name: d0}, {name: d1}, {name: d2}]}}
    - {apiVersion: resource.k8s.io/v1, kind: DeviceTaintRule, metadata: {name: repair}, spec: {deviceSelector: {pool: new, device: d0}, taint: {key: repair, effect: NoSchedule}}}
expect:
  evicted: [default/infer-0, default/infer-1]
  refused: {default/infer-2: NoFit}
---
apiVersion: reseat.dev/v1
kind: TestCase
name: a pod holds what it has been given until a pod-level resize is done
policy: policies/steer.yaml
cluster:
  nodes:
    - {name: old, taints: ["retiring:NoSchedule"]}
    - {name: new}
  pods:
    - {name: web, node: old, cpu: 2}
    - {name: shrinking, node: new, spec: {resources: {requests: {cpu: 1}}}, status: {resources: {requests: {cpu: 3}}}}
expect:
  evicted: []
  refused: {default/web: NoFit}
---
apiVersion: reseat.dev/v1
kind: TestCase
name: a new node takes no steered pod until its DaemonSets' pods are Ready
policy: policies/steer.yaml
cluster:
  nodes:
    - {name: old, taints: ["retiring:NoSchedule"]}
  pods:
    - {name: web, node: old}
    - {name: agent-a, node: fresh, owner: DaemonSet/agent, ready: false}
    - {name: agent-b, node: seasoned, cpu: 3, owner: DaemonSet/agent, ready: false}
  objects:
    - {apiVersion: v1, kind: Node, metadata: {name: fresh, creationTimestamp: "2025-12-31T23:58:00Z"}, status: {allocatable: {cpu: 4, memory: 16Gi, pods: 110}}}
    - {apiVersion: v1, kind: Node, metadata: {name: seasoned, creationTimestamp: "2025-12-01T00:00:00Z"}, status: {allocatable: {cpu: 4, memory: 16Gi, pods: 110}}}
expect:
  destinations: {default/web: seasoned}
---
apiVersion: reseat.dev/v1
kind: TestCase
name: the last replica does not join all others, on a node or in a zone
policy: policies/steer.yaml
cluster:
  nodes:
    - {name: old, zone: c, taints: ["retiring:NoSchedule"]}
    - {name: a1, zone: a, cpu: 64}
    - {name: a2, zone: a, cpu: 64}
    - {name: b1, zone: b, taints: ["last-resort:PreferNoSchedule"]}
  pods:
    - {name: web-0, node: a1, owner: ReplicaSet/web}
    - {name: web-1, node: old, owner: ReplicaSet/web}
expect:
  destinations: {default/web-1: b1}
---
apiVersion: reseat.dev/v1
kind: TestCase
name: nor does it in packing, while another node stays in use
policy: policies/pack.yaml
cluster:
  nodes:
    - {name: n1}
    - {name: hub, cpu: 8}
    - {name: side, cpu: 64, taints: ["last-resort:PreferNoSchedule"]}
  pods:
    - {name: web, node: n1, cpu: 1, replicas: 2}
    - {name: base, node: hub, cpu: 4, owner: none}
    - {name: pin, node: side, owner: none}
expect:
  destinations: {default/web-0: side, default/web-1: hub}

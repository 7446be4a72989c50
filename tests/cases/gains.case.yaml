apiVersion: reseat.dev/v1
kind: TestCase
name: a node that no autoscaler would remove is not emptied
policy: policies/pack.yaml
cluster:
  nodes:
    - {name: hub, cpu: 8}
    - {name: n1}
    - {name: n2}
    - {name: master, labels: {node-role.kubernetes.io/control-plane: ""}}
  pods:
    - {name: base, node: hub, cpu: 5, owner: none}
    - {name: a, node: n1, cpu: 100m}
    - {name: b, node: n2, cpu: 100m}
    - {name: c, node: master, cpu: 100m}
    - {name: agent, node: n1, owner: DaemonSet/agent, annotations: {karpenter.sh/do-not-disrupt: "true"}}
expect:
  evicted: [default/b]
  says: ["it belongs to the control plane"]
---
apiVersion: reseat.dev/v1
kind: TestCase
name: nor by HighNodeUtilization
policy:
  reseat: {nodeFit: true}
  profiles:
    - name: p
      pluginConfig:
        - {name: DefaultEvictor, args: {}}
        - {name: HighNodeUtilization, args: {thresholds: {cpu: 55}}}
      plugins: {balance: {enabled: [HighNodeUtilization]}}
cluster:
  nodes:
    - {name: hub, cpu: 8}
    - {name: n1}
    - {name: n2}
    - {name: master, labels: {node-role.kubernetes.io/control-plane: ""}}
  pods:
    - {name: base, node: hub, cpu: 5, owner: none}
    - {name: a, node: n1, cpu: 100m}
    - {name: b, node: n2, cpu: 100m}
    - {name: c, node: master, cpu: 100m}
    - {name: agent, node: n1, owner: DaemonSet/agent, annotations: {karpenter.sh/do-not-disrupt: "true"}}
expect:
  evicted: [default/b]
---
apiVersion: reseat.dev/v1
kind: TestCase
name: a young node is not emptied
policy:
  reseat: {moves: {steer: true}}
  profiles:
    - name: p
      pluginConfig:
        - {name: DefaultEvictor, args: {}}
        - {name: ConsolidateNodes, args: {minNodeAge: 15m, maxNodes: 100%}}
      plugins: {balance: {enabled: [ConsolidateNodes]}}
cluster:
  nodes:
    - {name: hub, cpu: 8}
    - {name: n1}
  pods:
    - {name: base, node: hub, cpu: 5, owner: none}
    - {name: a, node: n1, cpu: 1}
    - {name: b, node: fresh, cpu: 1}
  objects:
    - {apiVersion: v1, kind: Node, metadata: {name: fresh, creationTimestamp: "2025-12-31T23:50:00Z"}, status: {allocatable: {cpu: 4, memory: 16Gi, pods: 110}}}
expect:
  evicted: [default/a]
---
apiVersion: reseat.dev/v1
kind: TestCase
name: the room that a Pending pod needs is kept
policy: policies/pack.yaml
cluster:
  nodes:
    - {name: hub, cpu: 8}
    - {name: n1}
  pods:
    - {name: base, node: hub, cpu: 5, owner: none}
    - {name: web, node: n1, cpu: 2}
    - {name: new, cpu: 3}
expect:
  evicted: []
---
apiVersion: reseat.dev/v1
kind: TestCase
name: so is the room that a node being drained needs
policy: policies/pack.yaml
cluster:
  nodes:
    - {name: hub, cpu: 8}
    - {name: n1}
    - {name: leaving, taints: ["ToBeDeletedByClusterAutoscaler=1:NoSchedule"]}
  pods:
    - {name: base, node: hub, cpu: 5, owner: none}
    - {name: web, node: n1, cpu: 2}
    - {name: api, node: leaving, cpu: 3}
expect:
  evicted: []
---
apiVersion: reseat.dev/v1
kind: TestCase
name: HighNodeUtilization keeps it too
policy:
  reseat: {nodeFit: true}
  profiles:
    - name: p
      pluginConfig:
        - {name: DefaultEvictor, args: {}}
        - {name: HighNodeUtilization, args: {thresholds: {cpu: 55}}}
      plugins: {balance: {enabled: [HighNodeUtilization]}}
cluster:
  nodes:
    - {name: hub, cpu: 8}
    - {name: n1}
    - {name: leaving, taints: ["ToBeDeletedByClusterAutoscaler=1:NoSchedule"]}
  pods:
    - {name: base, node: hub, cpu: 5, owner: none}
    - {name: web, node: n1, cpu: 2}
    - {name: api, node: leaving, cpu: 3}
expect:
  evicted: []
---
apiVersion: reseat.dev/v1
kind: TestCase
name: a cordoned node comes first, though another is worth more
policy: policies/pack.yaml
cluster:
  nodes:
    - {name: hub, cpu: 8}
    - {name: n1, cpu: 4500m}
    - {name: cordoned, cpu: 3, cordoned: true}
  pods:
    - {name: base, node: hub, cpu: 5, owner: none}
    - {name: web, node: n1, cpu: 2}
    - {name: api, node: cordoned, cpu: 3}
expect:
  evicted: [default/api]
---
apiVersion: reseat.dev/v1
kind: TestCase
name: a pod that must be near another moves after it
policy: policies/pack.yaml
cluster:
  nodes:
    - {name: hub, cpu: 8}
    - {name: n1}
  pods:
    - {name: base, node: hub, cpu: 5, owner: none}
    - {name: app, node: n1, cpu: 2, spec: {affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: store}}}]}}}}
    - {name: store, node: n1, cpu: 1, labels: {app: store}}
expect:
  destinations: {default/app: hub, default/store: hub}
---
apiVersion: reseat.dev/v1
kind: TestCase
name: an emptied node is no domain for a constraint that honours taints
policy: policies/pack.yaml
cluster:
  nodes:
    - {name: hub, cpu: 8}
    - {name: n1}
  pods:
    - {name: base, node: hub, cpu: 5, owner: none}
    - {name: dns-0, node: hub, labels: {app: dns}, spec: {topologySpreadConstraints: [{topologyKey: kubernetes.io/hostname, maxSkew: 1, whenUnsatisfiable: DoNotSchedule, nodeTaintsPolicy: Honor, labelSelector: {matchLabels: {app: dns}}}]}}
    - {name: dns-1, node: n1, labels: {app: dns}, spec: {topologySpreadConstraints: [{topologyKey: kubernetes.io/hostname, maxSkew: 1, whenUnsatisfiable: DoNotSchedule, nodeTaintsPolicy: Honor, labelSelector: {matchLabels: {app: dns}}}]}}
expect:
  evicted: [default/dns-1]
---
apiVersion: reseat.dev/v1
kind: TestCase
name: it is one for any other
policy: policies/pack.yaml
cluster:
  nodes:
    - {name: hub, cpu: 8}
    - {name: n1}
  pods:
    - {name: base, node: hub, cpu: 5, owner: none}
    - {name: dns-0, node: hub, labels: {app: dns}, spec: {topologySpreadConstraints: [{topologyKey: kubernetes.io/hostname, maxSkew: 1, whenUnsatisfiable: DoNotSchedule, nodeTaintsPolicy: Ignore, labelSelector: {matchLabels: {app: dns}}}]}}
    - {name: dns-1, node: n1, labels: {app: dns}, spec: {topologySpreadConstraints: [{topologyKey: kubernetes.io/hostname, maxSkew: 1, whenUnsatisfiable: DoNotSchedule, nodeTaintsPolicy: Ignore, labelSelector: {matchLabels: {app: dns}}}]}}
expect:
  evicted: []
---
apiVersion: reseat.dev/v1
kind: TestCase
name: room is made only for a pod that lacks nothing else
policy: policies/make-room.yaml
cluster:
  nodes:
    - {name: n1}
    - {name: n2}
  pods:
    - {name: a, node: n1, cpu: 1}
    - {name: b, node: n2, cpu: 1}
    - {name: claim-missing, cpu: 4, spec: {volumes: [{name: v, persistentVolumeClaim: {claimName: absent}}]}}
    - {name: claim-unbound, cpu: 4, spec: {volumes: [{name: v, persistentVolumeClaim: {claimName: unbound}}]}}
    - {name: devices-missing, cpu: 4, spec: {resourceClaims: [{name: d, resourceClaimName: absent}]}}
    - {name: untried, cpu: 4, spec: {schedulerName: absent}}
    - {name: of-a-gang, cpu: 4, annotations: {scheduling.k8s.io/group-name: train}}
  objects:
    - {apiVersion: scheduling.volcano.sh/v1beta1, kind: PodGroup, metadata: {name: train}, spec: {minMember: 2}}
    - {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: unbound}, spec: {storageClassName: fast}}
    - {apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: fast}, provisioner: fast, volumeBindingMode: Immediate}
expect:
  evicted: []
---
apiVersion: reseat.dev/v1
kind: TestCase
name: a burst of young pods overloads no node
policy:
  reseat: {}
  profiles:
    - name: p
      pluginConfig:
        - {name: DefaultEvictor, args: {}}
        - {name: LowNodeUtilization, args: {thresholds: {cpu: 20}, targetThresholds: {cpu: 50}, minLoadAge: 15m}}
      plugins: {balance: {enabled: [LowNodeUtilization]}}
cluster:
  nodes:
    - {name: burst}
    - {name: busy}
    - {name: idle, cpu: 64}
  pods:
    - {name: a, node: burst, cpu: 1}
    - {name: spike, node: burst, cpu: 2, age: 5m, owner: none}
    - {name: b, node: busy, cpu: 1}
    - {name: steady, node: busy, cpu: 2, owner: none}
expect:
  evicted: [default/b]

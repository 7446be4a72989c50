apiVersion: reseat.dev/v1
kind: TestCase
name: a Job whose pods can all be placed gets room for all
policy: policies/make-room.yaml
cluster:
  nodes:
    - {name: n1}
    - {name: n2}
    - {name: n3}
    - {name: n4}
  pods:
    - {name: a, node: n1, cpu: 1}
    - {name: b, node: n2, cpu: 1}
    - {name: c, node: n3, cpu: 1}
    - {name: base, node: n4, cpu: 1, owner: none}
    - {name: train, cpu: 4, replicas: 3, owner: Job/train}
expect:
  evicted: [default/a, default/b, default/c]
---
apiVersion: reseat.dev/v1
kind: TestCase
name: a Job of four where three fit gets none
policy: policies/make-room.yaml
cluster:
  nodes:
    - {name: n1}
    - {name: n2}
    - {name: n3}
    - {name: n4}
  pods:
    - {name: a, node: n1, cpu: 1}
    - {name: b, node: n2, cpu: 1}
    - {name: c, node: n3, cpu: 1}
    - {name: base, node: n4, cpu: 1, owner: none}
    - {name: train, cpu: 4, replicas: 4, owner: Job/train}
expect:
  evicted: []
  says: ["its gang train needs room for 4 pods, and moves could open it for 3"]
---
apiVersion: reseat.dev/v1
kind: TestCase
name: a Deployment's four pods are no gang
policy: policies/make-room.yaml
cluster:
  nodes:
    - {name: n1}
    - {name: n2}
    - {name: n3}
    - {name: n4}
  pods:
    - {name: a, node: n1, cpu: 1}
    - {name: b, node: n2, cpu: 1}
    - {name: c, node: n3, cpu: 1}
    - {name: base, node: n4, cpu: 1, owner: none}
    - {name: train, cpu: 4, replicas: 4}
expect:
  evicted: [default/a, default/b, default/c]
---
apiVersion: reseat.dev/v1
kind: TestCase
name: Volcano's PodGroup says how many are enough
policy: policies/make-room.yaml
cluster:
  nodes:
    - {name: n1}
    - {name: n2}
    - {name: n3}
    - {name: n4}
  pods:
    - {name: a, node: n1, cpu: 1}
    - {name: b, node: n2, cpu: 1}
    - {name: c, node: n3, cpu: 1}
    - {name: base, node: n4, cpu: 1, owner: none}
    - {name: train, cpu: 4, replicas: 4, annotations: {scheduling.k8s.io/group-name: train}}
  objects:
    - {apiVersion: scheduling.volcano.sh/v1beta1, kind: PodGroup, metadata: {name: train, namespace: default}, spec: {minMember: 3}}
expect:
  evicted: [default/a, default/b, default/c]
---
apiVersion: reseat.dev/v1
kind: TestCase
name: a gang that lacks pods of its minimum gets no room
policy: policies/make-room.yaml
cluster:
  nodes:
    - {name: n1}
    - {name: n2}
    - {name: n3}
    - {name: n4}
  pods:
    - {name: a, node: n1, cpu: 1}
    - {name: b, node: n2, cpu: 1}
    - {name: c, node: n3, cpu: 1}
    - {name: base, node: n4, cpu: 1, owner: none}
    - {name: train, cpu: 4, replicas: 2, annotations: {scheduling.k8s.io/group-name: train}}
  objects:
    - {apiVersion: scheduling.volcano.sh/v1beta1, kind: PodGroup, metadata: {name: train, namespace: default}, spec: {minMember: 3}}
expect:
  evicted: []
  says: [only 2 wait for nothing but room]
---
apiVersion: reseat.dev/v1
kind: TestCase
name: coscheduling's label makes a gang
policy: policies/make-room.yaml
cluster:
  nodes:
    - {name: n1}
    - {name: n2}
    - {name: n3}
    - {name: n4}
  pods:
    - {name: a, node: n1, cpu: 1}
    - {name: b, node: n2, cpu: 1}
    - {name: c, node: n3, cpu: 1}
    - {name: base, node: n4, cpu: 1, owner: none}
    - {name: train, cpu: 4, replicas: 4, labels: {scheduling.x-k8s.io/pod-group: train}}
  objects:
    - {apiVersion: scheduling.x-k8s.io/v1alpha1, kind: PodGroup, metadata: {name: train, namespace: default}, spec: {minMember: 4}}
expect:
  evicted: []
---
apiVersion: reseat.dev/v1
kind: TestCase
name: a limit that would cut a gang's moves short leaves all
policy:
  reseat: {moves: {steer: true}}
  maxNoOfPodsToEvictTotal: 2
  profiles:
    - name: p
      pluginConfig:
        - {name: MakeRoomForPendingPods, args: {}}
      plugins: {balance: {enabled: [MakeRoomForPendingPods]}}
cluster:
  nodes:
    - {name: n1}
    - {name: n2}
    - {name: n3}
    - {name: n4}
  pods:
    - {name: a, node: n1, cpu: 1}
    - {name: b, node: n2, cpu: 1}
    - {name: c, node: n3, cpu: 1}
    - {name: base, node: n4, cpu: 1, owner: none}
    - {name: train, cpu: 4, replicas: 3, owner: Job/train}
expect:
  evicted: []
---
apiVersion: reseat.dev/v1
kind: TestCase
name: devices that are scattered are gathered for a claim
policy: policies/make-room.yaml
cluster:
  nodes:
    - {name: n1}
    - {name: n2}
  pods:
    - {name: a, node: n1, spec: {resourceClaims: [{name: g, resourceClaimTemplateName: one}]}, status: {resourceClaimStatuses: [{name: g, resourceClaimName: a}]}}
    - {name: base, node: n2, owner: none, spec: {resourceClaims: [{name: g, resourceClaimTemplateName: one}]}, status: {resourceClaimStatuses: [{name: g, resourceClaimName: base}]}}
    - {name: train, spec: {resourceClaims: [{name: g, resourceClaimTemplateName: two}]}, status: {resourceClaimStatuses: [{name: g, resourceClaimName: train}]}}
  objects:
    - {apiVersion: resource.k8s.io/v1, kind: DeviceClass, metadata: {name: gpu}, spec: {selectors: [{cel: {expression: 'device.driver == "gpu.example.com"'}}]}}
    - {apiVersion: resource.k8s.io/v1, kind: ResourceClaimTemplate, metadata: {name: one}, spec: {spec: {devices: {requests: [{name: g, exactly: {deviceClassName: gpu}}]}}}}
    - {apiVersion: resource.k8s.io/v1, kind: ResourceClaimTemplate, metadata: {name: two}, spec: {spec: {devices: {requests: [{name: g, exactly: {deviceClassName: gpu, count: 2}}]}}}}
    - {apiVersion: resource.k8s.io/v1, kind: ResourceSlice, metadata: {name: n1}, spec: {driver: gpu.example.com, nodeName: n1, pool: {name: n1}, devices: [{name: d0}, {name: d1}]}}
    - {apiVersion: resource.k8s.io/v1, kind: ResourceSlice, metadata: {name: n2}, spec: {driver: gpu.example.com, nodeName: n2, pool: {name: n2}, devices: [{name: d0}, {name: d1}]}}
    - {apiVersion: resource.k8s.io/v1, kind: ResourceClaim, metadata: {name: a, namespace: default, ownerReferences: [{kind: Pod, name: a, uid: default/a, controller: true}]}, spec: {devices: {requests: [{name: g, exactly: {deviceClassName: gpu, count: 1}}]}}, status: {reservedFor: [{resource: pods, name: a, uid: default/a}], allocation: {devices: {results: [{request: g, driver: gpu.example.com, pool: n1, device: d0}]}}}}
    - {apiVersion: resource.k8s.io/v1, kind: ResourceClaim, metadata: {name: base, namespace: default, ownerReferences: [{kind: Pod, name: base, uid: default/base, controller: true}]}, spec: {devices: {requests: [{name: g, exactly: {deviceClassName: gpu, count: 1}}]}}, status: {reservedFor: [{resource: pods, name: base, uid: default/base}], allocation: {devices: {results: [{request: g, driver: gpu.example.com, pool: n2, device: d0}]}}}}
    - {apiVersion: resource.k8s.io/v1, kind: ResourceClaim, metadata: {name: train, namespace: default, ownerReferences: [{kind: Pod, name: train, uid: default/train, controller: true}]}, spec: {devices: {requests: [{name: g, exactly: {deviceClassName: gpu, count: 2}}]}}}
expect:
  evicted: [default/a]
---
apiVersion: reseat.dev/v1
kind: TestCase
name: a node with GPUs in slices is the larger, and goes first
policy: policies/pack.yaml
cluster:
  nodes:
    - {name: gpu}
    - {name: plain}
  pods:
    - {name: a, node: gpu, replicas: 2}
    - {name: b, node: plain}
  objects:
    - {apiVersion: resource.k8s.io/v1, kind: DeviceClass, metadata: {name: gpu}, spec: {selectors: [{cel: {expression: 'device.driver == "gpu.example.com"'}}]}}
    - {apiVersion: resource.k8s.io/v1, kind: ResourceClaimTemplate, metadata: {name: one}, spec: {spec: {devices: {requests: [{name: g, exactly: {deviceClassName: gpu}}]}}}}
    - {apiVersion: resource.k8s.io/v1, kind: ResourceClaimTemplate, metadata: {name: two}, spec: {spec: {devices: {requests: [{name: g, exactly: {deviceClassName: gpu, count: 2}}]}}}}
    - {apiVersion: resource.k8s.io/v1, kind: ResourceSlice, metadata: {name: gpu}, spec: {driver: gpu.example.com, nodeName: gpu, pool: {name: gpu}, devices: [{name: d0}]}}
expect:
  evicted: [default/a-0, default/a-1]
---
apiVersion: reseat.dev/v1
kind: TestCase
name: packing gives no device twice
policy: policies/pack.yaml
cluster:
  nodes:
    - {name: n1}
    - {name: n2}
    - {name: n3}
  pods:
    - {name: a, node: n1, spec: {resourceClaims: [{name: g, resourceClaimTemplateName: one}]}, status: {resourceClaimStatuses: [{name: g, resourceClaimName: a}]}}
    - {name: b, node: n2, spec: {resourceClaims: [{name: g, resourceClaimTemplateName: one}]}, status: {resourceClaimStatuses: [{name: g, resourceClaimName: b}]}}
    - {name: base, node: n3, owner: none}
  objects:
    - {apiVersion: resource.k8s.io/v1, kind: DeviceClass, metadata: {name: gpu}, spec: {selectors: [{cel: {expression: 'device.driver == "gpu.example.com"'}}]}}
    - {apiVersion: resource.k8s.io/v1, kind: ResourceClaimTemplate, metadata: {name: one}, spec: {spec: {devices: {requests: [{name: g, exactly: {deviceClassName: gpu}}]}}}}
    - {apiVersion: resource.k8s.io/v1, kind: ResourceClaimTemplate, metadata: {name: two}, spec: {spec: {devices: {requests: [{name: g, exactly: {deviceClassName: gpu, count: 2}}]}}}}
    - {apiVersion: resource.k8s.io/v1, kind: ResourceSlice, metadata: {name: n1}, spec: {driver: gpu.example.com, nodeName: n1, pool: {name: n1}, devices: [{name: d0}]}}
    - {apiVersion: resource.k8s.io/v1, kind: ResourceSlice, metadata: {name: n2}, spec: {driver: gpu.example.com, nodeName: n2, pool: {name: n2}, devices: [{name: d0}]}}
    - {apiVersion: resource.k8s.io/v1, kind: ResourceSlice, metadata: {name: n3}, spec: {driver: gpu.example.com, nodeName: n3, pool: {name: n3}, devices: [{name: d0}]}}
    - {apiVersion: resource.k8s.io/v1, kind: ResourceClaim, metadata: {name: a, namespace: default, ownerReferences: [{kind: Pod, name: a, uid: default/a, controller: true}]}, spec: {devices: {requests: [{name: g, exactly: {deviceClassName: gpu, count: 1}}]}}, status: {reservedFor: [{resource: pods, name: a, uid: default/a}], allocation: {devices: {results: [{request: g, driver: gpu.example.com, pool: n1, device: d0}]}}}}
    - {apiVersion: resource.k8s.io/v1, kind: ResourceClaim, metadata: {name: b, namespace: default, ownerReferences: [{kind: Pod, name: b, uid: default/b, controller: true}]}, spec: {devices: {requests: [{name: g, exactly: {deviceClassName: gpu, count: 1}}]}}, status: {reservedFor: [{resource: pods, name: b, uid: default/b}], allocation: {devices: {results: [{request: g, driver: gpu.example.com, pool: n2, device: d0}]}}}}
expect:
  atMost: 1
  destinations: {default/a: n3}

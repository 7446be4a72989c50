apiVersion: reseat.dev/v1
kind: TestCase
name: each opt-out keeps a pod, even from a renewal
policy: policies/renew.yaml
cluster:
  nodes:
    - {name: old, taints: ["retiring:NoSchedule"]}
    - {name: new}
  pods:
    - {name: for-good, node: old, annotations: {karpenter.sh/do-not-disrupt: "true"}}
    - {name: for-a-day, node: old, annotations: {karpenter.sh/do-not-disrupt: "24h"}}
    - {name: in-doubt, node: old, annotations: {karpenter.sh/do-not-disrupt: "1d"}}
    - {name: unsafe, node: old, annotations: {cluster-autoscaler.kubernetes.io/safe-to-evict: "false"}}
    - {name: to-the-end, node: old, annotations: {cluster-autoscaler.kubernetes.io/safe-to-evict: "on-completion"}}
    - {name: unwilling, node: old, annotations: {descheduler.alpha.kubernetes.io/evict: "false"}}
    - {name: paused, node: old, annotations: {reseat.dev/paused: "true"}}
    - {name: torn, node: old, annotations: {karpenter.sh/do-not-disrupt: "true", descheduler.alpha.kubernetes.io/evict: "true"}}
expect:
  evicted: []
  refused: {default/for-good: OptedOut, default/for-a-day: OptedOut, default/in-doubt: OptedOut, default/unsafe: OptedOut, default/to-the-end: OptedOut, default/unwilling: OptedOut, default/paused: OptedOut, default/torn: OptedOut}
---
apiVersion: reseat.dev/v1
kind: TestCase
name: one that is withdrawn or has run out keeps none
policy: policies/renew.yaml
cluster:
  nodes:
    - {name: old, taints: ["retiring:NoSchedule"]}
    - {name: new}
  pods:
    - {name: a, node: old, annotations: {karpenter.sh/do-not-disrupt: "false"}}
    - {name: b, node: old, annotations: {karpenter.sh/do-not-disrupt: "30m"}}
    - {name: c, node: old, annotations: {cluster-autoscaler.kubernetes.io/safe-to-evict: "true"}}
    - {name: d, node: old, annotations: {reseat.dev/paused: "false"}}
expect:
  evicted: [default/a, default/b, default/c, default/d]
---
apiVersion: reseat.dev/v1
kind: TestCase
name: the autoscalers' end with the pod
policy:
  reseat: {}
  profiles:
    - name: p
      pluginConfig:
        - {name: DefaultEvictor, args: {}}
        - {name: RemoveFailedPods, args: {minPodLifetimeSeconds: 0}}
      plugins: {deschedule: {enabled: [RemoveFailedPods]}}
cluster:
  nodes:
    - {name: old, taints: ["retiring:NoSchedule"]}
    - {name: new}
  pods:
    - {name: a, node: old, phase: Failed, annotations: {karpenter.sh/do-not-disrupt: "true"}}
    - {name: b, node: old, phase: Failed, annotations: {cluster-autoscaler.kubernetes.io/safe-to-evict: "on-completion"}}
    - {name: c, node: old, phase: Failed, annotations: {reseat.dev/paused: "true"}}
expect:
  evicted: [default/a, default/b]
  refused: {default/c: OptedOut}
---
apiVersion: reseat.dev/v1
kind: TestCase
name: a sibling goes in place of one that has opted out
policy:
  reseat: {}
  profiles:
    - name: p
      pluginConfig:
        - {name: DefaultEvictor, args: {}}
        - {name: RemoveDuplicates, args: {}}
      plugins: {balance: {enabled: [RemoveDuplicates]}}
cluster:
  nodes:
    - {name: old}
    - {name: new}
  pods:
    - {name: web-a, node: old, owner: ReplicaSet/web, annotations: {karpenter.sh/do-not-disrupt: "true"}}
    - {name: web-b, node: old, owner: ReplicaSet/web}
    - {name: web-c, node: old, owner: ReplicaSet/web, annotations: {karpenter.sh/do-not-disrupt: "true"}}
expect:
  evicted: [default/web-b]
---
apiVersion: reseat.dev/v1
kind: TestCase
name: a pod that can write to a hostPath can be protected apart from other local storage
policy:
  reseat: {}
  profiles:
    - name: p
      pluginConfig:
        - {name: DefaultEvictor, args: {podProtections: {defaultDisabled: [PodsWithLocalStorage], extraEnabled: [PodsWithWritableHostPath]}}}
        - {name: RemovePodsViolatingNodeTaints, args: {}}
      plugins: {deschedule: {enabled: [RemovePodsViolatingNodeTaints]}}
cluster:
  nodes:
    - {name: old, taints: ["retiring:NoSchedule"]}
    - {name: new}
  pods:
    - {name: reader, node: old, spec: {volumes: [{name: h, hostPath: {path: /var}}], containers: [{name: main, volumeMounts: [{name: h, readOnly: true}]}]}}
    - {name: writer, node: old, spec: {volumes: [{name: h, hostPath: {path: /var}}], containers: [{name: main, volumeMounts: [{name: h, readOnly: true}, {name: h}]}]}}
    - {name: scratch, node: old, spec: {volumes: [{name: e, emptyDir: {}}]}}
expect:
  evicted: [default/reader, default/scratch]
  refused: {default/writer: HostPath}

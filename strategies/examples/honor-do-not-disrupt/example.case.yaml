apiVersion: reseat.dev/v1
kind: TestCase
name: annotated pods stay
policy:
  reseat:
    plugins:
      - name: HonorDoNotDisrupt
        source: honor-do-not-disrupt.wasm
        grants:
          podAnnotations: [karpenter.sh/do-not-disrupt, cluster-autoscaler.kubernetes.io/safe-to-evict]
  profiles:
    - name: p
      pluginConfig:
        - {name: PodLifeTime, args: {maxPodLifeTimeSeconds: 60}}
        - {name: HonorDoNotDisrupt}
      plugins:
        deschedule: {enabled: [PodLifeTime]}
        filter: {enabled: [HonorDoNotDisrupt]}
cluster:
  nodes: [{name: n1}, {name: n2}]
  pods:
    - {name: karpenter, node: n1, annotations: {karpenter.sh/do-not-disrupt: "true"}}
    - {name: unsafe, node: n1, annotations: {cluster-autoscaler.kubernetes.io/safe-to-evict: "false"}}
    - {name: safe, node: n1, annotations: {cluster-autoscaler.kubernetes.io/safe-to-evict: "true"}}
expect:
  evicted: [default/safe]
  refused: {default/karpenter: Filter, default/unsafe: Filter}

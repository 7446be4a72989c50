# Honours Karpenter's opt-out in every strategy of the profile.
apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
profiles:
  - name: do-not-disrupt
    pluginConfig:
      - name: KeepPodsMatching
        args:
          expression: pod.metadata.?annotations[?'karpenter.sh/do-not-disrupt'].orValue('') == 'true'
          reason: it asks not to be disrupted
      - name: PodLifeTime
        args: {maxPodLifeTimeSeconds: 86400}
    plugins:
      filter: {enabled: [KeepPodsMatching]}
      deschedule: {enabled: [PodLifeTime]}

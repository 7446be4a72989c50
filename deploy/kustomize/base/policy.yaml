apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
reseat:
  maxUnavailable: 25%
profiles:
  - name: default
    pluginConfig:
      - name: DefaultEvictor
        args: {nodeFit: true, minReplicas: 2}
      - name: RemovePodsViolatingInterPodAntiAffinity
      - name: RemoveDuplicates
      - name: LowNodeUtilization
        args:
          thresholds: {cpu: 20, memory: 20, pods: 20}
          targetThresholds: {cpu: 50, memory: 50, pods: 50}
          minLoadAge: 15m
    plugins:
      deschedule:
        enabled: [RemovePodsViolatingInterPodAntiAffinity]
      balance:
        enabled: [RemoveDuplicates, LowNodeUtilization]

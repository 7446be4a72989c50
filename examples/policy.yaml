# Nine of the ten strategies. HighNodeUtilization is left out, as it would undo the last three.
apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
profiles:
  - name: tidy
    pluginConfig:
      - name: DefaultEvictor
        args: {nodeFit: true}
      - name: RemoveFailedPods
      - name: RemovePodsHavingTooManyRestarts
        args: {podRestartThreshold: 100}
      - name: PodLifeTime
        args: {maxPodLifeTimeSeconds: 2592000} # 30 days
      - name: RemovePodsViolatingNodeTaints
      - name: RemovePodsViolatingNodeAffinity
        args:
          nodeAffinityType: [requiredDuringSchedulingIgnoredDuringExecution]
      - name: RemovePodsViolatingInterPodAntiAffinity
      - name: RemoveDuplicates
      - name: RemovePodsViolatingTopologySpreadConstraint
      - name: LowNodeUtilization
        args:
          thresholds: {cpu: 20, memory: 20}
          targetThresholds: {cpu: 80, memory: 80}
    plugins:
      deschedule:
        enabled:
          - RemoveFailedPods
          - RemovePodsHavingTooManyRestarts
          - PodLifeTime
          - RemovePodsViolatingNodeTaints
          - RemovePodsViolatingNodeAffinity
          - RemovePodsViolatingInterPodAntiAffinity
      balance:
        enabled:
          - RemoveDuplicates
          - RemovePodsViolatingTopologySpreadConstraint
          - LowNodeUtilization

# Values files for upstream's chart up to 0.29 enable these strategies and count on its defaults for their params.
LowNodeUtilization:
  nodeResourceUtilizationThresholds:
    thresholds: {cpu: 20, memory: 20, pods: 20}
    targetThresholds: {cpu: 50, memory: 50, pods: 50}
RemovePodsHavingTooManyRestarts:
  podsHavingTooManyRestarts: {podRestartThreshold: 100, includingInitContainers: true}
RemovePodsViolatingNodeAffinity:
  nodeAffinityType: [requiredDuringSchedulingIgnoredDuringExecution]

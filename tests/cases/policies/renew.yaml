# Renews every pod.
apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
profiles:
  - name: p
    pluginConfig:
      - {name: DefaultEvictor, args: {evictLocalStoragePods: true}}
      - {name: PodLifeTime, args: {maxPodLifeTimeSeconds: 60}}
    plugins: {deschedule: {enabled: [PodLifeTime]}}

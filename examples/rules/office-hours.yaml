# Protects the pods of one tier from 09:00 to 17:00 UTC.
apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
profiles:
  - name: office-hours
    pluginConfig:
      - name: KeepPodsMatching
        args:
          expression: >-
            pod.metadata.?labels.?tier.orValue('') == 'office'
            && now.getHours() >= 9 && now.getHours() < 17
          reason: people are using it
      - name: PodLifeTime
        args: {maxPodLifeTimeSeconds: 86400}
    plugins:
      filter: {enabled: [KeepPodsMatching]}
      deschedule: {enabled: [PodLifeTime]}

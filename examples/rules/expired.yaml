# Evicts pods whose annotation names a time that has passed.
apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
profiles:
  - name: expired
    pluginConfig:
      - name: RemovePodsMatching
        args:
          expression: >-
            'example.com/expires' in pod.metadata.?annotations.orValue({})
            && timestamp(pod.metadata.annotations['example.com/expires']) < now
          reason: has expired
    plugins:
      deschedule: {enabled: [RemovePodsMatching]}

# Renews running pods that have not been Ready for half an hour.
apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
profiles:
  - name: long-unready
    pluginConfig:
      - name: RemovePodsMatching
        args:
          expression: >-
            pod.status.phase == 'Running' && pod.status.conditions.exists(c,
            c.type == 'Ready' && c.status == 'False' && now - c.lastTransitionTime > duration('30m'))
          reason: has not been Ready for 30 minutes
    plugins:
      deschedule: {enabled: [RemovePodsMatching]}

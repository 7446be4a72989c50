# Renews pods with a container that keeps being killed for want of memory.
apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
profiles:
  - name: out-of-memory
    pluginConfig:
      - name: RemovePodsMatching
        args:
          expression: >-
            pod.status.?containerStatuses.orValue([]).exists(c,
            c.restartCount >= 3 && c.?lastState.?terminated.?reason.orValue('') == 'OOMKilled')
          reason: keeps running out of memory
    plugins:
      deschedule: {enabled: [RemovePodsMatching]}

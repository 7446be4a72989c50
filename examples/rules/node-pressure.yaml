# Moves pods of low priority off nodes that report pressure.
apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
profiles:
  - name: node-pressure
    pluginConfig:
      - name: RemovePodsMatching
        args:
          expression: >-
            pod.spec.?priority.orValue(0) <= 0
            && node.status.conditions.exists(c, c.type.endsWith('Pressure') && c.status == 'True')
          reason: its node is under pressure
    plugins:
      deschedule: {enabled: [RemovePodsMatching]}

# Moves pods with a large container to large nodes.
apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
profiles:
  - name: large-on-small
    pluginConfig:
      - name: RemovePodsMatching
        args:
          expression: >-
            pod.spec.containers.exists(c,
            quantity(c.?resources.?requests.?memory.orValue('0')).isGreaterThan(quantity('8Gi')))
          destination: quantity(node.status.allocatable.memory).isGreaterThan(quantity('32Gi'))
          reason: belongs on a large node
    plugins:
      deschedule: {enabled: [RemovePodsMatching]}

# Renews pods that were started before their mesh could inject its proxy.
apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
profiles:
  - name: missing-sidecar
    pluginConfig:
      - name: RemovePodsMatching
        args:
          expression: >-
            pod.metadata.?labels.?mesh.orValue('') == 'on'
            && !(pod.spec.containers + pod.spec.?initContainers.orValue([])).exists(c, c.name == 'proxy')
          reason: lacks the mesh proxy
    plugins:
      deschedule: {enabled: [RemovePodsMatching]}

# Evicts pods that run an image by the tag `latest`.
apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
profiles:
  - name: unpinned-image
    pluginConfig:
      - name: RemovePodsMatching
        args:
          expression: pod.spec.containers.exists(c, c.image.endsWith(':latest'))
          reason: runs an unpinned image
    plugins:
      deschedule: {enabled: [RemovePodsMatching]}

# Takes pods back to the zone that their label names, when it has room.
apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
profiles:
  - name: home-zone
    pluginConfig:
      - name: RemovePodsMatching
        args:
          expression: has(pod.metadata.labels) && 'home-zone' in pod.metadata.labels
          destination: node.metadata.labels['topology.kubernetes.io/zone'] == pod.metadata.labels['home-zone']
          reason: is away from its home zone
    plugins:
      deschedule: {enabled: [RemovePodsMatching]}

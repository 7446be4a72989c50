# Steers pods off tainted nodes.
apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
reseat: {moves: {steer: true}}
profiles:
  - name: p
    pluginConfig:
      - {name: DefaultEvictor, args: {evictLocalStoragePods: true}}
      - {name: RemovePodsViolatingNodeTaints, args: {}}
    plugins: {deschedule: {enabled: [RemovePodsViolatingNodeTaints]}}

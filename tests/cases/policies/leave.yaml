# Evicts from tainted nodes, without fit.
apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
profiles:
  - name: p
    pluginConfig:
      - {name: DefaultEvictor, args: {evictLocalStoragePods: true}}
      - {name: RemovePodsViolatingNodeTaints, args: {}}
    plugins: {deschedule: {enabled: [RemovePodsViolatingNodeTaints]}}

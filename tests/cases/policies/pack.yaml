# Empties as many nodes as it can.
apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
reseat: {moves: {steer: true}}
profiles:
  - name: p
    pluginConfig:
      - {name: DefaultEvictor, args: {evictLocalStoragePods: true}}
      - {name: ConsolidateNodes, args: {maxNodes: 100%}}
    plugins: {balance: {enabled: [ConsolidateNodes]}}

# Empties up to a tenth of the nodes in each cycle, for an autoscaler to remove. See docs/reference/packing.md.
apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
profiles:
  - name: consolidate
    pluginConfig:
      - name: ConsolidateNodes
        args: {cost: Size, maxNodes: 10%, minNodeAge: 15m, maxUtilization: 90, headroom: 10}
    plugins:
      balance:
        enabled: [ConsolidateNodes]
reseat:
  moves: {steer: true, surge: true}

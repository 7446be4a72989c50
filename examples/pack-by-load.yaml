# Packs by real load, cools the nodes that turn hot, and counts the saving in money. See docs/reference/usage.md and docs/reference/cost.md.
apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
profiles:
  - name: pack
    pluginConfig:
      - name: RelieveHotNodes
      - name: ConsolidateNodes
        args: {minNodeAge: 15m}
    plugins:
      balance:
        enabled: [RelieveHotNodes, ConsolidateNodes]
reseat:
  moves: {steer: true, surge: true}
  prices: {currency: USD, annotation: example.com/hourly-usd}

# Relieves hot nodes.
apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
reseat: {moves: {steer: true}}
profiles:
  - name: p
    pluginConfig: [{name: RelieveHotNodes}]
    plugins: {balance: {enabled: [RelieveHotNodes]}}

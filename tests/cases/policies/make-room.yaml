# Makes room for Pending pods.
apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
reseat: {moves: {steer: true}}
profiles:
  - name: p
    pluginConfig:
      - {name: DefaultEvictor, args: {evictLocalStoragePods: true}}
      - {name: MakeRoomForPendingPods, args: {}}
    plugins: {balance: {enabled: [MakeRoomForPendingPods]}}

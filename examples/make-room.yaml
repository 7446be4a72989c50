# Moves pods out of the way of one that has been Pending for two minutes. See docs/reference/packing.md.
apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
profiles:
  - name: make-room
    pluginConfig:
      - name: MakeRoomForPendingPods
        args: {minPendingSeconds: 120}
    plugins:
      balance:
        enabled: [MakeRoomForPendingPods]
reseat:
  moves: {steer: true, surge: true}

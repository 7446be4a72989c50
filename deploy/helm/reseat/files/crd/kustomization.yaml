resources: [kubedescheduler.yaml]

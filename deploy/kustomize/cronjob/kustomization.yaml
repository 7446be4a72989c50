namespace: kube-system
resources: [../base, cronjob.yaml]

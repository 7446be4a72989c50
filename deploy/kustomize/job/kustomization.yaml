namespace: kube-system
resources: [../base, job.yaml]

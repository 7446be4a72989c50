namespace: kube-system
resources: [../base, deployment.yaml]

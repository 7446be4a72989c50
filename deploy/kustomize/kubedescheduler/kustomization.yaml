# A Deployment that takes its policy from the KubeDescheduler in its namespace.
namespace: kube-system
resources: [../deployment, ../../helm/reseat/files/crd, rbac.yaml]
patches:
  - path: cluster-role.yaml
  - target: {kind: Deployment}
    patch: |
      - {op: replace, path: /spec/template/spec/containers/0/args, value: [--watch-resource]}

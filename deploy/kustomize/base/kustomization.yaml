# The account and the policy. Use one of the folders beside this one.
namespace: kube-system
resources: [cluster-role.yaml, rbac.yaml]
configMapGenerator:
  - name: reseat
    files: [policy.yaml]
    # reseat loads a changed policy by itself.
    options: {disableNameSuffixHash: true}

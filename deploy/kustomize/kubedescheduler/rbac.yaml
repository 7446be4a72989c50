apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: reseat-resource}
rules:
  - {apiGroups: [operator.openshift.io], resources: [kubedeschedulers], verbs: [list, watch]}
  - {apiGroups: [operator.openshift.io], resources: [kubedeschedulers/status], verbs: [patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: reseat-resource}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: reseat-resource}
subjects: [{kind: ServiceAccount, name: reseat, namespace: kube-system}]

apiVersion: v1
kind: ServiceAccount
metadata: {name: reseat, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: reseat}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: reseat}
subjects: [{kind: ServiceAccount, name: reseat, namespace: kube-system}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: reseat-history}
rules:
  - {apiGroups: [""], resources: [configmaps], verbs: [create]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [reseat-history], verbs: [get, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: reseat-history}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: reseat-history}
subjects: [{kind: ServiceAccount, name: reseat, namespace: kube-system}]

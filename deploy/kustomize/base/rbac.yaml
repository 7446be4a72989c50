apiVersion: v1
kind: ServiceAccount
metadata: {name: reseat, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: reseat}
rules:
  - {apiGroups: [""], resources: [pods, nodes, namespaces, persistentvolumeclaims, persistentvolumes], verbs: [list, watch]}
  - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
  - {apiGroups: [events.k8s.io], resources: [events], verbs: [create]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list, watch]}
  - {apiGroups: [scheduling.k8s.io], resources: [priorityclasses], verbs: [list, watch]}
  - {apiGroups: [apps], resources: [deployments], verbs: [get]}
  - {apiGroups: [apps], resources: [deployments, replicasets, statefulsets], verbs: [list, watch]}
  - {apiGroups: [storage.k8s.io], resources: [csinodes, storageclasses], verbs: [list, watch]}
  - {apiGroups: [resource.k8s.io], resources: [deviceclasses, resourceslices, resourceclaims, resourceclaimtemplates], verbs: [list, watch]}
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

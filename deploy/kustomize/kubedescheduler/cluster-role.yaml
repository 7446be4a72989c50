# Written by scripts/derive-roles.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: reseat}
rules:
  - {apiGroups: [""], resources: [pods, nodes, namespaces, persistentvolumeclaims, persistentvolumes, resourcequotas, limitranges], verbs: [list, watch]}
  - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
  - {apiGroups: [events.k8s.io], resources: [events], verbs: [create]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list, watch]}
  - {apiGroups: [scheduling.k8s.io], resources: [priorityclasses, podgroups], verbs: [list, watch]}
  - {apiGroups: [apps], resources: [deployments], verbs: [get]}
  - {apiGroups: [apps], resources: [deployments, statefulsets, replicasets], verbs: [list, watch]}
  - {apiGroups: [storage.k8s.io], resources: [csinodes, csidrivers, csistoragecapacities, storageclasses], verbs: [list, watch]}
  - {apiGroups: [resource.k8s.io], resources: [deviceclasses, resourceslices, resourceclaims, resourceclaimtemplates, devicetaintrules], verbs: [list, watch]}
  - {apiGroups: [config.openshift.io], resources: [schedulers], resourceNames: [cluster], verbs: [list, watch]}
  - {apiGroups: [route.openshift.io], resources: [routes], resourceNames: [prometheus-k8s], verbs: [list, watch]}
  - {apiGroups: [monitoring.coreos.com], resources: [prometheuses/api], resourceNames: [k8s], verbs: [get, create]}
  - {apiGroups: [kubevirt.io], resources: [virtualmachineinstances, virtualmachineinstancemigrations], verbs: [list, watch]}
  - {apiGroups: [""], resources: [nodes], verbs: [get, patch]}

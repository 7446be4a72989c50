# OpenShift's KubeDescheduler, under any name. The schema keeps unknown keys and does not check values:
# pruning a misspelt key would change the policy silently, and reseat reports each fault in the status.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: kubedeschedulers.operator.openshift.io
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: operator.openshift.io
  scope: Namespaced
  names: {kind: KubeDescheduler, listKind: KubeDeschedulerList, plural: kubedeschedulers, singular: kubedescheduler}
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Mode, type: string, jsonPath: .spec.mode}
        - {name: Degraded, type: string, jsonPath: '.status.conditions[?(@.type=="TargetConfigControllerDegraded")].status'}
        - {name: Reason, type: string, jsonPath: '.status.conditions[?(@.type=="TargetConfigControllerDegraded")].reason'}
        - {name: Evicted, type: integer, jsonPath: .status.lastCycle.evicted}
        - {name: Last Cycle, type: date, jsonPath: .status.lastCycle.time}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              x-kubernetes-preserve-unknown-fields: true
              properties:
                profiles:
                  description: The profiles to run, such as AffinityAndTaints.
                  type: array
                  items: {type: string}
                mode:
                  description: Automatic evicts. Predictive only counts what it would evict.
                  type: string
                  default: Predictive
                deschedulingIntervalSeconds:
                  description: The time between cycles. Default 3600.
                  type: integer
                managementState:
                  description: Unmanaged and Removed evict nothing.
                  type: string
                evictionLimits:
                  description: The most evictions in one cycle, as `total` and for each `node`.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                profileCustomizations:
                  description: Lifetimes, thresholds and namespaces.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                unsupportedConfigOverrides:
                  description: reseat's own settings, under the key `reseat`.
                  type: object
                  nullable: true
                  x-kubernetes-preserve-unknown-fields: true
            status:
              type: object
              x-kubernetes-preserve-unknown-fields: true

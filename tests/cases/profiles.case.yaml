apiVersion: reseat.dev/v1
kind: TestCase
name: the gate holds utilization to the included namespaces
policy:
  apiVersion: operator.openshift.io/v1
  kind: KubeDescheduler
  spec:
    profiles: [LongLifecycle]
    profileCustomizations: {namespaces: {included: [shop]}}
cluster:
  nodes: [{name: n1}, {name: n2}]
  pods:
    - {name: a, namespace: openshift-new, node: n1, cpu: 1}
    - {name: b, namespace: other, node: n1, cpu: 1}
    - {name: c, namespace: shop, node: n1, cpu: 1}
expect:
  evicted: [shop/c]
  refused: {openshift-new/a: ProtectedNamespace, other/b: ProtectedNamespace}

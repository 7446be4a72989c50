apiVersion: reseat.dev/v1
kind: TestCase
name: the first sight of an object is no change
policy: policy.yaml
cluster:
  nodes: [{name: n1}, {name: n2}]
  pods:
    - {name: web, node: n1, labels: {reload: "true"}, spec: {volumes: [{name: v, configMap: {name: settings}}]}}
  objects:
    - {apiVersion: v1, kind: ConfigMap, metadata: {namespace: default, name: settings, resourceVersion: "7"}}
    - {apiVersion: v1, kind: ConfigMap, metadata: {namespace: default, name: unused, resourceVersion: "8"}}
expect:
  evicted: []
  stores: {RenewOnConfigChange: {ConfigMap default/settings: 7 0}}
---
apiVersion: reseat.dev/v1
kind: TestCase
name: the pods of a changed Secret are renewed once
policy: policy.yaml
cluster:
  nodes: [{name: n1}, {name: n2}]
  pods:
    - {name: web, node: n1, labels: {reload: "true"}, spec: {volumes: [{name: v, configMap: {name: settings}}]}}
    - name: api
      node: n1
      labels: {reload: "true"}
      spec: {containers: [{name: main, envFrom: [{secretRef: {name: login}}]}]}
    - {name: unlabelled, node: n2, spec: {volumes: [{name: v, secret: {secretName: login}}]}}
  objects:
    - {apiVersion: v1, kind: ConfigMap, metadata: {namespace: default, name: settings, resourceVersion: "7"}}
    - {apiVersion: v1, kind: Secret, metadata: {namespace: default, name: login, resourceVersion: "12"}}
  stores: {RenewOnConfigChange: {ConfigMap default/settings: 7 0, Secret default/login: 9 0}}
expect:
  evicted: [default/api]
  says: [its Secret default/login has changed]
  evictionsByCycle: [1, 0, 0]
  verdict: settles

apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
profiles:
  - name: default
    pluginConfig:
      - name: RenewOnConfigChange
        args: {label: reload}
    plugins:
      deschedule:
        enabled: [RenewOnConfigChange]
reseat:
  maxUnavailable: 25%
  plugins:
    - name: RenewOnConfigChange
      source: renew-on-config-change.wasm
      maxEvictions: 10
      # reseat's account must also list and watch configmaps and secrets: see the chart's rbac.extraRules.
      grants:
        store: true
        secretMetadata: true
        objects: [{apiVersion: v1, kind: ConfigMap}]
        podFields: [/spec/volumes, /spec/containers/*/envFrom, /spec/containers/*/env/*/valueFrom]

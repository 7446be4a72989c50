# The keys of upstream's chart mean the same here, so its values files work unchanged.

# CronJob, Deployment or Job.
kind: CronJob
schedule: "*/2 * * * *"
suspend: false
# For a Deployment.
deschedulingInterval: 5m
replicas: 1
# More than one replica turns it on. Also: leaseDuration, renewDeadline, retryPeriod, resourceName, resourceNamespace.
leaderElection: {}

image:
  repository: reseat
  # Default: the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []
command: [/bin/descheduler]
# Flags of `reseat run`, without their dashes.
cmdOptions:
  v: 3

deschedulerPolicyAPIVersion: descheduler/v1alpha2
deschedulerPolicy:
  reseat:
    maxUnavailable: 25%
  profiles:
    - name: default
      pluginConfig:
        - name: DefaultEvictor
          args:
            nodeFit: true
            minReplicas: 2
            podProtections:
              defaultDisabled: [PodsWithLocalStorage]
              extraEnabled: [PodsWithPVC]
        - name: RemovePodsHavingTooManyRestarts
          args: {podRestartThreshold: 100, includingInitContainers: true}
        - name: RemovePodsViolatingNodeTaints
        - name: RemovePodsViolatingNodeAffinity
          args:
            nodeAffinityType: [requiredDuringSchedulingIgnoredDuringExecution]
        - name: RemovePodsViolatingInterPodAntiAffinity
        - name: RemoveDuplicates
        - name: RemovePodsViolatingTopologySpreadConstraint
        - name: LowNodeUtilization
          args:
            thresholds: {cpu: 20, memory: 20, pods: 20}
            targetThresholds: {cpu: 50, memory: 50, pods: 50}
      plugins:
        deschedule:
          enabled:
            - RemovePodsHavingTooManyRestarts
            - RemovePodsViolatingNodeTaints
            - RemovePodsViolatingNodeAffinity
            - RemovePodsViolatingInterPodAntiAffinity
        balance:
          enabled: [RemoveDuplicates, RemovePodsViolatingTopologySpreadConstraint, LowNodeUtilization]

# What moves and groups need is installed as deschedulerPolicy asks for it. This installs all of it, for a policy from
# elsewhere or a plugin of your own that proposes groups.
moves:
  enabled: false

# Take the policy from a KubeDescheduler resource instead. This always runs as a Deployment.
kubeDescheduler:
  enabled: false
  # Turn it off where the operator's CRD is installed.
  crd: true
  # Default: the release's.
  namespace: ""
  # Allow what the KubeVirt profile needs: reading virtual machines, and tainting nodes.
  kubeVirt: false

# Components to put beside the policy, which names them as `source: NAME.wasm`. An oci:// source needs nothing here.
plugins:
  # File name to base64.
  files: {}
  # ConfigMaps of your own, from `kubectl create configmap NAME --from-file=NAME.wasm`.
  configMaps: []

rbac:
  create: true
  # For the kinds that your plugins read.
  extraRules: []
  # Further Secrets to allow, as {namespace, name}. Those that deschedulerPolicy names are found by themselves.
  secrets: []
serviceAccount:
  create: true
  name: ""
  annotations: {}

# Enough for 5,000 nodes; docs/performance.md says how to size it.
resources:
  requests: {cpu: 100m, memory: 256Mi}
  limits: {memory: 256Mi}
priorityClassName: system-cluster-critical
podSecurityContext:
  seccompProfile: {type: RuntimeDefault}
securityContext:
  allowPrivilegeEscalation: false
  capabilities: {drop: [ALL]}
  privileged: false
  readOnlyRootFilesystem: true
  runAsNonRoot: true
ports:
  - {containerPort: 10258, protocol: TCP}
livenessProbe:
  httpGet: {path: /healthz, port: 10258, scheme: HTTPS}
  periodSeconds: 20
  timeoutSeconds: 5
readinessProbe:
  httpGet: {path: /readyz, port: 10258, scheme: HTTPS}
  periodSeconds: 10
  timeoutSeconds: 5

service:
  enabled: false
# Also creates the Service.
serviceMonitor:
  enabled: false
  apiVersion: monitoring.coreos.com/v1
  insecureSkipVerify: true
prometheusRule:
  alerts: false
  # The recording rules behind the named queries of OpenShift's profiles.
  load: false
  additionalLabels: {}
# A ConfigMap that Grafana's sidecar picks up.
dashboard:
  enabled: false
podDisruptionBudget:
  enabled: false
  minAvailable: 1

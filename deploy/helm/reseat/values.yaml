# The keys of upstream's chart mean the same here. docs/guides/switching.md says what to add to one of its values files.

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
# It passes through `tpl`. With null or "", the policy is in a ConfigMap of your own that has the release's full name.
deschedulerPolicy:
  # Helm merges this into a policy of your own too, unless you set it to null.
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
              extraEnabled: [PodsWithPVC, PodsWithWritableHostPath]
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
            minLoadAge: 15m
      plugins:
        deschedule:
          enabled:
            - RemovePodsHavingTooManyRestarts
            - RemovePodsViolatingNodeTaints
            - RemovePodsViolatingNodeAffinity
            - RemovePodsViolatingInterPodAntiAffinity
        balance:
          enabled: [RemoveDuplicates, RemovePodsViolatingTopologySpreadConstraint, LowNodeUtilization]

# A ConfigMap of your own with the key policy.yaml, instead of deschedulerPolicy.
existingConfigMap: ""
# Whether a Job loads the policy before each install and upgrade, so that a bad one fails at once.
# Default: wherever Helm can see a cluster that runs pods, and so not under `helm template`.
checkPolicy: null

# What moves and groups need is installed as deschedulerPolicy asks for it. This installs all of it, for a policy from
# elsewhere or a plugin of your own that proposes groups.
moves:
  enabled: false
  # The right to create placeholders, for a policy from elsewhere that has moves.surgeReplicaSets.
  surgeReplicaSets: false

# Turn every node drain into moves. This runs a Deployment of two replicas with a lease and a budget, whatever `kind` is,
# and sets reseat.drains.enabled in deschedulerPolicy, and reseat.moves.steer and surge unless you have set them.
drains:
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
  # cosign public keys, as PEM. With any, a plugin loads only if one of them has signed it.
  keys: []
  # A lasting volume for pulled and compiled components, such as {persistentVolumeClaim: {claimName: reseat-cache}}.
  cacheVolume: {}
  # A memory limit such as 1Gi, for compiling large components in an init container and in the check.
  compileMemory: ""

rbac:
  create: true
  # For the kinds that your plugins read.
  extraRules: []
  # Further Secrets to allow, as {name} or {namespace, name}. Those that deschedulerPolicy names are found by themselves.
  secrets: []
serviceAccount:
  create: true
  name: ""
  annotations: {}

# 5,000 nodes take three quarters of the limit at most; docs/reference/performance.md says how to size it.
resources:
  requests: {cpu: 100m, memory: 256Mi}
  limits: {memory: 512Mi}
priorityClassName: system-cluster-critical
# Outside kube-system, a ResourceQuota for that class, without which GKE starts no pod.
priorityClassQuota: true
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

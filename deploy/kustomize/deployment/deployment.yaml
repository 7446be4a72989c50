apiVersion: apps/v1
kind: Deployment
metadata: {name: reseat}
spec:
  # Without a lease, the old and the new pod must not run together.
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/name: reseat}
  template:
    metadata:
      labels: {app.kubernetes.io/name: reseat}
    spec:
      serviceAccountName: reseat
      priorityClassName: system-cluster-critical
      restartPolicy: Always
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: reseat
          image: reseat:0.1.0
          terminationMessagePolicy: FallbackToLogsOnError
          command: [/bin/reseat, run]
          args: [--policy-config-file=/policy-dir/policy.yaml, --descheduling-interval=5m]
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            readOnlyRootFilesystem: true
          ports: [{containerPort: 10258}]
          livenessProbe:
            httpGet: {path: /healthz, port: 10258, scheme: HTTPS}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: 10258, scheme: HTTPS}
            timeoutSeconds: 5
          volumeMounts: [{name: policy, mountPath: /policy-dir, readOnly: true}]
      volumes: [{name: policy, configMap: {name: reseat}}]

apiVersion: batch/v1
kind: CronJob
metadata: {name: reseat}
spec:
  schedule: "*/2 * * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 0
      template:
        metadata:
          labels: {app.kubernetes.io/name: reseat}
        spec:
          serviceAccountName: reseat
          priorityClassName: system-cluster-critical
          restartPolicy: Never
          securityContext:
            runAsNonRoot: true
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: reseat
              image: reseat:0.1.0
              terminationMessagePolicy: FallbackToLogsOnError
              command: [/bin/reseat, run]
              args: [--policy-config-file=/policy-dir/policy.yaml]
              resources:
                requests: {cpu: 100m, memory: 256Mi}
                limits: {memory: 512Mi}
              securityContext:
                allowPrivilegeEscalation: false
                capabilities: {drop: [ALL]}
                readOnlyRootFilesystem: true
              volumeMounts: [{name: policy, mountPath: /policy-dir, readOnly: true}]
          volumes: [{name: policy, configMap: {name: reseat}}]

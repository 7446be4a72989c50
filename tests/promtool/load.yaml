rule_files: [../../deploy/helm/reseat/files/load-rules.yaml]
evaluation_interval: 30s
tests:
  - name: one busy worker and one idle one
    interval: 30s
    input_series:
      - {series: 'node_cpu_seconds_total{instance="busy", mode="idle", cpu="0"}', values: 0+7.5x30}
      - {series: 'node_cpu_seconds_total{instance="idle", mode="idle", cpu="0"}', values: 0+15x30}
      - {series: 'node_memory_MemAvailable_bytes{instance="busy"}', values: 64x30}
      - {series: 'node_memory_MemAvailable_bytes{instance="idle"}', values: 64x30}
      - {series: 'kube_node_status_allocatable{node="busy", resource="memory"}', values: 128x30}
      - {series: 'kube_node_status_allocatable{node="idle", resource="memory"}', values: 128x30}
      - {series: 'node_pressure_cpu_waiting_seconds_total{instance="busy"}', values: 0+5.625x30}
      - {series: 'node_pressure_cpu_waiting_seconds_total{instance="idle"}', values: 0+15x30}
      - {series: 'node_pressure_memory_waiting_seconds_total{instance="busy"}', values: 0+3x30}
      - {series: 'node_pressure_memory_waiting_seconds_total{instance="idle"}', values: 0x30}
      - {series: 'kube_node_role{node="busy", role="worker"}', values: 1x30}
      - {series: 'kube_node_role{node="idle", role="worker"}', values: 1x30}
      - {series: 'descheduler_pods_evicted_total{node="busy", strategy="LowNodeUtilization", result="success"}', values: 0x20 5x9}
    promql_expr_test:
      - expr: round(100 * descheduler:combined_utilization_and_pressure:avg1m)
        eval_time: 14m
        exp_samples: [{labels: '{instance="busy"}', value: 75}, {labels: '{instance="idle"}', value: 50}]
      # The idle node's pressure does not count.
      - expr: round(10000 * descheduler:nodepressure:cpu:avg1m)
        eval_time: 14m
        exp_samples: [{labels: '{instance="busy"}', value: 1875}, {labels: '{instance="idle"}', value: 0}]
      # Excesses of 0.125 and 0.09375 are a distance of 0.15625.
      - expr: round(100000 * descheduler:node:linear_amplified_ideal_point_positive_distance:k3:avg1m)
        eval_time: 14m
        exp_samples: [{labels: '{instance="busy"}', value: 46875}, {labels: '{instance="idle"}', value: 0}]
      # Five recent evictions halve it.
      - expr: round(100 * descheduler:node:actuation_priority:p66_5m)
        eval_time: 14m
        exp_samples: [{labels: '{instance="busy"}', value: 23}, {labels: '{instance="idle"}', value: 0}]
    alert_rule_test:
      - {eval_time: 14m, alertname: DeschedulerPSIDisabled, exp_alerts: []}
  - name: a worker without pressure metrics
    interval: 30s
    input_series:
      - {series: 'kube_node_role{node="old", role="worker"}', values: 1x10}
    alert_rule_test:
      - eval_time: 2m
        alertname: DeschedulerPSIDisabled
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: Some workers report no CPU pressure. Boot their kernels with psi=1.}

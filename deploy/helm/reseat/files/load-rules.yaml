# The series behind the named queries. They need node-exporter, with each node's name as `instance`,
# and kube-state-metrics.
groups:
  - name: descheduler-load
    interval: 30s
    rules:
      - record: descheduler:nodeutilization:cpu:avg1m
        expr: 1 - avg by (instance) (rate(node_cpu_seconds_total{mode="idle"}[1m]))
      - record: descheduler:nodeutilization:memory:avg1m
        expr: |-
          clamp_min(1 - avg by (instance) (avg_over_time(node_memory_MemAvailable_bytes[1m]))
            / max by (instance) (label_replace(kube_node_status_allocatable{resource="memory"} > 0, "instance", "$1", "node", "(.+)")), 0)
      # Pressure counts only on a busy node: on an idle one it comes from pods at their own limits.
      - record: descheduler:nodepressure:cpu:avg1m
        expr: |-
          avg by (instance) (rate(node_pressure_cpu_waiting_seconds_total[1m]))
            * (descheduler:nodeutilization:cpu:avg1m > bool 0.7)
          or avg by (instance) (rate(node_pressure_cpu_waiting_seconds_total[1m])) * 0
      - record: descheduler:nodepressure:memory:avg1m
        expr: |-
          avg by (instance) (rate(node_pressure_memory_waiting_seconds_total[1m]))
            * (descheduler:nodeutilization:memory:avg1m > bool 0.7)
          or avg by (instance) (rate(node_pressure_memory_waiting_seconds_total[1m])) * 0
      - record: descheduler:averageworkersutilization:cpu:avg1m
        expr: |-
          avg(descheduler:nodeutilization:cpu:avg1m
            and on (instance) label_replace(kube_node_role{role="worker"}, "instance", "$1", "node", "(.+)"))
      - record: descheduler:averageworkersutilization:memory:avg1m
        expr: |-
          avg(descheduler:nodeutilization:memory:avg1m
            and on (instance) label_replace(kube_node_role{role="worker"}, "instance", "$1", "node", "(.+)"))
      - record: descheduler:averageworkerspressure:cpu:avg1m
        expr: |-
          avg(descheduler:nodepressure:cpu:avg1m
            and on (instance) label_replace(kube_node_role{role="worker"}, "instance", "$1", "node", "(.+)"))
      - record: descheduler:averageworkerspressure:memory:avg1m
        expr: |-
          avg(descheduler:nodepressure:memory:avg1m
            and on (instance) label_replace(kube_node_role{role="worker"}, "instance", "$1", "node", "(.+)"))
      - record: descheduler:combined_utilization_and_pressure:avg1m
        expr: |-
          descheduler:nodeutilization:cpu:avg1m and on () descheduler:averageworkersutilization:cpu:avg1m < 0.8
          or descheduler:nodepressure:cpu:avg1m
      # How far each node stands above the workers' mean, in four dimensions.
      - record: descheduler:nodeutilization:cpu:avg1m:positivedeviation
        expr: |-
          clamp_min(descheduler:nodeutilization:cpu:avg1m - on () group_left descheduler:averageworkersutilization:cpu:avg1m, 0)
      - record: descheduler:nodeutilization:memory:avg1m:positivedeviation
        expr: |-
          clamp_min(descheduler:nodeutilization:memory:avg1m - on () group_left descheduler:averageworkersutilization:memory:avg1m, 0)
      - record: descheduler:nodepressure:cpu:avg1m:positivedeviation
        expr: |-
          clamp_min(descheduler:nodepressure:cpu:avg1m - on () group_left descheduler:averageworkerspressure:cpu:avg1m, 0)
      - record: descheduler:nodepressure:memory:avg1m:positivedeviation
        expr: |-
          clamp_min(descheduler:nodepressure:memory:avg1m - on () group_left descheduler:averageworkerspressure:memory:avg1m, 0)
      - record: descheduler:nodeutilization:cpu:p66_5m:positivedeviation
        expr: quantile_over_time(0.66, descheduler:nodeutilization:cpu:avg1m:positivedeviation[5m])
      - record: descheduler:nodeutilization:memory:p66_5m:positivedeviation
        expr: quantile_over_time(0.66, descheduler:nodeutilization:memory:avg1m:positivedeviation[5m])
      - record: descheduler:nodepressure:cpu:p66_5m:positivedeviation
        expr: quantile_over_time(0.66, descheduler:nodepressure:cpu:avg1m:positivedeviation[5m])
      - record: descheduler:nodepressure:memory:p66_5m:positivedeviation
        expr: quantile_over_time(0.66, descheduler:nodepressure:memory:avg1m:positivedeviation[5m])
      - record: descheduler:node:ideal_point_positive_distance:avg1m
        expr: |-
          sqrt(descheduler:nodeutilization:cpu:avg1m:positivedeviation ^ 2
            + descheduler:nodeutilization:memory:avg1m:positivedeviation ^ 2
            + descheduler:nodepressure:cpu:avg1m:positivedeviation ^ 2
            + descheduler:nodepressure:memory:avg1m:positivedeviation ^ 2)
      - record: descheduler:node:linear_amplified_ideal_point_positive_distance:k3:avg1m
        expr: clamp_max(3 * descheduler:node:ideal_point_positive_distance:avg1m, 1)
      - record: descheduler:node:ideal_point_positive_distance:p66_5m
        expr: |-
          sqrt(descheduler:nodeutilization:cpu:p66_5m:positivedeviation ^ 2
            + descheduler:nodeutilization:memory:p66_5m:positivedeviation ^ 2
            + descheduler:nodepressure:cpu:p66_5m:positivedeviation ^ 2
            + descheduler:nodepressure:memory:p66_5m:positivedeviation ^ 2)
      - record: descheduler:node:linear_amplified_ideal_point_positive_distance:k3:p66_5m
        expr: clamp_max(3 * descheduler:node:ideal_point_positive_distance:p66_5m, 1)
      # A node that has just given up pods waits its turn.
      - record: descheduler:node:eviction_count:10m
        expr: |-
          sum by (instance) (label_replace(
            increase(descheduler_pods_evicted_total{strategy="LowNodeUtilization", result="success"}[10m]),
            "instance", "$1", "node", "(.+)"))
          or descheduler:nodeutilization:cpu:avg1m * 0
      - record: descheduler:node:cooldown_multiplier:10m
        expr: clamp_min(1 - 0.1 * descheduler:node:eviction_count:10m, 0.01)
      - record: descheduler:node:actuation_priority:p66_5m
        expr: |-
          descheduler:node:linear_amplified_ideal_point_positive_distance:k3:p66_5m * descheduler:node:cooldown_multiplier:10m
      - alert: DeschedulerPSIDisabled
        expr: |-
          count(label_replace(kube_node_role{role="worker"}, "instance", "$1", "node", "(.+)")
            unless on (instance) descheduler:nodepressure:cpu:avg1m) > 0
        labels: {severity: critical}
        annotations:
          summary: Some workers report no CPU pressure. Boot their kernels with psi=1.

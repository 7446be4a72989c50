rule_files: [../../deploy/helm/reseat/files/alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: reseat_policy_valid, values: 1x9 0x20}
    alert_rule_test:
      - {eval_time: 12m, alertname: ReseatPolicyRefused, exp_alerts: []}
      - eval_time: 16m
        alertname: ReseatPolicyRefused
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: reseat evicts nothing until its policy is fixed. The log says how.}
  - interval: 1m
    input_series:
      - {series: reseat_gated_pod_age_seconds, values: 0 1 0 30 90 150 210}
    alert_rule_test:
      - {eval_time: 3m, alertname: ReseatPodGated, exp_alerts: []}
      - eval_time: 6m
        alertname: ReseatPodGated
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: A pod that reseat has gated cannot be scheduled. The log says why it is not released.}
  - interval: 2m
    input_series:
      - {series: reseat_paused, values: 0x29 1x760}
      - {series: reseat_leader, values: 1x790}
    alert_rule_test:
      - {eval_time: 24h, alertname: ReseatPaused, exp_alerts: []}
      - eval_time: 26h
        alertname: ReseatPaused
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: All evictions have been paused for a day. reseat status says by what.}
  - interval: 1m
    input_series:
      - {series: reseat_drains_unprotected, values: 0 1 0 0 1x10}
      - {series: 'reseat_drain_answers_total{job="reseat",answer="Held"}', values: 0+9x30}
      - {series: 'reseat_drain_answers_total{job="reseat",answer="TimedOut"}', values: 0x7 1x22}
    alert_rule_test:
      - {eval_time: 7m, alertname: ReseatDrainsUnprotected, exp_alerts: []}
      - {eval_time: 7m, alertname: ReseatDrainLetPodsGo, exp_alerts: []}
      - eval_time: 10m
        alertname: ReseatDrainsUnprotected
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: The API server does not call the webhook on evictions, so a drain takes lone replicas down. The log says why.
      - eval_time: 10m
        alertname: ReseatDrainLetPodsGo
        exp_alerts:
          - exp_labels: {severity: info, job: reseat}
            exp_annotations:
              summary: A drain did not wait for the replacement of a pod. reseat history and the MoveDeclined events say which.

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
            exp_annotations: {summary: reseat evicts nothing until its policy is mended. The log says how.}

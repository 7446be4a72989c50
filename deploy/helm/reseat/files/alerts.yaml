groups:
  - name: reseat
    rules:
      - alert: ReseatPolicyRefused
        expr: reseat_policy_valid == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: reseat evicts nothing until its policy is fixed. The log says how.
      - alert: ReseatCacheStale
        expr: reseat_cache_current == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: reseat cannot follow the API server, and evicts nothing. /readyz says why.
      - alert: ReseatMemoryShort
        expr: reseat_memory_wanted_bytes > 0
        labels: {severity: warning}
        annotations:
          summary: reseat has come near its memory limit. Raise resources.limits.memory to {{ $value | humanize1024 }}.
      - alert: ReseatNoGoodCycle
        # Three times the longest usual interval, which is OpenShift's hour.
        expr: time() - max by (job) (reseat_last_good_cycle_timestamp_seconds) > 3 * 3600
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: reseat has not finished a cycle without a fault for three hours.
      - alert: ReseatPluginFailing
        expr: increase(reseat_plugin_failures_total[1h]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The plugin {{ $labels.plugin }} fails, so its proposals or its profile's are dropped.
      - alert: ReseatEvictionLoop
        expr: reseat_loop_held_workloads > 0
        for: 2h
        labels: {severity: info}
        annotations:
          summary: The policy keeps moving pods to no effect. See the EvictionLoop events, and try reseat simulate.
      - alert: ReseatHistoryNotStored
        expr: reseat_history_stored == 0 and reseat_leader == 1 and reseat_last_good_cycle_timestamp_seconds > 0
        for: 1h
        labels: {severity: info}
        annotations:
          summary: The loop breaker forgets at each restart. The log says why.
      - alert: ReseatPodGated
        expr: reseat_gated_pod_age_seconds > 60
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: A pod that reseat has gated cannot be scheduled. The log says why it is not released.
      - alert: ReseatDrainsUnprotected
        expr: reseat_drains_unprotected == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The API server does not call the webhook on evictions, so a drain takes lone replicas down. The log says why.
      - alert: ReseatDrainLetPodsGo
        expr: sum by (job) (increase(reseat_drain_answers_total{answer=~"TimedOut|Declined|NotRecorded"}[15m])) > 0
        labels: {severity: info}
        annotations:
          summary: A drain did not wait for the replacement of a pod. reseat history and the MoveDeclined events say which.
      - alert: ReseatPaused
        expr: reseat_paused == 1 and reseat_leader == 1
        for: 24h
        labels: {severity: warning}
        annotations:
          summary: All evictions have been paused for a day. reseat status says by what.
      - alert: ReseatNamespacePaused
        expr: reseat_paused_namespaces > 0 and reseat_paused == 0 and reseat_leader == 1
        for: 7d
        labels: {severity: info}
        annotations:
          summary: A namespace has been paused for a week. reseat status names it.

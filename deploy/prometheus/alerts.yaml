groups:
  - name: blackops
    rules:
      - alert: BlackOpsUnhealthy
        expr: blackops_healthy == 0
        for: 2m
        annotations:
          summary: "{{ $labels.instance }} has had no good tick lately. Read its log."
      - alert: BlackOpsNothingIsScraped
        expr: absent(blackops_healthy)
        for: 5m
        annotations:
          summary: No worker or scheduler is reporting. Run `doctor`.
      - alert: BlackOpsBacklogIsOld
        expr: >-
          max by (job, queue) (blackops_queue_oldest_wait_seconds) > 300
          unless max by (job, queue) (blackops_queue_paused) == 1
        for: 5m
        annotations:
          summary: "Work in {{ $labels.queue }} has waited over five minutes. Run `doctor`."
      - alert: BlackOpsWorkWasGivenUp
        expr: sum by (job, type) (increase(blackops_attempts_total{state=~"dead_lettered|failed"}[10m])) > 0
        annotations:
          summary: "Run `operation search --type {{ $labels.type }} --since 10m`."
      - alert: BlackOpsSlotsWereSkipped
        expr: sum by (job, schedule, reason) (increase(blackops_schedule_skips_total{reason!="paused"}[10m])) > 0
        annotations:
          summary: "{{ $labels.schedule }} has skipped slots: {{ $labels.reason }}. Run `schedule explain`."
      - alert: BlackOpsSchedulesAreLate
        expr: histogram_quantile(0.9, sum by (job, le) (rate(blackops_schedule_lateness_seconds_bucket[15m]))) > 15
        for: 15m
        annotations:
          summary: Slots start over 15 seconds late.

# Prometheus alert rules for any operator that runs with tracing on.
groups:
  - name: reconciletrace
    rules:
      - alert: ReconcileLosingRaces
        expr: |
          sum by (job, controller) (rate(rtrace_writes_total{outcome="conflict"}[10m]))
            / sum by (job, controller) (rate(rtrace_writes_total[10m])) > 0.5
          and sum by (job, controller) (increase(rtrace_writes_total{outcome="conflict"}[10m])) >= 10
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "Most writes of {{ $labels.controller }} conflict"
          description: "rtrace_conflicts_total names the rival; 'rtrace diagnose --rule lost-race' shows both sides' fields."

      - alert: ReconcileWritesDiscarded
        # increase() does not see the first one, with which the series is born.
        expr: |
          sum by (job, controller) (
            increase(rtrace_writes_total{outcome="discarded"}[15m]) > 0
            or (rtrace_writes_total{outcome="discarded"} unless rtrace_writes_total{outcome="discarded"} offset 15m)
          ) > 0
        labels:
          severity: warning
        annotations:
          summary: "The API server accepts writes of {{ $labels.controller }} and ignores a part of them"
          description: "'rtrace diagnose --rule discarded-write' names the fields and the right endpoint."

      - alert: ReconcileWritesRejected
        # The window outlasts controller-runtime's longest backoff, 1000 s.
        expr: |
          sum by (job, controller, verb) (increase(rtrace_writes_total{outcome="rejected"}[20m])) > 0
          unless sum by (job, controller, verb) (increase(rtrace_writes_total{outcome=~"applied|unchanged"}[20m])) > 0
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "Every {{ $labels.verb }} of {{ $labels.controller }} is refused"
          description: "'rtrace diagnose --rule permanent-error' gives the cause, and the RBAC rule if one is missing."

      - alert: ReconcileStalled
        expr: sum by (job, controller, state) (rtrace_stalled) > 0
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.controller }} has overdue {{ $labels.state }} work"
          description: "'rtrace diagnose --rule stalled' names the call in flight and what holds the workers."

      - alert: ReconcileNotConverging
        # A busy operator always has some rollout in progress, so only those that do not move count.
        expr: sum by (job, controller) (rtrace_unfinished_rollouts{reason=~"blocked|no progress|failed reconcile|failed write"}) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "An object of {{ $labels.controller }} does not come to rest"
          description: "'rtrace diagnose' says what it is waiting for."

      - alert: ReconcileRolloutFailed
        expr: sum by (job, controller) (increase(rtrace_convergence_seconds_count{outcome="failed"}[15m])) > 0
        labels:
          severity: warning
        annotations:
          summary: "A rollout of {{ $labels.controller }} failed"
          description: "'rtrace diagnose --rule blocked' gives the Job, the deadline or the terminal error."

      - alert: ReconcileSpansDropped
        expr: sum by (job) (rate(rtrace_dropped_spans_total[5m])) > 0
        for: 10m
        labels:
          severity: info
        annotations:
          summary: "{{ $labels.job }} is losing spans"
          description: "The collector is down or slow, or the disk is full. The operator's log says which."

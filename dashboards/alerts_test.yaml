# For `promtool test rules`: each alert fires on the sick controller and not on the healthy one.
rule_files: [alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - { series: 'rtrace_writes_total{job="op", controller="racing", verb="update", outcome="conflict"}', values: 0+60x60 }
      - { series: 'rtrace_writes_total{job="op", controller="racing", verb="update", outcome="applied"}', values: 0+1x60 }
      - { series: 'rtrace_writes_total{job="op", controller="lossy", verb="update", outcome="discarded"}', values: _x55 1x5 }
      - { series: 'rtrace_writes_total{job="op", controller="refused", verb="create", outcome="rejected"}', values: 0x9 1x16 2x16 3x16 }
      - { series: 'rtrace_stalled{job="op", controller="hung", state="running"}', values: 1x60 }
      - { series: 'rtrace_unfinished_rollouts{job="op", controller="restless", reason="blocked"}', values: 1x60 }
      - { series: 'rtrace_convergence_seconds_count{job="op", controller="beaten", outcome="failed"}', values: 0x55 1x5 }
      - { series: 'rtrace_dropped_spans_total{job="op"}', values: 0+100x60 }

      - { series: 'rtrace_writes_total{job="well", controller="c", verb="create", outcome="applied"}', values: 0+60x60 }
      - { series: 'rtrace_writes_total{job="well", controller="c", verb="create", outcome="rejected"}', values: 0+5x60 }
      - { series: 'rtrace_writes_total{job="well", controller="c", verb="update", outcome="conflict"}', values: 0+5x60 }
      - { series: 'rtrace_writes_total{job="well", controller="c", verb="update", outcome="discarded"}', values: 0x60 }
      - { series: 'rtrace_stalled{job="well", controller="c", state="queued"}', values: 0x54 30x5 }
      - { series: 'rtrace_unfinished_rollouts{job="well", controller="c", reason="child not ready"}', values: 5x60 }
      - { series: 'rtrace_unfinished_rollouts{job="well", controller="c", reason="blocked"}', values: 0x54 1x5 }
      - { series: 'rtrace_dropped_spans_total{job="well"}', values: 7x60 }
    promql_expr_test:
      - expr: count by (alertname, job, controller) (ALERTS{alertstate="firing"})
        eval_time: 60m
        exp_samples:
          - { labels: '{alertname="ReconcileLosingRaces", job="op", controller="racing"}', value: 1 }
          - { labels: '{alertname="ReconcileWritesDiscarded", job="op", controller="lossy"}', value: 1 }
          - { labels: '{alertname="ReconcileWritesRejected", job="op", controller="refused"}', value: 1 }
          - { labels: '{alertname="ReconcileStalled", job="op", controller="hung"}', value: 1 }
          - { labels: '{alertname="ReconcileNotConverging", job="op", controller="restless"}', value: 1 }
          - { labels: '{alertname="ReconcileRolloutFailed", job="op", controller="beaten"}', value: 1 }
          - { labels: '{alertname="ReconcileSpansDropped", job="op"}', value: 1 }

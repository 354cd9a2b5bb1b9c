# An OpenTelemetry Collector between many operators and Jaeger. It keeps whole every convergence
# that failed, was slow or did not settle, and samples the rest. docs/jaeger.md explains it.
receivers:
  otlp:
    protocols:
      grpc:
        endpoint: ${env:RTRACE_LISTEN_HOST:-127.0.0.1}:${env:RTRACE_GRPC_PORT:-4317}
      http:
        endpoint: ${env:RTRACE_LISTEN_HOST:-127.0.0.1}:${env:RTRACE_HTTP_PORT:-4318}

processors:
  # Refused spans are retried by the operator, and counted there if they are lost.
  memory_limiter:
    check_interval: 1s
    limit_mib: ${env:RTRACE_MEMORY_MIB:-1500}

  tail_sampling:
    # Counted from a trace's first span. Its root, which says how it ended, comes last: up to
    # five minutes later, when the operator caps the trace. One that waits for longer is kept as slow.
    decision_wait: ${env:RTRACE_DECISION_WAIT:-6m}
    # The traces that begin during one wait. Beyond this the oldest are lost undecided.
    num_traces: ${env:RTRACE_WAITING_TRACES:-200000}
    # A span that comes after the decision follows its trace.
    decision_cache:
      sampled_cache_size: 200000
    policies:
      - name: failed
        type: status_code
        status_code: {status_codes: [ERROR]}
      - name: unsettled-or-lost-write
        type: string_attribute
        string_attribute: {key: rtrace.outcome, values: [unsettled, failed, superseded, conflict, discarded, unknown]}
      - name: slow
        type: latency
        latency:
          threshold_ms: ${env:RTRACE_SLOW_MS:-10000}
      - name: warnings
        type: string_attribute
        string_attribute: {key: rtrace.type, values: [stall, informer, watch-failure, started, dropped, stopped]}
      # The traces of a convergence that outgrew one, however short the last of them is.
      - name: continued
        type: ottl_condition
        ottl_condition:
          error_mode: ignore
          span:
            - attributes["rtrace.continued"] == true
            - attributes["rtrace.convergence.id"] != nil and attributes["rtrace.convergence.id"] != trace_id.string
      - name: the-rest
        type: probabilistic
        probabilistic:
          sampling_percentage: ${env:RTRACE_SAMPLE_PERCENT:-5}

exporters:
  otlp:
    endpoint: ${env:RTRACE_JAEGER_ENDPOINT:-jaeger:4317}
    tls:
      insecure: ${env:RTRACE_JAEGER_INSECURE:-true}
    # Sized in bytes: a gRPC server refuses a message over 4 MiB, and a long trace comes all at once.
    sending_queue:
      sizer: bytes
      queue_size: 268435456
      batch:
        sizer: bytes
        flush_timeout: 200ms
        min_size: 524288
        max_size: 3670016

service:
  pipelines:
    traces:
      receivers: [otlp]
      processors: [memory_limiter, tail_sampling]
      exporters: [otlp]
  telemetry:
    metrics:
      readers:
        - pull:
            exporter:
              prometheus:
                host: ${env:RTRACE_LISTEN_HOST:-127.0.0.1}
                port: ${env:RTRACE_METRICS_PORT:-8888}

# Jaeger 2 with its UI, keeping the latest traces in memory. docs/jaeger.md tells how to keep them longer.
receivers:
  otlp:
    protocols:
      grpc:
        endpoint: ${env:RTRACE_LISTEN_HOST:-127.0.0.1}:${env:RTRACE_GRPC_PORT:-4317}
      http:
        endpoint: ${env:RTRACE_LISTEN_HOST:-127.0.0.1}:${env:RTRACE_HTTP_PORT:-4318}

extensions:
  jaeger_storage:
    backends:
      traces:
        memory:
          max_traces: 50000
  jaeger_query:
    storage:
      traces: traces
    http:
      endpoint: ${env:RTRACE_LISTEN_HOST:-127.0.0.1}:${env:RTRACE_UI_PORT:-16686}
    grpc:
      endpoint: 127.0.0.1:0

exporters:
  jaeger_storage_exporter:
    trace_storage: traces

service:
  extensions: [jaeger_storage, jaeger_query]
  pipelines:
    traces:
      receivers: [otlp]
      exporters: [jaeger_storage_exporter]
  telemetry:
    metrics:
      level: none

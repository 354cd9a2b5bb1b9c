# Jaeger, Prometheus and Grafana for an operator that runs on this machine. They listen on loopback only.
name: reconciletrace

x-confined: &confined
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  jaeger:
    <<: *confined
    image: jaegertracing/jaeger:2.12.0
    user: "10001"
    command: [--config=/config/jaeger.yaml]
    environment:
      RTRACE_LISTEN_HOST: 0.0.0.0
    ports: ["127.0.0.1:16686:16686", "127.0.0.1:4317:4317", "127.0.0.1:4318:4318"]
    volumes: ["./jaeger/jaeger.yaml:/config/jaeger.yaml:ro"]

  prometheus:
    <<: *confined
    image: prom/prometheus:v3.5.0
    user: "65534"
    ports: ["127.0.0.1:9090:9090"]
    extra_hosts: ["host.docker.internal:host-gateway"]
    volumes:
      - ./compose/prometheus.yaml:/etc/prometheus/prometheus.yml:ro
      - ../dashboards/alerts.yaml:/etc/prometheus/rules/alerts.yaml:ro
      - prometheus:/prometheus

  grafana:
    <<: *confined
    image: grafana/grafana:12.1.1
    user: "472"
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /dashboards/grafana.json
    ports: ["127.0.0.1:3000:3000"]
    tmpfs: [/tmp]
    volumes:
      - ./compose/grafana-datasources.yaml:/etc/grafana/provisioning/datasources/reconciletrace.yaml:ro
      - ./compose/grafana-dashboards.yaml:/etc/grafana/provisioning/dashboards/reconciletrace.yaml:ro
      - ../dashboards/grafana.json:/dashboards/grafana.json:ro
      - grafana:/var/lib/grafana

volumes:
  prometheus:
  grafana:

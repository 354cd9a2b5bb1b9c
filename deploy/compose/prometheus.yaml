global:
  scrape_interval: 15s
rule_files: [rules/*.yaml]
scrape_configs:
  - job_name: operator
    static_configs:
      - targets: ["host.docker.internal:8080"]

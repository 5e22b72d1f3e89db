# For Settlewatch and Alertmanager on the same host as Prometheus.
global:
  scrape_interval: 30s
  evaluation_interval: 30s

rule_files:
  - rules.yml

alerting:
  alertmanagers:
    - static_configs:
        - targets: [127.0.0.1:9093]

scrape_configs:
  # One job for each store, with all of its daemons. The name must begin with "settlewatch".
  - job_name: settlewatch
    static_configs:
      - targets: [127.0.0.1:9780]
    # The file holds what the daemons have in SETTLEWATCH_METRICS_TOKEN.
    authorization:
      credentials_file: /etc/prometheus/settlewatch.token

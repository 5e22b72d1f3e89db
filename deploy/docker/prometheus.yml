global:
  scrape_interval: 30s
  evaluation_interval: 30s

rule_files:
  - rules.yml

alerting:
  alertmanagers:
    - static_configs:
        - targets: [alertmanager:9093]

scrape_configs:
  - job_name: settlewatch
    static_configs:
      - targets: [settlewatch:9780]
    authorization:
      credentials_file: /run/secrets/metrics_token

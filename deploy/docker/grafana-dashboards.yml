apiVersion: 1
providers:
  - name: Settlewatch
    type: file
    options: {path: /etc/grafana/dashboards}

# Settlewatch with PostgreSQL, Prometheus, Alertmanager and Grafana, served on loopback only.
# Set POSTGRES_PASSWORD, GRAFANA_PASSWORD and METRICS_TOKEN in .env, then: docker compose up -d
name: settlewatch

x-service: &service
  restart: unless-stopped
  security_opt: [no-new-privileges:true]
  logging: {driver: local}

services:
  settlewatch:
    <<: *service
    build: {context: ../.., dockerfile: deploy/docker/Dockerfile}
    init: true
    read_only: true
    cap_drop: [ALL]
    tmpfs: [/tmp]
    environment:
      SETTLEWATCH_CONFIG: /etc/settlewatch/settlewatch.yaml
      SETTLEWATCH_METRICS_TOKEN: ${METRICS_TOKEN:?choose a token for Prometheus}
      PGPASSWORD: ${POSTGRES_PASSWORD:?choose a password for the database}
    volumes:
      # The folder, since an editor replaces the file and a reload would miss that.
      - ./settings:/etc/settlewatch:ro
      - ./inbox:/inbox:ro
      - settlewatch:/var/lib/settlewatch
    ports: [127.0.0.1:9780:9780]
    depends_on:
      postgres: {condition: service_healthy}

  postgres:
    <<: *service
    image: postgres:15
    environment:
      POSTGRES_USER: settlewatch
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password for the database}
    volumes: [postgres:/var/lib/postgresql/data]
    healthcheck:
      # Over TCP, which the server opens only once its first set-up is done.
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, settlewatch]
      interval: 5s
      start_period: 1m

  prometheus:
    <<: *service
    image: prom/prometheus:v2.53.0
    volumes:
      - ./prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ../prometheus/rules.yml:/etc/prometheus/rules.yml:ro
      - prometheus:/prometheus
    secrets: [metrics_token]
    ports: [127.0.0.1:9090:9090]

  alertmanager:
    <<: *service
    image: prom/alertmanager:v0.27.0
    volumes:
      - ../alertmanager:/etc/alertmanager:ro
      - alertmanager:/alertmanager
    ports: [127.0.0.1:9093:9093]

  grafana:
    <<: *service
    image: grafana/grafana:11.1.0
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?choose a password for Grafana}
    volumes:
      - ./grafana-datasource.yml:/etc/grafana/provisioning/datasources/settlewatch.yml:ro
      - ./grafana-dashboards.yml:/etc/grafana/provisioning/dashboards/settlewatch.yml:ro
      - ../grafana:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana
    ports: [127.0.0.1:3000:3000]

secrets:
  metrics_token: {environment: METRICS_TOKEN}

volumes:
  settlewatch:
  postgres:
  prometheus:
  alertmanager:
  grafana:

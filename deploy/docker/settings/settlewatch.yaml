# docs/settings.md lists every key. After a change: docker compose restart settlewatch
database: postgresql://settlewatch@postgres/settlewatch
inbox: /inbox
timezone: UTC
web:
  public_url: http://127.0.0.1:9780

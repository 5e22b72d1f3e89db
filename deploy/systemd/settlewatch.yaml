# For /etc/settlewatch/settlewatch.yaml. docs/settings.md lists every key.
# The service can write only under /var/lib/settlewatch.
database: /var/lib/settlewatch/settlewatch.db
inbox: /var/lib/settlewatch/inbox
listen: 127.0.0.1:9780

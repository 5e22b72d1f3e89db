# Price matters go to analysts, pipeline faults to operators, and the day's list out once.
# Put in your own mail server and addresses, or any other kind of receiver.
global:
  smtp_smarthost: mail.example.com:587
  smtp_from: settlewatch@example.com
  # smtp_auth_username: settlewatch
  # smtp_auth_password_file: /etc/alertmanager/smtp-password

templates:
  - settlewatch.tmpl

route:
  receiver: operators
  # Never by market or source, so that a shock or an outage is one notification.
  group_by: [job, alertname]
  group_wait: 1m
  group_interval: 5m
  repeat_interval: 4h
  routes:
    # It fires for an hour, which is less than the time to a repeat.
    - matchers: [alertname = SettlewatchDailyList]
      receiver: digest
      repeat_interval: 12h
    # A shock brings spikes, suspects and breached limits at once, so they share a group.
    - matchers: [team = analysts]
      receiver: analysts
      group_by: [job]
      group_wait: 2m
      group_interval: 15m
      repeat_interval: 24h
    - matchers: [severity = warning]
      receiver: operators
      repeat_interval: 24h

# Only the cause is sent, and not what follows from it.
inhibit_rules:
  - source_matchers: [alertname = SettlewatchSourceFailing]
    target_matchers: [alertname = SettlewatchLateData]
    equal: [job, source]
  - source_matchers: ['alertname =~ "Settlewatch(Down|Restarting|CycleFailing)"']
    target_matchers: [alertname = SettlewatchCycleStalled]
    equal: [job]
  - source_matchers: ['alertname =~ "Settlewatch(Down|Restarting|CycleFailing|CycleStalled)"']
    target_matchers: [team = operators, severity = warning]
    equal: [job]
  - source_matchers: ['alertname =~ "Settlewatch(Down|Restarting|CycleFailing|CycleStalled)"']
    target_matchers: [alertname = SettlewatchAlertsFrozen]
    equal: [job]

receivers:
  - name: analysts
    email_configs:
      - &mail
        to: price-control@example.com
        send_resolved: true
        headers: {Subject: '{{ template "settlewatch.subject" . }}'}
        text: '{{ template "settlewatch.text" . }}'
        html: ""
  - name: digest
    email_configs:
      - <<: *mail
        send_resolved: false
  - name: operators
    email_configs:
      - <<: *mail
        to: operations@example.com

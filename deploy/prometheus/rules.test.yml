# promtool test rules rules.test.yml
rule_files: [rules.yml]
evaluation_interval: 1m

tests:
  - name: A spike is one alert, although two daemons serve it, and ends with its episode
    interval: 1m
    input_series:
      - &up
        series: up{job="settlewatch",instance="a"}
        values: 1x600
      - &unit
        series: settlewatch_unit_info{job="settlewatch",instance="a",unit="USD"}
        values: 1x600
      - &page
        series: settlewatch_page_info{job="settlewatch",instance="a",url="https://desk.example"}
        values: 1x600
      - series: settlewatch_spike_active{job="settlewatch",instance="a",market="GOLD"}
        values: 0 1x9 0x9
      - series: settlewatch_spike_ratio{job="settlewatch",instance="a",market="GOLD"}
        values: 4.26x20
      - series: settlewatch_spike_active{job="settlewatch",instance="b",market="GOLD"}
        values: 0 1x9 0x9
      - series: settlewatch_spike_ratio{job="settlewatch",instance="b",market="GOLD"}
        values: 4.26x20
      - series: settlewatch_next_check_timestamp_seconds{job="settlewatch",instance="a",market="GOLD"}
        values: 1799020800x20
      - series: settlewatch_next_check_timestamp_seconds{job="settlewatch",instance="0",market="GOLD"}
        values: 1798761600x20  # a standby, scraped before the price came
      - series: settlewatch_leader{job="settlewatch",instance="a"}
        values: 1x20
    alert_rule_test:
      - {eval_time: 0m, alertname: SettlewatchExposureSpike, exp_alerts: []}
      - eval_time: 1m
        alertname: SettlewatchExposureSpike
        exp_alerts:
          - exp_labels: {job: settlewatch, severity: warning, team: analysts, market: GOLD}
            exp_annotations:
              summary: "GOLD is spiking: its worst forecast move is 4.3 times the usual"
              description: "Check its settle of 2027-01-04 first.\n"
              page: https://desk.example/market?name=GOLD
              runbook: docs/runbooks.md#settlewatchexposurespike
      - {eval_time: 11m, alertname: SettlewatchExposureSpike, exp_alerts: []}

  - name: A spike alerts even if its ratio is unknown
    interval: 1m
    input_series:
      - *up
      - *unit
      - *page
      - series: settlewatch_spike_active{job="settlewatch",instance="a",market="NG 2027-03"}
        values: 1
    alert_rule_test:
      - eval_time: 0m
        alertname: SettlewatchExposureSpike
        exp_alerts:
          - exp_labels: {job: settlewatch, severity: warning, team: analysts, market: NG 2027-03}
            exp_annotations:
              summary: NG 2027-03 is spiking
              description: ""
              page: https://desk.example/market?name=NG+2027-03
              runbook: docs/runbooks.md#settlewatchexposurespike

  - name: Residual exposure is over its limit until a check lowers it
    interval: 1m
    input_series:
      - *up
      - *unit
      - *page
      - series: settlewatch_residual_exposure{job="settlewatch",instance="a",market="GOLD"}
        values: 310000x4 250000
      - series: settlewatch_residual_exposure_limit{job="settlewatch",instance="a",market="GOLD"}
        values: 250000x5
      - series: settlewatch_residual_exposure{job="settlewatch",instance="a",market="CORN"}
        values: 900000x5
      - series: settlewatch_total_residual_exposure{job="settlewatch",instance="a"}
        values: 2500000x4 1900000
      - series: settlewatch_total_residual_exposure_limit{job="settlewatch",instance="a"}
        values: 2000000x5
    alert_rule_test:
      - eval_time: 0m
        alertname: SettlewatchResidualOverLimit
        exp_alerts:
          - exp_labels: {job: settlewatch, severity: critical, team: analysts, market: GOLD}
            exp_annotations:
              summary: GOLD has a residual exposure of 310k USD, over its limit of 250k
              description: ""
              page: https://desk.example/market?name=GOLD
              runbook: docs/runbooks.md#settlewatchresidualoverlimit
      - eval_time: 0m
        alertname: SettlewatchTotalResidualOverLimit
        exp_alerts:
          - exp_labels: {job: settlewatch, severity: critical, team: analysts}
            exp_annotations:
              summary: Total residual exposure is 2.5M USD, over its limit of 2M
              page: https://desk.example/
              runbook: docs/runbooks.md#settlewatchtotalresidualoverlimit
      - {eval_time: 5m, alertname: SettlewatchResidualOverLimit, exp_alerts: []}
      - {eval_time: 5m, alertname: SettlewatchTotalResidualOverLimit, exp_alerts: []}

  - name: The list goes out for an hour, suspects alert at once, and the rest after eight hours
    interval: 1m
    input_series:
      - *up
      - *unit
      - *page
      - series: settlewatch_plan_issued_timestamp_seconds{job="settlewatch",instance="a"}
        values: 0x600
      - series: settlewatch_plan_open_items{job="settlewatch",instance="a",reason="suspect"}
        values: 2x600
      - series: settlewatch_plan_open_items{job="settlewatch",instance="a",reason="exposure"}
        values: 1x600
      - series: settlewatch_plan_open_items{job="settlewatch",instance="a",reason="spot"}
        values: 1x600
      # They are pushed off the list after ten minutes, and are no less suspect for that.
      - series: settlewatch_suspect_prices{job="settlewatch",instance="a",market="GOLD"}
        values: 2x19 stale
      - series: settlewatch_plan_open_item_timestamp_seconds{job="settlewatch",instance="a",rank="01",reason="suspect",market="GOLD"}
        values: 1799020800x9 stale
      - series: settlewatch_plan_open_item_timestamp_seconds{job="settlewatch",instance="a",rank="02",reason="suspect",market="GOLD"}
        values: 1798761600x9 stale
      - series: settlewatch_plan_open_item_timestamp_seconds{job="settlewatch",instance="a",rank="10",reason="exposure",market="CORN"}
        values: 1798588800x600
      - series: settlewatch_plan_open_item_timestamp_seconds{job="settlewatch",instance="standby",rank="01",reason="unusual",market="OIL"}
        values: 1798761600x0 stale
      - series: settlewatch_leader{job="settlewatch",instance="a"}
        values: 1x600
      - series: settlewatch_plan_overflow{job="settlewatch",instance="a"}
        values: 4x9 0
      - series: settlewatch_plan_wait_seconds{job="settlewatch",instance="a"}
        values: 0+60x600
    alert_rule_test:
      - eval_time: 0m
        alertname: SettlewatchDailyList
        exp_alerts:
          - exp_labels: {job: settlewatch, severity: info, team: analysts}
            exp_annotations:
              summary: The day's list has 4 price(s) to verify
              page: https://desk.example/
              runbook: docs/runbooks.md#settlewatchdailylist
              description: |
                01 GOLD 2027-01-04 (suspect)
                02 GOLD 2027-01-01 (suspect)
                10 CORN 2026-12-30 (exposure)
                and 1 spot check(s), which only the page names
      - eval_time: 15m
        alertname: SettlewatchSuspectPrice
        exp_alerts:
          - exp_labels: {job: settlewatch, severity: warning, team: analysts, market: GOLD}
            exp_annotations:
              summary: GOLD has 2 suspect price(s) waiting for a check
              page: https://desk.example/market?name=GOLD
              runbook: docs/runbooks.md#settlewatchsuspectprice
      - eval_time: 0m
        alertname: SettlewatchSuspectsBeyondBudget
        exp_alerts:
          - exp_labels: {job: settlewatch, severity: warning, team: analysts}
            exp_annotations:
              summary: 4 more suspect price(s) than the list has room for
              page: https://desk.example/
              runbook: docs/runbooks.md#settlewatchsuspectsbeyondbudget
      - {eval_time: 20m, alertname: SettlewatchSuspectPrice, exp_alerts: []}
      - {eval_time: 10m, alertname: SettlewatchSuspectsBeyondBudget, exp_alerts: []}
      - {eval_time: 1h, alertname: SettlewatchDailyList, exp_alerts: []}
      - {eval_time: 8h, alertname: SettlewatchChecksOverdue, exp_alerts: []}
      - eval_time: 9h
        alertname: SettlewatchChecksOverdue
        exp_alerts:
          - exp_labels: {job: settlewatch, severity: warning, team: analysts}
            exp_annotations:
              summary: A check on the list has waited 9h 0m 0s
              page: https://desk.example/
              runbook: docs/runbooks.md#settlewatchchecksoverdue

  - name: A feed fails, and its markets fall behind
    interval: 1m
    input_series:
      - *up
      - *unit
      - *page
      - series: settlewatch_source_up{job="settlewatch",instance="a",source="vendor"}
        values: 0x60
      - series: settlewatch_source_last_success_timestamp_seconds{job="settlewatch",instance="a",source="vendor"}
        values: 0x60
      - series: settlewatch_source_late_markets{job="settlewatch",instance="a",source="vendor"}
        values: 40x60
      - series: settlewatch_source_late_markets{job="settlewatch",instance="a",source="inbox"}
        values: 0x60
    alert_rule_test:
      - {eval_time: 19m, alertname: SettlewatchSourceFailing, exp_alerts: []}
      - eval_time: 20m
        alertname: SettlewatchSourceFailing
        exp_alerts:
          - exp_labels: {job: settlewatch, severity: warning, team: operators, source: vendor}
            exp_annotations:
              summary: Source vendor cannot be polled; it last worked 20m 0s ago
              page: https://desk.example/
              runbook: docs/runbooks.md#settlewatchsourcefailing
      - {eval_time: 29m, alertname: SettlewatchLateData, exp_alerts: []}
      - eval_time: 30m
        alertname: SettlewatchLateData
        exp_alerts:
          - exp_labels: {job: settlewatch, severity: warning, team: operators, source: vendor}
            exp_annotations:
              summary: 40 market(s) from vendor lack a settle that is due
              page: https://desk.example/markets
              runbook: docs/runbooks.md#settlewatchlatedata

  - name: One failed poll is not worth a message
    interval: 1m
    input_series:
      - *up
      - *unit
      - *page
      - series: settlewatch_source_up{job="settlewatch",instance="a",source="vendor"}
        values: 1 0x14 1x44
    promql_expr_test:
      - eval_time: 1h
        expr: sum by (alertname) (count_over_time(ALERTS{alertstate="firing"}[1d]))
        exp_samples: []

  - name: Input that cannot be used
    interval: 1m
    input_series:
      - *up
      - *unit
      - *page
      - series: settlewatch_source_refused_files{job="settlewatch",instance="a",source="vendor"}
        values: 2x20
      - series: settlewatch_holdings_faults{job="settlewatch",instance="a"}
        values: 1x20
      - series: settlewatch_market_failed{job="settlewatch",instance="a",market="GOLD"}
        values: 1x20
      - series: settlewatch_market_failed{job="settlewatch",instance="a",market="CORN"}
        values: 0x20
      - series: settlewatch_settings_reload_failed{job="settlewatch",instance="a"}
        values: 1x20
    alert_rule_test:
      - eval_time: 5m
        alertname: SettlewatchFilesRefused
        exp_alerts:
          - exp_labels: {job: settlewatch, severity: warning, team: operators, source: vendor}
            exp_annotations:
              summary: 2 file(s) from vendor were refused
              page: https://desk.example/
              runbook: docs/runbooks.md#settlewatchfilesrefused
      - eval_time: 5m
        alertname: SettlewatchMarketFailed
        exp_alerts:
          - exp_labels: {job: settlewatch, severity: warning, team: operators, market: GOLD}
            exp_annotations:
              summary: GOLD cannot be assessed, and is left out of the totals
              page: https://desk.example/market?name=GOLD
              runbook: docs/runbooks.md#settlewatchmarketfailed
      - eval_time: 5m
        alertname: SettlewatchReloadRefused
        exp_alerts:
          - exp_labels: {job: settlewatch, severity: warning, team: operators}
            exp_annotations:
              summary: 1 daemon(s) refused the new settings and run on the old ones
              page: https://desk.example/
              runbook: docs/runbooks.md#settlewatchreloadrefused
      - eval_time: 15m
        alertname: SettlewatchHoldingsUnreadable
        exp_alerts:
          - exp_labels: {job: settlewatch, severity: warning, team: operators}
            exp_annotations:
              summary: 1 file(s) of positions or point values cannot be read
              page: https://desk.example/
              runbook: docs/runbooks.md#settlewatchholdingsunreadable

  - name: The leader's cycles fail beside a healthy standby
    interval: 1m
    input_series:
      - *up
      - *unit
      - *page
      - series: settlewatch_leader{job="settlewatch",instance="a"}
        values: 1x20
      - series: settlewatch_cycle_failed{job="settlewatch",instance="a"}
        values: 1x9 0x9
      - series: settlewatch_leader{job="settlewatch",instance="b"}
        values: 0x20
      - series: settlewatch_cycle_failed{job="settlewatch",instance="b"}
        values: 0x20
    alert_rule_test:
      - {eval_time: 4m, alertname: SettlewatchCycleFailing, exp_alerts: []}
      - eval_time: 5m
        alertname: SettlewatchCycleFailing
        exp_alerts:
          - exp_labels: {job: settlewatch, severity: critical, team: operators}
            exp_annotations:
              summary: 1 daemon(s) cannot finish a cycle or read the store, and no other leads
              page: https://desk.example/
              runbook: docs/runbooks.md#settlewatchcyclefailing
      - {eval_time: 10m, alertname: SettlewatchCycleFailing, exp_alerts: []}

  - name: Cycles succeed, but their figures cannot be served
    interval: 1m
    input_series:
      - *up
      - *unit
      - *page
      - series: settlewatch_leader{job="settlewatch",instance="a"}
        values: 1x5
      - series: settlewatch_cycle_failed{job="settlewatch",instance="a"}
        values: 0x5
      - series: settlewatch_store_up{job="settlewatch",instance="a"}
        values: 0x5
    alert_rule_test:
      - eval_time: 5m
        alertname: SettlewatchCycleFailing
        exp_alerts:
          - exp_labels: {job: settlewatch, severity: critical, team: operators}
            exp_annotations:
              summary: 1 daemon(s) cannot finish a cycle or read the store, and no other leads
              page: https://desk.example/
              runbook: docs/runbooks.md#settlewatchcyclefailing

  - name: A cycle hangs
    interval: 1m
    input_series:
      - *up
      - *unit
      - *page
      - series: settlewatch_cycle_due_timestamp_seconds{job="settlewatch",instance="a"}
        values: 0x60
      - series: settlewatch_cycle_progress_timestamp_seconds{job="settlewatch",instance="a"}
        values: 0x60
    alert_rule_test:
      - {eval_time: 15m, alertname: SettlewatchCycleStalled, exp_alerts: []}
      - eval_time: 16m
        alertname: SettlewatchCycleStalled
        exp_alerts:
          - exp_labels: {job: settlewatch, severity: critical, team: operators}
            exp_annotations:
              summary: A cycle was due 16m 0s ago, and none is making progress
              page: https://desk.example/
              runbook: docs/runbooks.md#settlewatchcyclestalled

  - name: The very first cycle hangs
    interval: 1m
    input_series:
      - *up
      - *unit
      - *page
      - series: settlewatch_start_timestamp_seconds{job="settlewatch",instance="a"}
        values: 0x60
    alert_rule_test:
      - eval_time: 16m
        alertname: SettlewatchCycleStalled
        exp_alerts:
          - exp_labels: {job: settlewatch, severity: critical, team: operators}
            exp_annotations:
              summary: A cycle was due 16m 0s ago, and none is making progress
              page: https://desk.example/
              runbook: docs/runbooks.md#settlewatchcyclestalled

  - name: The daemon is gone, and its spike does not resolve
    interval: 1m
    input_series:
      - series: up{job="settlewatch",instance="a"}
        values: 1 0x60
      - series: settlewatch_unit_info{job="settlewatch",instance="a",unit="USD"}
        values: 1 stale
      - series: settlewatch_page_info{job="settlewatch",instance="a",url="https://desk.example"}
        values: 1 stale
      - series: settlewatch_spike_active{job="settlewatch",instance="a",market="GOLD"}
        values: 1 stale
    alert_rule_test:
      - {eval_time: 5m, alertname: SettlewatchDown, exp_alerts: []}
      - eval_time: 6m
        alertname: SettlewatchDown
        exp_alerts:
          - exp_labels: {job: settlewatch, severity: critical, team: operators}
            exp_annotations:
              summary: No daemon has served its metrics for 5 minutes or more
              page: https://desk.example/
              runbook: docs/runbooks.md#settlewatchdown
      - eval_time: 1h
        alertname: SettlewatchExposureSpike
        exp_alerts:
          - exp_labels: {job: settlewatch, severity: warning, team: analysts, market: GOLD}
            exp_annotations:
              summary: GOLD is spiking
              description: ""
              page: https://desk.example/market?name=GOLD
              runbook: docs/runbooks.md#settlewatchexposurespike

  - name: Prometheus has no such job
    interval: 1m
    alert_rule_test:
      - eval_time: 5m
        alertname: SettlewatchDown
        exp_alerts:
          - exp_labels: {severity: critical, team: operators}
            exp_annotations:
              summary: No daemon has served its metrics for 5 minutes or more
              page: /
              runbook: docs/runbooks.md#settlewatchdown

  - name: The daemon keeps crashing
    interval: 1m
    input_series:
      - *up
      - *unit
      - *page
      - series: settlewatch_start_timestamp_seconds{job="settlewatch",instance="a"}
        values: 0+60x10
    alert_rule_test:
      - {eval_time: 4m, alertname: SettlewatchRestarting, exp_alerts: []}
      - eval_time: 5m
        alertname: SettlewatchRestarting
        exp_alerts:
          - exp_labels: {job: settlewatch, severity: critical, team: operators}
            exp_annotations:
              summary: A daemon has restarted 5 times in 30 minutes
              page: https://desk.example/
              runbook: docs/runbooks.md#settlewatchrestarting

  - name: The leader runs cycles out of Prometheus's reach, beside a healthy standby
    interval: 1m
    input_series:
      - *up
      - *unit
      - *page
      - series: settlewatch_authoritative{job="settlewatch",instance="a"}
        values: 0x70
      - series: settlewatch_cycle_due_timestamp_seconds{job="settlewatch",instance="a"}
        values: 60+60x70
      - series: up{job="settlewatch",instance="b"}
        values: 1 0x70
      - series: settlewatch_authoritative{job="settlewatch",instance="b"}
        values: 1 stale
    alert_rule_test:
      - {eval_time: 58m, alertname: SettlewatchAlertsFrozen, exp_alerts: []}
      - &frozen
        eval_time: 61m
        alertname: SettlewatchAlertsFrozen
        exp_alerts:
          - exp_labels: {job: settlewatch, severity: critical, team: operators}
            exp_annotations:
              summary: No daemon has vouched for the figures for about an hour, so no price can raise an alert
              page: https://desk.example/
              runbook: docs/runbooks.md#settlewatchalertsfrozen

  - name: The daemon dies every ten minutes, always in its first cycle
    interval: 2m
    input_series:
      - *up
      - *page
      - series: settlewatch_authoritative{job="settlewatch",instance="a"}
        values: 0x3 stale 0x3 stale 0x3 stale 0x3 stale 0x3 stale 0x3 stale 0x3
    alert_rule_test:
      - *frozen

  - name: An outage just after the list is issued does not keep the digest firing
    interval: 1m
    input_series:
      - series: up{job="settlewatch",instance="a"}
        values: 1 0x120
      - series: settlewatch_plan_issued_timestamp_seconds{job="settlewatch",instance="a"}
        values: 0 stale
      - series: settlewatch_plan_open_items{job="settlewatch",instance="a",reason="exposure"}
        values: 10 stale
    promql_expr_test:
      - eval_time: 30m
        expr: count(ALERTS{alertname="SettlewatchDailyList"})
        exp_samples: [{labels: "{}", value: 1}]
    alert_rule_test:
      - {eval_time: 2h, alertname: SettlewatchDailyList, exp_alerts: []}

  - name: The standby is gone
    interval: 1m
    input_series:
      - *up
      - *unit
      - *page
      - series: settlewatch_leader{job="settlewatch",instance="a"}
        values: 1x60
      - series: settlewatch_cycle_failed{job="settlewatch",instance="a"}
        values: 0x60
      - series: up{job="settlewatch",instance="b"}
        values: 0x60
    alert_rule_test:
      - eval_time: 30m
        alertname: SettlewatchStandbyLost
        exp_alerts:
          - exp_labels: {job: settlewatch, severity: warning, team: operators}
            exp_annotations:
              summary: Cycles run, but 1 other daemon(s) could not take over
              page: https://desk.example/
              runbook: docs/runbooks.md#settlewatchstandbylost
      - {eval_time: 30m, alertname: SettlewatchDown, exp_alerts: []}

  - name: A restart raises nothing, and a spike fires right through it
    interval: 1m
    input_series:
      - series: up{job="settlewatch",instance="a"}
        values: 1x9 0x2 1x47
      - series: settlewatch_unit_info{job="settlewatch",instance="a",unit="USD"}
        values: 1x9 stale _x2 1x47
      - series: settlewatch_authoritative{job="settlewatch",instance="a"}
        values: 1x9 stale _x2 0 1x46
      - series: settlewatch_spike_active{job="settlewatch",instance="a",market="GOLD"}
        values: 1x9 stale _x3 1x46
      - series: settlewatch_start_timestamp_seconds{job="settlewatch",instance="a"}
        values: 0x9 stale _x2 780x47
      - series: settlewatch_cycle_due_timestamp_seconds{job="settlewatch",instance="a"}
        values: 60+60x9 stale _x2 600 900+60x46
    promql_expr_test:
      - eval_time: 1h
        expr: sum by (alertname) (count_over_time(ALERTS{alertstate="firing"}[1d]))
        exp_samples:
          - {labels: '{alertname="SettlewatchExposureSpike"}', value: 61}

  - name: Catching up after days of downtime raises nothing
    interval: 1m
    input_series:
      - *up
      - *unit
      - *page
      - series: settlewatch_authoritative{job="settlewatch",instance="a"}
        values: 0x39 1x20
      - series: settlewatch_source_late_markets{job="settlewatch",instance="a",source="vendor"}
        values: 40x39 0x20
      - series: settlewatch_cycle_due_timestamp_seconds{job="settlewatch",instance="a"}
        values: -259200x39 2460+60x20
      - series: settlewatch_cycle_progress_timestamp_seconds{job="settlewatch",instance="a"}
        values: 0+60x60
    promql_expr_test:
      - eval_time: 1h
        expr: sum by (alertname) (count_over_time(ALERTS{alertstate="firing"}[1d]))
        exp_samples: []

  - name: A long first backfill raises nothing, whatever its half-done figures show
    interval: 1m
    input_series:
      - *up
      - *unit
      - *page
      - series: settlewatch_authoritative{job="settlewatch",instance="a"}
        values: 0x49 1x10
      - series: settlewatch_start_timestamp_seconds{job="settlewatch",instance="a"}
        values: 0x60
      - series: settlewatch_cycle_progress_timestamp_seconds{job="settlewatch",instance="a"}
        values: 0+60x60
      - series: settlewatch_spike_active{job="settlewatch",instance="a",market="GOLD"}
        values: 1x49 0x10
      - series: settlewatch_source_late_markets{job="settlewatch",instance="a",source="vendor"}
        values: 40x49 0x10
    promql_expr_test:
      - eval_time: 1h
        expr: sum by (alertname) (count_over_time(ALERTS{alertstate="firing"}[1d]))
        exp_samples: []

  - name: A weekend without cycles raises nothing
    interval: 1m
    input_series:
      - *up
      - *unit
      - *page
      - series: settlewatch_start_timestamp_seconds{job="settlewatch",instance="a"}
        values: -864000x60
      - series: settlewatch_cycle_due_timestamp_seconds{job="settlewatch",instance="a"}
        values: 86400x60
      - series: settlewatch_cycle_progress_timestamp_seconds{job="settlewatch",instance="a"}
        values: -86400x60
      - series: settlewatch_plan_issued_timestamp_seconds{job="settlewatch",instance="a"}
        values: -129600x60
      - series: settlewatch_plan_open_items{job="settlewatch",instance="a",reason="exposure"}
        values: 0x60
      - series: settlewatch_source_late_markets{job="settlewatch",instance="a",source="vendor"}
        values: 0x60
    promql_expr_test:
      - eval_time: 1h
        expr: sum by (alertname) (count_over_time(ALERTS{alertstate="firing"}[1d]))
        exp_samples: []

  - name: A standby raises nothing, even with outdated figures
    interval: 1m
    input_series:
      - *up
      - *unit
      - *page
      - series: settlewatch_authoritative{job="settlewatch",instance="a"}
        values: 1x60
      - series: settlewatch_cycle_due_timestamp_seconds{job="settlewatch",instance="a"}
        values: 60+60x60
      - series: up{job="settlewatch",instance="b"}
        values: 1x60
      - series: settlewatch_authoritative{job="settlewatch",instance="b"}
        values: 0x60
      - series: settlewatch_start_timestamp_seconds{job="settlewatch",instance="b"}
        values: 0x60
      - series: settlewatch_cycle_due_timestamp_seconds{job="settlewatch",instance="b"}
        values: 0x60
      - series: settlewatch_spike_active{job="settlewatch",instance="b",market="GOLD"}
        values: 1x60
    promql_expr_test:
      - eval_time: 1h
        expr: sum by (alertname) (count_over_time(ALERTS{alertstate="firing"}[1d]))
        exp_samples: []

  - name: A held delivery alerts until it is decided
    interval: 1m
    input_series:
      - *up
      - *unit
      - *page
      - series: settlewatch_source_held_deliveries{job="settlewatch",instance="a",source="vendor"}
        values: 1x9 0
      - series: settlewatch_source_held_deliveries{job="settlewatch",instance="a",source="inbox"}
        values: 0x10
    alert_rule_test:
      - eval_time: 0m
        alertname: SettlewatchDeliveryHeld
        exp_alerts:
          - exp_labels: {job: settlewatch, severity: critical, team: analysts, source: vendor}
            exp_annotations:
              summary: 1 file(s) from vendor look wrong, and await a decision
              page: https://desk.example/deliveries
              runbook: docs/runbooks.md#settlewatchdeliveryheld
      - {eval_time: 10m, alertname: SettlewatchDeliveryHeld, exp_alerts: []}

  - name: No cycle has run since the clock was set back by an hour
    interval: 1m
    input_series:
      - *up
      - *page
      - series: settlewatch_cycle_last_success_timestamp_seconds{job="settlewatch",instance="a"}
        values: 3600x9 600
    alert_rule_test:
      - eval_time: 5m
        alertname: SettlewatchClockAhead
        exp_alerts:
          - exp_labels: {job: settlewatch, severity: critical, team: operators}
            exp_annotations:
              summary: The last cycle is dated 55m 0s ahead of Prometheus's clock
              page: https://desk.example/
              runbook: docs/runbooks.md#settlewatchclockahead
      - {eval_time: 10m, alertname: SettlewatchClockAhead, exp_alerts: []}

  - name: A token alerts from 14 days before it expires until it is renewed
    interval: 1m
    input_series:
      - *up
      - *page
      - series: settlewatch_token_expiry_timestamp_seconds{job="settlewatch",instance="a",name="feed",role="push"}
        values: 1209630x9 31536000
    alert_rule_test:
      - {eval_time: 0m, alertname: SettlewatchTokenExpiring, exp_alerts: []}
      - eval_time: 1m
        alertname: SettlewatchTokenExpiring
        exp_alerts:
          - exp_labels: {job: settlewatch, severity: warning, team: operators, name: feed}
            exp_annotations:
              summary: The token of feed ends on 1970-01-15
              page: https://desk.example/
              runbook: docs/runbooks.md#settlewatchtokenexpiring
      - {eval_time: 10m, alertname: SettlewatchTokenExpiring, exp_alerts: []}

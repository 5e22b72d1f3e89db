# Settlewatch's alerts. docs/runbooks.md says what to do about each; rules.test.yml tests them.
# A job is one store, with all of its daemons, and its name begins with "settlewatch".
groups:
  - name: settlewatch
    rules:
      # What each daemon sees in the store. A series exists only while there is something to say.
      - record: instance:settlewatch_finding
        labels: {finding: spike}
        expr: |-
          (settlewatch_spike_ratio and settlewatch_spike_active == 1)
          or 0 * (settlewatch_spike_active == 1)
      - record: instance:settlewatch_finding
        labels: {finding: over_limit}
        expr: settlewatch_residual_exposure > settlewatch_residual_exposure_limit
      - record: instance:settlewatch_finding
        labels: {finding: total_over_limit}
        expr: settlewatch_total_residual_exposure > settlewatch_total_residual_exposure_limit
      - record: instance:settlewatch_finding
        labels: {finding: suspect}
        expr: settlewatch_suspect_prices > 0
      - record: instance:settlewatch_finding
        labels: {finding: held}
        expr: settlewatch_source_held_deliveries > 0
      - record: instance:settlewatch_finding
        labels: {finding: overflow}
        expr: settlewatch_plan_overflow > 0
      - record: instance:settlewatch_finding
        labels: {finding: overdue}
        expr: settlewatch_plan_wait_seconds > 8 * 3600
      - record: instance:settlewatch_finding
        labels: {finding: new_list}
        expr: |-
          sum without (reason) (settlewatch_plan_open_items)
          and time() - settlewatch_plan_issued_timestamp_seconds < 3600
      - record: instance:settlewatch_finding
        labels: {finding: late}
        expr: settlewatch_source_late_markets > 0
      - record: instance:settlewatch_finding
        labels: {finding: source_down}
        expr: settlewatch_source_up == 0
      - record: instance:settlewatch_finding
        labels: {finding: refused}
        expr: settlewatch_source_refused_files > 0
      - record: instance:settlewatch_finding
        labels: {finding: holdings}
        expr: settlewatch_holdings_faults > 0
      - record: instance:settlewatch_finding
        labels: {finding: failed}
        expr: settlewatch_market_failed == 1

      # The leader's findings. While no daemon can vouch for the store (a restart, a handover, a
      # backfill, a lost database) the last ones are kept, so nothing fires or resolves by mistake.
      - record: job:settlewatch_finding
        expr: |-
          max by (job, finding, market, source) (
            instance:settlewatch_finding unless on (job, instance) settlewatch_authoritative == 0
          )
          or job:settlewatch_finding and on (job) up unless on (job) (
            settlewatch_unit_info unless on (job, instance) settlewatch_authoritative == 0
          )

      - record: instance:settlewatch_failing
        expr: settlewatch_cycle_failed == 1 or settlewatch_store_up == 0

      # The page's address, for links, which is also kept while the daemon is gone.
      - record: job:settlewatch_page_info
        expr: |-
          max by (job, url) (settlewatch_page_info)
          or job:settlewatch_page_info and on (job) up unless on (job) settlewatch_page_info

      - alert: SettlewatchExposureSpike
        expr: max without (finding) (job:settlewatch_finding{finding="spike"})
        labels: {severity: warning, team: analysts}
        annotations:
          summary: >-
            {{ $labels.market }} is spiking
            {{- if $value }}: its worst forecast move is
            {{ printf "%.1f" $value }} times the usual{{ end }}
          description: &next_check |-
            {{ with printf "settlewatch_next_check_timestamp_seconds{job=%q,market=%q} and on (job, instance) settlewatch_leader == 1"
              $labels.job $labels.market | query -}}
            Check its settle of {{ (first . | value | toTime).Format "2006-01-02" }} first.
            {{ end }}
          page: &market |-
            {{ with printf "job:settlewatch_page_info{job=%q}" $labels.job | query -}}
            {{ first . | label "url" }}{{ end }}/market?name={{ urlquery $labels.market }}
          runbook: docs/runbooks.md#settlewatchexposurespike

      - alert: SettlewatchResidualOverLimit
        expr: max without (finding) (job:settlewatch_finding{finding="over_limit"})
        labels: {severity: critical, team: analysts}
        annotations:
          summary: >-
            {{ $labels.market }} has a residual exposure of {{ humanize $value }}
            {{ with printf "settlewatch_unit_info{job=%q}" $labels.job | query -}}
            {{ first . | label "unit" }}{{ end }}, over its limit
            {{- with printf "settlewatch_residual_exposure_limit{job=%q,market=%q}"
            $labels.job $labels.market | query }} of {{ first . | value | humanize }}{{ end }}
          description: *next_check
          page: *market
          runbook: docs/runbooks.md#settlewatchresidualoverlimit

      - alert: SettlewatchTotalResidualOverLimit
        expr: max without (finding) (job:settlewatch_finding{finding="total_over_limit"})
        labels: {severity: critical, team: analysts}
        annotations:
          summary: >-
            Total residual exposure is {{ humanize $value }}
            {{ with printf "settlewatch_unit_info{job=%q}" $labels.job | query -}}
            {{ first . | label "unit" }}{{ end }}, over its limit
            {{- with printf "settlewatch_total_residual_exposure_limit{job=%q}" $labels.job
            | query }} of {{ first . | value | humanize }}{{ end }}
          page: &home |-
            {{ with printf "job:settlewatch_page_info{job=%q}" $labels.job | query -}}
            {{ first . | label "url" }}{{ end }}/
          runbook: docs/runbooks.md#settlewatchtotalresidualoverlimit

      - alert: SettlewatchSuspectPrice
        expr: max without (finding) (job:settlewatch_finding{finding="suspect"})
        labels: {severity: warning, team: analysts}
        annotations:
          summary: >-
            {{ $labels.market }} has {{ $value }} suspect price(s) waiting for a check
          page: *market
          runbook: docs/runbooks.md#settlewatchsuspectprice

      - alert: SettlewatchSuspectsBeyondBudget
        expr: max without (finding) (job:settlewatch_finding{finding="overflow"})
        labels: {severity: warning, team: analysts}
        annotations:
          summary: >-
            {{ $value }} more suspect price(s) than the list has room for
          page: *home
          runbook: docs/runbooks.md#settlewatchsuspectsbeyondbudget

      - alert: SettlewatchDeliveryHeld
        expr: max without (finding) (job:settlewatch_finding{finding="held"})
        labels: {severity: critical, team: analysts}
        annotations:
          summary: >-
            {{ $value }} file(s) from {{ $labels.source }} look wrong, and await a decision
          page: |-
            {{ with printf "job:settlewatch_page_info{job=%q}" $labels.job | query -}}
            {{ first . | label "url" }}{{ end }}/deliveries
          runbook: docs/runbooks.md#settlewatchdeliveryheld

      - alert: SettlewatchChecksOverdue
        expr: max without (finding) (job:settlewatch_finding{finding="overdue"})
        labels: {severity: warning, team: analysts}
        annotations:
          summary: >-
            A check on the list has waited {{ humanizeDuration $value }}
          page: *home
          runbook: docs/runbooks.md#settlewatchchecksoverdue

      # Kept through an outage like the others, it would be sent again and again. It lists
      # the leader's items alone, since a standby is scraped at another moment.
      - alert: SettlewatchDailyList
        expr: |-
          max without (finding) (job:settlewatch_finding{finding="new_list"})
          and on (job) count_over_time(instance:settlewatch_finding{finding="new_list"}[1h])
        labels: {severity: info, team: analysts}
        annotations:
          summary: >-
            The day's list has {{ $value }} price(s) to verify
          description: |-
            {{ range printf "settlewatch_plan_open_item_timestamp_seconds{job=%q} and on (job, instance) settlewatch_leader == 1"
              $labels.job | query | sortByLabel "rank" -}}
            {{ .Labels.rank }} {{ .Labels.market }} {{ (toTime .Value).Format "2006-01-02" }} ({{ .Labels.reason }})
            {{ end -}}
            {{ with printf "settlewatch_plan_open_items{job=%q,reason='spot'} > 0 and on (job, instance) settlewatch_leader == 1"
              $labels.job | query -}}
            and {{ first . | value }} spot check(s), which only the page names
            {{ end }}
          page: *home
          runbook: docs/runbooks.md#settlewatchdailylist

      - alert: SettlewatchLateData
        expr: max without (finding) (job:settlewatch_finding{finding="late"})
        for: 30m
        labels: {severity: warning, team: operators}
        annotations:
          summary: >-
            {{ $value }} market(s) from {{ $labels.source }} lack a settle that is due
          page: |-
            {{ with printf "job:settlewatch_page_info{job=%q}" $labels.job | query -}}
            {{ first . | label "url" }}{{ end }}/markets
          runbook: docs/runbooks.md#settlewatchlatedata

      # Longer than the default of 15 minutes between polls, so one failed poll does not alert.
      - alert: SettlewatchSourceFailing
        expr: max without (finding) (job:settlewatch_finding{finding="source_down"})
        for: 20m
        labels: {severity: warning, team: operators}
        annotations:
          summary: >-
            Source {{ $labels.source }} cannot be polled
            {{- with printf "time() - settlewatch_source_last_success_timestamp_seconds{job=%q,source=%q}"
            $labels.job $labels.source | query }}; it last worked
            {{ first . | value | humanizeDuration }} ago{{ end }}
          page: *home
          runbook: docs/runbooks.md#settlewatchsourcefailing

      - alert: SettlewatchFilesRefused
        expr: max without (finding) (job:settlewatch_finding{finding="refused"})
        for: 5m
        labels: {severity: warning, team: operators}
        annotations:
          summary: >-
            {{ $value }} file(s) from {{ $labels.source }} were refused
          page: *home
          runbook: docs/runbooks.md#settlewatchfilesrefused

      - alert: SettlewatchHoldingsUnreadable
        expr: max without (finding) (job:settlewatch_finding{finding="holdings"})
        for: 15m
        labels: {severity: warning, team: operators}
        annotations:
          summary: >-
            {{ $value }} file(s) of positions or point values cannot be read
          page: *home
          runbook: docs/runbooks.md#settlewatchholdingsunreadable

      - alert: SettlewatchMarketFailed
        expr: max without (finding) (job:settlewatch_finding{finding="failed"})
        for: 5m
        labels: {severity: warning, team: operators}
        annotations:
          summary: >-
            {{ $labels.market }} cannot be assessed, and is left out of the totals
          page: *market
          runbook: docs/runbooks.md#settlewatchmarketfailed

      - alert: SettlewatchCycleFailing
        expr: |-
          count by (job) (instance:settlewatch_failing)
          unless on (job) (settlewatch_leader == 1 unless instance:settlewatch_failing)
        for: 5m
        labels: {severity: critical, team: operators}
        annotations:
          summary: >-
            {{ $value }} daemon(s) cannot finish a cycle or read the store, and no other leads
          page: *home
          runbook: docs/runbooks.md#settlewatchcyclefailing

      # Measured from when a cycle was due, so that a schedule with weekends off stays quiet.
      - alert: SettlewatchCycleStalled
        expr: |-
          time() - (
            max by (job) (settlewatch_cycle_due_timestamp_seconds)
            or min by (job) (settlewatch_start_timestamp_seconds)
          ) > 600
          unless on (job) abs(time() - settlewatch_cycle_progress_timestamp_seconds) < 600
        for: 5m
        labels: {severity: critical, team: operators}
        annotations:
          summary: >-
            A cycle was due {{ humanizeDuration $value }} ago, and none is making progress
          page: *home
          runbook: docs/runbooks.md#settlewatchcyclestalled

      # A time in the future would keep the alert above quiet for as long as it lies ahead.
      - alert: SettlewatchClockAhead
        expr: max by (job) (settlewatch_cycle_last_success_timestamp_seconds) - time() > 600
        for: 5m
        labels: {severity: critical, team: operators}
        annotations:
          summary: >-
            The last cycle is dated {{ humanizeDuration $value }} ahead of Prometheus's clock
          page: *home
          runbook: docs/runbooks.md#settlewatchclockahead

      - alert: SettlewatchDown
        expr: |-
          max by (job) (up{job=~"settlewatch.*"}) == 0
          or absent(up{job=~"settlewatch.*"})
        for: 5m
        labels: {severity: critical, team: operators}
        annotations:
          summary: >-
            No daemon has served its metrics for 5 minutes or more
          page: *home
          runbook: docs/runbooks.md#settlewatchdown

      # Each restart resets the waits of the three alerts above.
      - alert: SettlewatchRestarting
        expr: max by (job) (changes(settlewatch_start_timestamp_seconds[30m])) >= 5
        labels: {severity: critical, team: operators}
        annotations:
          summary: >-
            A daemon has restarted {{ $value }} times in 30 minutes
          page: *home
          runbook: docs/runbooks.md#settlewatchrestarting

      # Findings are kept while no daemon vouches for them, and that must not go on unnoticed.
      # The range bridges the gaps of a daemon that keeps restarting.
      - alert: SettlewatchAlertsFrozen
        expr: max by (job) (max_over_time(settlewatch_authoritative[10m])) == 0
        for: 50m
        labels: {severity: critical, team: operators}
        annotations:
          summary: >-
            No daemon has vouched for the figures for about an hour, so no price can raise an alert
          page: *home
          runbook: docs/runbooks.md#settlewatchalertsfrozen

      - alert: SettlewatchStandbyLost
        expr: |-
          count by (job) (up{job=~"settlewatch.*"} == 0 or instance:settlewatch_failing)
          and on (job) (settlewatch_leader == 1 unless instance:settlewatch_failing)
        for: 30m
        labels: {severity: warning, team: operators}
        annotations:
          summary: >-
            Cycles run, but {{ $value }} other daemon(s) could not take over
          page: *home
          runbook: docs/runbooks.md#settlewatchstandbylost

      - alert: SettlewatchReloadRefused
        expr: sum by (job) (settlewatch_settings_reload_failed) > 0
        for: 5m
        labels: {severity: warning, team: operators}
        annotations:
          summary: >-
            {{ $value }} daemon(s) refused the new settings and run on the old ones
          page: *home
          runbook: docs/runbooks.md#settlewatchreloadrefused

      - alert: SettlewatchTokenExpiring
        expr: min by (job, name) (settlewatch_token_expiry_timestamp_seconds) < time() + 14 * 86400
        labels: {severity: warning, team: operators}
        annotations:
          summary: >-
            The token of {{ $labels.name }} ends on {{ (toTime $value).Format "2006-01-02" }}
          page: *home
          runbook: docs/runbooks.md#settlewatchtokenexpiring

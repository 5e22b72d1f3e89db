# Settlewatch settings. Every key is optional, and paths are relative to this file.
# `settlewatch check-config` validates it; docs/settings.md lists every key.

# A SQLite file, or a URL such as postgresql://settlewatch@localhost/settlewatch.
database: settlewatch.db

# The daemon reads every price file that is put in this folder.
inbox: inbox

# Where it serves the page, the API and /metrics.
listen: 127.0.0.1:9780

# When cycles run (as in cron), and the desk's time zone (by default the host's).
schedule: "* * * * *"
# timezone: Europe/London

# Without positions every market counts as equal risk, and exposure is in "daily moves".
# With them it is in money. Each of these can also name a table file, reread every cycle:
# positions: positions.csv          # columns: market, position, and optionally contract
# point_values: markets.csv         # columns: market, point_value, currency
#
# positions:
#   GOLD: 40
#   NG: {2027-03: 25, 2027-06: -25}
# point_values:
#   GOLD: 100
#   NG: 10000
currency: USD
# exchange_rates: {EUR: 1.08, GBP: 1.27}

# Alert when the exposure that checks leave, over all markets, is above this.
# total_residual_limit: 2000000

plan:
  budget: 10          # checks a working day
  issue_at: "07:00"
  spot_share: 0.1     # of the budget, drawn at random
  flag_rate: 0.002    # of good prices that may be flagged as suspect

model:
  order: 5
  window: 21
  horizon: 7

attack:
  size: 1             # errors that together are as large as one ordinary daily move

spikes:
  open_ratio: 3       # the worst forecast move, over its median of the last 60 dates
  close_ratio: 1.5
  move_ratio: 6       # the latest change, over the usual one

checks:
  second_approval: false

# For all markets:
# market_defaults:
#   calendar: CME_TradeDate
#   published_at: "18:00"
#   timezone: America/Chicago

# For single markets:
# markets:
#   NG:
#     follow: all
#     residual_limit: 250000
#   ZN:
#     fraction: 32nds
#     model: {window: 42}

# Polled sources, highest priority first:
# sources:
#   - name: exchange
#     folder: /srv/prices/exchange
#     verifies: true    # its final prices are in force first, and count as verified
#   - name: vendor
#     url: https://vendor.example/settles/{date:%Y%m%d}.csv
#     headers: {Authorization: "Bearer ${VENDOR_TOKEN}"}
#   - name: backup
#     folder: /srv/prices/backup

# The demo's settings. Its prices and positions are simulated.
positions: positions.csv
exchange_rates: {EUR: 1.08, GBP: 1.27, JPY: 0.0067}
inbox: inbox
sources:
  - {name: exchange-feed, folder: exchange-feed}
  - {name: backup-feed, folder: backup-feed}

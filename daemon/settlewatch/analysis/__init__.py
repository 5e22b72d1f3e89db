"""Analyses on demand: explain, attack, backtest, advise and paper. None of them writes."""

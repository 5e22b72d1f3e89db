"""Screening, the list, the backtest and advice. No database."""

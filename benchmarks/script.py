"""The script that a quant would write: pandas, statsmodels and NumPy on the same database.

It does only the paper's job: the model held fixed, no rolls, no spikes, no screening and no list.
The full script adds a regression of each market's move on its most correlated others.
"""

import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
from statsmodels.regression.linear_model import yule_walker

WINDOW = 21
OTHERS = 8

# SQLite takes the other columns from the row that has the minimum: the front contract's.
_FRONT = "SELECT market_id, day, min(contract), settle FROM prices WHERE {} GROUP BY market_id, day"


def paper_figures(window: np.ndarray, order: int = 5, horizon: int = 7) -> tuple[float, int, float]:
    """The worst-case loss, the best day to verify, and the loss that then remains."""
    if window.min() == window.max():
        return np.nan, -1, np.nan
    theta = yule_walker(window, order, method="mle", result_object=False)[0]
    rows = list(np.eye(order))
    for _ in range(horizon):
        rows.append(theta[::-1] @ rows[-order:])
    masks = np.vstack((np.ones(order), 1 - np.eye(order)))
    losses = np.linalg.svd(np.array(rows[order:]) * masks[:, None], compute_uv=False)[:, 0] ** 2
    losses *= np.mean(np.diff(window) ** 2)
    return losses[0], int(losses[1:].argmin()), losses[1:].min()


def backfill(database: Path, results: Path, markets: int) -> int:
    """Every window of the first so many markets. Returns how many there were."""
    rows = [
        (market, days[end - 1], *paper_figures(settles[end - WINDOW : end]))
        for market, days, settles in _series(database, f"market_id <= {markets}")
        for end in range(WINDOW, len(days) + 1)
    ]
    return _write(rows, results)


def new_day(database: Path, results: Path, day: int) -> int:
    """Each market's newest window, from prices that are in the database already."""
    recent = f"period >= {(day - 32) // 32} AND day > {day - 32}"
    rows = [
        (market, days[-1], *paper_figures(settles[-WINDOW:]))
        for market, days, settles in _series(database, recent)
    ]
    return _write(rows, results)


def most_correlated(database: Path, day: int) -> np.ndarray:
    """Each market's eight others. They are chosen beforehand, so this is not timed."""
    moves = _last_year(database, day)[1].to_numpy(np.float32)
    moves = (moves - moves.mean(axis=0)) / moves.std(axis=0)
    correlations = np.abs(moves.T @ moves)
    np.fill_diagonal(correlations, 0)
    return np.argpartition(-correlations, OTHERS, axis=1)[:, :OTHERS]


def full_new_day(database: Path, results: Path, day: int, others: np.ndarray) -> int:
    """`new_day`, and how far each newest move is from its fit. The prices are read once."""
    settles, table = _last_year(database, day)
    moves, windows, rows = table.to_numpy(), settles.to_numpy()[-WINDOW:], []
    for column, market in enumerate(table.columns):
        given, own = moves[:, others[column]], moves[:, column]
        residuals = own - given @ np.linalg.lstsq(given[:-1], own[:-1])[0]
        surprise = residuals[-1] / residuals[:-1].std()
        rows.append((market, day, *paper_figures(windows[:, column]), surprise))
    return _write(rows, results)


def _last_year(database: Path, day: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Settles and moves, with a column for each market."""
    year = f"period >= {(day - 365) // 32} AND day > {day - 365}"
    with closing(sqlite3.connect(database)) as connection:
        prices = pd.read_sql(_FRONT.format(year), connection)
    settles = prices.pivot(index="day", columns="market_id", values="settle").ffill()
    return settles, settles.diff().iloc[1:].fillna(0)


def _series(database: Path, condition: str) -> list[tuple[int, np.ndarray, np.ndarray]]:
    with closing(sqlite3.connect(database)) as connection:
        prices = pd.read_sql(_FRONT.format(condition), connection)
    settles, days = prices["settle"].to_numpy(), prices["day"].to_numpy()
    groups = prices.groupby("market_id").indices
    return [(market, days[rows], settles[rows]) for market, rows in groups.items()]


def _write(rows: list[tuple], results: Path) -> int:
    names = ["market", "day", "loss", "best", "loss_after_best", "surprise"]
    table = pd.DataFrame(rows, columns=names[: len(rows[0])])
    with closing(sqlite3.connect(results)) as connection:
        table.to_sql("results", connection, if_exists="append", index=False)
    return len(table)

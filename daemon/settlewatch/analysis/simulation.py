"""Simulated futures prices, for the demo, the tests and the benchmarks."""

from collections.abc import Sequence
from datetime import date

import numpy as np
import polars as pl

from settlewatch.columns import Floats, Indexes

_SECTOR_SHARES = 0.6, 0.97  # the range of the part of a market's variance that is its sector's


def simulate_prices(
    markets: Sequence[str] | int,
    dates: int,
    last_date: date,
    generator: np.random.Generator,
    *,
    contracts: int = 2,
    levels: Floats | None = None,
    volatilities: Floats | None = None,
    sectors: Indexes | None = None,
) -> pl.DataFrame:
    """A long table of market, contract, date and settle, on the weekdays up to `last_date`.

    Each market has its nearest `contracts` quarterly contracts, which roll in mid-month. Returns
    have fat tails and spells of high volatility, and later contracts trade at a drifting carry.
    `sectors` numbers each market's sector from zero. The markets of one sector move together.
    """
    names = [f"M{number:06d}" for number in range(markets)] if isinstance(markets, int) else markets
    count = len(names)
    levels = 10 ** generator.uniform(0, 4, count) if levels is None else levels
    volatilities = generator.uniform(0.004, 0.02, count) if volatilities is None else volatilities
    days = np.busday_offset([last_date], np.arange(1 - dates, 1), roll="backward")

    moves = _moves(generator, count, dates)
    if sectors is not None:
        share = generator.uniform(*_SECTOR_SHARES, (count, 1))
        common = _moves(generator, int(sectors.max()) + 1, dates)[sectors]
        moves = np.sqrt(share) * common + np.sqrt(1 - share) * moves
    path = np.cumsum(moves * volatilities[:, None], axis=1)
    path -= path[:, -1:]
    carry = generator.normal(0.01, 0.03, (count, 1)) + volatilities[:, None] * _mean_reverting(
        generator, count, dates, persistence=0.95, spread=0.8
    )

    front = (days + 15).astype("datetime64[M]").astype(np.int64) // 3 * 3 + 2
    months = (front[:, None] + 3 * np.arange(contracts)).astype("datetime64[M]")
    years = (months.astype("datetime64[D]") - days[:, None]).astype(np.float64) / 365
    settles = levels[:, None, None] * np.exp(path[:, :, None] + carry[:, :, None] * years)
    ticks = 10 ** np.ceil(-np.log10(levels * volatilities / 30))[:, None, None]
    rows = np.arange(settles.size)
    return pl.DataFrame(
        {
            "market": pl.Series(names).gather(rows // months.size),
            "contract": pl.Series(months.astype(str).ravel()).gather(rows % months.size),
            "date": days[rows // contracts % dates],
            "settle": (np.round(settles * ticks) / ticks).ravel(),
        }
    )


def _moves(generator: np.random.Generator, count: int, dates: int) -> Floats:
    """Independent daily moves with a standard deviation of about one."""
    spells = np.exp(_mean_reverting(generator, count, dates, persistence=0.97, spread=0.25))
    return generator.standard_t(6, (count, dates)) * 0.8 * spells


def _mean_reverting(
    generator: np.random.Generator, count: int, dates: int, persistence: float, spread: float
) -> Floats:
    values = generator.normal(0, spread, (dates, count))
    for day in range(1, dates):
        values[day] = persistence * values[day - 1] + np.sqrt(1 - persistence**2) * values[day]
    return values.T

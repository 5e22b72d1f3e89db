"""Past prices and windows, laid out for analysis. Nothing here writes."""

from dataclasses import dataclass
from datetime import date

import numpy as np
from numpy.typing import NDArray

from settlewatch.assessment.doubts import costliest_last
from settlewatch.assessment.evidence import Rooms, market_evidence
from settlewatch.assessment.scope import LIVE_DAYS
from settlewatch.context import Context
from settlewatch.contracts import series_name
from settlewatch.days import LAST_DAY, to_date, to_day
from settlewatch.errors import NotFound, TooLittleEvidence
from settlewatch.evidence.doubts import Doubts
from settlewatch.portfolio.history import PriceHistory
from settlewatch.portfolio.holdings import current_holdings
from settlewatch.portfolio.money import equal_risk_values
from settlewatch.portfolio.positions import series_positions
from settlewatch.prices.lookup import find_series_market
from settlewatch.risk import Splice
from settlewatch.series.figures import mean_moves
from settlewatch.series.panel import Codes, Flags, Floats
from settlewatch.series.windows import build_windows
from settlewatch.settings.schema import Method
from settlewatch.wording import counted


@dataclass(frozen=True)
class SeriesWindow:
    """One series' window on one date: `values = S p`."""

    market: str
    name: str
    method: Method
    days: Codes
    values: Floats
    filled: Flags
    """For each date, whether the change into it was filled in as zero."""
    splice: Splice
    """Of this one window."""
    price_days: Codes
    price_contracts: Codes
    price_settles: Floats
    price_positions: NDArray[np.int16]
    verified: Flags
    room: Floats
    """These six describe the stored prices `p`. The room is NaN where nothing limits an error."""
    doubtful: int
    """The column of the price to check first because it may be wrong, or -1."""
    value_per_point: float
    unit: str


def series_window(context: Context, name: str, on: date | None = None) -> SeriesWindow:
    """The window of a market, or of `MARKET 2027-03`, on its last trade date up to `on`."""
    until = LAST_DAY if on is None else to_day(on)
    with context.store.read() as connection:
        market = find_series_market(connection, name)
        history, evidence = market_evidence(context, connection, market, until)
        holdings = current_holdings(context, connection)
    track, panel, method = history.track, history.panel, context.settings.method(market.key)
    series, width = _chosen_series(history, name, on), method.model.window
    follows, entry = int(track.follows[series]), track.offsets[series + 1 : series + 2] - 1
    if track.lengths[series] < width:
        raise TooLittleEvidence(
            f"{name} has {counted(track.lengths[series], 'trade date')} up to"
            f" {to_date(track.day[entry[0]])}, and a window needs {width}"
        )
    windows = build_windows(panel, track, entry, width)
    rows = windows.rows[0, : windows.splice.columns[0]]
    equal_risk = float(equal_risk_values(mean_moves(panel, track, entry))[0])
    last_days = track.day[track.offsets[1:] - 1]
    keys, is_current = [market.key] * len(last_days), last_days == last_days.max()
    positions = series_positions(holdings, keys, track.follows.tolist(), is_current)
    # As in `exposure`, only the present residual counts the evidence.
    newest = market.last_day or 0
    is_present = until >= newest and track.day[entry[0]] >= newest - LIVE_DAYS
    return SeriesWindow(
        market.name,
        series_name(market.name, follows),
        method,
        track.day[entry[0] + 1 - width : entry[0] + 1],
        windows.values[0],
        np.concatenate(([False], windows.splice.starts[0] < 0)),
        windows.splice,
        panel.day[rows],
        panel.contract[rows],
        panel.settle[rows],
        windows.positions[0, : len(rows)],
        panel.verified[rows],
        Rooms.of(history, evidence).at(history, rows)
        if method.counts_evidence and is_present
        else np.full(len(rows), np.nan),
        _doubtful_column(evidence.doubts, panel.day[rows], panel.contract[rows]),
        equal_risk if holdings.is_equal_risk else float(positions.value_per_point[series]),
        holdings.unit,
    )


def _doubtful_column(doubts: Doubts, days: Codes, contracts: Codes) -> int:
    doubts = costliest_last(doubts)
    _, columns = np.nonzero((doubts.day[:, None] == days) & (doubts.contract[:, None] == contracts))
    return int(columns[-1]) if len(columns) else -1


def _chosen_series(history: PriceHistory, name: str, on: date | None) -> int:
    """The one that is named, else the earliest contract that has the market's newest date."""
    track, market = history.track, history.markets[0]
    wanted = name.strip().casefold()
    fitting = [
        series
        for series, follows in enumerate(track.follows.tolist())
        if wanted in (market.key, series_name(market.name, follows).casefold())
    ]
    if not fitting:
        raise NotFound(f"no series {name!r} has prices" + (f" up to {on}" if on else ""))
    return max(fitting, key=lambda series: (track.day[track.offsets[series + 1] - 1], -series))

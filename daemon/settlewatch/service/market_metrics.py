"""The metrics of each market, and their totals."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from prometheus_client.core import Metric

from settlewatch.alerts.limits import over_limit
from settlewatch.columns import UNKNOWN, Flags, Floats, Indexes
from settlewatch.contracts import contract_label
from settlewatch.portfolio.watchlist import STATUSES, Watchlist
from settlewatch.risk import FAILED
from settlewatch.service.families import DAY_SECONDS, exposition, gauge, label, long_gauge, single
from settlewatch.store.suspects import FlaggedPrice


def render_markets(
    watchlist: Watchlist, is_expected: Flags, suspects: Sequence[FlaggedPrice]
) -> bytes:
    # Not by status, which turns to `stopped` although nothing was repaired.
    is_failed = is_expected & (watchlist.figures.status == FAILED)
    by_series = Counter(_series_of(watchlist, suspect) for suspect in suspects)
    places = _exported(watchlist, is_failed, suspects)
    omitted = int(watchlist.is_watched.sum()) - len(places)
    others = [
        gauge("suspect_prices", "Flagged prices, listed or not.", ["market"], by_series.items()),
        single("markets_not_exported", "Markets beyond metrics.market_limit.", omitted),
        *_totals(watchlist),
    ]
    return b"".join([*_market_lines(watchlist, places, is_failed), exposition(others)])


def _series_of(watchlist: Watchlist, suspect: FlaggedPrice) -> str:
    """Name the series that follows the price's contract if there is one, and else the market."""
    own = f"{suspect.market} {contract_label(suspect.contract)}"
    return own if own.casefold() in watchlist.series_names.places else suspect.market


def _exported(watchlist: Watchlist, is_failed: Flags, suspects: Sequence[FlaggedPrice]) -> Indexes:
    """Choose the series with the largest exposures, and all that alert."""
    is_alerting = watchlist.spike_active | is_failed
    is_alerting |= np.isin(watchlist.ids, [series for series in over_limit(watchlist) if series])
    is_alerting |= np.isin(watchlist.figures.market_id, [each.market_id for each in suspects])
    order = watchlist.by_exposure
    is_large = np.arange(len(order)) < watchlist.settings.metrics.market_limit
    return order[is_large | is_alerting[order]]


def _market_lines(watchlist: Watchlist, places: Indexes, is_failed: Flags) -> Iterator[bytes]:
    figures = watchlist.figures
    labels = [label("market", watchlist.names[place]) for place in places]

    def family(name: str, meaning: str, values: NDArray[Any]) -> bytes:
        return long_gauge(name, meaning, labels, values[places].astype(float).tolist())

    def while_live(name: str, meaning: str, values: Floats) -> bytes:
        """A stopped market's last figures are not today's risk."""
        return family(name, meaning, np.where(watchlist.is_live, values, np.nan))

    best, first = _seconds(figures.best_day), _seconds(watchlist.next_checks.day)
    residual, limit = watchlist.residual_exposure, watchlist.residual_limit
    yield while_live("worst_case_loss", "Worst-case loss, in price squared.", figures.loss)
    yield while_live("exposure", "Worst forecast move, in the desk's unit.", watchlist.exposure)
    yield while_live("residual_exposure", "Exposure that checks and evidence leave.", residual)
    yield while_live("spike_ratio", "Worst forecast move over its baseline.", watchlist.spike_ratio)
    yield while_live("best_date_timestamp_seconds", "The date whose check cuts most.", best)
    yield while_live("next_check_timestamp_seconds", "The trade date to verify first.", first)
    yield family("residual_exposure_limit", "The limit on residual exposure.", limit)
    yield family("spike_active", "1 while a spike alerts.", watchlist.spike_active)
    yield family("market_failed", "1 while it cannot be assessed.", is_failed)
    yield family("last_trade_timestamp_seconds", "Its newest trade date.", _seconds(figures.day))
    statuses = map(partial(label, "status"), watchlist.status[places].tolist())
    labelled = list(map(",".join, zip(labels, statuses, strict=True)))
    yield long_gauge("market_status", "1 for the market's status.", labelled, [1.0] * len(labels))


def _seconds(days: Indexes) -> Floats:
    return np.where(days == UNKNOWN, np.nan, days * float(DAY_SECONDS))


def _totals(watchlist: Watchlist) -> Iterator[Metric]:
    totals, holdings, counts = watchlist.totals, watchlist.holdings, watchlist.count_statuses()
    limit = watchlist.settings.total_residual_limit
    yield gauge("unit_info", "The unit of every exposure.", ["unit"], [(holdings.unit, 1)])
    yield gauge("markets", "Markets by status.", ["status"], [(s, counts[s]) for s in STATUSES])
    yield single("markets_left_out", "Watched markets that the totals leave out.", totals.left_out)
    yield single("total_exposure", "Exposure of all counted markets.", totals.exposure)
    yield single("total_residual_exposure", "Their residual exposure.", totals.residual_exposure)
    yield single("total_residual_exposure_limit", "The limit on that total.", limit)
    yield single("spikes_active", "Markets whose spike alerts.", int(watchlist.spike_active.sum()))
    yield single("holdings_faults", "Unreadable holdings files.", len(holdings.faults))

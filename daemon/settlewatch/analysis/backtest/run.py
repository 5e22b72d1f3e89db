"""The store's own history, replayed through the planner. Nothing here writes."""

from dataclasses import asdict, dataclass, replace
from datetime import date
from typing import Any

import numpy as np

from settlewatch.analysis.backtest.past import Past
from settlewatch.analysis.backtest.policies import LivePlanner
from settlewatch.analysis.backtest.replay import Replay, compare
from settlewatch.analysis.backtest.suspects import PastSuspects
from settlewatch.columns import UNKNOWN
from settlewatch.context import Context
from settlewatch.days import FIRST_DAY, LAST_DAY, to_date, to_day
from settlewatch.errors import InvalidInput, TooLittleEvidence
from settlewatch.evidence.trial import run_trial
from settlewatch.figures import WatchedFigures
from settlewatch.plan.choice.worklist import Budget, usual_budget
from settlewatch.portfolio.history import read_history
from settlewatch.portfolio.holdings import current_holdings
from settlewatch.portfolio.lateness import (
    STOPPED_AFTER_SESSIONS,
    have_expired,
    sessions_between,
)
from settlewatch.portfolio.positions import series_positions
from settlewatch.prices.keys import price_keys
from settlewatch.progress import Progress
from settlewatch.series.panel import HISTORY, UNKNOWN_EXPIRY, Flags, Indexes, Panel, Track
from settlewatch.store import markets

YEAR = 365


@dataclass(frozen=True)
class Period:
    """By default it ends on the newest trade date, and is `days` long."""

    first: date | None = None
    last: date | None = None
    days: int = YEAR

    def within(self, stored: list[markets.Market]) -> tuple[int, int]:
        if self.first and self.last and self.first > self.last:
            raise InvalidInput(f"--from {self.first} is after --to {self.last}")
        ends = [market.last_day for market in stored if market.last_day is not None]
        if not ends:
            raise TooLittleEvidence("The store has no prices yet: `settlewatch ingest` loads them.")
        last = min(max(ends), to_day(self.last) if self.last else LAST_DAY)
        first = to_day(self.first) if self.first else max(FIRST_DAY, last + 1 - self.days)
        if first > last:
            raise TooLittleEvidence(f"The store's prices end on {to_date(last)}.")
        return first, last


@dataclass(frozen=True)
class Backtest:
    replay: Replay[str]
    budget: int
    unit: str


class Liveness:
    """The board's rule for which series are watched, as it stood on a past day."""

    def __init__(self, panel: Panel, track: Track) -> None:
        self._panel, self._track = panel, track
        market = np.repeat(np.arange(len(panel.offsets) - 1), np.diff(panel.offsets))
        self._keys = price_keys(market, panel.day, 0)

    def __call__(self, entries: Indexes, days: Indexes) -> Flags:
        panel, track, series = self._panel, self._track, self._track.series_of(entries)
        newest = self._keys.searchsorted(price_keys(track.market[series], days, 0), "right") - 1
        expiry = panel.expiry[track.row[entries]]
        figures = WatchedFigures.unknown(
            len(entries),
            follows=track.follows[series],
            day=track.day[entries],
            last_day=panel.day[newest],
            expiry=np.where(expiry == UNKNOWN_EXPIRY, UNKNOWN, expiry),
        )
        is_recent = sessions_between(track.day[entries], days) <= STOPPED_AFTER_SESSIONS
        return np.asarray(is_recent & ~have_expired(figures, days))


def read_past(context: Context, period: Period) -> tuple[Past, str]:
    """The prices now in force up to the period's end, with today's positions and their unit."""
    settings = context.settings
    with context.store.read() as connection:
        stored = [m for m in markets.all_markets(connection) if not settings.market(m.key).retired]
        first, last = period.within(stored)
        own = [settings.method(market.key) for market in stored]
        methods = list(dict.fromkeys(own))
        # Enough for the first morning's band, and for the history behind the scores that set it.
        dates = 2 * HISTORY + max(3 * m.model.window + m.spikes.baseline for m in methods)
        layout = read_history(context, connection, stored, max(FIRST_DAY, first - 2 * dates), last)
        holdings = current_holdings(context, connection)
    panel, track = layout.panel, layout.track
    if not (track.day >= first).any():
        raise TooLittleEvidence(f"There are no prices from {to_date(first)} to {to_date(last)}.")
    method_of = np.array([methods.index(method) for method in own])[track.market]
    past = Past(panel, track, methods, method_of, None, Liveness(panel, track), first, last)
    if not holdings.is_equal_risk:
        keys = [stored[at].key for at in track.market.tolist()]
        is_current = (
            track.day[track.offsets[1:] - 1] == panel.day[panel.offsets[track.market + 1] - 1]
        )
        positions = series_positions(holdings, keys, track.follows.tolist(), is_current)
        past = replace(past, values=positions.value_per_point, is_held=positions.lots > 0)
    return past, holdings.unit


def run_backtest(
    context: Context,
    period: Period,
    checks: int | None,
    exposure_only: bool,
    rng: np.random.Generator,
    progress: Progress,
) -> Backtest:
    past, unit = read_past(context, period)
    plan = context.settings.plan
    budget = usual_budget(plan, checks)
    if exposure_only:
        planner = LivePlanner(Budget(budget.checks, 0, 1), None, rng)
    else:
        planner = LivePlanner(budget, PastSuspects(past, plan.flag_rate, rng.bytes(16)), rng)
    return Backtest(compare(past, planner, progress), budget.checks, unit)


def backtest_rows(backtest: Backtest) -> list[dict[str, Any]]:
    """Money is the mean over the days."""
    found = backtest.replay
    return [
        {
            "policy": name,
            "exposure_cut": found.cut(name),
            "residual_exposure": float(outcome.residual.mean()),
            "largest_residual_exposure": float(outcome.largest.mean()),
            "attacker_gain": float(outcome.attacker_gain.mean()),
            "unit": backtest.unit,
            "budget": backtest.budget,
            "markets": float(found.series.mean()),
            "unknown_money": float(found.unknown_money.mean()),
            "days": len(found.days),
            "from": to_date(found.days[0]),
            "to": to_date(found.days[-1]),
        }
        for name, outcome in found.outcomes.items()
    ]


def trial_rows(
    context: Context,
    period: Period,
    checks: int | None,
    flag_rate: float | None,
    rng: np.random.Generator,
) -> list[dict[str, Any]]:
    """How many injected errors the screening catches, beside a threshold on the daily move."""
    past, _ = read_past(context, period)
    budget = usual_budget(context.settings.plan, checks)
    flag_rate = flag_rate or context.settings.plan.flag_rate
    found = run_trial(
        past.panel, past.track, past.first_day, past.last_day, rng, past.usual_method.model,
        flag_rate, budget.suspects,
    )  # fmt: skip
    return [asdict(row) | {"flag_rate": flag_rate} for row in found]

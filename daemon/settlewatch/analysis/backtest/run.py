"""The store's own history, replayed through the planner. Nothing here writes."""

from dataclasses import asdict, dataclass, replace
from datetime import date
from typing import Any

import numpy as np

from settlewatch.analysis.backtest.live_planner import LivePlanner
from settlewatch.analysis.backtest.past import Past
from settlewatch.analysis.backtest.policies import OURS, Policy, rules_of_thumb
from settlewatch.analysis.backtest.replay import ReplayedDays, replay
from settlewatch.analysis.backtest.weighing import PastEvidence
from settlewatch.columns import UNKNOWN
from settlewatch.context import Context
from settlewatch.days import FIRST_DAY, LAST_DAY, to_date, to_day
from settlewatch.errors import InvalidInput, TooLittleEvidence
from settlewatch.evidence.planting_report import measure_flags
from settlewatch.figures import WatchedFigures
from settlewatch.plan.choice.worklist import Budget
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
_SLOW_DAYS = 7  # a forecaster that is refitted for every price takes seconds for a window


@dataclass(frozen=True)
class Period:
    """The trade dates to replay. By default they are the last `days` up to the newest one."""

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
    """A replay of every policy, with the number of checks a day and the unit of its money."""

    replayed: ReplayedDays[str]
    budget: int
    unit: str


class Liveness:
    """The watchlist's rule for which series are watched, as it stood on a past day."""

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


def read_past(context: Context, period: Period, *, assessed: bool = False) -> tuple[Past, str]:
    """The prices now in force up to the period's end, with today's positions and their unit.

    Where every window is to be `assessed` by a slow forecaster, the default period is a week.
    """
    settings = context.settings
    with context.store.read() as connection:
        stored = [m for m in markets.all_markets(connection) if not settings.market(m.key).retired]
        own = [settings.method(market.key) for market in stored]
        methods = list(dict.fromkeys(own))
        if any(method.model.is_slow for method in methods) and assessed:
            period = replace(period, days=_SLOW_DAYS)
        first, last = period.within(stored)
        # Enough for the first morning's band, and for the history behind the scores that set it.
        dates = 2 * HISTORY + max(3 * m.model.window for m in methods)
        history = read_history(context, connection, stored, max(FIRST_DAY, first - 2 * dates), last)
        holdings = current_holdings(context, connection)
    panel, track = history.panel, history.track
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
    """Replay the live planner beside every rule of thumb, on the same budget."""
    (past, unit), plan = read_past(context, period, assessed=True), context.settings.plan
    budget, evidence = Budget.of(plan, checks), PastEvidence(past, plan.flag_rate, rng.bytes(16))
    draws, errors = rng.spawn(2)
    if exposure_only:
        planner = LivePlanner(Budget(budget.checks, 0, 1), None, draws)
    else:
        planner = LivePlanner(budget, evidence, draws)
    policies: dict[str, Policy] = {
        OURS: planner,
        **rules_of_thumb(budget.checks, len(past.method_of)),
    }
    return Backtest(replay(evidence, policies, errors, progress), budget.checks, unit)


def backtest_rows(backtest: Backtest) -> list[dict[str, Any]]:
    """A row for each policy. Money is the mean over the days."""
    found = backtest.replayed
    return [
        {
            "policy": name,
            "money_left": found.money_left(name),
            "largest_unlisted": found.largest_unlisted(name),
            "exposure_cut": found.cut(name),
            "residual_exposure": float(figures.residual.mean()),
            "largest_residual_exposure": float(figures.largest_residual.mean()),
            "attacker_gain": float(figures.attacker_gain.mean()),
            "unit": backtest.unit,
            "budget": backtest.budget,
            "markets": float(found.series.mean()),
            "unknown_money": float(found.unknown_money.mean()),
            "days": len(found.days),
            "from": to_date(found.days[0]),
            "to": to_date(found.days[-1]),
        }
        for name, figures in found.policies.items()
    ]


def flag_rate_rows(
    context: Context,
    period: Period,
    checks: int | None,
    flag_rate: float | None,
    rng: np.random.Generator,
) -> list[dict[str, Any]]:
    """How many planted errors are flagged as suspect, beside a threshold on the daily move."""

    past, _ = read_past(context, period)
    flag_rate = flag_rate or context.settings.plan.flag_rate
    budget = Budget.of(context.settings.plan, checks)
    places = budget.checks - budget.exposure_items - round(budget.spot_checks)
    found = measure_flags(
        past.panel, past.track, past.first_day, past.last_day, rng, flag_rate, places=places
    )
    return [asdict(row) | {"flag_rate": flag_rate} for row in found]

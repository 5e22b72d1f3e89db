"""Run policies side by side through the same mornings, each with its own verified prices."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from settlewatch.analysis.backtest.checked import CheckedMorning
from settlewatch.analysis.backtest.policies import Policy
from settlewatch.analysis.backtest.weighing import PastEvidence
from settlewatch.analysis.backtest.wrong_money import (
    PlantedErrors,
    daily_money,
    draw_errors,
    largest_unlisted,
)
from settlewatch.columns import Flags, Floats, Indexes
from settlewatch.days import to_date
from settlewatch.errors import TooLittleEvidence
from settlewatch.progress import Progress, no_progress

Name = TypeVar("Name")

_SEARCHED_MORNINGS = 50  # the search for the largest unlisted error is the slowest part


class PolicyFigures(NamedTuple):
    """What one policy leaves on each morning, in money, once its checks are made."""

    wrong_money: Floats
    """The part of `ReplayedDays.planted_money` that was not listed."""
    largest_unlisted: Floats
    """NaN on the mornings when it was not sought."""
    residual: Floats
    largest_residual: Floats
    attacker_gain: Floats


@dataclass(frozen=True)
class ReplayedDays(Generic[Name]):
    """The figures of a replay. Each array has an entry for each morning."""

    days: Indexes
    series: Indexes
    """How many were in the totals."""
    unknown_money: Indexes
    exposure: Floats
    """The total with no checks, after the evidence."""
    planted_money: Floats
    """The mean money in one planted error."""
    policies: dict[Name, PolicyFigures]

    def cut(self, name: Name) -> float:
        """The share of all days' exposure that a policy's checks removed."""
        left = float(self.policies[name].residual.sum() / self.exposure.sum())
        return max(0.0, round(1 - left, 12))

    def largest_unlisted(self, name: Name) -> float:
        """The mean over the mornings when it was sought, or zero if there were none."""
        found = self.policies[name].largest_unlisted
        return float(np.nansum(found) / max(1, np.isfinite(found).sum()))

    def money_left(self, name: Name) -> float | None:
        """The share of the money in planted errors that a policy's lists missed."""
        planted = self.planted_money.sum()
        return float(self.policies[name].wrong_money.sum() / planted) if planted else None


class _Trials(NamedTuple):
    """One morning's planted errors, and the series in which to seek the largest unlisted one."""

    errors: PlantedErrors
    money: Floats
    is_searched: Flags | None


def replay(
    evidence: PastEvidence,
    policies: Mapping[Name, Policy],
    rng: np.random.Generator,
    progress: Progress = no_progress,
    *,
    seeks_largest: bool = True,
) -> ReplayedDays[Name]:
    """All policies meet the same planted errors. Without `seeks_largest` that figure is NaN."""
    past, by_source = evidence.past, evidence.verified_by_source()
    verified = {name: by_source.copy() for name in policies}
    figures: dict[Name, list[tuple[float, ...]]] = {name: [] for name in policies}
    counts, totals, step = [], [], math.ceil(len(past.days) / _SEARCHED_MORNINGS)
    for done, plain in enumerate(past.mornings()):
        progress(done, len(past.days))
        morning, live = evidence.counted_in(plain), plain.live
        is_searched = daily_money(morning) > 0 if seeks_largest and done % step == 0 else None
        trials = _Trials(*draw_errors(morning, rng), is_searched)
        unchecked = CheckedMorning(morning, past.panel, by_source).exposures
        is_unknown = np.isnan(live.value[~np.isnan(live.move)])
        counts.append((morning.day, (~is_unknown).sum(), is_unknown.sum()))
        totals.append((unchecked.money(unchecked.residual).sum(), trials.money.sum()))
        for name, policy in policies.items():
            own = CheckedMorning(morning, past.panel, verified[name])
            figures[name].append(_take_turn(policy, own, trials))
    progress(len(past.days), len(past.days))
    if not any(exposure for exposure, _ in totals):
        raise TooLittleEvidence(
            f"No market has an exposure from {to_date(past.first_day)} to {to_date(past.last_day)}."
            " That takes a full window of unverified prices that move and, once positions are set,"
            " a position and a point value."
        )
    found = {name: PolicyFigures(*np.array(rows).T) for name, rows in figures.items()}
    (days, series, unknown), (exposure, planted) = np.array(counts).T, np.array(totals).T
    return ReplayedDays(days, series, unknown, exposure, planted, found)


def _take_turn(policy: Policy, morning: CheckedMorning, trials: _Trials) -> tuple[float, ...]:
    """The fields of `PolicyFigures` for one morning."""
    # The reference source's prices are taken to be right, so they hold no wrong money.
    is_open = ~morning.verified[morning.live.latest_row]
    turn = policy(morning)
    tried = is_open[trials.errors.series]
    errors = PlantedErrors.alone(trials.errors.series[tried], trials.errors.size[tried])
    largest = math.nan
    if trials.is_searched is not None:
        searched = np.flatnonzero(is_open & trials.is_searched)
        if turn.weak_spots is not None:
            searched = np.intersect1d(searched, turn.weak_spots)
        largest = largest_unlisted(morning.live, searched, turn.surprise, turn.is_foreseen)
    left = morning.exposures.money(morning.exposures.residual)
    return (
        trials.money[tried][~turn.is_listed(errors)].sum(),
        largest,
        left.sum(),
        left.max(),
        left.max() if turn.attacker_gain is None else turn.attacker_gain,
    )

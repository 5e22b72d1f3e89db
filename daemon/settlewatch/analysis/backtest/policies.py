"""What a way of spending checks must provide, and the rules of thumb to compare the list with."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from settlewatch.analysis.backtest.checked import CheckedMorning
from settlewatch.analysis.backtest.wrong_money import IsListed, PlantedErrors
from settlewatch.columns import Flags, Floats, Indexes
from settlewatch.plan.choice.exposures import Price

OURS = "settlewatch"
MOVE_RULES = ("biggest-move", "biggest-move-times-position")


@dataclass(frozen=True)
class Turn:
    """What a policy did with one morning, and what it would have done had prices been wrong."""

    is_listed: IsListed
    is_foreseen: IsListed
    """The same, leaving out what is listed only by a draw that an attacker cannot know."""
    surprise: Floats
    """For each series, how far its newest price is from the one that would look most ordinary."""
    weak_spots: Indexes | None = None
    """The series in which to look for the largest unlisted error, if not in all."""
    attacker_gain: float | None = None
    """None where nothing is left to chance, so that it is the largest residual exposure."""


Policy = Callable[[CheckedMorning], Turn]
"""Makes a morning's checks."""


def rules_of_thumb(checks: int, series: int) -> dict[str, Policy]:
    """A fresh set of rules for one replay of a history with this many series."""
    return {
        "none": lambda morning: _by_rank(morning, 0, _position(morning)),
        "rotation": _Rotation(checks, np.zeros(series)),
        MOVE_RULES[0]: lambda morning: _biggest(morning, checks, 1 / _mean_move(morning)),
        MOVE_RULES[1]: lambda morning: _biggest(morning, checks, morning.live.value),
        "largest-position": lambda morning: _by_rank(morning, checks, _position(morning)),
        "largest-exposure": lambda morning: _by_rank(
            morning, checks, morning.exposures.money(morning.live.move)
        ),
    }


def latest_among(morning: CheckedMorning, prices: Sequence[Price]) -> Flags:
    """Which series have their newest price among these."""
    wanted = set(prices)
    latest = morning.latest_prices(np.arange(len(morning.live)))
    return np.array([price in wanted for price in latest], np.bool_)


def _mean_move(morning: CheckedMorning) -> Floats:
    return np.where(morning.live.mean_move > 0, morning.live.mean_move, np.nan)


def _position(morning: CheckedMorning) -> Floats:
    """In money per mean daily move. Rounded, so that equal risks are equal."""
    return morning.exposures.money(morning.live.mean_move).astype(np.float32).astype(np.float64)


def _ranked(morning: CheckedMorning, rank: Floats) -> Indexes:
    """The series that have money at risk, highest rank first."""
    order, exposures = np.argsort(-rank, kind="stable"), morning.exposures
    return order[exposures.money(exposures.residual)[order] > 0]


def _by_rank(morning: CheckedMorning, checks: int, rank: Floats) -> Turn:
    """Check the best price of each leading series, going round again if checks are left."""
    while checks > 0 and len(series := _ranked(morning, rank)):
        prices = list(dict.fromkeys(morning.best_prices(series[:checks])))
        morning.check(prices)
        checks -= len(prices)
    is_checked = morning.verified[morning.live.latest_row]

    def is_listed(errors: PlantedErrors) -> Flags:
        return is_checked[errors.series]

    return Turn(is_listed, is_listed, morning.live.change)


def _biggest(morning: CheckedMorning, checks: int, weight: Floats) -> Turn:
    """Check the newest prices of the held series whose weighted changes are the largest."""
    live = morning.live
    size = np.abs(live.change) * weight
    competes = (live.value > 0) & ~np.isnan(size) & ~morning.verified[live.latest_row]
    order = np.argsort(-np.where(competes, size, -1), kind="stable")[: competes.sum()]
    prices = list(dict.fromkeys(morning.latest_prices(order[:checks])))
    morning.check(prices)
    _by_rank(morning, checks - len(prices), size)

    # To be listed, a wrong price has to beat the last of the others that would have a place.
    sizes = np.concatenate(([np.inf], size[order], np.full(checks + 1, -1.0)))
    to_beat = np.full(len(live), sizes[checks])
    to_beat[order[:checks]] = sizes[checks + 1]

    def is_listed(errors: PlantedErrors) -> Flags:
        at = errors.series
        return np.asarray(np.abs(live.change[at] + errors.size) * weight[at] > to_beat[at])

    return Turn(is_listed, is_listed, morning.live.change)


@dataclass
class _Rotation:
    checks: int
    last_turn: Floats

    def __call__(self, morning: CheckedMorning) -> Turn:
        rank = -self.last_turn[morning.live.series]
        chosen = morning.live.series[_ranked(morning, rank)[: self.checks]]
        self.last_turn[chosen] = self.last_turn.max() + 1 + np.arange(len(chosen))
        return _by_rank(morning, self.checks, rank)

"""Is a second sensor worth it? The screening game's three cases, with a feed as the sensor.

An attack is an error of so many usual daily moves in the first feed. With one feed it hides among
ordinary moves. With two it shows as a gap between them, and hides only among the second feed's own
errors, which are taken to be the size of ordinary moves.
"""

from dataclasses import dataclass

import numpy as np

from settlewatch.analysis.backtest.past import Past
from settlewatch.errors import TooLittleEvidence
from settlewatch.games import Screening, solve_screening
from settlewatch.series.figures import mean_moves
from settlewatch.series.panel import Floats

LARGEST_ATTACK = 10.0
"""In usual moves. It is also what an attacker forfeits when caught, so no caught attack pays."""
_REWARDS = np.linspace(0, LARGEST_ATTACK, 201)
_LEAST_MOVES = 100


@dataclass(frozen=True)
class Payoffs:
    """The defender's, for each attack, in money. False alarms are included."""

    error_rate: float
    """Of the second feed."""
    one_feed: float
    second_hidden: float
    second_known: float

    @property
    def worth(self) -> float:
        """Once the attacker has adapted."""
        return self.second_known - self.one_feed


@dataclass(frozen=True)
class FeedGame:
    ordinary: Floats
    """The share of daily moves at each reward."""
    flag_rate: float
    """It reveals the cost of a false alarm: one feed's equilibrium has this share in its band."""
    money_per_move: float

    @classmethod
    def of(cls, past: Past, flag_rate: float) -> "FeedGame":
        entries = np.flatnonzero((past.track.day >= past.first_day) & ~np.isnan(past.track.change))
        usual = mean_moves(past.panel, past.track, entries)
        money = past.value_per_point(past.track.series_of(entries), usual) * usual
        known = money > 0
        if known.sum() < _LEAST_MOVES:
            raise TooLittleEvidence(
                f"Valuing a second feed takes {_LEAST_MOVES} daily moves of markets whose money is"
                f" known, and there are {known.sum()}."
            )
        sizes = np.abs(past.track.change[entries[known]]) / usual[known]
        counts = np.bincount(_REWARDS.searchsorted(sizes, "right") - 1, minlength=len(_REWARDS))
        return cls(counts / counts.sum(), flag_rate, float(money[known].mean()))

    def payoffs(self, error_rate: float) -> Payoffs:
        """With a second feed that has this share of its prices wrong."""
        gaps = error_rate * self.ordinary
        gaps[0] += 1 - error_rate
        one, known = self._solve(self.ordinary), self._solve(gaps)
        # He attacks as if there were one feed, and the defender flags wherever that now pays.
        flag_gain = LARGEST_ATTACK * one.attack - self._alarm_cost * gaps
        hidden = np.maximum(flag_gain, 0).sum() - one.attack @ _REWARDS
        payoffs = (one.defender_payoff, float(hidden), known.defender_payoff)
        return Payoffs(error_rate, *(self.money_per_move * each for each in payoffs))

    @property
    def _alarm_cost(self) -> float:
        return LARGEST_ATTACK / self.flag_rate

    def _solve(self, ordinary: Floats) -> Screening:
        # Only the product of the odds and the cost counts, so even odds lose nothing.
        return solve_screening(_REWARDS, ordinary, 0.5, LARGEST_ATTACK, self._alarm_cost)

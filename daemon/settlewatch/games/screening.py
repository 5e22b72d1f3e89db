"""The screening game of Dritsoula, Loiseau and Musacchio: where to flag, and how often.

The attacker picks a reward `r`, and the defender flags it with probability `π(r)`:

    U_A = r − c_d π(r)
    U_D = −U_A − (1 − p)/p · c_fa · Σ P_N(r) π(r)

To hold the attacker to a payoff `v` at the least cost in false alarms, `π` must be
`(r − v)/c_d`, clipped to [0, 1]. So the defender's whole choice is where that band starts.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from settlewatch.errors import InvalidInput
from settlewatch.games.arguments import Floats, distribution, positive, vector, within


@dataclass(frozen=True)
class Band:
    """The chance of a flag rises linearly from 0 at `start` to 1 at `start + width`."""

    start: float
    width: float

    def probability(self, scores: ArrayLike) -> Floats:
        return np.clip((np.asarray(scores, np.float64) - self.start) / self.width, 0.0, 1.0)


@dataclass(frozen=True)
class Screening:
    band: Band
    flag: Floats
    """`π`: the chance that each reward is flagged."""
    attack: Floats
    """The chance that the attacker picks each reward."""
    false_alarm_rate: float
    attacker_payoff: float
    defender_payoff: float


def solve_screening(
    rewards: ArrayLike,
    ordinary: ArrayLike,
    prior: float,
    detection_cost: float,
    false_alarm_cost: float,
) -> Screening:
    """An exact equilibrium. `rewards` rise strictly, and `ordinary` (`P_N`) weighs each of them."""
    reward = vector("rewards", rewards, least=-math.inf)
    if not reward.size or (np.diff(reward) <= 0).any():
        raise InvalidInput("rewards must be one or more numbers that rise strictly")
    usual = distribution("ordinary", ordinary, reward.size)
    positive("prior", prior, most=1)
    positive("detection_cost", detection_cost)
    within("false_alarm_cost", false_alarm_cost)
    alarm_weight = (1 - prior) / prior * false_alarm_cost

    # This much attack on a reward leaves the defender indifferent about flagging it.
    mimicry = alarm_weight / detection_cost * usual
    used_up = np.flatnonzero(np.cumsum(mimicry[::-1])[::-1] >= 1)
    start, spare = reward[-1] - detection_cost, reward.size - 1
    if used_up.size and reward[used_up[-1]] > start:
        start, spare = reward[used_up[-1]], int(used_up[-1])
    attack = np.where(reward > start, mimicry, 0.0)
    attack[spare] += max(0.0, 1 - attack.sum())

    band = Band(float(start), detection_cost)
    flag = band.probability(reward)
    rate = float(usual @ flag)
    return Screening(band, flag, attack, rate, band.start, -band.start - alarm_weight * rate)


def flag_band(scores: ArrayLike, weights: ArrayLike | None, flag_rate: float, width: float) -> Band:
    """The equilibrium's band, placed so that it flags `flag_rate` of these ordinary scores.

    The lowest such band is returned. `weights` may be counts of binned scores.
    """
    score = vector("scores", scores, least=-math.inf)
    weight = distribution("weights", weights, score.size)
    within("flag_rate", flag_rate, most=1)
    positive("width", width)
    order = np.argsort(-score)
    score, weight = score[order], weight[order]
    # The band straddles the score at which a plain threshold would meet the rate.
    pivot = score[np.searchsorted(np.cumsum(weight[:-1]), flag_rate, "right")]
    near = np.abs(score - pivot) <= width
    wanted = flag_rate - weight[~near & (score > pivot)].sum()
    score, weight = score[near], weight[near]

    low, high = float(pivot - width), float(pivot)
    while low < (middle := (low + high) / 2) < high and high - low > 1e-15 * width:
        if weight @ Band(middle, width).probability(score) > wanted:
            low = middle
        else:
            high = middle
    return Band(high, width)

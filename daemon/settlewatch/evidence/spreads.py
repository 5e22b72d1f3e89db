"""The compiled pass that predicts each contract's move from its two nearest neighbours."""

from typing import NamedTuple

import numpy as np

from settlewatch.compiled import compiled
from settlewatch.evidence.moves import LEADING, OwnMoves, Scratch, read_moves
from settlewatch.evidence.summaries import DATES
from settlewatch.series.panel import Codes, Floats, Indexes

_LEARNING_DATES = 80
_PLACES = 32  # along a curve; all further contracts but the last share one fit
_FIT_DECAY, _SLOW_DECAY, _FAST_DECAY = 0.5 ** (1 / 40), 0.5 ** (1 / 20), 0.5 ** (1 / 3)
_FIRST_NOISE = 0.4  # in usual moves: a neighbour has to earn its trust
_LEAST_NOISE = 0.02
_LEAST_LOADING = 0.1
_PRIOR = (1 / 0.15**2, 1 / 0.4**2, 1 / 0.25**2)  # the precision of each coefficient


class Spreads(NamedTuple):
    """One item for each price of the last dates. Indexes count these items, and -1 is none."""

    before: Indexes
    """The same contract on the previous date."""
    step: Floats
    """The change since then."""
    share: Floats
    """Its weight in the market's move."""
    loading: Floats
    """How far it usually moves when the market moves by one."""
    neighbour: Indexes
    """Two to a row."""
    slope: Floats
    """The weight of each neighbour's step in the prediction of this one."""
    gap: Floats
    """The step, less that prediction."""
    slow_noise: Floats
    """The mean size of the gap at this place in the curve, over the last months."""
    fast_noise: Floats
    """The same for this contract, over the last few dates."""


@compiled
def read_markets(
    day: Codes, contract: Codes, settle: Floats, begin: int, end: int, own: OwnMoves,
    work: Scratch, breaks: Codes, offsets: Indexes, spreads: Spreads,
) -> None:  # fmt: skip
    """Fill `own` and `spreads` for the markets `begin:end`, whose items begin at `offsets`.

    The prediction is a running ridge regression, for each place in the curve, on the nearest
    neighbour's step, the second's less the first's, and the contract's previous gap.
    """
    kept = DATES - own.usual.shape[1]
    # By place: the nine sums of `_solve`, then two running means, the noise and the loading.
    sums, known = np.empty((_PLACES, 13)), np.empty(len(work.step), np.int64)
    last_gap, fast_noise = np.empty(len(work.step)), np.empty(len(work.step))
    for market in range(begin, end):
        read_moves(day, contract, settle, market, own, work, breaks)
        if offsets[market] == offsets[market + 1]:
            continue
        starts, first = own.starts[market], own.starts[market, 0]
        item_of = offsets[market] - (starts[kept] - first)
        for place in range(_PLACES):
            for term in range(9):
                sums[place, term] = 0.0
            sums[place, 9], sums[place, 10] = _FIRST_NOISE, 1.0
            sums[place, 11] = sums[place, 12] = 2.0
        earliest = max(0, kept - _LEARNING_DATES)
        for date in range(earliest, DATES):
            count, usual = 0, work.usual[date]
            for row in range(starts[date] - first, starts[date + 1] - first):
                last_gap[row], fast_noise[row] = 0.0, np.nan
                if not np.isnan(work.step[row]):
                    known[count], count = row, count + 1
                if date >= kept:
                    spreads.step[item_of + row] = work.step[row]
                    if date > kept and work.before[row] >= 0:
                        spreads.before[item_of + row] = item_of + work.before[row]
            for rank in range(count):
                row = known[rank]
                if date >= kept and rank < LEADING:
                    spreads.share[item_of + row] = 1 / min(count, LEADING)
                if count == 1 or not usual > 0:
                    continue
                is_last = rank == count - 1
                fit = sums[0 if rank == 0 else 1 if is_last else min(rank + 1, _PLACES - 1)]
                near = known[rank - 1 if is_last else rank + 1]
                far = near if count == 2 else known[2 if rank == 0 else rank - 1 - is_last]
                lean = 0.0 if rank == 0 or is_last else 0.5
                slow = fast = max(fit[9] / fit[10], _LEAST_NOISE)
                x1, x3 = work.step[near] / usual, 0.0
                x2 = work.step[far] / usual - x1
                if date > earliest and not np.isnan(fast_noise[work.before[row]]):
                    x3, fast = last_gap[work.before[row]], fast_noise[work.before[row]]
                y = work.step[row] / usual - x1 - lean * x2
                b1, b2, b3 = _solve(fit, slow * slow)
                gap = y - b1 * x1 - b2 * x2 - b3 * x3
                if date >= kept:
                    item = item_of + row
                    spreads.neighbour[item, 0] = item_of + near
                    spreads.neighbour[item, 1] = item_of + far if count > 2 else -1
                    spreads.slope[item, 0] = 1 + b1 - (lean + b2 if count > 2 else 0.0)
                    spreads.slope[item, 1] = lean + b2 if count > 2 else 0.0
                    spreads.loading[item] = max(fit[11] / fit[12], _LEAST_LOADING)
                    spreads.gap[item] = gap * usual
                    spreads.slow_noise[item], spreads.fast_noise[item] = slow * usual, fast * usual

                cap = 2 * (slow + fast) + 2 * _LEAST_NOISE
                size = min(abs(gap), 2 * cap)
                last_gap[row] = min(max(gap + b3 * x3, -cap), cap)
                fast_noise[row] = _FAST_DECAY * fast + (1 - _FAST_DECAY) * size
                weight = 1 / (1 + (gap / cap) ** 2) / (1 + (x1 * x1 + x2 * x2) / 16)
                products = x1 * x1, x1 * x2, x1 * x3, x2 * x2, x2 * x3, x3 * x3
                for term, value in enumerate((*products, x1 * y, x2 * y, x3 * y)):
                    fit[term] = _FIT_DECAY * fit[term] + weight * value
                fit[9], fit[10] = _SLOW_DECAY * fit[9] + size, _SLOW_DECAY * fit[10] + 1
                level = work.change[date] / usual
                weight *= level
                fit[11] = _FIT_DECAY * fit[11] + weight * work.step[row] / usual
                fit[12] = _FIT_DECAY * fit[12] + weight * level


@compiled
def _solve(fit: Floats, variance: float) -> tuple[float, float, float]:
    """Three normal equations by Cramer's rule. `fit` has their upper triangle, then the targets."""
    a, b, c = fit[0] + variance * _PRIOR[0], fit[1], fit[2]
    d, e, f = fit[3] + variance * _PRIOR[1], fit[4], fit[5] + variance * _PRIOR[2]
    aa, ab, ac, bc = d * f - e * e, c * e - b * f, b * e - c * d, b * c - a * e
    scale = 1 / (a * aa + b * ab + c * ac)
    return (
        (aa * fit[6] + ab * fit[7] + ac * fit[8]) * scale,
        (ab * fit[6] + (a * f - c * c) * fit[7] + bc * fit[8]) * scale,
        (ac * fit[6] + bc * fit[7] + (a * d - b * b) * fit[8]) * scale,
    )

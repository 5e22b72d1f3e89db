"""A proof of how much exposure no policy can cut, even one that knows every future price.

It holds for the default norms. With `u` the direction in which the worst attack moves a forecast,
the residual exposure is at least `sqrt(Σ (u·Jₖ)²)` over the unverified prices `k`, and equal to it
with nothing verified. That is submodular. So take the prices in any order and credit each with what
it adds to those before: the credits of any set of unverified prices sum to no more than what they
leave. Means of such credits do too. The most that `n` checks can remove is then the `n` largest
credits, even if each is made the moment its price is first used.
"""

import numpy as np

from settlewatch.analysis.backtest.past import Past
from settlewatch.series.panel import Floats, Indexes

_ROUNDS = 60


def ceilings(past: Past, budgets: list[int]) -> list[float]:
    """For each number of checks a day, an `exposure_cut` that no lists can exceed."""
    matrices, rows, days = _windows(past)
    directions = np.linalg.eigh(matrices @ matrices.transpose(0, 2, 1))[1][:, :, -1]
    credits = _even_credits(np.einsum("nh,nhk->nk", directions, matrices) ** 2, rows)
    largest_first = np.sort(credits)[::-1] / credits.sum()
    return [float(largest_first[: checks * days].sum()) for checks in budgets]


def _windows(past: Past) -> tuple[Floats, Indexes, int]:
    """Every morning's windows, scaled to money, and the number of each column's price."""
    matrices, rows, days = [], [], 0
    for morning in past.mornings():
        days += 1
        for stack, own in zip(morning.stacks, morning.rows, strict=True):
            money = np.nan_to_num(morning.value[stack.series]) * stack.windows["attack_size"]
            matrices.append(stack.windows["sensitivity"] * money[:, None, None])
            rows.append(own)
    widest = max(own.shape[1] for own in rows)
    rows = [np.pad(own, [(0, 0), (0, widest - own.shape[1])], constant_values=-1) for own in rows]
    matrices = [np.pad(each, [(0, 0), (0, 0), (0, widest - each.shape[2])]) for each in matrices]
    numbers = np.unique(np.concatenate(rows), return_inverse=True)[1]
    return np.concatenate(matrices), numbers.reshape(-1, widest), days


def _even_credits(squares: Floats, rows: Indexes) -> Floats:
    """Frank-Wolfe steps towards the most even credits, which give the tightest bound."""
    credits = np.zeros(rows.max() + 1)
    for step in range(_ROUNDS):
        order = np.argsort(credits[rows], axis=1)
        roots = np.sqrt(np.take_along_axis(squares, order, 1).cumsum(axis=1))
        added = np.diff(roots, prepend=0).ravel()
        vertex = np.bincount(np.take_along_axis(rows, order, 1).ravel(), added, len(credits))
        credits += (vertex - credits) * 2 / (step + 2)
    return credits

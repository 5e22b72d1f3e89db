"""The compiled regression of each market's move on those of its witnesses that have arrived."""

import math

import numpy as np

from settlewatch.compiled import compiled
from settlewatch.evidence.summaries import CLIP, DATES, WITNESSES, Singles
from settlewatch.series.panel import Floats, Indexes

_RIDGE, _RIDGE_OF_NOISE = 0.002, 12.0  # of a witness's sum of squares; in dates of residual


@compiled
def predict(
    products: Floats, fits: Indexes, dates: Floats, fitted: Indexes, move: Floats, seen: Singles,
    found: Floats,
) -> None:  # fmt: skip
    """Predict `move[i, date]` by ridge regression on the values of `seen[i, date]` that are known.

    `fits[i]` is the row of `products` to use. It sums `dates[i]` dates, among them the first
    `fitted[i]` of these, whose residuals are widened as if they had been left out.
    `found[i, date]` gets the residual, the fit's root mean square (its spread), the leverage of
    the witnesses' moves and their number.
    """
    factor, solved = np.zeros((WITNESSES + 1, WITNESSES + 1)), np.empty(WITNESSES)
    used, inverse = np.empty(WITNESSES + 1, np.int64), np.empty(WITNESSES + 1)
    for at in range(len(fits)):
        sums, pattern, count, spread = products[fits[at]], -1, 0, 0.0
        for date in range(seen.shape[1]):
            present = 0
            for slot in range(WITNESSES):
                present = 2 * present + (not np.isnan(seen[at, date, slot]))
            if present != pattern:
                pattern, count = present, 0
                for slot in range(WITNESSES):
                    if not np.isnan(seen[at, date, slot]):
                        used[count], count = slot, count + 1
                used[count] = WITNESSES
                left = _factorise(sums, used, count, factor, inverse)
                # Two dates of an ordinary size keep a short history from promising too much.
                left += 3 / (1 + dates[at] / 20) ** 2
                spread = math.sqrt(left / (max(dates[at] - count, 0) + 2))
            prediction = leverage = 0.0
            for row in range(count):
                rest = float(seen[at, date, used[row]])
                for term in range(row):
                    rest -= factor[row, term] * solved[term]
                solved[row] = rest = rest * inverse[row]
                prediction += factor[count, row] * rest
                leverage += rest * rest
            residual = move[at, date] - prediction
            if date < fitted[at]:
                residual += min(max(residual, -CLIP), CLIP) * min(leverage, 0.3)
            found[at, date, 0], found[at, date, 1] = residual, spread
            found[at, date, 2], found[at, date, 3] = leverage, count


@compiled
def _factorise(sums: Floats, used: Indexes, count: int, factor: Floats, inverse: Floats) -> float:
    """Cholesky, with the market itself last. Returns the sum of squares left unexplained."""
    left = sums[WITNESSES, WITNESSES] / 4
    for _ in range(2):  # the ridge follows the noise, which the first pass finds
        ridge = _RIDGE_OF_NOISE * left / DATES + 1e-6
        for row in range(count + 1):
            for column in range(row + 1):
                rest = sums[used[row], used[column]]
                for term in range(column):
                    rest -= factor[row, term] * factor[column, term]
                if column < row:
                    factor[row, column] = rest * inverse[column]
                else:
                    left = max(rest, 1e-9)
                    inverse[row] = 1 / math.sqrt(left + ridge + _RIDGE * sums[used[row], used[row]])
    return float(left)

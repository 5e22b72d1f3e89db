"""The compiled regression of each market's move on those of its witnesses that have arrived."""

import math

import numpy as np
from numpy.typing import NDArray

from settlewatch.compiled import compiled
from settlewatch.evidence.summaries import CLIP, DATES, DAYS, WITNESSES, Singles
from settlewatch.series.panel import Codes, Flags, Floats, Indexes

_RIDGE, _RIDGE_OF_NOISE = 0.002, 12.0  # of a witness's sum of squares; in dates of residual


@compiled
def gather(
    last_day: Codes, move: Singles, days_back: NDArray[np.int16], path: Singles, markets: Indexes,
    witness: Indexes, is_lagged: Flags, seen: Singles, products: Floats,
) -> None:  # fmt: skip
    """Fill `seen[market, date, witness]` for the last dates, and the sums of `products`.

    A witness's move spans the same days as the market's, so that holidays do no harm. The sums
    are over all dates but the newest, with the market itself in the last row.
    """
    table, kept = np.empty((WITNESSES + 1, DATES), np.float32), DATES - seen.shape[1]
    for at in range(len(markets)):
        market = markets[at]
        for date in range(DATES):
            value = move[market, date]
            is_fitted = date < DATES - 1 and not np.isnan(value)
            table[WITNESSES, date] = min(max(value, -CLIP), CLIP) if is_fitted else 0.0
        for slot in range(WITNESSES):
            other, lag = witness[at, slot], int(is_lagged[at, slot])
            if other < 0:
                continue
            shift, previous = DAYS - 1 + last_day[market] - last_day[other], np.float32(np.nan)
            table[slot, 0] = 0.0
            for date in range(lag, DATES):
                column = shift - days_back[market, date - lag]
                level = path[other, column] if 0 <= column < DAYS else np.float32(np.nan)
                value, previous = level - previous, level
                clipped = min(max(value, -CLIP), CLIP)
                is_fitted = date < DATES - 1 and not np.isnan(value + move[market, date])
                table[slot, date] = clipped if is_fitted else 0.0
                if date >= kept and not np.isnan(value):
                    seen[at, date - kept, slot] = clipped if lag else value
        for row in range(WITNESSES + 1):
            for slot in range(row + 1):
                if (row == WITNESSES or witness[at, row] >= 0) and (
                    slot == WITNESSES or witness[at, slot] >= 0
                ):
                    products[at, row, slot] = _dot(table[row], table[slot])


@compiled
def _dot(first: Singles, second: Singles) -> float:
    a = b = c = d = np.float32(0)
    for at in range(0, DATES, 4):  # four sums, so that each need not wait for the last
        a, b = a + first[at] * second[at], b + first[at + 1] * second[at + 1]
        c, d = c + first[at + 2] * second[at + 2], d + first[at + 3] * second[at + 3]
    return float(a + b + c + d)


@compiled
def predict(products: Floats, fits: Indexes, seen: Singles, found: Floats) -> None:
    """By ridge regression on the values of `seen[i, date]` that are not NaN.

    `found[i, date]` gets the prediction, the sum of squares left unexplained, the leverage
    of the witnesses' moves and their number. `fits[i]` is the row of `products` to use.
    """
    factor, solved = np.zeros((WITNESSES + 1, WITNESSES + 1)), np.empty(WITNESSES)
    used, inverse = np.empty(WITNESSES + 1, np.int64), np.empty(WITNESSES + 1)
    for at in range(len(fits)):
        sums, pattern, count, left = products[fits[at]], -1, 0, 0.0
        for date in range(seen.shape[1]):
            present = 0
            for slot in range(WITNESSES):
                present = 2 * present + (not np.isnan(seen[at, date, slot]))
            if present != pattern:
                pattern, count = present, 0
                for slot in range(WITNESSES):
                    if not np.isnan(seen[at, date, slot]):
                        used[count], count = slot, count + 1
                used[count], left = WITNESSES, sums[WITNESSES, WITNESSES] / 4
                for _ in range(2):  # the ridge follows the noise, which the first pass finds
                    ridge = _RIDGE_OF_NOISE * left / DATES + 1e-6
                    for row in range(count + 1):  # Cholesky, with the market itself last
                        for column in range(row + 1):
                            rest = sums[used[row], used[column]]
                            for term in range(column):
                                rest -= factor[row, term] * factor[column, term]
                            if column < row:
                                factor[row, column] = rest * inverse[column]
                            else:
                                left = max(rest, 1e-9)
                                rest = left + ridge + _RIDGE * sums[used[row], used[row]]
                                inverse[row] = 1 / math.sqrt(rest)
            prediction = leverage = 0.0
            for row in range(count):
                rest = float(seen[at, date, used[row]])
                for term in range(row):
                    rest -= factor[row, term] * solved[term]
                solved[row] = rest = rest * inverse[row]
                prediction, leverage = (
                    prediction + factor[count, row] * rest,
                    leverage + rest * rest,
                )
            found[at, date, 0], found[at, date, 1] = prediction, left
            found[at, date, 2], found[at, date, 3] = leverage, count

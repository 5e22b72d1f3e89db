"""What a check is worth over the coming dates, while its price ages through the window.

Each coming window is simulated and refitted. Its squared exposure is treated as a sum of shares,
one for each price, and a check removes its price's share on every date that the price is used.
Since exposure is the root of what is left, a check is worth more where others are already made,
and more again if more will follow.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from settlewatch.compiled import compiled
from settlewatch.plan.choice.book import Book, Stack
from settlewatch.risk.fitting import refit, rms_changes, windows_at_once
from settlewatch.series.panel import Flags, Floats, Indexes
from settlewatch.series.residuals import window_points

_MOST_DATES = 20
_FOLLOW_UP = 0.99
"""The assumed share of a checked market's new prices that will be checked in their turn."""
_DISCOUNT = 0.95
"""For each date ahead: a check that only pays later can also be made later."""
_RMS_OVER_MEAN = np.sqrt(np.pi / 2)


@dataclass(frozen=True)
class Outlook:
    """Shares of squared moves, in price units squared. Dates run from tomorrow."""

    today: Floats
    """`[n, columns]`"""
    ahead: Floats
    """`[n, dates, columns]`: the same prices' shares."""
    newcomers: Floats
    """`[n, dates]`: that of all the prices which are not in today's window."""

    def gains(self, rows: Indexes, verified: Flags, residual: Floats) -> Floats:
        """`[rows, columns]`: the move that each check removes, summed over the coming dates.

        Shares do not quite add up, so the result is scaled by how far they miss today's `residual`.
        """
        by_shares = np.sqrt((self.today[rows] * ~verified).sum(axis=1))
        scale = residual / np.where(by_shares > 0, by_shares, np.inf)
        shares = self.ahead[rows] * ~verified[:, None]
        left = (shares.sum(axis=2) + (1 - _FOLLOW_UP) * self.newcomers[rows])[:, :, None]
        falls = np.sqrt(left) - np.sqrt(left - shares)
        return np.asarray(_DISCOUNT ** np.arange(1, falls.shape[1] + 1) @ falls * scale[:, None])


def look_ahead(book: Book, stack: Stack) -> Outlook:
    shocks, series = _shocks(stack.model.window), stack.series.tolist()
    unseen = np.flatnonzero([each not in stack.foreseen for each in series])
    step = max(1, windows_at_once(stack.model) // shocks[..., 0].size)
    for begin in range(0, len(unseen), step):
        rows = unseen[begin : begin + step]
        found = _coming_shares(stack, rows, book.mean_move[stack.series[rows]], shocks)
        stack.foreseen.update(zip(stack.series[rows].tolist(), found, strict=True))
    shares = np.array([stack.foreseen[each] for each in series])
    ahead, arrivals = shares[:, :, :-1], shares[:, :, -1]
    replaced = ahead * _is_replaced(stack, shares.shape[1])
    return Outlook(stack.reach() ** 2, ahead - replaced, arrivals + replaced.sum(axis=2))


@cache
def _shocks(width: int) -> Floats:
    """`[2, dates, width]`: a random walk over each coming window's new points, and its mirror.

    Each date has its own walk, so that their errors average out. All series get the same ones, so
    that chance favours none, and so that a list can be made again.
    """
    ahead = np.arange(1, min(width, _MOST_DATES + 1))[:, None]
    steps = np.random.default_rng(0).normal(size=(len(ahead), width))
    walks = (steps * (np.arange(width) >= width - ahead)).cumsum(axis=1)
    return np.stack([walks, -walks])


def _coming_shares(stack: Stack, rows: Indexes, mean_move: Floats, shocks: Floats) -> Floats:
    """`[rows, dates, columns + 1]`, if no roll comes. The last column stands for the new points."""
    windows, horizon, (paths, dates, width) = stack.windows[rows], stack.model.horizon, shocks.shape
    points = window_points(windows, width)
    # Calm and stormy spells both pass, so the coming moves are halfway back to the year's.
    volatility = (rms_changes(points) + _RMS_OVER_MEAN * mean_move) / 2
    known = np.minimum(np.arange(1, dates + 1)[:, None] + np.arange(width), width - 1)
    coming = (points[:, None, known] + volatility[:, None, None, None] * shocks).reshape(-1, width)
    by_point = refit(coming, stack.model).sensitivity.reshape(-1, paths, dates, horizon, width)
    sizes = stack.threat.attack_size(rms_changes(coming)).reshape(-1, paths, dates)
    shares = np.zeros((len(rows), dates, windows["position"].shape[1] + 1))
    _add_squares(
        by_point, sizes**2 / paths, stack.horizon_shares, windows["position"].copy(),
        windows["arrives"].copy(), windows["leaves"].copy(), shares,
    )  # fmt: skip
    return np.nan_to_num(shares, copy=False, posinf=0)


@compiled
def _add_squares(
    by_point: Floats,
    scales: Floats,
    horizon_shares: Floats,
    position: NDArray[np.int16],
    arrives: Flags,
    leaves: Flags,
    shares: Floats,
) -> None:
    """Add each price's squared column of `J S`, with the `S` of `window_points`."""
    count, paths, dates, horizon, width = by_point.shape
    before = np.zeros(width + 1)
    for row, path, date, step in np.ndindex(count, paths, dates, horizon):
        slopes, own = by_point[row, path, date, step], shares[row, date]
        weight = scales[row, path, date] * horizon_shares[step]
        for point in range(width):
            before[point + 1] = before[point] + slopes[point]
        for point in range(width - 1 - date, width):
            own[-1] += weight * slopes[point] ** 2
        for column in range(position.shape[1]):
            point = position[row, column] - 1 - date
            if 0 <= point < width:  # a window stored under other settings may be wider
                slope = (
                    leaves[row, column] * before[point + 1] - arrives[row, column] * before[point]
                )
                own[column] += weight * slope**2


def _is_replaced(stack: Stack, dates: int) -> Flags:
    """`[n, dates, columns]`: has a roll put the next contract's price in this one's place?"""
    wait, overlap = (stack.windows[name][:, None] for name in ("roll_wait", "roll_overlap"))
    has_rolled = np.arange(1, dates + 1) >= wait
    # On the first date that they share, both contracts' prices are used, for the splice.
    is_doubled = stack.windows["position"] > stack.model.window - overlap
    return np.asarray(has_rolled[:, :, None] & is_doubled[:, None])

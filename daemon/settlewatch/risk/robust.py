"""A Hampel filter for the robust estimator, with its derivative.

A price's surprise is its distance from the median of itself and its two nearest neighbours. The
scale is the root mean square daily change without the two largest, which one wild price supplies.
A surprise is kept whole up to `KEPT` scales, and then fades linearly to nothing at twice that.
"""

from dataclasses import dataclass

import numpy as np

from settlewatch.risk.arrays import Floats, Indexes

KEPT = 4.0


@dataclass(frozen=True)
class Cleaned:
    """Filtered windows, with the parts of their derivative by the raw prices."""

    values: Floats
    median_at: Indexes
    by_surprise: Floats
    by_scale: Floats
    scale_by_price: Floats

    def pull_back(self, by_value: Floats) -> Floats:
        """Turn a derivative by the cleaned values, `[n, h, w]`, into one by the raw prices."""
        by_price = by_value * self.by_surprise[:, None]
        item, day = np.nonzero(self.by_surprise != 1)
        by_median = by_value[item, :, day] - by_price[item, :, day]
        np.add.at(by_price.mT, (item, self.median_at[item, day]), by_median)
        by_scale = (by_value * self.by_scale[:, None]).sum(axis=2, keepdims=True)
        by_price += by_scale * self.scale_by_price[:, None]
        return by_price


def clean(windows: Floats) -> Cleaned:
    median_at = _median_positions(windows)
    median = np.take_along_axis(windows, median_at, axis=1)
    scale, scale_by_price = _trimmed_scale(windows)
    surprise = windows - median
    kept = np.abs(surprise) <= KEPT * scale
    fading = ~kept & (np.abs(surprise) < 2 * KEPT * scale)
    by_scale = 2 * KEPT * np.sign(surprise) * fading
    values = np.where(kept, windows, median + by_scale * scale - surprise * fading)
    return Cleaned(values, median_at, 1.0 * kept - fading, by_scale, scale_by_price)


def _median_positions(windows: Floats) -> Indexes:
    width = windows.shape[1]
    middle = np.clip(np.arange(width), 1, width - 2)
    before, at, after = windows[:, middle - 1], windows[:, middle], windows[:, middle + 1]
    outer = np.where((before <= at) == (before <= after), 1, -1)
    return np.where((before <= at) == (at <= after), middle, middle + outer)


def _trimmed_scale(windows: Floats) -> tuple[Floats, Floats]:
    changes = np.diff(windows)
    for _ in range(2):
        changes[np.arange(len(changes)), np.abs(changes).argmax(axis=1)] = 0
    counted = changes.shape[1] - 2
    scale = np.sqrt((changes**2).sum(axis=1, keepdims=True) / counted)
    by_change = np.divide(changes, counted * scale, out=np.zeros_like(changes), where=scale > 0)
    return scale, -np.diff(by_change, prepend=0, append=0)

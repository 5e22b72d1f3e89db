"""Prices with a second value: an earlier one from the same source, or another source's."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from settlewatch.columns import Columns
from settlewatch.evidence.curves import Curves
from settlewatch.evidence.gross import Recent
from settlewatch.evidence.summaries import DATES
from settlewatch.series.panel import Dispute, Flags, Floats, Indexes
from settlewatch.series.rounding import agree

# In usual moves. A preliminary settle may drift; two copies of a final one should only be rounded.
_LARGE_REVISION, _LARGE_DISAGREEMENT = 1.0, 0.33
_TIMES_HABIT = 7
_HABIT_DATES = 60
_MOVE_WITHOUT_HISTORY = 0.005  # of the price


@dataclass(frozen=True)
class SecondValues(Columns):
    """Values that differ from an unverified price in a window by more than rounding."""

    price: Indexes
    """A row of `Curves`."""
    value: Floats
    source: NDArray[np.int16]
    is_revision: Flags
    size: Floats
    """The difference, over the least that is large for this market."""
    previous: Floats
    """The contract's price on the date before, or NaN."""


def find_second_values(recent: Recent, curves: Curves) -> SecondValues:
    """The limits widen for a market whose values differ by habit."""
    panel, disputes = recent.panel, recent.panel.disputes
    parts = []
    for kind, large in ((Dispute.REPLACED, _LARGE_REVISION), (Dispute.RIVAL, _LARGE_DISAGREEMENT)):
        found = disputes[disputes["kind"] == kind]
        rows, others = found["row"], found["value"]
        place = curves.row.searchsorted(rows)
        at = np.flatnonzero((np.append(curves.row, -1)[place] == rows) & ~panel.verified[rows])
        price, settle, value = place[at], panel.settle[rows[at]], others[at]
        usual = recent.usual.ravel()[curves.cell[price]]
        usual = np.where(usual > 0, usual, _MOVE_WITHOUT_HISTORY * np.abs(settle) + 1e-12)
        differences = np.abs(panel.settle[rows] - others)
        kept = (differences[at] > large * usual / 4) & ~agree(settle, value)
        at, price, value, usual = at[kept], price[kept], value[kept], usual[kept]

        habit = _habit(recent, rows, differences, rows[at], usual)
        before = curves.before[price]
        parts.append(
            SecondValues(
                price, value, found["source"][at], np.full(len(at), kind == Dispute.REPLACED),
                differences[at] / (large * usual + _TIMES_HABIT * habit),
                np.where(before >= 0, curves.settle[before], np.nan),
            )
        )  # fmt: skip
    return SecondValues.joined(parts)


def _habit(
    recent: Recent, disputed: Indexes, differences: Floats, rows: Indexes, usual: Floats
) -> Floats:
    """The mean difference over the market's earlier prices, each capped at a usual move."""
    market, date = recent.locate(rows)
    first = recent.starts[market, np.clip(date - _HABIT_DATES, 0, DATES)]
    end = recent.starts[market, date]
    begins, ends = disputed.searchsorted(first), disputed.searchsorted(end)
    # A sample of them is enough, and bounds the work where every price is disputed.
    sample = begins[:, None] + (np.arange(0.5, 16) / 16 * (ends - begins)[:, None]).astype(int)
    sizes = np.minimum(differences.take(sample, mode="clip"), usual[:, None])
    return np.asarray(sizes.mean(1) * (ends - begins) / np.maximum(end - first, _HABIT_DATES / 6))

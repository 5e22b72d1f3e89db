"""How windows are put together from stored prices: `x = S p`."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from settlewatch.errors import InvalidInput
from settlewatch.risk.arrays import Flags, Floats, Indexes, require_shape

PriceColumns = NDArray[np.int16]


@dataclass(frozen=True)
class Splice:
    """`S` for each of `n` windows, whose `p` has `columns[i]` prices by date and then contract.

    `x[-1] = p[anchor]`, and `x[t + 1] - x[t] = p[ends[t]] - p[starts[t]]`, or zero where both
    are -1.
    """

    starts: PriceColumns
    ends: PriceColumns
    anchor: PriceColumns
    columns: PriceColumns

    @classmethod
    def identity(cls, count: int, width: int) -> "Splice":
        starts = np.broadcast_to(np.arange(width - 1, dtype=np.int16), (count, width - 1))
        columns = np.full(count, width, np.int16)
        return cls(starts, starts + 1, columns - 1, columns)

    def check(self, count: int, width: int) -> None:
        """Compiled code follows these indexes without looking at the bounds."""
        require_shape("splice.starts", self.starts, count, width - 1)
        require_shape("splice.ends", self.ends, count, width - 1)
        require_shape("splice.anchor", self.anchor, count)
        require_shape("splice.columns", self.columns, count)
        outside = np.maximum(self.starts, self.ends) >= self.columns[:, None]
        unpaired = (self.starts < 0) != (self.ends < 0)
        adrift = (self.anchor < 0) | (self.anchor >= self.columns)
        if outside.any() or unpaired.any() or adrift.any():
            raise InvalidInput("splice names a price outside its columns")

    def take(self, rows: Indexes | Flags) -> "Splice":
        """The splices of some of the windows."""
        return Splice(self.starts[rows], self.ends[rows], self.anchor[rows], self.columns[rows])

    def is_identity(self) -> Flags:
        steps = np.arange(self.starts.shape[1], dtype=np.int16)
        in_order = ((self.starts == steps) & (self.ends == steps + 1)).all(axis=1)
        return np.asarray(in_order & (self.anchor == len(steps)) & (self.columns == len(steps) + 1))

    def matrix(self, index: int) -> Floats:
        """The dense `S` of one window."""
        starts, ends = self.starts[index], self.ends[index]
        steps = np.flatnonzero(starts >= 0)
        backwards = np.zeros((len(starts) + 1, self.columns[index]))
        backwards[-1, self.anchor[index]] = 1
        backwards[steps, starts[steps]] += 1
        backwards[steps, ends[steps]] -= 1
        return np.ascontiguousarray(np.cumsum(backwards[::-1], axis=0)[::-1])

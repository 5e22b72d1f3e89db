"""The prices of each market's newest window. Importing this module compiles nothing."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from settlewatch.columns import Columns
from settlewatch.series.panel import Codes, Flags, Floats, Indexes


@dataclass(frozen=True)
class Curves(Columns):
    """One row for each price, with the fields of `spreads.Spreads` from `before` on."""

    row: Indexes
    """Its row in the panel."""
    cell: Indexes
    """Its market and date, as a flat index into an array with a row for each market."""
    contract: Codes
    settle: Floats
    source: NDArray[np.int16]
    checked: Flags
    verified: Flags
    seconded: Flags
    is_watched: Flags
    before: Indexes
    step: Floats
    share: Floats
    loading: Floats
    neighbour: Indexes
    slope: Floats
    gap: Floats
    slow_noise: Floats
    fast_noise: Floats

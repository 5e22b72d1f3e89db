"""What one market shows to the others. Importing this module compiles nothing."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from settlewatch.columns import Columns
from settlewatch.evidence.doubts import NONE
from settlewatch.series.panel import HISTORY, Codes, Flags, Indexes

Singles = NDArray[np.float32]

DATES = HISTORY
"""The evidence reads this many of a market's dates, and no more."""

DAYS = 384
"""The calendar days that those dates span, in a market that trades on weekdays."""

WITNESSES = 12

CLIP = 4.0
"""In usual moves: the most that one move counts for, when markets are related to each other."""

TWIN = 0.998
"""Markets that are correlated above this are taken for two names of one series."""

_CHOSEN_EVERY, _SETTLED_AFTER = 28, 7


def anchor_of(day: int) -> int:
    """The last day whose prices choose the witnesses for `day`: one to five weeks before it."""
    return (day - _SETTLED_AFTER) // _CHOSEN_EVERY * _CHOSEN_EVERY


@dataclass(frozen=True)
class Summaries(Columns):
    """Each market's recent moves, in units of its usual move. A row takes about 3 KB."""

    market: Indexes
    last_day: Codes
    move: Singles
    """The move on each of the last `DATES` dates, oldest first; NaN where it is unknown."""
    days_back: NDArray[np.int16]
    """How long before `last_day` each of those dates was."""
    path: Singles
    """The running sum of the moves on each of the last `DAYS` days; NaN with no sound price."""
    year_move: Singles
    """The mean move of the year, over the usual move of the newest date."""
    tick: Singles
    """The step that prices are rounded to, over the same usual move."""


@dataclass(frozen=True)
class Witnesses(Columns):
    """The related markets whose moves predict each market's move."""

    market: Indexes
    witness: Indexes
    """`WITNESSES` market ids to a row, padded with NONE."""
    is_lagged: Flags
    """The witness's move of the date before is used, as between markets that close hours apart."""


def places_of(ids: Indexes, wanted: Indexes) -> Indexes:
    """Where each wanted id stands among `ids`, or NONE."""
    order = np.append(np.argsort(ids, kind="stable"), NONE)
    places = order[ids[order[:-1]].searchsorted(wanted)]
    return np.where(np.append(ids, NONE)[places] == wanted, places, NONE)

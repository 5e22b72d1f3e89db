"""The record of a price that may be suspect. Importing this module compiles nothing."""

from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from settlewatch.series.runs import first_of_each

CERTAIN = 1e6
"""The score of a gross fault: above every band, and finite so that any store can hold it."""

LONE_REPEAT = 0.0
"""The score of a price repeated once: no suspect by itself, but evidence of a stale feed."""

CONFIRMED_REPEAT = -1.0
"""The score of a repeat that an analyst has confirmed, which answers for the rest of its feed."""

FLOOR = 2.0
"""No band starts below this score, so lower ones need not be kept."""


class Kind(IntEnum):
    """What looks wrong. Of two equally certain faults in one price, the first is reported."""

    CONFLICT = 1  # a vendor contradicts an analyst's correction
    FACTOR = 2  # off by a power of ten
    SIGN = 3
    REVISION = 4
    RIVAL = 5  # two sources disagree
    MISSING = 6
    STALE = 7
    SPREAD = 8  # out of line with a neighbouring contract
    JUMP = 9  # out of line with its own history


CANDIDATE = np.dtype(
    [
        ("series", "<i8"),
        ("contract", "<i8"),
        ("day", "<i8"),
        ("kind", "<i8"),
        ("settle", "<f8"),  # NaN where it is missing
        ("expected", "<f8"),  # for a dispute, the other value; NaN where nothing suggests one
        ("score", "<f8"),
        ("impact", "<f8"),  # NaN until the caller stores the result of `impact` here
        ("usual_move", "<f8"),  # NaN with too little history
        ("figure", "<f8"),  # FACTOR: the factor; STALE: the repeats; SPREAD, JUMP: the move
        ("neighbour", "<i8"),  # the contract that it was compared with, or NO_CONTRACT
        ("neighbour_move", "<f8"),
    ]
)

FINDING = np.dtype([*CANDIDATE.descr, ("entry", "<i8"), ("row", "<i8"), ("seen", "<i8")])
"""A candidate with its place in one track and panel, and the day on which its evidence arrived.

Later evidence about the same price is another finding.
"""

Candidates = NDArray[np.void]
Findings = NDArray[np.void]


def strongest(findings: Findings, counts: NDArray[np.bool_]) -> Candidates:
    """One candidate for each price of each series, from its strongest finding that `counts`."""
    price = findings["series"], findings["day"], findings["contract"]
    order = np.lexsort((-findings["seen"], findings["kind"], -findings["score"], *price[::-1]))
    order = order[counts[order]]
    chosen = order[first_of_each(*(key[order] for key in price))]
    candidates = np.empty(len(chosen), CANDIDATE)
    for name in CANDIDATE.names or ():
        candidates[name] = findings[name][chosen]
    return candidates

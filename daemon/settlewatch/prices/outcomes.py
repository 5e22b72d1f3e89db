"""Compare arriving values with what their source said before."""

from dataclasses import dataclass

import numpy as np

from settlewatch.columns import Columns, Flags, Indexes
from settlewatch.contracts import NO_CONTRACT
from settlewatch.prices.values import Values
from settlewatch.series.runs import same_as_previous

NEW, UNCHANGED, REVISED, LATE, NO_SETTLE, OUTDATED, ABSENT, UNNAMED = OUTCOMES = range(8)
SKIPPED = {
    LATE: "preliminary, and the final settle is already here",
    NO_SETTLE: "a last trade or close, and the settle is already here",
    OUTDATED: "loaded from this file before, and revised since",
    ABSENT: "loaded from this file before, and not accepted",
    UNNAMED: "no contract, where that day's prices have one (name it with --contract)",
}


@dataclass(frozen=True)
class Outcomes(Columns):
    """What becomes of each arriving value."""

    outcome: Indexes
    is_stored: Flags
    is_said_again: Flags
    """It equals the source's last value of its grade, so only its key is noted."""
    replaces_final: Flags
    last_origin: Indexes
    """The stored origin that gave the source's best value so far, or 0."""


def outcomes_of(arriving: Values, is_repeat: Flags, stored: Values) -> Outcomes:
    """`is_repeat` marks the values of readings that are no new delivery, and change nothing."""
    own = stored.where(stored.source == arriving.source[0]) if len(arriving) else stored[:0]
    if len(own) or is_repeat.any() or same_as_previous(arriving.key).any():
        outcomes = _against(own, arriving, is_repeat)
    else:
        outcomes = Outcomes.unknown(len(arriving), outcome=NEW, is_stored=True, last_origin=0)
    is_unnamed = _lack_contract(arriving, stored) & np.isin(outcomes.outcome, (NEW, ABSENT))
    outcomes.outcome[is_unnamed], outcomes.is_stored[is_unnamed] = UNNAMED, False
    return outcomes


def _against(own: Values, arriving: Values, is_repeat: Flags) -> Outcomes:
    keys = np.concatenate((own.key, arriving.key))
    order = np.argsort(keys, kind="stable")
    keys = keys[order]
    grade = np.concatenate((own.grade, arriving.grade))[order]
    settle = np.concatenate((own.settle, arriving.settle))[order]
    is_repeat = np.concatenate((np.zeros(len(own), np.bool_), is_repeat))[order]
    first = np.maximum.accumulate(np.where(same_as_previous(keys), 0, np.arange(len(keys))))

    # With each price's values in order of arrival, a row is judged by the best one before it.
    best, alike = np.full((2, len(keys)), -1)
    for each in np.flatnonzero(np.bincount(grade)):
        last = _last_before((grade == each) & ~is_repeat)
        best = np.where(last >= first, last, best)
        alike = np.where((last >= first) & (grade == each), last, alike)
    arrived = np.flatnonzero(order >= len(own))
    best, alike, is_repeat = best[arrived], alike[arrived], is_repeat[arrived]
    is_known, best_grade = best >= 0, grade[best]
    is_outranked = is_known & (arriving.grade < best_grade)
    outcome = np.select(
        [
            is_known & (arriving.settle == settle[best]),
            is_outranked & (arriving.grade >> 1 < best_grade >> 1),
            is_outranked,
            is_repeat & is_known,
            is_repeat,
            is_known,
        ],
        [UNCHANGED, NO_SETTLE, LATE, OUTDATED, ABSENT, REVISED],
        NEW,
    )
    is_said_again = (alike >= 0) & (arriving.settle == settle[alike]) & ~is_repeat
    last_origin = np.append(own.origin, 0)[np.minimum(order[best], len(own))] * is_known
    replaces_final = (outcome == REVISED) & (best_grade == arriving.grade) & arriving.final
    return Outcomes(
        outcome, ~is_said_again & ~is_repeat, is_said_again, replaces_final, last_origin
    )


def _last_before(flags: Flags) -> Indexes:
    """For each row, the nearest earlier row whose flag is set, or -1."""
    marked = np.where(flags, np.arange(len(flags)), -1)
    return np.maximum.accumulate(np.concatenate(([-1], marked[:-1])))


def _lack_contract(rows: Values, stored: Values) -> Flags:
    """Rows with no contract would neither revise nor join a day's prices that have one."""
    lacks: Flags = (rows.contract == NO_CONTRACT) & (len(stored) > 0)
    if lacks.any():
        lacks[lacks] = np.isin(rows.key[lacks], stored.curve[stored.contract != NO_CONTRACT])
    return lacks

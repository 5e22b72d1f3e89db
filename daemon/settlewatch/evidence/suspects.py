"""Which doubts are suspects, and which are one fault. Importing this module compiles nothing."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from settlewatch.evidence.doubts import CERTAIN, CONFIRMED_REPEAT, FLOOR, Doubts, Fault
from settlewatch.games import Band
from settlewatch.series.panel import Flags, Indexes
from settlewatch.series.runs import same_as_previous

_DOUBTFUL = 0.05
_LEAST_FEED_MARKETS = 3
_FEED_SHARE = 0.5
_TOO_MANY_FOR_CHANCE = 50
_SUBTLE = (Fault.CONTRACT, Fault.MARKET)


@dataclass(frozen=True)
class Faults:
    """One item for each doubt."""

    group: Indexes
    """Doubts with the same number are one fault, and so one item."""
    is_suspect: Flags
    """It is flagged, or part of a stale feed."""
    markets: Indexes
    """How many markets its fault covers."""


def is_doubtful(doubts: Doubts) -> Flags:
    """Likely enough to be wrong to be named before a market's best check, as any suspect is."""
    return (doubts.chance_wrong >= _DOUBTFUL) | (doubts.score > FLOOR)


def flagged(doubts: Doubts, band: Band, secret: bytes) -> Flags:
    """Inside the band a price is flagged by a draw that only the secret and the price decide."""
    chance = band.probability(doubts.score)
    is_flagged = np.asarray((chance >= 1) | (doubts.score >= CERTAIN))
    key = hashlib.blake2b(secret).digest()
    for at in np.flatnonzero((chance > 0) & ~is_flagged).tolist():
        price = int(doubts.contract[at]), int(doubts.day[at]), float(doubts.settle[at]) + 0.0
        # A whole curve is drawn once, or each contract would give it another chance.
        is_curve = doubts.kind[at] == Fault.MARKET
        message = ascii((int(doubts.market[at]), price[1] if is_curve else price)).encode()
        digest = hashlib.blake2b(message, key=key, digest_size=8, person=b"screening").digest()
        is_flagged[at] = int.from_bytes(digest) / 2**64 < chance[at]
    return is_flagged


def group_faults(doubts: Doubts, is_flagged: Flags, source_sizes: Mapping[int, int]) -> Faults:
    """Fold the same fault in one curve, or across a feed. `source_sizes` counts their markets."""
    count = len(doubts)
    factor = np.where(doubts.kind == Fault.FACTOR, doubts.figure, 1.0)
    date = _number(doubts.market, doubts.day)
    is_curve = is_flagged & (doubts.kind == Fault.MARKET)
    # Single contracts that are out of line are separate faults, unless the curve itself leapt.
    joins_curve = is_flagged & (doubts.kind == Fault.CONTRACT) & np.isin(date, date[is_curve])
    kind = np.where(joins_curve, Fault.MARKET, doubts.kind)
    is_single = (kind == Fault.CONTRACT) | ((kind == Fault.RIVAL) & ~is_flagged)
    group = _number(date, kind, factor, is_single * doubts.contract, is_flagged)

    covered = _feed_faults(doubts, is_flagged, factor, source_sizes)
    in_feed = covered > 0
    feed = _number(doubts.source[in_feed], doubts.day[in_feed], kind[in_feed], factor[in_feed])
    group[in_feed] = count + feed
    return Faults(group, is_flagged | in_feed, np.maximum(covered, 1))


def _feed_faults(
    doubts: Doubts, is_flagged: Flags, factor: NDArray[np.float64], source_sizes: Mapping[int, int]
) -> Indexes:
    """For each doubt that is part of a fault across its feed, how many markets that has.

    A real crash moves many markets at once and each needs its own check, so moves do not count.
    """
    at = np.flatnonzero(
        (is_flagged & ~np.isin(doubts.kind, _SUBTLE)) | (doubts.kind == Fault.STALE)
    )
    fault = _number(doubts.source[at], doubts.day[at], doubts.kind[at], factor[at])
    is_answered = np.isin(fault, fault[doubts.score[at] == CONFIRMED_REPEAT]) & ~is_flagged[at]
    at, fault = at[~is_answered], fault[~is_answered]
    firsts = np.unique(_number(fault, doubts.market[at]), return_index=True)[1]
    markets = np.bincount(fault[firsts])[fault]
    gross = np.bincount(fault, doubts.score[at] >= CERTAIN)[fault]
    sources, source = np.unique(doubts.source[at], return_inverse=True)
    size = np.array([source_sizes.get(each, np.inf) for each in sources.tolist()])[source]
    is_wide = (markets >= _FEED_SHARE * size) | (np.minimum(markets, gross) >= _TOO_MANY_FOR_CHANCE)
    covered = np.zeros(len(doubts), np.int64)
    covered[at] = markets * (is_wide & (markets >= _LEAST_FEED_MARKETS))
    return covered


def _number(*columns: NDArray[np.generic]) -> Indexes:
    """A number for each distinct row of these columns."""
    order = np.lexsort(columns)
    numbers = np.empty(len(order), np.int64)
    numbers[order] = np.cumsum(~same_as_previous(*(column[order] for column in columns))) - 1
    return numbers

"""From candidates to ranked suspects: draw at the band, fold what is one fault, rank by money."""

import hashlib
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from settlewatch.evidence.records import CERTAIN, CONFIRMED_REPEAT, Candidates, Kind
from settlewatch.evidence.sentences import feed_sentence, sentence
from settlewatch.games import Band
from settlewatch.series.panel import Flags, Floats, Indexes

_LEAST_FEED_MARKETS = 3
_FEED_SHARE = 0.5
_TOO_MANY_FOR_CHANCE = 50


@dataclass(frozen=True)
class Suspect:
    """One item for the list. It names the price `candidates[index]`."""

    index: int
    members: tuple[int, ...]
    """Every candidate that it stands for."""
    markets: int
    """More than one for a fault across a feed."""
    money: float
    """Impact times value per point, over the members for which it is known; else NaN."""
    detail: str


def select(
    candidates: Candidates,
    band: Band,
    secret: bytes,
    markets: Sequence[str],
    sources: Sequence[str],
    source_sizes: ArrayLike,
    value_per_point: ArrayLike,
) -> list[Suspect]:
    """The suspects, most costly first. The last four arguments have one value for each candidate.

    `source_sizes` counts the series that the candidate's source supplies.
    """
    is_flagged = flagged(candidates, band, secret, markets)
    value = np.asarray(value_per_point, np.float64)
    money = candidates["impact"] * value
    priority = _priority(candidates, money, value)
    sizes = np.broadcast_to(source_sizes, len(candidates))
    groups = _feed_faults(candidates, is_flagged, markets, sources, sizes)
    for group in groups:
        is_flagged[group] = False
    groups += _market_faults(candidates, np.flatnonzero(is_flagged), markets)

    score = candidates["score"]
    ranked: list[tuple[float, float, str, int, Suspect]] = []
    for group in groups:
        count = len({markets[member] for member in group})
        # Within one market the strongest evidence names the leg; across a feed, the most money.
        keys = (priority, score) if count > 1 else (score, priority)
        index = max(group, key=lambda member: (keys[0][member], keys[1][member]))
        known = [float(money[member]) for member in group if not math.isnan(money[member])]
        detail = sentence(candidates[index])
        if count > 1:
            detail = feed_sentence(candidates[index], sources[index], count)
        suspect = Suspect(index, tuple(group), count, sum(known) if known else math.nan, detail)
        ranked.append((-priority[group].sum(), -score[index], markets[index], len(ranked), suspect))
    return [entry[-1] for entry in sorted(ranked)]


def may_be_listed(candidates: Candidates, band: Band, is_held: Flags | bool) -> Flags:
    """Which candidates are worth handing to `select`."""
    # Repeats count towards a stale feed whatever their score.
    matters = (candidates["score"] > band.start) | (candidates["kind"] == Kind.STALE)
    # Where nothing is held, only a gross fault is worth one of the day's few checks.
    return np.asarray(matters & ((candidates["score"] >= CERTAIN) | is_held))


def flagged(
    candidates: Candidates, band: Band, secret: bytes, markets: Sequence[str | int]
) -> Flags:
    """Inside the band a price is flagged by a draw that only the secret and the price decide."""
    chance = band.probability(candidates["score"])
    is_flagged = np.asarray((chance >= 1) | (candidates["score"] >= CERTAIN))
    key = hashlib.blake2b(secret).digest()
    for at in np.flatnonzero((chance > 0) & ~is_flagged).tolist():
        price = candidates[at]
        identity = (str(markets[at]), int(price["contract"]), int(price["day"]))
        message = ascii((*identity, float(price["settle"]) + 0.0)).encode()
        digest = hashlib.blake2b(message, key=key, digest_size=8, person=b"screening").digest()
        is_flagged[at] = int.from_bytes(digest) / 2**64 < chance[at]
    return is_flagged


def _priority(candidates: Candidates, money: Floats, value_per_point: Floats) -> Floats:
    """Where money is unknown a gross fault leads, and any other counts as in a typical market."""
    move_in_money = candidates["usual_move"] * value_per_point
    move_in_money = move_in_money[move_in_money > 0]
    typical = np.median(move_in_money) if move_in_money.size else 1.0
    guess = candidates["impact"] / candidates["usual_move"] * typical
    guess = np.where(np.isnan(guess), typical, guess)
    guess[candidates["score"] >= CERTAIN] = np.inf
    return np.where(np.isnan(money), guess, money)


def _fault(candidates: Candidates, indexes: Indexes) -> list[tuple[int, int, float]]:
    """The date, kind and factor that the parts of one fault have in common."""
    kind = candidates["kind"][indexes]
    factor = np.where(kind == Kind.FACTOR, candidates["figure"][indexes], 1.0)
    return list(
        zip(candidates["day"][indexes].tolist(), kind.tolist(), factor.tolist(), strict=True)
    )


def _feed_faults(
    candidates: Candidates,
    is_flagged: Flags,
    markets: Sequence[str],
    sources: Sequence[str],
    sizes: Indexes,
) -> list[list[int]]:
    indexes = np.flatnonzero(is_flagged | (candidates["kind"] == Kind.STALE))
    groups = defaultdict(list)
    for at, fault in zip(indexes.tolist(), _fault(candidates, indexes), strict=True):
        groups[sources[at], fault].append(at)

    faults = []
    for group in groups.values():
        if candidates["score"][group].min() == CONFIRMED_REPEAT:
            group = [member for member in group if is_flagged[member]]
        covered = len({markets[member] for member in group})
        if covered < _LEAST_FEED_MARKETS:
            continue
        is_widespread = len(set(candidates["series"][group])) >= _FEED_SHARE * sizes[group[0]]
        gross = int((candidates["score"][group] >= CERTAIN).sum())
        if is_widespread or min(covered, gross) >= _TOO_MANY_FOR_CHANCE:
            faults.append(group)
    return faults


def _market_faults(
    candidates: Candidates, indexes: Indexes, markets: Sequence[str]
) -> list[list[int]]:
    """The series of one curve see the same wrong price, or each its own leg of the same fault."""
    groups = defaultdict(list)
    fault_of_price: dict[tuple[str, int, int], tuple[int, int, float]] = {}
    indexes = indexes[np.argsort(-candidates["score"][indexes], kind="stable")]
    for at, (day, kind, factor) in zip(indexes.tolist(), _fault(candidates, indexes), strict=True):
        fault = day, Kind.JUMP if kind == Kind.SPREAD else kind, factor
        price = markets[at], day, int(candidates["contract"][at])
        groups[markets[at], fault_of_price.setdefault(price, fault)].append(at)
    return list(groups.values())

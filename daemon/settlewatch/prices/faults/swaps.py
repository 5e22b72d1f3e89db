"""Two markets that have each other's prices."""

from collections.abc import Iterator
from itertools import combinations, pairwise
from typing import Any

import numpy as np

from settlewatch.columns import Codes, Flags, Floats, Indexes
from settlewatch.days import to_date
from settlewatch.prices.faults.compared_reading import ComparedReading
from settlewatch.prices.faults.comparison import Comparison, CurveRows, JudgedCurves
from settlewatch.prices.faults.faulty_rows import FaultyRows, named
from settlewatch.prices.keys import look_up
from settlewatch.series.runs import first_of_each
from settlewatch.wording import first_few

_LEAST_JUMP = 0.02
# After swapping back, at most this share of each jump may be left.
_MOST_LEFT = 0.4
_MOST_JUMPS = 300
# In daily moves, how far apart swapped markets must be for the swap to be followed from day to day.
_APART = 4
# A swap must explain the prices this many times better than chance, for each pair of markets.
_ODDS_A_PAIR, _LEAST_ODDS = 1e3, 4e5
# Curves at much the same level are told apart by their shapes.
_FEWEST_CONTRACTS, _LEAST_BEND, _MOST_BENT, _BETTER_SHAPE = 5, 0.003, 6, 3


def at_first_sight(comparison: Comparison) -> Flags:
    flags = np.zeros(len(comparison.curves), np.bool_)
    flags[_by_level(comparison).ravel()] = flags[_by_shape(comparison).ravel()] = True
    return flags


def find(compared: ComparedReading) -> Iterator[FaultyRows]:
    curves, by_shape = compared.comparison.curves, _by_shape(compared.comparison)
    pairs = np.concatenate((by_shape, _by_level(compared.comparison)))
    if not len(pairs):
        return
    involved = np.unique(pairs)
    past, move = compared.read_past(curves[involved]), np.ones(len(curves))
    move[involved] = [past[market].daily_move for market in curves.market[involved].tolist()]
    own, other = pairs, pairs[:, ::-1]
    # A swap that puts back recent levels is the repair of an earlier one.
    usual = np.zeros(len(curves))
    usual[involved] = [
        np.median(past[market].levels) for market in curves.market[involved].tolist()
    ]
    is_repair = (np.abs(curves.level - usual) < np.abs(curves.level_before - usual) / 2)[own].all(1)
    as_given = _surprise((curves.level[own] - curves.level_before[own]) / move[own])
    swapped = _surprise((curves.level[other] - curves.level_before[own]) / move[own])
    log_odds = (as_given - swapped).sum(axis=1)
    log_odds[: len(by_shape)] = np.inf
    log_odds[is_repair] = 0

    needed = np.log(_needed_odds(len(curves)))
    found: list[int] = []
    for at in np.argsort(-log_odds).tolist():
        if log_odds[at] > needed and not set(pairs[at].tolist()) & set(found):
            found += pairs[at].tolist()
    if found:
        yield _fault(compared, curves[found])


def find_lasting(compared: ComparedReading) -> Iterator[FaultyRows]:
    """Swapped markets stay out while each goes on from its swapped price, not from another's.

    Their last accepted prices grow too old to show the swap.
    """
    comparison, swapped = compared.comparison, compared.swapped_curves
    at = np.flatnonzero(np.isin(comparison.curves.market, list(swapped)) & ~comparison.is_seconded)
    if not 1 < len(swapped) <= _MOST_JUMPS or len(at) < min(2, len(swapped) - 1):
        return
    if _levels_go_on(compared, at) or _shapes_go_on(compared, at):
        curves = comparison.curves[at]
        reason = (
            f"The prices of {named(curves.market.tolist(), compared.names)} on"
            f" {to_date(curves.day.min())} go on from those that seemed to be swapped."
        )
        yield FaultyRows("swapped", reason, compared.rows_at_level_of(curves))


def _levels_go_on(compared: ComparedReading, at: Indexes) -> bool:
    comparison, swapped = compared.comparison, compared.swapped_curves
    curves = comparison.curves[at]
    level = comparison.total(comparison.rows.settle)[at] / curves.size
    distance = np.abs(level[:, None] - [each.settle.mean() for each in swapped.values()])
    is_own = curves.market[:, None] == list(swapped)
    gap = np.where(is_own, np.inf, distance).min(axis=1)
    if (distance[is_own] >= gap).any():
        return False
    # Markets at much the same level may trade places by themselves.
    past = compared.read_past(curves)
    return bool((gap > [_APART * past[each].daily_move for each in curves.market.tolist()]).all())


def _shapes_go_on(compared: ComparedReading, at: Indexes) -> bool:
    comparison = compared.comparison
    held = [compared.swapped_curves[market] for market in comparison.curves.market[at].tolist()]
    return len(at) == 2 and all(
        _fits_better(rows, *(_lined_up(each.contract, each.settle, rows) for each in own_first))
        for rows, own_first in zip(map(comparison.rows_of, at), (held, held[::-1]), strict=True)
    )


def _needed_odds(markets: int) -> float:
    return max(_LEAST_ODDS, _ODDS_A_PAIR * markets**2 / 2)


def _surprise(moves: Any) -> Any:
    """Minus the log density of Student's t with 4 degrees, whose mean size is 1."""
    return 2.5 * np.log1p(moves**2 / 4)


def _by_level(comparison: Comparison) -> Indexes:
    """Pairs of curves in one reading of which each has jumped to about where the other was."""
    curves = comparison.curves
    new, old = curves.level, curves.level_before
    jump = np.abs(new - old)
    size = jump / np.maximum(np.maximum(np.abs(new), np.abs(old)), 1e-300)
    jumped = np.flatnonzero((size > _LEAST_JUMP) & ~comparison.is_seconded)
    jumped = jumped[np.lexsort((-size[jumped], curves.reading[jumped]))]
    pairs, counts = [np.zeros((0, 2), np.int64)], np.bincount(curves.reading).tolist()
    for begin, end in pairwise([*first_of_each(curves.reading[jumped]).tolist(), len(jumped)]):
        if end - begin > 1:
            at = jumped[begin : min(end, begin + _MOST_JUMPS)]
            left = np.abs(new[at, None] - old[at])
            fits = (left < _MOST_LEFT * jump[at]) & (left < _MOST_LEFT * np.abs(old[at]))
            fits &= fits.T & (curves.day[at, None] == curves.day[at])
            one, other = np.nonzero(np.triu(fits, 1))
            # Whatever the daily moves, the odds are below (jumps / what is left of them) ** 5.
            jumps = jump[at[one]] * jump[at[other]]
            needed = _needed_odds(counts[curves.reading[at[0]]])
            can_win = jumps > needed**0.2 * left[one, other] * left[other, one]
            pairs.append(np.column_stack((at[one], at[other]))[can_win])
    return np.concatenate(pairs)


def _by_shape(comparison: Comparison) -> Indexes:
    """Pairs of long curves in one reading of which each has taken on the other's shape."""
    curves, rows = comparison.curves, comparison.rows
    pairs: list[tuple[int, int]] = []
    if np.count_nonzero(curves.size >= _FEWEST_CONTRACTS) > 1:
        bent = comparison.total(np.nan_to_num(comparison.bends(rows.settle - rows.before)))
        bent /= np.maximum(curves.size * np.abs(curves.level), 1e-300)
        odd = np.flatnonzero((bent > _LEAST_BEND) & ~comparison.is_seconded)
        odd = odd[np.lexsort((-bent[odd], curves.reading[odd]))]
        for begin, end in pairwise([*first_of_each(curves.reading[odd]).tolist(), len(odd)]):
            for one, other in combinations(odd[begin:end][:_MOST_BENT].tolist(), 2):
                first, second = comparison.rows_of(one), comparison.rows_of(other)
                if _has_shape_of(first, second) and _has_shape_of(second, first):
                    pairs.append((one, other))
    return np.array(pairs, np.int64).reshape(-1, 2)


def _has_shape_of(rows: CurveRows, other: CurveRows) -> bool:
    return _fits_better(rows, _lined_up(other.contract, other.before, rows), rows.before)


def _lined_up(contracts: Codes, settles: Floats, rows: CurveRows) -> Floats:
    """Another curve's prices for the contracts of `rows`, with NaN where it has none."""
    wanted = rows.contract.astype(np.int64)
    return np.asarray(look_up(contracts.astype(np.int64), settles, wanted, np.nan))


def _fits_better(rows: CurveRows, one: Floats, other: Floats) -> bool:
    """Whether the changes from `one` bend far less along the curve than those from `other`."""
    is_known = ~np.isnan(one + other)
    less, more = (np.abs(np.diff((rows.settle - each)[is_known], 2)).sum() for each in (one, other))
    return bool(is_known.sum() >= _FEWEST_CONTRACTS and more > _BETTER_SHAPE * less)


def _fault(compared: ComparedReading, curves: JudgedCurves) -> FaultyRows:
    names = [compared.names[market] for market in curves.market.tolist()]
    pairs = [f"{one} and {other}" for one, other in zip(names[::2], names[1::2], strict=True)]
    reason = (
        f"{first_few(pairs)} seem to be swapped on {to_date(curves.day.min())}: each is where the"
        " other was the day before."
    )
    return FaultyRows("swapped", reason, compared.rows_at_level_of(curves))

"""A curve whose prices have slipped to the neighbouring contracts."""

from collections.abc import Iterator

import numpy as np

from settlewatch.columns import Flags, Floats
from settlewatch.days import to_date
from settlewatch.prices.faults.case import Case
from settlewatch.prices.faults.comparison import Comparison, CurveRows
from settlewatch.prices.faults.found import Fault, named
from settlewatch.prices.faults.past import MarketPast
from settlewatch.series.rounding import agree
from settlewatch.store.deliveries import ACCEPTED, HELD

_STEPS = {1: "next", -1: "previous"}
_FEWEST_CONTRACTS, _FEWEST_DAYS = 4, 20
# How many times better the shifted curve must fit. Less will do where the end of the curve shows
# the slip, or where other curves of the same file have slipped.
_WORTH_A_LOOK, _ENOUGH_WITH_A_SIGN, _ENOUGH = 1.3, 2.0, 4.0


def at_first_sight(comparison: Comparison) -> Flags:
    flags = np.zeros(len(comparison.curves), np.bool_)
    if comparison.curves.size.max() > 2:
        for step in _STEPS:
            flags |= _is_smoother(comparison, step) | _matches_other_source(comparison, step)
    return flags


def find(case: Case) -> Iterator[Fault]:
    comparison = case.comparison
    doubted = np.flatnonzero(at_first_sight(comparison) & ~comparison.is_seconded)
    curves = comparison.curves[doubted]
    past = case.read_past(curves)
    pairs = [
        (comparison.rows_of(at), past[comparison.curves.market[at]]) for at in doubted.tolist()
    ]
    for step, neighbour in _STEPS.items() if pairs else ():
        gain = np.array([_gain(*pair, step) for pair in pairs])
        has_sign = np.array([_end_shows(*pair, step) for pair in pairs])
        has_sign |= np.count_nonzero(gain > _ENOUGH) > 1
        is_proven = _matches_other_source(comparison, step)[doubted] & ~(gain < 1)
        is_shifted = is_proven | (gain > np.where(has_sign, _ENOUGH_WITH_A_SIGN, _ENOUGH))
        is_shifted &= [not _is_repair(*pair, step) for pair in pairs]
        # Names that roll a day out of step with the prices may be wrong today or may have been
        # wrong until today. They also last, so holding them would stop the market for weeks.
        is_open = np.array([_has_rolled(*pair) for pair in pairs]) & ~is_proven
        for chosen, state in ((is_shifted & ~is_open, HELD), (is_shifted & is_open, ACCEPTED)):
            if chosen.any():
                reason = (
                    f"The prices of {named(curves.market[chosen].tolist(), case.names)} on"
                    f" {to_date(curves.day[chosen].min())} seem shifted by a contract: each fits"
                    f" the {neighbour} contract, not its own."
                )
                yield Fault("shifted", reason, case.rows_of(curves[chosen]), state=state)


def _is_smoother(comparison: Comparison, step: int) -> Flags:
    """Whether the day's changes bend less along the curve when taken from the neighbours."""
    rows = comparison.rows
    plain = comparison.bends(rows.settle - rows.before)
    shifted = comparison.bends(rows.settle - comparison.beside(rows.before, step))
    is_known = ~np.isnan(plain + shifted)
    plain, shifted = (comparison.total(np.where(is_known, each, 0)) for each in (plain, shifted))
    return np.asarray(plain > _WORTH_A_LOOK * shifted)


def _matches_other_source(comparison: Comparison, step: int) -> Flags:
    """Whether another source has these very prices, two or more, under the neighbouring names."""
    rows = comparison.rows
    theirs = comparison.beside(rows.other, step)
    is_known = ~np.isnan(theirs)
    matches = is_known.copy()
    matches[is_known] = agree(rows.settle[is_known], theirs[is_known])
    is_telling = matches & (np.abs(rows.settle - rows.other) > 2 * np.abs(rows.settle - theirs))
    matched = comparison.total(matches) == comparison.total(is_known)
    return np.asarray(matched & (comparison.total(is_telling) >= 2))


def _gain(rows: CurveRows, past: MarketPast, step: int) -> float:
    """How many times better the curve fits yesterday's when moved by `step`; NaN if unknown.

    It is the geometric mean of two ratios: of the changes' bend along the curve, and of their
    squared size in the metric of the market's own recent changes.
    """
    listed = np.flatnonzero(~np.isnan(past.settles[-1]))
    contracts, before = past.contracts[listed], past.settles[-1, listed]
    at = contracts.searchsorted(rows.contract)
    is_used = np.isin(rows.contract, contracts) & (at + step >= 0) & (at + step < len(contracts))
    at, settle = at[is_used], rows.settle[is_used]
    if len(at) < _FEWEST_CONTRACTS:
        return np.nan
    plain, shifted = settle - before[at], settle - before[at + step]
    # Rounding alone bends a curve, so less than this is no better a fit.
    least = past.daily_move / 1000
    bends = [np.abs(np.diff(change, 2)).mean() + least for change in (plain, shifted)]
    if len(past.changes) < _FEWEST_DAYS:
        return float(bends[0] / bends[1] / 2)
    history = past.changes[:, listed]
    sizes = _size(plain, history[:, at], least), _size(shifted, history[:, at + step], least)
    return float(np.sqrt(bends[0] / bends[1] * sizes[0] / sizes[1]))


def _size(change: Floats, history: Floats, least: float) -> float:
    """The squared Mahalanobis length of a change of the curve."""
    for column in range(1, history.shape[1]):
        # Before it was listed, a contract is taken to have moved as the one in front of it.
        unlisted = np.isnan(history[:, column])
        history[unlisted, column] = history[unlisted, column - 1]
    history = np.nan_to_num(history)
    spread, axes = np.linalg.eigh(history.T @ history / len(history))
    spread += abs(spread[0]) + 1e-5 * spread.mean() + least**2
    return float(((change @ axes) ** 2 / spread).sum() + 1)


def _is_repair(rows: CurveRows, past: MarketPast, step: int) -> bool:
    """Whether the curve fits the one of two days ago, so that it was yesterday's that slipped."""
    earlier = MarketPast(past.contracts, past.settles[:-1])
    return len(earlier.settles) > 0 and _gain(rows, earlier, step) < 1 / _ENOUGH_WITH_A_SIGN


def _has_rolled(rows: CurveRows, past: MarketPast) -> bool:
    listed = past.contracts[~np.isnan(past.settles[-1])]
    return bool(rows.contract[0] > listed[0] and rows.contract[-1] > listed[-1])


def _end_shows(rows: CurveRows, past: MarketPast, step: int) -> bool:
    """Whether the end that the prices slipped away from is lost or doubled."""
    listed = past.contracts[~np.isnan(past.settles[-1])]
    if step > 0:
        return bool(rows.contract[-1] < listed[-1] or rows.settle[-1] == rows.settle[-2])
    return bool(rows.settle[0] == rows.settle[1])

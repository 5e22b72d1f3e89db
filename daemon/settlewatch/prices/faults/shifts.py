"""A curve whose prices have slipped to the neighbouring contracts."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from settlewatch.columns import Flags, Floats, Indexes
from settlewatch.days import to_date
from settlewatch.prices.faults.compared_reading import ComparedReading
from settlewatch.prices.faults.comparison import Comparison, CurveRows
from settlewatch.prices.faults.faulty_rows import FaultyRows, named
from settlewatch.prices.faults.past import MarketPast
from settlewatch.series.rounding import agree
from settlewatch.store.deliveries import ACCEPTED, HELD

_STEPS = {1: "next", -1: "previous"}
_FEWEST_CONTRACTS, _FEWEST_DAYS = 4, 20
_DEGREES = 4
# How many times less the day's changes must bend once the curve is moved back.
_SMOOTHER = 1.3
# The odds that a shift needs for each long curve in the file, and how much a lost or doubled last
# contract adds to them.
_ODDS_A_CURVE, _ODDS_OF_A_SIGN = 2e4, 1e3
_MOST_READ = 50


class _Finding(NamedTuple):
    curve: int
    step: int
    may_be_right: bool


def at_first_sight(comparison: Comparison) -> Flags:
    return _promise(comparison) > 0


def find(compared: ComparedReading) -> Iterator[FaultyRows]:
    promise = _promise(compared.comparison) * ~compared.comparison.is_seconded
    candidates = np.argsort(-promise)[: np.count_nonzero(promise)]
    found = _examine(compared, candidates[:_MOST_READ])
    if len(found) > _MOST_READ / 2:
        found += _examine(compared, candidates[_MOST_READ:])
    for step, may_be_right in sorted({(each.step, each.may_be_right) for each in found}):
        curves = compared.comparison.curves[
            [f.curve for f in found if f[1:] == (step, may_be_right)]
        ]
        reason = (
            f"The prices of {named(curves.market.tolist(), compared.names)} on"
            f" {to_date(curves.day.min())} seem shifted by a contract: each fits the"
            f" {_STEPS[step]} contract, not its own."
        )
        state = ACCEPTED if may_be_right else HELD
        yield FaultyRows("shifted", reason, compared.rows_of(curves), state=state)


def _examine(compared: ComparedReading, candidates: Indexes) -> list[_Finding]:
    if not len(candidates):
        return []
    comparison, found = compared.comparison, []
    pasts = compared.read_past(comparison.curves[candidates])
    long_curves = int(np.count_nonzero(comparison.curves.size >= _FEWEST_CONTRACTS)) or 1
    for step in _STEPS:
        matches = _matches_other_source(comparison, step)
        for at in candidates[(matches | (_smoothing(comparison, step) > 0))[candidates]].tolist():
            rows, past = comparison.rows_of(at), pasts[comparison.curves.market[at]]
            log_odds = _log_odds(rows, past, step)
            is_proven = matches[at] and not log_odds < -np.log(_ODDS_OF_A_SIGN)
            needed = _ODDS_A_CURVE * long_curves / _ODDS_OF_A_SIGN ** _end_shows(rows, past, step)
            if (is_proven or log_odds > np.log(needed)) and not _is_repair(rows, past, step):
                # Names that roll a day out of step with the prices may be wrong today or may have
                # been wrong until today. They last, so holding would stop the market for weeks.
                found.append(_Finding(at, step, _has_rolled(rows, past) and not is_proven))
    return found


def _promise(comparison: Comparison) -> Floats:
    """For each curve, how much a closer look is worth; 0 if it is worth none."""
    promise = np.zeros(len(comparison.curves))
    for step in _STEPS if comparison.curves.size.max() > 2 else ():
        promise += _smoothing(comparison, step) + _matches_other_source(comparison, step)
    return promise


def _smoothing(comparison: Comparison, step: int) -> Floats:
    """How much less the day's changes bend when taken from the neighbours, as a share of price."""
    rows, curves = comparison.rows, comparison.curves
    plain = comparison.bends(rows.settle - rows.before)
    shifted = comparison.bends(rows.settle - comparison.beside(rows.before, step))
    is_known = ~np.isnan(plain + shifted)
    plain, shifted = (comparison.total(np.where(is_known, each, 0)) for each in (plain, shifted))
    return np.maximum(plain - _SMOOTHER * shifted, 0) / (np.abs(curves.level) + plain + 1e-300)


def _matches_other_source(comparison: Comparison, step: int) -> Flags:
    """Whether another source has these very prices, two or more, under the neighbouring names."""
    rows = comparison.rows
    theirs = comparison.beside(rows.other, step)
    is_known = ~np.isnan(theirs)
    matches = is_known.copy()
    matches[is_known] = agree(rows.settle[is_known], theirs[is_known])
    is_telling = matches.copy()
    is_telling[matches] = ~agree(rows.settle[matches], np.nan_to_num(rows.other[matches]))
    matched = comparison.total(matches) == comparison.total(is_known)
    return np.asarray(matched & (comparison.total(is_telling) >= 2))


def _log_odds(rows: CurveRows, past: MarketPast, step: int) -> float:
    """How much likelier the day's changes are with the curve moved by `step`; NaN if unknown.

    Changes are taken as multivariate Student's t, with the covariance of the market's recent ones.
    """
    listed = np.flatnonzero(~np.isnan(past.settles[-1]))
    contracts, before = past.contracts[listed], past.settles[-1, listed]
    at = contracts.searchsorted(rows.contract)
    is_used = np.isin(rows.contract, contracts) & (at + step >= 0) & (at + step < len(contracts))
    at, settle = at[is_used], rows.settle[is_used]
    if len(at) < _FEWEST_CONTRACTS:
        return np.nan
    # A contract that was listed lately has too few changes to show how it moves.
    history = past.changes[:, listed]
    is_old = (~np.isnan(history)).sum(axis=0) >= _FEWEST_DAYS
    is_used = is_old[at] & is_old[at + step]
    if is_used.sum() >= _FEWEST_CONTRACTS:
        at, settle = at[is_used], settle[is_used]
    else:
        history = history[:0]
    plain, shifted = (
        _size(settle - before[each], history[:, each], past.daily_move) for each in (at, at + step)
    )
    return float((_DEGREES + len(at)) / 2 * np.log((_DEGREES + plain) / (_DEGREES + shifted)))


def _size(change: Floats, history: Floats, daily_move: float) -> float:
    """The squared Mahalanobis length of a change of the curve."""
    if len(history) < len(change):
        # With too little history, each contract is taken to move nearly as the one in front of it.
        steps = np.diff(change) / (daily_move / 5)
        return float((change[0] / daily_move) ** 2 + (steps**2).sum())
    for column in range(1, history.shape[1]):
        # Before it was listed, a contract is taken to have moved as the one in front of it.
        unlisted = np.isnan(history[:, column])
        history[unlisted, column] = history[unlisted, column - 1]
    history = np.nan_to_num(history)
    spread, axes = np.linalg.eigh(history.T @ history / len(history))
    # A short sample makes the quietest directions look quieter than they are.
    spread += abs(spread[0]) + 1e-5 * spread.mean() + (daily_move / 1000) ** 2
    return float(((change @ axes) ** 2 / spread).sum())


def _is_repair(rows: CurveRows, past: MarketPast, step: int) -> bool:
    """Whether the curve fits the one of two days ago, so that it was yesterday's that slipped."""
    earlier = MarketPast(past.contracts, past.settles[:-1])
    return len(earlier.settles) > 0 and _log_odds(rows, earlier, step) < -np.log(_ODDS_OF_A_SIGN)


def _has_rolled(rows: CurveRows, past: MarketPast) -> bool:
    listed = past.contracts[~np.isnan(past.settles[-1])]
    return bool(rows.contract[0] > listed[0] and rows.contract[-1] > listed[-1])


def _end_shows(rows: CurveRows, past: MarketPast, step: int) -> bool:
    """Whether the end that the prices slipped away from is lost, or newly doubled."""
    is_listed = ~np.isnan(past.settles[-1])
    end = slice(-2, None) if step > 0 else slice(2)
    is_doubled = np.ptp(rows.settle[end]) == 0 and np.ptp(past.settles[-1, is_listed][end]) > 0
    return bool(is_doubled or (step > 0 and rows.contract[-1] < past.contracts[is_listed][-1]))

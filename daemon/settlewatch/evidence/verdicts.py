"""Weigh the two ways in which a price can be wrong: alone, or with its market's whole curve."""

from dataclasses import dataclass

import numpy as np

from settlewatch.evidence import odds
from settlewatch.evidence.blocks import blame_blocks
from settlewatch.evidence.curves import Curves
from settlewatch.evidence.doubts import NONE
from settlewatch.evidence.neighbours import MarketDates, SingleFaults, judge_contracts
from settlewatch.evidence.odds import PRIOR, Finding
from settlewatch.evidence.related import Levels, MarketMoves
from settlewatch.series.panel import Flags, Floats

# What is left of the odds and of the room if another source agrees, since one may copy the other.
_SECONDED_ODDS, _SECONDED_ROOM = 0.2, 0.5
_TWIN_ODDS = 0.2
# In the year's mean moves, or ticks: a smaller error in a curve, or in one contract, scores less.
_WORTH_AN_ALERT, _WORTH_AN_ALERT_ALONE = 2.0, 1.5
_OF_GONE = 0.38  # the score of an error that has already left the marks, against one that has not
_CONTRACT_SCORE = 1.25
_CURVE_ROOT, _CONTRACT_ROOT = 4 * odds.THINNER_TAILS, 8.0
_LEAST_SCORED = 0.5  # times the prior: lower odds are under the floor of every band
_ROLL_SCALE, _MOST_AFTER_ROLL = 1.5, 0.02  # in usual moves; a chance
_LARGE_SURPRISE = 4.0  # in scales
_ALIKE = 0.9  # the square of the mean of like errors, over their mean square


@dataclass(frozen=True)
class Verdicts:
    """One item for each row of `Curves`, in price units."""

    chance: Floats
    error: Floats
    """The settle less the value expected."""
    size: Floats
    """The mean size of the error, given that there is one."""
    room: Floats
    score: Floats
    is_alone: Flags
    """The price alone is likelier to be wrong than its whole curve."""
    is_answered: Flags
    """An analyst has confirmed the same large move in another contract."""
    residual: Floats
    """The market's move on that date, less what its witnesses point to."""
    scale: Floats
    gap_scale: Floats


@dataclass(frozen=True)
class _CurveFaults:
    """For each `Curves.cell`, the case that the market's whole curve is wrong."""

    finding: Finding
    is_open: Flags
    """No verified contract shares the move."""
    odds: Floats
    blamed_odds: Floats
    """Of markets that disagree, the likeliest keeps all its odds."""
    error: Floats


def judge_prices(
    curves: Curves, usual: Floats, moves: MarketMoves, levels: Levels, with_later_dates: bool
) -> Verdicts:
    """`usual` has a row for each of the first markets of `moves`, which `curves` belongs to."""
    dates, cell = _in_prices(usual, moves, levels), curves.cell
    surprise, year_move = dates.surprise(curves), dates.year_move[cell]
    whole = _judge_curves(curves, dates, moves, levels, with_later_dates)
    single = judge_contracts(curves, dates, with_later_dates)
    has_block = blame_blocks(curves, dates, single)
    trust = np.where(curves.seconded, _SECONDED_ODDS, 1.0) * ~curves.verified
    # A wrong contract moves its market too, which is then no evidence against the others.
    leading = np.bincount(cell, single.plain_odds * (curves.share > 0), usual.size)
    curve_error, is_as_one = _curve_errors(curves, whole.error)
    left = trust * ~has_block / (1 + leading[cell] * ~is_as_one)
    is_known = ~np.isnan(surprise)
    blind_chance, blind_size = _without_a_move(curves, dates)
    with_curve = np.where(is_known, _chance(whole.odds[cell] * left), blind_chance * trust)
    by_itself = (1 - with_curve) * _chance(single.odds * trust)
    is_alone = by_itself > with_curve
    by_itself *= _share_that_holds(single.plain_odds)
    chance = with_curve + by_itself

    curve_error[~is_known], curve_scale = np.nan, whole.finding.scale[cell] * curves.loading
    error = np.where(is_alone, single.finding.error, curve_error)
    size = odds.error_size(curve_error, curve_scale, year_move)
    single_size = odds.error_size(single.finding.error, single.finding.scale, year_move)
    size += np.where(by_itself > 0, (single_size - size) * by_itself / chance, 0.0)
    score = _scores(curves, whole, single, is_alone, np.where(is_alone, trust, left))
    worth = np.where(is_alone, _WORTH_AN_ALERT_ALONE, _WORTH_AN_ALERT)
    worth *= np.fmax(dates.year_move, dates.tick)[cell]
    score *= np.minimum(1, np.abs(error) / worth)
    room = odds.STANDS_OUT * curve_scale * np.where(curves.seconded, _SECONDED_ROOM, 1)
    return Verdicts(
        chance, error, np.where(is_known, size, blind_size),
        np.where(curves.verified, 0.0, np.where(is_known, room, np.inf)), np.nan_to_num(score),
        is_alone & ~has_block,
        _is_confirmed(curves, dates, error) & (is_alone | ~whole.is_open[cell]),
        dates.residual[cell], dates.scale[cell], single.gap_scale,
    )  # fmt: skip


def _chance(odds: Floats) -> Floats:
    return odds / (1 + odds)


def _share_that_holds(found: Floats) -> Floats:
    """What is left of the chance that one contract is wrong, given the tails of real spreads."""
    return np.where(found > 0, _chance(odds.for_contract(found)) / _chance(found), 1.0)


def _without_a_move(curves: Curves, dates: MarketDates) -> tuple[Floats, Floats]:
    """The chance and size of an error in a price that has no move to be judged by.

    After a roll with no overlap, the last contract's price is a rough guide, and never a proof.
    """
    year_move = dates.year_move[curves.cell]
    chance, size = np.full(len(curves), PRIOR), np.fmax(year_move, np.abs(curves.step))
    at = np.flatnonzero((curves.before < 0) & (curves.cell % dates.width > 0))
    front = curves.cell.searchsorted(curves.cell[at] - 1)
    leap = curves.settle[at] - curves.settle[front]
    is_roll = np.isnan(dates.move[curves.cell[at]]) & (curves.cell[front] < curves.cell[at])
    at, leap = at[is_roll], leap[is_roll]
    scale = _ROLL_SCALE * dates.usual[curves.cell[at]]
    found = np.nan_to_num(PRIOR * odds.ratio(leap, scale, year_move[at]), nan=PRIOR)
    chance[at] = np.minimum(found, _MOST_AFTER_ROLL)
    size[at] = np.fmax(odds.error_size(leap, scale, year_move[at]), year_move[at])
    return chance, size


def _scores(
    curves: Curves, whole: _CurveFaults, single: SingleFaults, is_alone: Flags, left: Floats
) -> Floats:
    """A root of the odds over the prior, of which a share is `left` after the other witnesses.

    A contract that nobody watches gets no place on a list, so it spends none of the flag rate.
    """
    found = np.where(is_alone, single.blamed_odds, whole.blamed_odds[curves.cell]) * left / PRIOR
    at = np.flatnonzero(curves.is_watched & (found > _LEAST_SCORED))
    is_alone, score = is_alone[at], np.zeros(len(curves))
    gone = np.where(is_alone, single.finding.gone[at], whole.finding.gone[curves.cell[at]])
    root = np.where(is_alone, _CONTRACT_ROOT, _CURVE_ROOT)
    score[at] = (found[at] * (1 - gone + gone * _OF_GONE**root)) ** (1 / root)
    score[at[is_alone]] *= _CONTRACT_SCORE
    return score


def _in_prices(usual: Floats, moves: MarketMoves, levels: Levels) -> MarketDates:
    count, width = usual.shape
    year_move, tick = (
        (values[:count] * usual[:, -1]).repeat(width) for values in (moves.year_move, moves.tick)
    )
    move, residual, scale = (
        (values[:count] * usual).ravel() for values in (moves.move, levels.residual, levels.scale)
    )
    cells = np.arange(usual.size)
    before = np.where(cells % width, cells - 1, NONE)
    return MarketDates(usual.ravel(), year_move, tick, move, residual, scale, before, width)


def _judge_curves(
    curves: Curves, dates: MarketDates, moves: MarketMoves, levels: Levels, with_later_dates: bool
) -> _CurveFaults:
    cell, cells = curves.cell, len(dates.before)
    is_shared = curves.verified & (dates.surprise(curves) / dates.residual[cell] > 0.5)
    is_open = np.bincount(cell, ~curves.verified, cells) > 0
    is_open[cell[is_shared]] = False
    prior = np.where(is_open, PRIOR, 0.0)
    prior[cell[~np.isnan(curves.gap)]] /= 2  # the other half is for single contracts
    found = odds.across_dates(
        dates.residual, dates.scale, dates.year_move, dates.before, prior, with_later_dates
    )
    discount, is_culprit, by_twin, twin_gap = (
        values.ravel()[:cells]
        for values in (
            levels.discount, levels.is_culprit, levels.twin_odds, moves.move - moves.twin_move
        )
    )  # fmt: skip
    plain = prior * np.nan_to_num(odds.for_curve(found.ratio, moves.leaps.ravel()[:cells]))
    by_twin = by_twin * is_open
    # A twin that agrees rules out an error in this name alone, but not one in their source.
    both = np.where(np.isnan(twin_gap), 1.0, _TWIN_ODDS)
    shared = np.maximum(plain * discount * both, by_twin)
    error = np.where(by_twin > plain, twin_gap * dates.usual, found.error)
    return _CurveFaults(found, is_open, shared, np.maximum(plain * is_culprit, shared), error)


def _curve_errors(curves: Curves, market_error: Floats) -> tuple[Floats, Flags]:
    """Each price's error if its curve is wrong: by a verified contract, or else by the market's.

    Also whether the rest of its curve stands as one against the verified contract.
    """
    cell, cells, level = curves.cell, len(market_error), curves.step / curves.loading
    is_sure = curves.verified & ~np.isnan(level)
    sure_level = np.full(cells, np.nan)
    sure_level[cell[is_sure]] = level[is_sure]
    from_sure = level - sure_level[cell]
    rest = np.flatnonzero(~np.isnan(from_sure) & ~curves.verified)
    count, total, squares = (
        np.bincount(cell[rest], from_sure[rest] ** power, cells) for power in range(3)
    )
    is_as_one = (count > 1) & (total**2 > _ALIKE * count * squares)
    error = np.where(np.isnan(from_sure), market_error[cell], from_sure)
    return error * curves.loading, is_as_one[cell]


def _is_confirmed(curves: Curves, dates: MarketDates, error: Floats) -> Flags:
    """Has an analyst confirmed a surprise at least this large in the same market and date?"""
    surprise = np.abs(dates.surprise(curves))
    is_large = curves.checked & (surprise > _LARGE_SURPRISE * dates.scale[curves.cell])
    confirmed = np.zeros(len(dates.before))
    np.maximum.at(confirmed, curves.cell[is_large], surprise[is_large])
    return np.asarray(np.abs(error) < 1.2 * confirmed[curves.cell])

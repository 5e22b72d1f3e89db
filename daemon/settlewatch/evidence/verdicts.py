"""Weigh the two ways in which a price can be wrong: alone, or with its market's whole curve."""

from dataclasses import dataclass

import numpy as np

from settlewatch.evidence import odds
from settlewatch.evidence.curves import Curves
from settlewatch.evidence.doubts import NONE
from settlewatch.evidence.odds import PRIOR, Finding
from settlewatch.evidence.related import Levels, MarketMoves
from settlewatch.series.panel import Flags, Floats, Indexes

# The scale of a contract's gap from its neighbours.
_OF_SLOW_NOISE, _OF_FAST_NOISE = 0.5, 0.5
_LEAST_GAP = 0.03  # in usual moves: a spread that never moves must not make one tick a surprise
_SLOPE_DOUBT = 0.04
_TICKS = 0.7
_REPEATED = 4.0  # how much likelier a price is to be wrong if it did not move at all
_SECONDED = 0.2  # the same if another source agrees; it is not zero, as one may copy the other
_WATCHED_LEAN = 3.0
_CONTRACT_SCORE = 1.0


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


def judge_prices(
    curves: Curves, usual: Floats, moves: MarketMoves, levels: Levels, with_later_dates: bool
) -> Verdicts:
    """`usual` has a row for each of the first markets of `moves`, which `curves` belongs to."""
    count, width = usual.shape
    cell, cells = curves.cell, usual.size
    residual, scale = (
        (values[:count] * usual).ravel() for values in (levels.residual, levels.scale)
    )
    year_move = (moves.year_move[:count, None] * usual[:, -1:]).repeat(width)
    surprise = curves.step - (moves.move[:count] * usual).ravel()[cell] + residual[cell]
    is_shared = curves.verified & (surprise / residual[cell] > 0.5)
    is_open = np.bincount(cell, ~curves.verified, cells) * (
        np.bincount(cell, is_shared, cells) == 0
    )
    has_curve = np.bincount(cell, ~np.isnan(curves.gap), cells) > 0
    prior = PRIOR * (is_open > 0) * np.where(has_curve, 0.5, 1.0)
    before = np.where(np.arange(cells) % width, np.arange(cells) - 1, NONE)
    whole = odds.across_dates(residual, scale, year_move, before, prior, with_later_dates)
    as_culprit = prior * np.nan_to_num(whole.ratio)
    twin_odds = (prior > 0) * levels.twin_odds[:count].ravel()
    whole_odds = np.maximum(as_culprit * levels.discount[:count].ravel(), twin_odds)
    whole_score = np.where(levels.is_culprit[:count].ravel(), as_culprit, 0.0)

    gap_scale = _gap_scale(
        curves, usual.ravel()[cell], (moves.tick[:count] * usual[:, -1])[cell // width]
    )
    alone, raw, adjusted, alone_score = _judge_contracts(
        curves,
        gap_scale,
        year_move[cell],
        residual,
        scale,
        surprise,
        width if with_later_dates else 1,
    )
    share_left = 1 / (1 + np.bincount(cell, raw * (curves.share > 0), cells))
    trust = np.where(curves.seconded, _SECONDED, 1.0) * ~curves.verified
    whole_score = (np.maximum(whole_score, whole_odds) * share_left)[cell] * trust
    whole_odds, adjusted = (whole_odds * share_left)[cell] * trust, adjusted * trust
    is_known = ~np.isnan(surprise)
    with_curve = np.where(is_known, whole_odds / (1 + whole_odds), PRIOR * trust)
    by_itself = (1 - with_curve) * adjusted / (1 + adjusted)
    chance = with_curve + by_itself

    is_alone = by_itself > with_curve
    whole_error = np.where(
        is_known, _whole_errors(curves, whole, moves, usual, twin_odds > as_culprit), np.nan
    )
    whole_size = odds.error_size(whole_error, whole.scale[cell], year_move[cell])
    alone_size = np.nan_to_num(odds.error_size(alone.error, alone.scale, year_move[cell]))
    size = whole_size + (alone_size - whole_size) * by_itself / np.maximum(chance, 1e-300)
    room = np.where(is_known, odds.STANDS_OUT * whole.scale[cell], np.inf)
    score = np.where(is_alone, _CONTRACT_SCORE * alone_score * trust, whole_score * is_known)
    is_confirmed = curves.checked & (np.abs(surprise) > 4 * scale[cell])
    confirmed = np.zeros(cells)
    np.maximum.at(confirmed, cell[is_confirmed], np.abs(surprise[is_confirmed]))
    error = np.where(is_alone, alone.error, whole_error)
    is_answered = (np.abs(error) < 1.2 * confirmed[cell]) & (is_alone | (prior[cell] == 0))
    return Verdicts(
        chance, error, np.where(is_known, size, np.fmax(year_move[cell], np.abs(curves.step))),
        np.where(curves.verified, 0.0, room * np.where(curves.seconded, 0.5, 1.0)),
        np.sqrt(np.sqrt(score / PRIOR)), is_alone, is_answered, residual[cell], scale[cell],
        gap_scale,
    )  # fmt: skip


def _whole_errors(
    curves: Curves, whole: Finding, moves: MarketMoves, usual: Floats, by_twin: Flags
) -> Floats:
    """Each price's error if its curve is wrong, by a verified contract, a twin or the witnesses."""
    twin_gap = ((moves.move - moves.twin_move)[: len(usual)] * usual).ravel()
    error = np.where(by_twin, twin_gap, whole.error)[curves.cell]
    is_sure = curves.verified & ~np.isnan(curves.step)
    sure_step = np.full(usual.size, np.nan)
    sure_step[curves.cell[is_sure]] = curves.step[is_sure]
    from_sure = curves.step - sure_step[curves.cell]
    return np.where(np.isnan(from_sure), error, from_sure)


def _gap_scale(curves: Curves, usual: Floats, tick: Floats) -> Floats:
    noise = _OF_SLOW_NOISE * curves.slow_noise + _OF_FAST_NOISE * curves.fast_noise
    shared = np.minimum(np.abs(curves.step), np.abs(curves.step - curves.gap))
    floor = (_LEAST_GAP * usual) ** 2 + (_TICKS * tick) ** 2
    return np.asarray(np.sqrt(noise**2 + (_SLOPE_DOUBT * shared) ** 2 + floor))


def _judge_contracts(
    curves: Curves, gap_scale: Floats, year_move: Floats, residual: Floats, scale: Floats,
    surprise: Floats, width: int,
) -> tuple[Finding, Floats, Floats, Floats]:  # fmt: skip
    """The finding, and the odds of each price alone: as they are, beside its rivals, and to score.

    Of contracts that disagree, the one to blame is that without which the market's move agrees
    best with its witnesses. Only it gets the score of their disagreement.
    """
    cell, prior = curves.cell, np.full(len(curves), PRIOR / 2)
    is_settled = curves.verified & curves.verified[curves.neighbour[:, 0]]
    found = odds.across_dates(
        curves.gap, gap_scale, year_move, curves.before, prior * ~is_settled, width > 1
    )
    raw = np.nan_to_num(prior * found.ratio) * np.where(curves.step == 0, _REPEATED, 1.0)
    odd = np.flatnonzero(raw > PRIOR)
    shift, here = (curves.share * found.error)[odd], cell[odd]
    raw[odd] *= _likelier(residual[here], -shift, scale[here])
    later = np.minimum(here + 1, len(residual) - 1)
    raw[odd] *= np.where((here + 1) % width, _likelier(residual[later], shift, scale[later]), 1.0)
    # A verified price takes the blame only for a move of its own, which is then a real one.
    raw[curves.verified & ~(np.abs(surprise) > np.abs(curves.gap) / 2)] = 0.0

    adjusted, score = raw.copy(), raw.copy()
    rivals = np.where(curves.neighbour >= 0, raw[curves.neighbour], 0.0)
    at = np.flatnonzero(rivals.max(1) > PRIOR)
    side = rivals[at].argmax(1)
    rival = curves.neighbour[at, side]
    without = _ratio_without(curves, found, gap_scale, year_move, at, side) * prior[at]
    adjusted[at] = odds.beside_rival(raw[at], raw[rival], without)
    lean = raw * np.where(curves.is_watched, _WATCHED_LEAN, 1.0)
    is_blamed = (lean[at] > lean[rival]) | ((lean[at] == lean[rival]) & (at < rival))
    score[at] = np.where(is_blamed, raw[at] + raw[rival], without)
    return found, raw, adjusted, score


def _likelier(residual: Floats, shift: Floats, scale: Floats) -> Floats:
    change = odds.density(residual + shift, scale) / odds.density(residual, scale)
    return np.asarray(np.nan_to_num(change, nan=1.0))


def _ratio_without(
    curves: Curves, found: Finding, gap_scale: Floats, year_move: Floats, at: Indexes, side: Indexes
) -> Floats:
    """What is left against a price, once its neighbour on this side has been put right."""
    rival, slope = curves.neighbour[at, side], curves.slope[at, side]
    gap = found.error[at] + slope * found.error[rival]
    scale = np.hypot(np.hypot(gap_scale[at], slope * gap_scale[rival]), 0.1 * found.error[at])
    return np.asarray(np.nan_to_num(odds.ratio(gap, scale, year_move[at])))

"""Put errors into the newest prices of a morning, and weigh each trial with the live model."""

from dataclasses import dataclass, replace

import numpy as np

from settlewatch.columns import Columns
from settlewatch.evidence.curves import Curves
from settlewatch.evidence.doubts import NONE, Doubts
from settlewatch.evidence.examine import Examined
from settlewatch.evidence.related import MarketMoves, fit_markets
from settlewatch.evidence.summaries import Summaries, Witnesses, places_of
from settlewatch.evidence.weigh import JudgedWindows
from settlewatch.series.panel import Codes, Floats, Indexes
from settlewatch.series.runs import spans

WHOLE_CURVE = -1
"""In place of a contract: the error is in every contract of the market."""

_WIDTH = 2  # the newest date, and the one that it may be the way back from


@dataclass(frozen=True)
class Errors(Columns):
    """Errors in markets' newest prices. Those with one `trial` number are there together."""

    trial: Indexes
    market: Indexes
    contract: Codes
    size: Floats
    """What is added to the price."""


def plant(
    examined: Examined, summaries: Summaries, witnesses: Witnesses, errors: Errors
) -> tuple[Indexes, Doubts]:
    """For each trial, the doubts about every market's newest date, and the trial of each.

    The fits use no newest price, so they are made once. Each trial is a copy of the last dates.
    Gross faults and second values are left out.
    """
    trials, trial = np.unique(errors.trial, return_inverse=True)
    count, copies = len(examined.summaries), len(trials)
    fitted, products = fit_markets(summaries, witnesses, examined.summaries.market, _WIDTH)
    moves, curves = _copy_moves(fitted, copies), _copy_curves(examined, len(fitted), copies)
    usual = np.full((len(fitted), _WIDTH), np.nan)
    usual[:count] = examined.usual[:, -_WIDTH:]
    usual = np.tile(usual, (copies, 1))

    market = trial * len(fitted) + places_of(fitted.market, errors.market)
    cells = market * _WIDTH + _WIDTH - 1
    begins, ends = curves.cell.searchsorted(cells), curves.cell.searchsorted(cells, side="right")
    prices, error = spans(begins, ends), np.arange(len(errors)).repeat(ends - begins)
    wanted = errors.contract[error]
    is_wrong = (wanted == WHOLE_CURVE) | (wanted == curves.contract[prices])
    shift = np.bincount(prices[is_wrong], errors.size[error[is_wrong]], len(curves))
    _add_errors(curves, moves, usual, shift.astype(np.float64))

    judged = JudgedWindows.of(curves, usual, moves, products)
    prices = np.flatnonzero(judged.is_reported())
    return trials[curves.cell[prices] // (_WIDTH * max(1, len(fitted)))], judged.doubts(prices)


def _copy_moves(moves: MarketMoves, copies: int) -> MarketMoves:
    copied = moves[np.tile(np.arange(len(moves)), copies)]
    first = (np.arange(copies) * len(moves)).repeat(len(moves))[:, None]
    return replace(copied, witness=np.where(copied.witness >= 0, copied.witness + first, NONE))


def _copy_curves(examined: Examined, markets: int, copies: int) -> Curves:
    curves, width = examined.curves, examined.usual.shape[1]
    market, date = np.divmod(curves.cell, width)
    kept = np.flatnonzero(date >= width - _WIDTH)
    place = np.full(len(curves) + 1, NONE)
    place[kept] = np.arange(len(kept))
    copied, copy = curves[np.tile(kept, copies)], np.arange(copies).repeat(len(kept))
    before, neighbour, first = place[copied.before], place[copied.neighbour], copy * len(kept)
    cell = np.tile((market * _WIDTH + date - width + _WIDTH)[kept], copies)
    return replace(
        copied,
        cell=cell + copy * markets * _WIDTH,
        before=np.where(before >= 0, before + first, NONE),
        neighbour=np.where(neighbour >= 0, neighbour + first[:, None], NONE),
    )


def _add_errors(curves: Curves, moves: MarketMoves, usual: Floats, shift: Floats) -> None:
    """Every figure of the newest date is linear in its prices."""
    curves.settle[:] += shift
    curves.step[:] += shift
    curves.gap[:] += shift - (curves.slope * shift[curves.neighbour]).sum(1)
    level = np.bincount(curves.cell // _WIDTH, curves.share * shift, len(moves)) / usual[:, -1]
    level = np.append(np.nan_to_num(level), 0.0)
    moves.move[:, -1] += level[:-1]
    is_seen = (moves.day[moves.witness, -1] == moves.day[:, -1:]) & ~moves.is_lagged
    seen = level[moves.witness] * is_seen
    moves.seen[:, -1] += seen
    moves.twin_move[:, -1] += seen[:, 0]

"""Judge each market's move by those of its witnesses, in units of its usual move."""

from dataclasses import dataclass

import numpy as np

from settlewatch.columns import Columns
from settlewatch.compiled import on_all_cores
from settlewatch.evidence import odds
from settlewatch.evidence.doubts import NAMED, NONE
from settlewatch.evidence.regression import gather, predict
from settlewatch.evidence.summaries import (
    CLIP,
    DATES,
    TWIN,
    WITNESSES,
    Singles,
    Summaries,
    Witnesses,
    places_of,
)
from settlewatch.series.panel import Flags, Floats, Indexes
from settlewatch.series.runs import spans

_LEARNING_DATES = 60
_SLOW, _FAST = 20, 3  # half-lives of the residuals' size, in dates
# The scale of a residual is a product of powers, fitted by likelihood to real settles.
_SCALE = 0.8
_POWER_OF_SLOW, _POWER_OF_FAST, _POWER_OF_DAY, _POWER_OF_SESSIONS = 0.7, 0.25, 0.3, 0.15
_POWER_OF_YEAR = 0.2
_QUIET_WITNESSES = 3.0  # a day's unrest is drawn towards one, as if by this many more witnesses
_TICKS = 0.3
_WILD = 4.0  # times the square of the median move of the witnesses, plus one
_TWIN_SCALE = 0.03
_WORTH_NAMING = 0.12  # the share of the variance that a witness explains by itself
_WORTH_A_DOUBT = 0.2  # the odds from which a witness is also left out


@dataclass(frozen=True)
class MarketMoves(Columns):
    """Markets and their witnesses, with a column for each date that is judged."""

    market: Indexes
    day: Indexes
    move: Floats
    seen: Singles
    """Each witness's move over the same days; NaN where it has not arrived."""
    twin_move: Floats
    witness: Indexes
    """Rows of this table, or NONE."""
    is_lagged: Flags
    fit: Indexes
    """A row of the sums of products, which no newest price affects."""
    dates: Indexes
    """How many moves are in those sums."""
    unrest: Floats
    """The factor by which earlier residuals, and a holiday, widen this one's scale."""
    year_move: Floats
    tick: Floats


@dataclass(frozen=True)
class Levels:
    """Each market's move beside its witnesses', with a column for each date."""

    residual: Floats
    scale: Floats
    discount: Floats
    """What remains of its odds, once a witness that may itself be wrong has had its share."""
    is_culprit: Flags
    """No witness is likelier to be wrong."""
    twin_odds: Floats
    """That it is the wrong one of two names for a series."""
    seen: Singles
    """The witnesses' moves that were used."""


def fit_markets(
    summaries: Summaries, witnesses: Witnesses, ids: Indexes, width: int
) -> tuple[MarketMoves, Floats]:
    """The last `width` dates of these markets, then of their witnesses, and their sums."""
    others = np.setdiff1d(_witnesses_of(witnesses, ids)[0], ids)
    others = others[places_of(summaries.market, others) >= 0]
    ids = np.concatenate((ids, others))
    places, (witness, is_lagged) = places_of(summaries.market, ids), _witnesses_of(witnesses, ids)
    sources = places_of(summaries.market, witness)
    length = min(DATES, width + _LEARNING_DATES)
    seen = np.full((len(ids), length, WITNESSES), np.nan, np.float32)
    products = np.zeros((len(ids), WITNESSES + 1, WITNESSES + 1))

    def gather_share(begin: int, end: int) -> None:
        gather(
            summaries.last_day, summaries.move, summaries.days_back, summaries.path,
            places[begin:end], sources[begin:end], is_lagged[begin:end], seen[begin:end],
            products[begin:end],
        )  # fmt: skip

    on_all_cores(gather_share, len(ids), smallest_share=500)
    twin_move = _take_twins(seen, products)
    dates = (~np.isnan(summaries.move[places, :-1])).sum(1)
    move = summaries.move[places, -length:].astype(np.float64)
    day = summaries.last_day[places, None].astype(np.int64) - summaries.days_back[places, -length:]
    fits = np.arange(len(ids))
    unrest = _unrest(move, day, _predict(products, fits, seen), dates, width)
    unrest *= summaries.year_move[places, None] ** _POWER_OF_YEAR
    moves = MarketMoves(
        ids, day[:, -width:], move[:, -width:], seen[:, -width:].copy(), twin_move[:, -width:],
        places_of(ids, witness), is_lagged, fits, dates, unrest,
        summaries.year_move[places].astype(np.float64), summaries.tick[places].astype(np.float64),
    )  # fmt: skip
    return moves, products


def judge_moves(moves: MarketMoves, products: Floats) -> Levels:
    """A wrong price makes its witnesses look wrong, so each is also judged without it."""
    count, width = moves.move.shape
    market, date = np.arange(count)[:, None], np.arange(width)
    residual, scale = _residuals(moves, products, market, date, moves.seen)
    year_move = moves.year_move[:, None]
    own = np.nan_to_num(odds.PRIOR * odds.ratio(residual, scale, year_move))
    levels = Levels(
        residual, scale, np.ones_like(own), np.ones(own.shape, np.bool_),
        _twin_odds(moves, residual, scale), moves.seen.copy(),
    )  # fmt: skip

    market, date, rivals = _doubtful_witnesses(moves, own)
    rival, own = rivals.max(1, initial=0), own[market, date]
    is_dropped = (rivals == rival[:, None]) | (rivals > np.maximum(1, own)[:, None])
    seen = np.where(is_dropped, np.float32(np.nan), moves.seen[market, date])
    second = _residuals(moves, products, market[:, None], date[:, None], seen[:, None])
    residual, scale = (values[:, 0] for values in second)
    without = odds.PRIOR * odds.ratio(residual, scale, moves.year_move[market])
    is_better = rival * without > own
    levels.discount[market, date] = odds.beside_rival(own, rival, without) / np.where(
        is_better, without, own
    )
    levels.is_culprit[market, date] = ~is_better & (own > rival)
    cells = market[is_better], date[is_better]
    levels.residual[cells], levels.scale[cells] = residual[is_better], scale[is_better]
    levels.seen[cells] = seen[is_better]
    return levels


def name_witnesses(
    moves: MarketMoves, products: Floats, levels: Levels, markets: Indexes, dates: Indexes
) -> Indexes:
    """The ids of the witnesses that are closest to each market, of those used on its date."""
    seen = levels.seen[markets, dates]
    seen[levels.twin_odds[markets, dates] > odds.PRIOR, 0] = 0.0
    sums = products[moves.fit[markets]]
    squares = np.einsum("nkk->nk", sums)[:, :-1]
    witness = moves.witness[markets]
    is_used = ~np.isnan(seen) & (witness != markets[:, None]) & (witness >= 0)
    closeness = np.where(is_used, sums[:, -1, :-1] ** 2 / (squares + 1e-9), 0.0)
    slots = np.argsort(-closeness, axis=1, kind="stable")[:, :NAMED]
    closeness = np.take_along_axis(closeness, slots, 1)
    named = moves.market[np.take_along_axis(witness, slots, 1)]
    is_repeat = np.tril(named[:, :, None] == named[:, None], -1).any(2)
    least = np.maximum(closeness[:, :1] / 4, _WORTH_NAMING * sums[:, -1, -1:])
    return np.where((closeness > least) & ~is_repeat, named, NONE)


def _witnesses_of(witnesses: Witnesses, ids: Indexes) -> tuple[Indexes, Flags]:
    rows = places_of(witnesses.market, ids)
    witness = np.full((len(ids), WITNESSES), NONE)
    is_lagged = np.zeros(witness.shape, np.bool_)
    witness[rows >= 0] = witnesses.witness[rows[rows >= 0]]
    is_lagged[rows >= 0] = witnesses.is_lagged[rows[rows >= 0]]
    return witness, is_lagged


def _take_twins(seen: Singles, products: Floats) -> Floats:
    """The moves of a first witness that is the same series, which then leave the regression."""
    both, other, own = products[:, -1, 0], products[:, 0, 0], products[:, -1, -1]
    twins = np.flatnonzero(both**2 > TWIN**4 * other * own)
    twin_move = np.full(seen.shape[:2], np.nan)
    twin_move[twins] = seen[twins, :, 0] * (both[twins] / other[twins])[:, None]
    seen[twins, :, 0] = np.nan
    return twin_move


def _twin_odds(moves: MarketMoves, residual: Floats, scale: Floats) -> Floats:
    found = np.zeros_like(residual)
    cells = np.nonzero(~np.isnan(moves.twin_move + residual))
    gap, residual, scale = (moves.move - moves.twin_move)[cells], residual[cells], scale[cells]
    noise = _TWIN_SCALE * (1 + np.abs(moves.twin_move[cells])) + _TICKS * moves.tick[cells[0]]
    either = odds.PRIOR * odds.ratio(gap, noise, moves.year_move[cells[0]])
    blame = odds.density(residual - gap, scale) / odds.density(residual, scale)
    found[cells] = either * blame / (1 + either)
    return found


def _predict(products: Floats, fits: Indexes, seen: Singles) -> Floats:
    found = np.empty((len(fits), seen.shape[1], 4))

    def predict_share(begin: int, end: int) -> None:
        predict(products, fits[begin:end], seen[begin:end], found[begin:end])

    on_all_cores(predict_share, len(fits), smallest_share=2_000)
    return np.moveaxis(found, 2, 0)


def _out_of_sample(
    move: Floats, found: Floats, dates: Indexes, is_fitted: Flags
) -> tuple[Floats, Floats]:
    """The residual as if its date had been left out of the fit, and the fit's root mean square."""
    prediction, left, leverage, count = found
    residual = move - prediction
    residual += is_fitted * np.clip(residual, -CLIP, CLIP) * np.minimum(leverage, 0.3)
    # Two dates of an ordinary size keep a short history from promising too much.
    return residual, np.sqrt(
        (left + 3 / (1 + dates / 20) ** 2) / (np.maximum(dates - count, 0) + 2)
    )


def _unrest(move: Floats, day: Indexes, found: Floats, dates: Indexes, width: int) -> Floats:
    length = move.shape[1]
    residual, spread = _out_of_sample(move, found, dates[:, None], np.ones(length, np.bool_))
    is_known = ~np.isnan(residual)
    size = np.where(is_known, np.minimum(np.abs(residual) / spread / 0.75, 5), 0.0)
    age = np.arange(length - width, length) - np.arange(length)[:, None]
    factor = np.full((len(move), width), _SCALE)
    for half_life, power in ((_SLOW, _POWER_OF_SLOW), (_FAST, _POWER_OF_FAST)):
        weights = np.where((age > 0) & (age <= _LEARNING_DATES), 0.5 ** (age / half_life), 0.0)
        prior = half_life / 10
        factor *= ((size @ weights + prior) / (is_known @ weights + prior)) ** power
    weekday = (day + 3) // 7 * 5 + np.minimum((day + 3) % 7, 4)
    sessions = np.diff(weekday, prepend=weekday[:, :1])[:, -width:]
    return np.asarray(factor * np.clip(sessions, 1, 250) ** _POWER_OF_SESSIONS)


def _residuals(
    moves: MarketMoves, products: Floats, market: Indexes, date: Indexes, seen: Singles
) -> tuple[Floats, Floats]:
    """Residuals and their scales. On a day when the witnesses move a lot, the market may too."""
    found = _predict(products, moves.fit[market[:, 0]], seen)
    dates, is_fitted = moves.dates[market], date < moves.move.shape[1] - 1
    residual, spread = _out_of_sample(moves.move[market, date], found, dates, is_fitted)
    leverage, count = found[2:]
    # One wild witness among several must not hide this market's own error.
    wild = np.nonzero((leverage * dates > _WILD * count) & (count > 2))
    sizes = np.take_along_axis(
        np.sort(np.abs(seen[wild])), count[wild].astype(int)[:, None] // 2, 1
    )
    most = _WILD * (1 + sizes[:, 0] ** 2) * (count / np.maximum(dates, 1))[wild]
    leverage[wild] = np.minimum(leverage[wild], most)
    day = (_QUIET_WITNESSES + leverage * dates) / (_QUIET_WITNESSES + count)
    scale = spread * moves.unrest[market, date] * day**_POWER_OF_DAY * np.sqrt(1 + leverage)
    return residual, np.hypot(scale, _TICKS * moves.tick[market])


def _doubtful_witnesses(moves: MarketMoves, own: Floats) -> tuple[Indexes, Indexes, Floats]:
    """The cells in which a witness that was used may be wrong, and the odds of each witness."""
    doubted, when = np.nonzero(own > _WORTH_A_DOUBT)
    market, slot = np.nonzero(np.isin(moves.witness, doubted))
    witness = moves.witness[market, slot]
    begins, ends = doubted.searchsorted(witness), doubted.searchsorted(witness, side="right")
    market, slot, doubt = (
        market.repeat(ends - begins),
        slot.repeat(ends - begins),
        spans(begins, ends),
    )
    link, date = np.nonzero(moves.day[market] == moves.day[doubted[doubt], when[doubt], None])
    market, slot, doubt = market[link], slot[link], doubt[link]
    width = own.shape[1]
    date += moves.is_lagged[market, slot]
    within = np.minimum(date, width - 1)
    kept = (date < width) & ~np.isnan(moves.seen[market, within, slot] + moves.move[market, within])
    cells, cell = np.unique((market * width + date)[kept], return_inverse=True)
    rivals = np.zeros((len(cells), WITNESSES))
    rivals[cell, slot[kept]] = own[doubted[doubt[kept]], when[doubt[kept]]]
    return *np.divmod(cells, width), rivals

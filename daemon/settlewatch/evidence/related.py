"""Judge each market's move by those of its witnesses, in units of its usual move."""

from dataclasses import dataclass

import numpy as np

from settlewatch.columns import Columns
from settlewatch.compiled import on_all_cores
from settlewatch.evidence import odds
from settlewatch.evidence.doubts import NAMED, NONE
from settlewatch.evidence.fitting import Fits, Histories, fit_each
from settlewatch.evidence.regression import predict
from settlewatch.evidence.summaries import WITNESSES, Singles, Summaries, Witnesses, places_of
from settlewatch.series.panel import Flags, Floats, Indexes
from settlewatch.series.runs import spans

# The scale of a residual is a product of powers, fitted by likelihood to real settles.
_SCALE = 0.8
_POWER_OF_DAY, _POWER_OF_SESSIONS, _POWER_OF_YEAR = 0.3, 0.15, 0.2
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
    dates: Floats
    """How many moves are in those sums."""
    unrest: Floats
    """The factor by which earlier residuals, and a holiday, widen this one's scale."""
    reversion: Floats
    """The part of earlier residuals that is expected to come back on this date."""
    leaps: Floats
    """The mean excess of earlier moves over `CLIP`: the weight of the market's own tails."""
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
    shape = len(ids), width
    fits = Fits(
        np.zeros((len(ids), WITNESSES + 1, WITNESSES + 1)), np.empty(len(ids)),
        np.empty((*shape, WITNESSES), np.float32), np.full(shape, np.nan), *np.empty((3, *shape)),
    )  # fmt: skip
    histories = Histories(summaries.last_day, summaries.move, summaries.days_back, summaries.path)

    def fit_share(begin: int, end: int) -> None:
        fit_each(histories, places, sources, is_lagged, begin, end, fits)

    on_all_cores(fit_share, len(ids), smallest_share=500)
    day = summaries.last_day[places, None].astype(np.int64)
    day = day - summaries.days_back[places, -width - 1 :]
    year_move = summaries.year_move[places].astype(np.float64)
    unrest = _SCALE * fits.unrest * year_move[:, None] ** _POWER_OF_YEAR
    moves = MarketMoves(
        ids, day[:, -width:], summaries.move[places, -width:].astype(np.float64), fits.seen,
        fits.twin_move, places_of(ids, witness), is_lagged, np.arange(len(ids)), fits.dates,
        unrest * _sessions(day)[:, -width:] ** _POWER_OF_SESSIONS, fits.reversion, fits.leaps,
        year_move, summaries.tick[places].astype(np.float64),
    )  # fmt: skip
    return moves, fits.products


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


def _sessions(day: Indexes) -> Indexes:
    """The weekdays that each date's move spans."""
    weekday = (day + 3) // 7 * 5 + np.minimum((day + 3) % 7, 4)
    return np.clip(np.diff(weekday, prepend=weekday[:, :1]), 1, 250)


def _twin_odds(moves: MarketMoves, residual: Floats, scale: Floats) -> Floats:
    found = np.zeros_like(residual)
    cells = np.nonzero(~np.isnan(moves.twin_move + residual))
    gap, residual, scale = (moves.move - moves.twin_move)[cells], residual[cells], scale[cells]
    noise = _TWIN_SCALE * (1 + np.abs(moves.twin_move[cells])) + _TICKS * moves.tick[cells[0]]
    either = odds.PRIOR * odds.ratio(gap, noise, moves.year_move[cells[0]])
    blame = odds.density(residual - gap, scale) / odds.density(residual, scale)
    found[cells] = either * blame / (1 + either)
    return found


def _residuals(
    moves: MarketMoves, products: Floats, market: Indexes, date: Indexes, seen: Singles
) -> tuple[Floats, Floats]:
    """Residuals and their scales. On a day when the witnesses move a lot, the market may too."""
    fit, dates, move = moves.fit[market[:, 0]], moves.dates[market], moves.move[market, date]
    fitted = np.zeros_like(fit) + moves.move.shape[1] - 1 - date[..., 0]
    found = np.empty((*move.shape, 4))

    def predict_share(begin: int, end: int) -> None:
        part = slice(begin, end)
        predict(
            products, fit[part], dates.ravel()[part], fitted[part], move[part], seen[part],
            found[part],
        )  # fmt: skip

    on_all_cores(predict_share, len(fit), smallest_share=2_000)
    residual, spread, leverage, count = np.moveaxis(found, 2, 0)
    # One wild witness among several must not hide this market's own error.
    wild = np.nonzero((leverage * dates > _WILD * count) & (count > 2))
    sizes = np.take_along_axis(
        np.sort(np.abs(seen[wild])), count[wild].astype(int)[:, None] // 2, 1
    )
    most = _WILD * (1 + sizes[:, 0] ** 2) * (count / np.maximum(dates, 1))[wild]
    leverage[wild] = np.minimum(leverage[wild], most)
    day = (_QUIET_WITNESSES + leverage * dates) / (_QUIET_WITNESSES + count)
    scale = spread * moves.unrest[market, date] * day**_POWER_OF_DAY * np.sqrt(1 + leverage)
    scale = np.sqrt(scale**2 + (_TICKS * moves.tick[market]) ** 2)
    return residual - moves.reversion[market, date], scale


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

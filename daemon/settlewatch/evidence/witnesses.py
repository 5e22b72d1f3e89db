"""Find, from history alone, the related markets whose moves predict each market's move."""

import math

import numpy as np

from settlewatch.evidence.doubts import NONE
from settlewatch.evidence.summaries import (
    CLIP,
    DAYS,
    TWIN,
    WITNESSES,
    Singles,
    Summaries,
    Witnesses,
    places_of,
)
from settlewatch.series.panel import Indexes

_SHORTLIST, _LAGGED = 24, 6
_LEAST_DATES = 20
_ALL_PAIRS = 1_000  # with more markets than this, each is compared with its own group only
_GROUP = 1_500  # the most members of a group that are tried as witnesses
_BATCH = 512
_LEAST_GAIN = 4.0  # the square of a t statistic, for a witness that is related beyond doubt
_LAG_PENALTY = 2.0
_RIDGE = 0.005


def choose_witnesses(summaries: Summaries, targets: Indexes | None = None) -> Witnesses:
    """For the markets with these ids, or all. A market's choice does not depend on the others'.

    Among many markets, each joins the two of `2√n` landmarks that it is most correlated with. Its
    candidates are the first's group and the landmarks. So the work grows as `n√n`.
    """
    targets = summaries.market if targets is None else targets
    order = np.argsort(summaries.market)
    moves, dates = _weekday_moves(summaries, order)
    usable = np.flatnonzero(dates >= _LEAST_DATES)
    ids, moves, dates = summaries.market[order][usable], moves[usable], dates[usable]
    landmarks, (group, second_group) = _groups(moves)
    witness, is_lagged = (
        np.full((len(targets), WITNESSES), NONE),
        np.zeros((len(targets), WITNESSES), bool),
    )
    places = places_of(ids, targets)
    wanted = np.flatnonzero(places >= 0)
    for label in np.unique(group[places[wanted]]).tolist():
        members = np.flatnonzero((group == label) | (second_group == label))
        pool = np.union1d(landmarks, members[:: -(-len(members) // _GROUP)])
        chosen = wanted[group[places[wanted]] == label]
        for batch in np.split(chosen, range(_BATCH, len(chosen), _BATCH)):
            found, is_lagged[batch] = _choose(moves, dates, places[batch], pool)
            witness[batch] = np.where(found >= 0, ids[found], NONE)
    return Witnesses(np.array(targets), witness, is_lagged)


def _weekday_moves(summaries: Summaries, order: Indexes) -> tuple[Singles, Indexes]:
    """Clipped moves on one calendar of weekdays, scaled to length one, and how many are known."""
    newest = summaries.last_day.max(initial=-(2**30))
    days = newest - np.arange(DAYS)[::-1]
    is_weekday = (days + 3) % 7 < 5
    column = np.append(np.where(is_weekday, np.cumsum(is_weekday) - 1, -1)[::-1], -1)
    moves = np.zeros((len(order), is_weekday.sum() + 1), np.float32)
    dates = np.zeros(len(order), np.int64)
    for begin in range(0, len(order), 8 * _BATCH):
        part, rows = summaries[order[begin : begin + 8 * _BATCH]], slice(begin, begin + 8 * _BATCH)
        columns = column[np.minimum((newest - part.last_day)[:, None] + part.days_back, DAYS)]
        np.put_along_axis(moves[rows], columns, np.nan_to_num(part.move).clip(-CLIP, CLIP), 1)
        dates[rows] = ((columns >= 0) & ~np.isnan(part.move)).sum(1)
    moves = moves[:, :-1]
    moves /= np.sqrt(np.einsum("nt,nt->n", moves, moves))[:, None] + 1e-9
    return moves, dates


def _groups(moves: Singles) -> tuple[Indexes, Indexes]:
    """The landmarks, and a row each for every market's nearest and second nearest."""
    count = len(moves)
    if count <= _ALL_PAIRS:
        return np.arange(count), np.zeros((2, count), np.int64)
    landmarks = np.linspace(0, count - 1, 2 * math.isqrt(count)).astype(np.int64)
    marks = moves[landmarks].T
    parts = np.split(moves, range(8 * _BATCH, count, 8 * _BATCH))
    nearest = []
    for part in parts:
        closeness = np.abs(part @ marks)
        first = closeness.argmax(1)
        closeness[np.arange(len(part)), first] = -1
        nearest.append((first, closeness.argmax(1)))
    return landmarks, np.concatenate(nearest, axis=1)


def _choose(
    moves: Singles, dates: Indexes, targets: Indexes, pool: Indexes
) -> tuple[Indexes, Indexes]:
    """Shortlist by correlation, on the same date and a date apart, then select forwards."""
    own, others = moves[targets], moves[pool]
    same_day = np.abs(own @ others.T) * (pool != targets[:, None])
    today, yesterday = (
        _largest(same_day, _SHORTLIST),
        _largest(np.abs(own[:, 1:] @ others[:, :-1].T), _LAGGED),
    )
    closest = np.take_along_axis(same_day, today, 1)
    # The day before, of itself and its closest relatives, corrects for closes at different hours.
    lagged = np.column_stack((targets, pool[today[:, :2]], pool[yesterday]))
    candidates = np.column_stack((pool[today], lagged))
    is_lagged = np.arange(candidates.shape[1]) >= today.shape[1]
    series = moves[candidates]
    series[:, is_lagged, 1:], series[:, is_lagged, 0] = series[:, is_lagged, :-1], 0
    is_twin = closest > TWIN
    series[:, : today.shape[1]][is_twin | (pool[today] == targets[:, None])] = 0

    # Among many candidates some fit by chance, so an unrelated one must gain more.
    luck = 2 * math.log(len(pool)) + 2
    correlation = np.einsum("nkt,nt->nk", series, own)
    is_related = correlation**2 * dates[targets, None] > luck
    is_related[:, today.shape[1] : today.shape[1] + 3] = True
    least = np.where(is_related, _LEAST_GAIN, luck) + _LAG_PENALTY * is_lagged
    picks = _select_forwards(series, correlation, dates[targets], least)
    # A twin goes first. It can contradict the market, but it cannot vouch for it.
    picks = np.where(is_twin[:, :1], np.column_stack((0 * targets, picks[:, :-1])), picks)
    found = np.where(picks >= 0, np.take_along_axis(candidates, picks, 1), NONE)
    return found, is_lagged[picks] & (picks >= 0)


def _largest(values: Singles, count: int) -> Indexes:
    """The columns of each row's largest values, largest first."""
    count = min(count, values.shape[1])
    columns = np.argpartition(-values, count - 1, axis=1)[:, :count]
    return np.take_along_axis(columns, np.argsort(-np.take_along_axis(values, columns, 1)), 1)


def _select_forwards(
    series: Singles, correlation: Singles, dates: Indexes, least: Singles
) -> Indexes:
    """Add the candidate that explains most of what is left, while its gain is above `least`."""
    count, rows = len(series), np.arange(len(series))
    left, spare = np.ones(count), np.full(correlation.shape, 1 + _RIDGE)
    basis = np.zeros((count, WITNESSES, series.shape[1]))
    picks = np.full((count, WITNESSES), NONE)
    is_open = np.ones(count, np.bool_)
    for step in range(WITNESSES):
        gain = correlation**2 / spare / (left / np.maximum(dates / 2, dates - 4 * step))[:, None]
        best = (gain - least).argmax(1)
        is_open &= gain[rows, best] > least[rows, best]
        if not is_open.any():
            break
        picks[is_open, step] = best[is_open]
        overlap = (series @ series[rows, best, :, None])[..., 0].astype(np.float64)
        overlap -= np.einsum("ns,nsk->nk", basis[rows, :step, best], basis[:, :step])
        length = np.sqrt(spare[rows, best])
        basis[:, step] = column = overlap / length[:, None]
        explained = correlation[rows, best] / length
        correlation = correlation - explained[:, None] * column
        left, spare = np.maximum(left - explained**2, 1e-6), np.maximum(spare - column**2, _RIDGE)
        least = np.where(np.arange(least.shape[1]) == best[:, None], np.inf, least)
    return picks

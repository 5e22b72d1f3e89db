"""Gross faults, which need no witness: breaks in level, stale prices and missing ones."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from settlewatch.contracts import NO_CONTRACT
from settlewatch.evidence.doubts import CERTAIN, CONFIRMED_REPEAT, LONE_REPEAT, NONE, Doubts, Fault
from settlewatch.evidence.moves import HALFWAY
from settlewatch.evidence.summaries import DATES, places_of
from settlewatch.series.panel import FRONT, Codes, Dispute, Flags, Floats, Indexes, Panel, Track
from settlewatch.series.runs import spans

_TOLERANCE = 1.5  # a real move may come on top of a wrong factor
_RECENT = 21
_LEAST_DATES = 8
_HABIT_DATES = 100
_LONGEST_RUN = 120  # beyond this the market is dormant, not stale
_IMPROBABLE, _UNUSUAL = 5e-5, 0.2
_THIN_DATES, _THIN_GAPS = 60, 3  # with this many gaps, a contract is just thinly traded
_LONGEST_ABSENCE = 10
_LONGEST_HOLIDAY = 2  # weekdays
_LONGEST_ROLL = 6  # months


@dataclass(frozen=True)
class Recent:
    """The part of a panel that the evidence reads."""

    panel: Panel
    track: Track
    ids: Indexes
    starts: Indexes
    """For each market, the first row of each date that is read, and the end of the last."""
    usual: Floats
    """Its usual move on the dates of its window, and on the date before them."""
    first_entry: Indexes
    """For each series, the first entry that is read, the first of the window, and the end."""
    window_entry: Indexes
    end_entry: Indexes

    @property
    def window(self) -> int:
        return int(self.usual.shape[1] - 1)

    def locate(self, rows: Indexes) -> tuple[Indexes, Indexes]:
        """The market of each row, and its date as a column of `starts`."""
        return np.divmod(self.starts.ravel().searchsorted(rows, side="right") - 1, DATES + 1)

    def row_of(self, market: Indexes, date: Indexes, contract: Codes) -> Indexes:
        """The row of a contract on a date, or NONE. The arguments are broadcast."""
        is_read = (date >= 0) & (date < DATES)
        date = np.clip(date, 0, DATES - 1)
        row, end = self.starts[market, date], self.starts[market, date + 1]
        contracts = self.panel.contract
        while (is_early := (row < end) & (contracts.take(row, mode="clip") < contract)).any():
            row = row + is_early
        is_found = is_read & (row < end) & (contracts.take(row, mode="clip") == contract)
        return np.where(is_found, row, NONE)

    def doubts(self, rows: Indexes, **known: Any) -> Doubts:
        """Certain faults in these rows, with what the panel says of them filled in."""
        panel, (market, date) = self.panel, self.locate(rows)
        given: dict[str, Any] = {
            "market": self.ids[market], "day": panel.day[rows], "contract": panel.contract[rows],
            "age": DATES - 1 - date, "settle": panel.settle[rows], "source": panel.source[rows],
            "usual_move": self.usual[market, np.maximum(0, date - DATES + self.window + 1)],
            "chance_wrong": 1.0, "score": CERTAIN,
        }  # fmt: skip
        doubts = Doubts.of(len(rows), **given | known)
        if "error" not in known:
            doubts.error[:] = np.abs(doubts.settle - doubts.expected)
        return doubts


def find_gross_faults(recent: Recent, breaks: Codes) -> Doubts:
    """`breaks` has, for each row that is of another size than an earlier one, their distance."""
    series = np.repeat(np.arange(len(recent.end_entry)), recent.end_entry - recent.window_entry)
    entries = spans(recent.window_entry, recent.end_entry)
    parts = (
        _breaks(recent, breaks), _conflicts(recent), _repeats(recent, series, entries),
        _missing(recent, series, entries), _skips(recent, series, entries), _gaps(recent),
    )  # fmt: skip
    return Doubts.joined(parts)


def is_same_size(price: Floats, other: Floats) -> Flags:
    with np.errstate(all="ignore"):
        ratio = price / other
    return np.asarray((price == other) | ((ratio > 1 / HALFWAY) & (ratio < HALFWAY)))


def factor_between(price: Floats, other: Floats) -> Floats:
    """The power of ten, or the -1, that turns `other` into about `price`; else 1."""
    with np.errstate(all="ignore"):
        ratio = price / other
        factor = np.where(ratio > 0, 10.0 ** np.round(np.log10(ratio)), -1.0)
        fits = (ratio / factor > 1 / _TOLERANCE) & (ratio / factor < _TOLERANCE)
    return np.where(fits, factor, 1.0)


def _breaks(recent: Recent, breaks: Codes) -> Doubts:
    """The prices at which a wrong level begins. A factor is named even before the window."""
    panel, rows = recent.panel, np.flatnonzero(breaks != 0)
    references = rows - breaks[rows]
    if rows.size:
        rows, references = _first_dates(recent, rows, references)
        is_new = _begins_fault(recent, rows, references) & ~_is_vouched_for(recent, rows, breaks)
        rows, references = rows[is_new], references[is_new]
    price, old = panel.settle[rows], panel.settle[references]
    factor = factor_between(price, old)
    kind = np.select([factor == 1, factor > 0], [Fault.BREAK, Fault.FACTOR], Fault.SIGN)
    expected = np.where(factor == 1, old, price / factor)
    doubts = recent.doubts(rows, kind=kind, expected=expected, figure=factor, move=price - old)
    # An old break needs dates before it to be judged by, and the oldest that are read have none.
    market, date = recent.locate(rows)
    earlier = recent.starts[market, np.maximum(date - _LEAST_DATES, 0)]
    is_clear = (date > _RECENT) & (earlier > recent.starts[market, 0]) & (kind == Fault.FACTOR)
    kept = (doubts.age < recent.window) | is_clear
    return _without_returns(doubts[kept])


def _without_returns(breaks: Doubts) -> Doubts:
    """However long a wrong unit lasted, the step back to the size before it is no second fault."""
    factors = breaks[breaks.kind == Fault.FACTOR]
    if not len(factors):
        return breaks
    # Rows are in order of markets and dates, so this is each market's first wrong unit.
    first = factors[places_of(factors.market, breaks.market)]
    is_later = (first.market == breaks.market) & (first.day < breaks.day)
    is_back = is_same_size(breaks.settle, first.expected)
    return breaks[~(is_later & is_back & is_same_size(breaks.expected, first.settle))]


def _first_dates(recent: Recent, rows: Indexes, references: Indexes) -> tuple[Indexes, Indexes]:
    """With no history, a price can only be held against the other contracts of its date."""
    panel, (market, date) = recent.panel, recent.locate(rows)
    is_first = references == recent.starts[market, date]
    others = recent.starts[market, date + 1] - references - 1
    alike = np.bincount(market[is_first], minlength=len(recent.ids))[market]
    is_outvoted = is_first & (alike == others)
    rows, references = np.where(is_outvoted, (references, rows), (rows, references))
    is_factor = np.abs(factor_between(panel.settle[rows], panel.settle[references])) != 1
    # A market's oldest date here may be in the middle of a longer history.
    kept = ~is_first | (is_factor & (date > 0))
    rows, places = np.unique(rows[kept], return_index=True)
    return rows, references[kept][places]


def _begins_fault(recent: Recent, rows: Indexes, references: Indexes) -> Flags:
    """Where most recent prices are of this one's size, it ends a fault and begins none."""
    panel, (market, date) = recent.panel, recent.locate(rows)
    price, old = panel.settle[rows], panel.settle[references]
    dates = date[:, None] - np.arange(1, _RECENT + 1)
    earlier = recent.row_of(market[:, None], dates, panel.contract[rows, None])
    fronts = recent.starts[market[:, None], np.maximum(dates, 0)]
    is_read = (dates >= 0) & (fronts < recent.starts[market[:, None], np.maximum(dates, 0) + 1])
    levels = np.where(is_read, panel.settle[np.where(earlier >= 0, earlier, fronts)], np.nan)
    margin = is_same_size(levels, price[:, None]).sum(1) - is_same_size(levels, old[:, None]).sum(1)
    # On a market's second date, the other contracts of its first have a say.
    beside = np.minimum(references + 1, recent.starts[market, date] - 1)
    is_second = is_read.sum(1) == 1
    margin += is_second * is_same_size(panel.settle[beside], price)
    # A contract that is new is judged by the front one, on its own date too.
    front = recent.starts[market, date]
    is_new = (panel.contract[references] != panel.contract[rows]) & (rows != front)
    is_like_front = is_new & is_same_size(price, panel.settle[front])
    after_check = panel.checked[references] & (factor_between(price, old) != 1)
    return np.asarray(((margin < 0) | after_check | ~is_read.any(1)) & ~is_like_front)


def _is_vouched_for(recent: Recent, rows: Indexes, breaks: Codes) -> Flags:
    """Has an analyst confirmed this price, or a break in another contract on its date?"""
    checked = recent.panel.checked
    market, date = recent.locate(rows)
    begins, ends = recent.starts[market, date], recent.starts[market, date + 1]
    curve = spans(begins, ends)
    owner = np.repeat(np.arange(len(rows)), ends - begins)
    answers = np.bincount(owner, checked[curve] & (breaks[curve] != 0), len(rows))
    return np.asarray(checked[rows] | (answers > 0))


def _conflicts(recent: Recent) -> Doubts:
    disputes = recent.panel.disputes
    disputes = disputes[disputes["kind"] == Dispute.CONFLICT]
    market = recent.panel.offsets.searchsorted(disputes["row"], side="right") - 1
    begins, ends = recent.starts[market, DATES - recent.window], recent.starts[market, DATES]
    disputes = disputes[(begins <= disputes["row"]) & (disputes["row"] < ends)]
    other = disputes["value"]
    return recent.doubts(
        disputes["row"], kind=Fault.CONFLICT, expected=other, figure=other,
        other_source=disputes["source"],
    )  # fmt: skip


def _repeats(recent: Recent, series: Indexes, entries: Indexes) -> Doubts:
    """Runs of one price, each named by its first repeat, and anew when that leaves the window.

    An improbable run is certain. Any other counts only if its feed shares it.
    """
    panel, track = recent.panel, recent.track
    is_repeat = (track.change[entries] == 0) & ~track.filled[entries]
    goes_on = np.append(is_repeat[1:] & (series[1:] == series[:-1]), False)
    series, lasts = series[is_repeat & ~goes_on], entries[is_repeat & ~goes_on]
    firsts, starts = recent.first_entry[series], lasts.copy()
    while (is_longer := (starts > firsts) & (track.change[starts] == 0)).any():
        starts -= is_longer
    repeats = lasts - starts
    once, again = _chances_of_repeat(track.change, firsts, starts)
    chance = once * again ** (repeats - 1.0)
    kept = (repeats > 0) & (repeats <= _LONGEST_RUN) & ((chance < _IMPROBABLE) | (once < _UNUSUAL))
    series, starts, repeats, chance = series[kept], starts[kept], repeats[kept], chance[kept]

    unseen = np.maximum(0, recent.window_entry[series] - starts - 1)
    named = starts + 1 + np.minimum(-(-unseen // recent.window) * recent.window, repeats - 1)
    is_certain = chance < _IMPROBABLE
    score = np.where(is_certain, CERTAIN, LONE_REPEAT)
    curve = spans(track.first_row[named], track.end_row[named])
    owner = np.repeat(np.arange(len(named)), track.end_row[named] - track.first_row[named])
    owner, curve = owner[panel.checked[curve]], curve[panel.checked[curve]]
    market, date = recent.locate(curve)
    before = recent.row_of(market, date - 1, panel.contract[curve])
    score[owner[panel.settle[curve] == panel.settle[before]]] = CONFIRMED_REPEAT
    doubts = recent.doubts(
        track.row[named], kind=Fault.STALE, figure=repeats, move=0.0, score=score,
        chance_wrong=score == CERTAIN,
    )  # fmt: skip
    doubts.error[:] = doubts.usual_move * np.sqrt(repeats)
    return doubts


def _chances_of_repeat(change: Floats, firsts: Indexes, starts: Indexes) -> tuple[Floats, Floats]:
    """Of a repeat after a move, and after a repeat, going by the dates up to `starts`."""
    earlier = starts[:, None] - np.arange(_HABIT_DATES)
    is_same = (earlier > firsts[:, None]) & (change.take(earlier, mode="clip") == 0)
    same, twice = is_same.sum(1), (is_same[:, 1:] & is_same[:, :-1]).sum(1)
    once = (same + 1) / (np.minimum(starts - firsts, _HABIT_DATES) + 10)
    return once, np.maximum(once, (twice + 2 * once) / (same + 2))


def _missing(recent: Recent, series: Indexes, entries: Indexes) -> Doubts:
    """The first date of each spell in which a market has prices, but not for a watched contract."""
    panel, track = recent.panel, recent.track
    at = np.flatnonzero(_is_missed_after(recent, series, entries))
    earlier = entries[at, None] - np.arange(1, _THIN_DATES + 1)
    owner, lag = np.nonzero(earlier >= recent.first_entry[series[at], None])
    gaps = _is_missed_after(recent, series[at][owner], earlier[owner, lag])
    entries = entries[at[np.bincount(owner, gaps, len(at)) < _THIN_GAPS]]

    rows, nearest = track.row[entries], track.end_row[entries]
    market, date = recent.locate(rows)
    before = recent.row_of(market, date, panel.contract[nearest])
    move = np.where(before >= 0, panel.settle[nearest] - panel.settle[before], 0.0)
    doubts = recent.doubts(
        nearest, kind=Fault.MISSING, contract=panel.contract[rows], settle=np.nan,
        expected=panel.settle[rows] + move,
    )  # fmt: skip
    doubts.error[:] = np.fmax(np.abs(move), doubts.usual_move)
    return doubts


def _is_missed_after(recent: Recent, series: Indexes, entries: Indexes) -> Flags:
    """Is it clear that the entry's contract missed the market's next date?

    That is so at once before a known expiry. Otherwise it looks like a roll until it is back.
    """
    panel, track = recent.panel, recent.track
    is_last = entries + 1 == recent.end_entry[series]
    following = entries + ~is_last
    is_skipped = is_last | (track.first_row[following] > track.end_row[entries])
    has_left = panel.contract[track.row[following]] != panel.contract[track.row[entries]]
    has_next = track.end_row[entries] < recent.starts[:, DATES][track.market[series]]
    at = np.flatnonzero(has_next & (is_skipped | has_left))
    rows, stop = track.row[entries[at]], recent.end_entry[series[at], None]
    market, date = recent.locate(rows)
    is_absent = recent.row_of(market, date + 1, panel.contract[rows]) < 0
    is_due = is_skipped[at] & (panel.expiry[rows] >= panel.day[track.end_row[entries[at]]])
    later = entries[at, None] + np.arange(1, _LONGEST_ABSENCE + 1)
    followed = panel.contract[track.row[np.minimum(later, stop - 1)]]
    is_back = ((later < stop) & (followed == panel.contract[rows, None])).any(1)
    is_missed = np.zeros(len(entries), np.bool_)
    is_missed[at] = is_absent & (is_due | is_back)
    return is_missed


def _skips(recent: Recent, series: Indexes, entries: Indexes) -> Doubts:
    """A front series that goes, with no overlap, much further out than any roll that it made."""
    panel, track = recent.panel, recent.track
    is_leap = track.filled[entries] & (entries > recent.first_entry[series])
    is_leap &= track.follows[series] == FRONT
    series, entries = series[is_leap], entries[is_leap]
    earlier = np.maximum(entries[:, None] - np.arange(DATES), recent.first_entry[series, None])
    contracts = panel.contract[track.row[earlier]]
    months = np.where(contracts == NO_CONTRACT, np.nan, _months(contracts))
    rolls = np.nan_to_num(months[:, :-1] - months[:, 1:])
    is_far = rolls[:, 0] > np.maximum(_LONGEST_ROLL, _TOLERANCE * rolls[:, 1:].max(1))
    kept = is_far & ~panel.checked[track.row[entries]]
    rows, before = track.row[entries[kept]], track.row[entries[kept] - 1]
    doubts = recent.doubts(rows, kind=Fault.SKIP, figure=rolls[kept, 0])
    doubts.error[:] = np.fmax(np.abs(panel.settle[rows] - panel.settle[before]), doubts.usual_move)
    doubts.neighbours[:, 0] = panel.contract[before]
    return doubts


def _months(contracts: Codes) -> NDArray[np.integer]:
    return contracts // 10_000 * 12 + contracts // 100 % 100


def _gaps(recent: Recent) -> Doubts:
    """The first price after more weekdays without one than a holiday takes, or this market does."""
    panel, track = recent.panel, recent.track
    lasts = recent.end_entry
    entries = spans(
        np.minimum(np.maximum(recent.window_entry, recent.first_entry + _RECENT), lasts), lasts
    )
    entries = entries[track.sessions[entries] > _LONGEST_HOLIDAY + 1]
    entries = entries[track.first_row[entries] == track.end_row[entries - 1]]
    missed = track.sessions[entries] - 1
    firsts = recent.first_entry[track.series_of(entries), None]
    earlier = entries[:, None] - np.arange(1, DATES)
    longest = np.where(earlier > firsts, track.sessions.take(earlier, mode="clip") - 1, 0).max(1)
    year = track.day[entries].astype("datetime64[D]") - 7
    is_new_year = (year + 14).astype("datetime64[Y]") > year.astype("datetime64[Y]")
    allowed = np.where(is_new_year | (longest > _LONGEST_HOLIDAY), 7, 0)
    kept = (missed > np.maximum(allowed, 2 * longest)) & ~panel.verified[track.row[entries]]
    doubts = recent.doubts(track.row[entries[kept]], kind=Fault.GAP, figure=missed[kept])
    doubts.error[:] = doubts.usual_move
    return doubts

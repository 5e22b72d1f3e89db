"""Keep the stored choice of witnesses current, and say which markets a change reaches by them."""

import logging
from collections.abc import Callable, Sequence

import numpy as np
from sqlalchemy import Connection

from settlewatch.assessment.methods import Digests
from settlewatch.columns import Indexes
from settlewatch.compiled import worker_threads
from settlewatch.context import Context
from settlewatch.days import LAST_DAY
from settlewatch.evidence.doubts import NONE
from settlewatch.evidence.examine import summarise
from settlewatch.evidence.summaries import WITNESSES, Summaries, Witnesses, anchor_of
from settlewatch.evidence.witnesses import choose_witnesses
from settlewatch.portfolio.lateness import common_newest_day
from settlewatch.prices.recent import BLOCK, in_blocks, recent_prices
from settlewatch.series.panel import Panel
from settlewatch.store import evidence, markets
from settlewatch.store.evidence import WitnessChoice, WitnessRows
from settlewatch.store.markets import Market

log = logging.getLogger(__name__)

_CHOSEN_AT_ONCE = 20_000  # up to so many markets it takes about a second, which the list can wait
_STEPS = 2
"""A market's evidence rests on its witnesses and on theirs."""


class Stopped(Exception):
    """The cycle was asked to stop while it loaded prices."""


def current_witnesses(context: Context, connection: Connection) -> Witnesses:
    number = evidence.read_choice(connection).number
    return context.keep(Witnesses, lambda: _from_rows(evidence.read_witnesses(connection)), number)


def with_witnesses(witnesses: Witnesses, ids: Indexes) -> Indexes:
    """These markets, and all that their evidence rests on."""
    for _ in range(_STEPS):
        named = witnesses.witness[np.isin(witnesses.market, ids)]
        ids = np.union1d(ids, named[named != NONE])
    return ids


def with_dependants(witnesses: Witnesses, ids: Indexes) -> Indexes:
    """These markets, and all whose evidence rests on them."""
    for _ in range(_STEPS * bool(len(ids))):
        ids = np.union1d(ids, witnesses.market[np.isin(witnesses.witness, ids).any(axis=1)])
    return ids


def read_summaries(
    context: Context,
    connection: Connection,
    chosen: Sequence[Market],
    until: int = LAST_DAY,
    keep_going: Callable[[], bool] = lambda: True,
) -> Summaries:
    """Of one or more markets, in order of their ids. A block is summarised while the next loads."""
    recent, ids = recent_prices(context), _ids(chosen)
    if len(chosen) <= BLOCK:
        return summarise(recent.panel(connection, chosen), ids, until)
    # Filled in place, since joining the parts would take twice the memory.
    none = np.zeros(0, np.int32)
    no_prices = Panel.of(none, none, none, np.zeros(0))
    shapes = summarise(no_prices, ids[:0]).by_name().values()
    found = Summaries(*(np.empty((len(ids), *each.shape[1:]), each.dtype) for each in shapes))

    def fill(panel: Panel, own: Indexes) -> None:
        begin = ids.searchsorted(own[0])
        for name, column in summarise(panel, own, until).by_name().items():
            getattr(found, name)[begin : begin + len(own)] = column

    with worker_threads(1, "summarise") as pool:
        running = []
        for group in in_blocks(chosen):
            if not keep_going():
                raise Stopped
            running.append(pool.submit(fill, recent.panel(connection, group), _ids(group)))
        for each in running:
            each.result()
    return found


def renew_witnesses(context: Context, keep_going: Callable[[], bool], hurried: bool) -> bool:
    """Choose again if that is due, and mark the markets whose evidence it changes."""
    with context.store.read() as connection:
        choice, last_days = evidence.read_choice(connection), markets.last_days(connection)
        anchor = anchor_of(common_newest_day(last_days))
        can_wait = hurried and choice.number > 0 and len(last_days) > _CHOSEN_AT_ONCE
        if choice.anchor == anchor or can_wait or not len(last_days):
            return False
        old, every = current_witnesses(context, connection), markets.all_markets(connection)
        summaries = read_summaries(context, connection, every, anchor, keep_going)
    new = choose_witnesses(summaries)
    rows, before = _as_rows(new), _as_rows(old)
    changed = np.unique(np.setxor1d(_keys(rows), _keys(before)) >> 32)
    with context.store.write(durable=False) as connection:
        if evidence.read_choice(connection).number == choice.number:
            chosen = WitnessChoice(choice.number + 1, anchor)
            evidence.replace_witnesses(
                connection, changed, rows[np.isin(rows.market_id, changed)], chosen
            )
            _reopen(connection, with_dependants(new, changed))
    log.debug("Chose the witnesses of %d markets", len(every), extra={"event": "witnesses_chosen"})
    return True


def spread_change(context: Context, changed: Sequence[Market], digests: Digests) -> Indexes:
    """Mark the markets whose evidence rests on these markets' new prices, and return them."""
    days = [digests.first_stale_day(market) for market in changed]
    repriced = [
        (m.id, day) for m, day in zip(changed, days, strict=True) if day not in (None, LAST_DAY)
    ]
    if not repriced:
        return np.zeros(0, np.int64)
    ids, first_days = np.array(repriced).T
    with context.store.read() as connection:
        witnesses, anchor = (
            current_witnesses(context, connection),
            evidence.read_choice(connection).anchor,
        )
    reached = np.setdiff1d(with_dependants(witnesses, ids), [m.id for m in changed])
    is_outdated = anchor is not None and first_days.min() <= anchor
    if len(reached) or is_outdated:
        with context.store.write(durable=False) as connection:
            _reopen(connection, reached)
            if is_outdated:
                evidence.outdate_choice(connection)
    return reached


def _reopen(connection: Connection, ids: Indexes) -> None:
    """Mark markets whose own prices are as they were, but whose evidence must be weighed again."""
    markets.mark_pending(connection, dict.fromkeys(ids.tolist(), LAST_DAY), repriced=False)


def _ids(chosen: Sequence[Market]) -> Indexes:
    return np.array([market.id for market in chosen])


def _keys(rows: WitnessRows) -> Indexes:
    """Each row as one number, with its market in the upper half."""
    return np.asarray(
        rows.market_id << 32 | rows.witness_id << 8 | rows.place << 1 | rows.is_lagged
    )


def _as_rows(witnesses: Witnesses) -> WitnessRows:
    row, place = np.nonzero(witnesses.witness != NONE)
    witness, is_lagged = witnesses.witness[row, place], witnesses.is_lagged[row, place]
    return WitnessRows(witnesses.market[row], place, witness, is_lagged)


def _from_rows(rows: WitnessRows) -> Witnesses:
    ids, row = np.unique(rows.market_id, return_inverse=True)
    shape = len(ids), WITNESSES
    witnesses = Witnesses(ids, np.full(shape, NONE), np.zeros(shape, np.bool_))
    witnesses.witness[row, rows.place] = rows.witness_id
    witnesses.is_lagged[row, rows.place] = rows.is_lagged
    return witnesses

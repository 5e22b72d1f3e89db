"""Take in what a source delivered: recognise it, examine it, and store what is new."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from sqlalchemy import Connection

from settlewatch.columns import Flags
from settlewatch.context import Context
from settlewatch.days import to_date
from settlewatch.feeds.reading import Reading
from settlewatch.prices import expiries, recording, trail
from settlewatch.prices.arrival import Arrival, Receipt
from settlewatch.prices.faults.examine import find_faults, readings_to_examine
from settlewatch.prices.faults.faulty_rows import FaultyRows, named
from settlewatch.prices.in_force import source_names
from settlewatch.prices.keys import contract_keys, look_up
from settlewatch.prices.repeats import explain_repeats, mark_repeats
from settlewatch.prices.values import Values, arriving_values, fingerprints, values_of
from settlewatch.series.runs import first_of_each
from settlewatch.settings.schema import INBOX
from settlewatch.store import deliveries, markets, prices, sources
from settlewatch.store.deliveries import ACCEPTED
from settlewatch.store.prices import Expiries

__all__ = ["Receipt", "ingest", "receive"]


def ingest(
    context: Context,
    readings: Sequence[Reading],
    source: str = INBOX,
    *,
    by: str = trail.PROGRAM,
    again: bool = False,
    dry_run: bool = False,
) -> list[Receipt]:
    """Store files that someone loads by hand, in order, all or none."""
    with context.store.write() as connection:
        source_id = sources.ensure_source(connection, source)
        receipts = receive(context, connection, source_id, readings, by=by, again=again)
        if dry_run:
            connection.rollback()
    return receipts


def receive(
    context: Context,
    connection: Connection,
    source_id: int,
    readings: Sequence[Reading],
    *,
    by: str | None = None,
    again: bool = False,
) -> list[Receipt]:
    """Store readings in order. `by` is the person who sent them, if they were not polled.

    With `again`, a reading is a new delivery even if the source has said just that before.
    """
    if not readings:
        return []
    arrival, rows, zeros = _prepare(context, connection, source_id, readings, by)
    apart = set() if again else mark_repeats(arrival)
    is_repeat = np.array(arrival.is_repeat)
    to_examine = set(range(len(readings)))
    if len(readings) > 1:
        to_examine = readings_to_examine(arrival, rows.where(~is_repeat[rows.origin]))
    apart |= (to_examine | set(zeros.origin.tolist())) - set(np.flatnonzero(is_repeat).tolist())

    # Readings that look sound are stored together, which is much faster than one by one.
    begin = 0
    while begin < len(readings):
        end = min((place for place in apart if place >= begin), default=len(readings))
        _take_together(arrival, rows, begin, end)
        if end < len(readings) and is_repeat[end]:
            _take_together(arrival, rows, end, end + 1)
        elif end < len(readings):
            held = _take_alone(arrival, rows.where(rows.origin == end), zeros[zeros.origin == end])
            apart |= _next_readings(rows, end, held, is_repeat)
        begin = end + 1
    explain_repeats(arrival)
    return arrival.receipts


def _prepare(
    context: Context,
    connection: Connection,
    source_id: int,
    readings: Sequence[Reading],
    by: str | None,
) -> tuple[Arrival, Values, Values]:
    """The arrival, its prices, and the rows of those readings whose every settle is zero."""
    tables = [
        _zeros_as_prices(each) if each.prices.is_empty() else each.prices for each in readings
    ]
    table, lengths = pl.concat(tables), [each.height for each in tables]
    names = table["market"].unique().to_list()
    known = markets.ensure_markets(connection, names)
    ids = {name: known[name.casefold()].id for name in names}
    table = table.with_columns(pl.col("market").replace_strict(ids, return_dtype=pl.Int64))
    rows = arriving_values(table, lengths, source_id)
    sums = np.zeros(len(readings), np.uint64)
    np.add.at(sums, rows.origin, fingerprints(rows))
    arrival = Arrival(
        connection,
        context.settings,
        context.clock(),
        source_id,
        source_names(connection)[source_id],
        by,
        readings,
        digests=[f"{total:016x}" for total in sums.tolist()],
        is_repeat=[False] * len(readings),
        receipts=[
            Receipt(each.name, each.prices["market"].n_unique(), skipped=dict(each.skipped))
            for each in readings
        ],
        expiries=expiries.arriving_expiries(table, lengths),
        market_ids=ids,
        names={market.id: market.name for market in known.values()},
        last_days={m.id: m.last_day for m in known.values() if m.last_day is not None},
    )
    is_zero = np.array([each.prices.is_empty() for each in readings])[rows.origin]
    return arrival, rows.where(~is_zero), rows[is_zero]


def _zeros_as_prices(reading: Reading) -> pl.DataFrame:
    if reading.zeros is None:
        return reading.prices
    filled = reading.zeros.unique().with_columns(
        settle=0.0, final=False, expiry=None, is_settle=True
    )
    return filled.select(reading.prices.columns).cast(reading.prices.schema)


def _take_together(arrival: Arrival, rows: Values, begin: int, end: int) -> None:
    if begin < end:
        rows = rows.where((rows.origin >= begin) & (rows.origin < end))
        recording.accept(arrival, rows, arrival.read_overlapping(rows), arrival.expiries)


def _take_alone(arrival: Arrival, rows: Values, zeros: Values) -> Values:
    """Examine one reading and store it. Returns the rows that were kept out of force."""
    if not len(rows):
        _hold_zeros(arrival, zeros)
        return rows
    stored = arrival.read_nearby(rows)
    sound, parts = _sort_out(arrival, rows, stored)
    is_whole = len(sound) == len(rows)
    recording.accept(
        arrival, sound, stored, arrival.expiries if is_whole else _expiries_of(arrival, sound)
    )
    for part, fault in parts:
        if fault.state == ACCEPTED:
            recording.accept(arrival, part, stored, _expiries_of(arrival, part), fault)
        else:
            recording.set_aside(arrival, part, fault, _expiries_of(arrival, part))
    return rows[:0] if is_whole else rows[~np.isin(rows.key, sound.key)]


def _sort_out(
    arrival: Arrival, rows: Values, stored: Values
) -> tuple[Values, list[tuple[Values, FaultyRows]]]:
    """A reading's sound rows, and its faulty parts apart from those that have come before."""
    faults = find_faults(arrival, rows, stored) if len(rows) else []
    if not faults:
        return rows, []
    is_faulty: Flags = np.logical_or.reduce([fault.rows for fault in faults])
    is_known = is_faulty.copy()
    is_known[is_faulty] = _was_kept_out(arrival, rows[is_faulty])
    if is_known.any():
        # Without the days of an earlier incident, the days after them get their turn.
        return _sort_out(arrival, rows[~is_known], stored)
    return rows[~is_faulty], [(rows[fault.rows], fault) for fault in faults]


def _hold_zeros(arrival: Arrival, zeros: Values) -> None:
    """Some products always settle at zero, so only markets that have had prices are missed."""
    missed = zeros.first_days().keys() & arrival.last_days.keys()
    if missed:
        reason = (
            f"Every settle is zero, so {named(missed, arrival.names)} got no price for"
            f" {to_date(zeros.day.max())}."
        )
        fault = FaultyRows("zeros", reason, np.ones(len(zeros), np.bool_))
        recording.set_aside(arrival, zeros, fault, Expiries.unknown(0))


def _was_kept_out(arrival: Arrival, part: Values) -> Flags:
    """Which faulty rows an earlier incident already has. A feed that looks back repeats them."""
    connection, is_known = arrival.connection, np.zeros(len(part), np.bool_)
    span = int(part.day.min()), int(part.day.max())
    for each in deliveries.kept_out(connection, arrival.source_id, *span):
        origins = deliveries.origins_of(connection, each.id)
        earlier = values_of(connection, prices.read_by_origin(connection, origins))
        is_same = (
            look_up(earlier.key, earlier.settle, part.key, np.nan) == part.settle
        ) & ~is_known
        if is_same.any():
            receipt = arrival.receipts[part.origin[0]]
            receipt.skip(f"kept out before, as delivery {each.id}", int(is_same.sum()))
            is_known |= is_same
    return is_known


def _expiries_of(arrival: Arrival, rows: Values) -> Expiries:
    given = arrival.expiries
    return given[np.isin(expiries.keys_of(given), contract_keys(rows.market, rows.contract))]


def _next_readings(rows: Values, place: int, held: Values, is_repeat: Flags) -> set[int]:
    """The next reading of each held market, whose first look was against prices not in force."""
    if not len(held):
        return set()
    later = rows[
        (rows.origin > place) & np.isin(rows.market, held.market) & ~is_repeat[rows.origin]
    ]
    later = later[np.lexsort((later.origin, later.market))]
    return set(later.origin[first_of_each(later.market)].tolist())

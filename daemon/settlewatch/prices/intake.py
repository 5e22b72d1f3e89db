"""Compare what a source delivered with what it said before, and store what is new."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

import numpy as np
import polars as pl
from sqlalchemy import Connection

from settlewatch.context import Context
from settlewatch.contracts import NO_CONTRACT
from settlewatch.feeds.reading import Reading
from settlewatch.prices.in_force import origins
from settlewatch.prices.keys import contract_keys, keys_of, look_up, price_keys
from settlewatch.series.panel import Flags, Indexes
from settlewatch.series.runs import ends_run, offsets_of, same_as_previous
from settlewatch.settings.schema import INBOX
from settlewatch.store import markets, prices, sources
from settlewatch.store.bulk import Records, records_of
from settlewatch.store.database import raise_version
from settlewatch.store.markets import Market

_NEW, _UNCHANGED, _REVISED, _LATE, _OUTDATED, _UNNAMED = _FATES = range(6)
_SKIPPED = {
    _LATE: "preliminary, and the final settle is already here",
    _OUTDATED: "loaded from this file before, and revised since",
    _UNNAMED: "no contract, where that day's prices have one (name it with --contract)",
}


@dataclass(frozen=True)
class Receipt:
    """What became of one file's rows."""

    file: str
    markets: int
    new: int
    unchanged: int
    revised: int
    skipped: dict[str, int]


@dataclass(frozen=True)
class _Arrivals:
    """The rows of several readings, sorted by price and then by arrival."""

    keys: Indexes
    rows: Records
    """market_id, day, contract, settle and delivery_id."""
    reading: Indexes
    final: Flags


def ingest(
    context: Context, readings: Sequence[Reading], source: str = INBOX, *, dry_run: bool = False
) -> list[Receipt]:
    """Store the readings, in order, all or none."""
    with context.store.write() as connection:
        source_id = sources.ensure_source(connection, source)
        receipts = take_in(connection, source_id, readings, context.clock())
        if dry_run:
            connection.rollback()
    return receipts


def take_in(
    connection: Connection, source_id: int, readings: Sequence[Reading], now: datetime
) -> list[Receipt]:
    if not readings:
        return []
    table = pl.concat([reading.prices for reading in readings])
    names = table["market"].unique().to_list()
    known = markets.ensure_markets(connection, names)
    ids = {name: known[name.casefold()].id for name in names}
    table = table.with_columns(pl.col("market").replace_strict(ids, return_dtype=pl.Int64))
    lengths = np.array([reading.prices.height for reading in readings])

    arrivals = _sorted(table, lengths)
    replayed = _deliver(connection, source_id, readings, arrivals, now)
    stored = _overlapping(connection, arrivals.rows, list(known.values()))
    fate, is_stored = _compare(arrivals, replayed, *_said_before(connection, source_id, stored))
    is_unnamed = _lack_contract(arrivals.rows, stored) & (fate == _NEW)
    fate[is_unnamed], is_stored[is_unnamed] = _UNNAMED, False
    _store(connection, arrivals.rows if is_stored.all() else arrivals.rows[is_stored])
    fresh = table.filter(np.repeat(~replayed, lengths)) if replayed.any() else table
    _learn_expiries(connection, fresh)

    kinds = len(_FATES)
    counts = np.bincount(arrivals.reading * kinds + fate, minlength=kinds * len(readings))
    counts = counts.reshape(-1, kinds)
    return [_receipt(*pair) for pair in zip(readings, counts.tolist(), strict=True)]


def _sorted(table: pl.DataFrame, lengths: Indexes) -> _Arrivals:
    market, day, contract, settle, final = (
        table[name].to_numpy() for name in ("market", "day", "contract", "settle", "final")
    )
    keys = price_keys(market, day, contract)
    order = np.argsort(keys, kind="stable")
    rows = records_of(
        market_id=market[order],
        day=day[order],
        contract=contract[order],
        settle=settle[order],
        delivery_id=0,
    )
    reading = np.searchsorted(offsets_of(lengths), order, side="right") - 1
    return _Arrivals(keys[order], rows, reading, final[order])


def _deliver(
    connection: Connection,
    source_id: int,
    readings: Sequence[Reading],
    arrivals: _Arrivals,
    now: datetime,
) -> Flags:
    """Record the deliveries, and say which readings repeat what their file held last time.

    Loading an old file again must not undo the revisions that came after it.
    """
    names = [reading.path or reading.name for reading in readings]
    held = prices.last_digests(connection, source_id, set(names))
    replayed = np.zeros(len(readings), np.bool_)
    digests = _digests(arrivals, len(readings))
    for at, name in enumerate(names):
        replayed[at], held[name] = held.get(name) == digests[at], digests[at]

    part = arrivals.reading * 2 + arrivals.final
    is_new = (np.bincount(part, minlength=2 * len(readings)) > 0) & np.repeat(~replayed, 2)
    files = [
        (names[at // 2], digests[at // 2], bool(at % 2)) for at in np.flatnonzero(is_new).tolist()
    ]
    first = prices.add_deliveries(connection, source_id, files, now)
    arrivals.rows["delivery_id"] = (first - 1 + np.cumsum(is_new))[part]
    return replayed


def _digests(arrivals: _Arrivals, count: int) -> list[str]:
    """A checksum of each reading's prices that ignores their order and the file's layout."""
    mixed = arrivals.keys.astype(np.uint64)
    for column in (arrivals.rows["settle"].view(np.uint64), arrivals.final, np.uint64(0)):
        mixed *= np.uint64(0x9E3779B97F4A7C15)
        mixed ^= mixed >> np.uint64(32)
        mixed += column
    sums = np.zeros(count, np.uint64)
    np.add.at(sums, arrivals.reading, mixed)
    return [f"{total:016x}" for total in sums.tolist()]


def _compare(
    arrivals: _Arrivals, replayed: Flags, old: Records, old_final: Flags
) -> tuple[Indexes, Flags]:
    """What becomes of each arriving row, and whether it has to be stored."""
    count = len(arrivals.keys)
    if not len(old) and not same_as_previous(arrivals.keys).any():
        return np.full(count, _NEW), np.ones(count, np.bool_)

    # With each price's values in order of arrival, a row is judged by the one that then stood.
    keys = np.concatenate((keys_of(old), arrivals.keys))
    order = np.argsort(keys, kind="stable")
    keys, final = keys[order], np.concatenate((old_final, arrivals.final))[order]
    settle = np.concatenate((old["settle"], arrivals.rows["settle"]))[order]
    is_replay = np.concatenate((np.zeros(len(old), np.bool_), replayed[arrivals.reading]))[order]
    first = np.maximum.accumulate(np.where(same_as_previous(keys), 0, np.arange(len(keys))))
    last_final, last_preliminary = (
        _last_before(final & ~is_replay),
        _last_before(~final & ~is_replay),
    )
    has_final, has_preliminary = last_final >= first, last_preliminary >= first
    stood = np.where(has_final, last_final, last_preliminary)
    is_known = has_final | has_preliminary
    is_same = is_known & (settle == settle[stood])
    is_late = has_final & ~final

    fate = np.select(
        [is_same, is_replay, is_late, is_known], [_UNCHANGED, _OUTDATED, _LATE, _REVISED], _NEW
    )
    repeats_late = is_late & has_preliminary & (settle == settle[last_preliminary])
    is_stored = ~is_replay & ~repeats_late & (~is_same | (final & ~has_final))
    arrived = order >= len(old)
    return fate[arrived], is_stored[arrived]


def _last_before(flags: Flags) -> Indexes:
    """For each row, the nearest earlier row whose flag is set, or -1."""
    marked = np.where(flags, np.arange(len(flags)), -1)
    return np.maximum.accumulate(np.concatenate(([-1], marked[:-1])))


def _overlapping(connection: Connection, rows: Records, known: Sequence[Market]) -> Records:
    """The stored values from each market's first arriving day on."""
    last_days = {market.id: market.last_day for market in known}
    overlapping = {
        market: day
        for market, day in _by_market(rows, ~same_as_previous(rows["market_id"])).items()
        if (last := last_days[market]) is not None and day <= last
    }
    return prices.read_prices(connection, overlapping, int(rows["day"].max(initial=0)))


def _lack_contract(rows: Records, stored: Records) -> Flags:
    """Rows with no contract would neither revise nor join a day's prices that have one."""
    lacks: Flags = rows["contract"] == NO_CONTRACT
    if lacks.any():
        named = stored[stored["contract"] != NO_CONTRACT]
        days = price_keys(named["market_id"], named["day"], NO_CONTRACT)
        lacks[lacks] = np.isin(keys_of(rows[lacks]), days)
    return lacks


def _said_before(connection: Connection, source_id: int, old: Records) -> tuple[Records, Flags]:
    """This source's share of the stored values, oldest first, and whether each is final."""
    source, final = origins(connection, old)
    own = np.flatnonzero(source == source_id)
    own = own[np.argsort(old["delivery_id"][own], kind="stable")]
    return old[own], final[own]


def _by_market(rows: Records, chosen: Flags) -> dict[int, int]:
    ids, days = (rows[name][chosen].astype(np.int64).tolist() for name in ("market_id", "day"))
    return dict(zip(ids, days, strict=True))


def _store(connection: Connection, rows: Records) -> None:
    if not len(rows):
        return
    prices.add_prices(connection, rows)
    begins, ends = ~same_as_previous(rows["market_id"]), ends_run(rows["market_id"])
    last_days = _by_market(rows, ends)
    counts = (np.flatnonzero(ends) - np.flatnonzero(begins) + 1).tolist()
    markets.note_prices(connection, dict(zip(last_days, counts, strict=True)), last_days)
    markets.mark_pending(connection, _by_market(rows, begins))
    raise_version(connection)


def _learn_expiries(connection: Connection, table: pl.DataFrame) -> None:
    """An expiry decides between a gap and a roll, so a new one reopens its contract's dates."""
    if table["expiry"].null_count() == table.height:
        return
    told = table.select("market", "contract", "expiry").drop_nulls()
    market, contract, day = told.unique(["market", "contract"], keep="last").to_numpy().T
    stored = prices.read_expiries(connection, set(market.tolist()))
    stored_keys = contract_keys(stored["market_id"], stored["contract"])
    before = look_up(stored_keys, stored["day"], contract_keys(market, contract), np.nan)
    changed = before != day
    if not changed.any():
        return
    contracts = list(zip(market[changed].tolist(), contract[changed].tolist(), strict=True))
    replaced = [contracts[at] for at in np.flatnonzero(~np.isnan(before[changed]))]
    rows = records_of(market_id=market[changed], contract=contract[changed], day=day[changed])
    prices.save_expiries(connection, rows, replaced)
    markets.mark_pending(connection, prices.first_days(connection, contracts))


def _receipt(reading: Reading, counts: list[int]) -> Receipt:
    skipped = {reason: counts[fate] for fate, reason in _SKIPPED.items() if counts[fate]}
    return Receipt(
        reading.name,
        reading.prices["market"].n_unique(),
        counts[_NEW],
        counts[_UNCHANGED],
        counts[_REVISED],
        reading.skipped | skipped,
    )

"""Read just enough of some markets' past to assess each from its own first changed day."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from sqlalchemy import Connection

from settlewatch.assessment.tails import PRICE, SPIKE_INPUT, Tail, Tip
from settlewatch.days import FIRST_DAY
from settlewatch.prices.history import PriceHistory, lay_out
from settlewatch.prices.in_force import KEYED_DISPUTE, InForce, prices_in_force
from settlewatch.prices.keys import (
    contract_keys,
    locate,
    look_up,
    market_of_key,
    price_keys,
)
from settlewatch.series.panel import Indexes
from settlewatch.series.runs import offsets_of
from settlewatch.settings.schema import Settings
from settlewatch.store import figures
from settlewatch.store.bulk import Records
from settlewatch.store.markets import Market, series_of


@dataclass(frozen=True)
class Recent:
    layout: PriceHistory
    tails: Sequence[Tail]
    """For each market; blank where it had none that still holds."""
    fresh: InForce
    """The prices that were read from their table."""
    spike_series: Indexes
    spike_inputs: Records
    """SPIKE_INPUT records of assessed dates and their series in the track, sorted by both."""


def read_recent(
    connection: Connection,
    settings: Settings,
    markets: Sequence[Market],
    from_days: Mapping[int, int],
) -> Recent:
    stored = map(Tail._make, figures.read_tails(connection, from_days))
    usable = {tail.market_id: tail for tail in stored if tail.through < from_days[tail.market_id]}

    def read_fresh() -> InForce:
        since = {id_: day if id_ in usable else FIRST_DAY for id_, day in from_days.items()}
        return prices_in_force(connection, settings, since)

    fresh = read_fresh()
    if woken := _woken(list(usable.values()), fresh):
        usable = {id_: tail for id_, tail in usable.items() if id_ not in woken}
        fresh = read_fresh()
    found = {row[0]: Tip._make(row) for row in figures.read_tips(connection, usable)}
    tails = [usable.get(market.id) or Tail(market.id) for market in markets]
    tips = [found.get(market.id) or Tip(market.id) for market in markets]
    starts = np.array([from_days[market.id] for market in markets])

    offsets, rows = _prices(tails, tips, starts, fresh)
    columns = rows["day"].copy(), rows["contract"].copy(), rows["settle"].copy()
    disputes = np.concatenate((_kept_disputes(tails, tips, starts), fresh.disputes))
    layout = lay_out(connection, settings, markets, offsets, columns, disputes, fresh.checks)
    from_tables = [m for m, day in from_days.items() if m not in usable and day > FIRST_DAY]
    return Recent(
        layout, tails, fresh, *_spike_inputs(connection, layout, tails, tips, from_tables)
    )


def _woken(tails: Sequence[Tail], fresh: InForce) -> set[int]:
    """The markets in which a dormant contract has a price again."""
    dormant = [
        contract_keys(tail.market_id, np.frombuffer(tail.dormant, "<i4"))
        for tail in tails
        if tail.dormant
    ]
    if not dormant:
        return set()
    traded = contract_keys(fresh.rows["market_id"], fresh.rows["contract"])
    return set(fresh.rows["market_id"][np.isin(traded, np.concatenate(dormant))].astype(int))


def _prices(
    tails: Sequence[Tail], tips: Sequence[Tip], starts: Indexes, fresh: InForce
) -> tuple[Indexes, Records]:
    """Each market's tail, its tip up to its first changed day, and its fresh prices."""
    size, count = PRICE.itemsize, len(tails)
    owners = np.repeat(np.arange(count), [len(tip.prices) // size for tip in tips])
    days = np.frombuffer(b"".join(tip.prices for tip in tips), PRICE)["day"]
    kept = np.bincount(owners[days < starts[owners]], minlength=count) * size

    new = np.empty(len(fresh.rows), PRICE)
    for name in ("day", "contract", "settle"):
        new[name] = fresh.rows[name]
    firsts = fresh.rows["market_id"].searchsorted([tail.market_id for tail in tails])
    data, edges = new.view(np.uint8).data, (np.append(firsts, len(new)) * size).tolist()
    pieces = [
        piece
        for at, (tail, tip, length) in enumerate(zip(tails, tips, kept.tolist(), strict=True))
        for piece in (tail.prices, tip.prices[:length], data[edges[at] : edges[at + 1]])
    ]
    lengths = np.fromiter(map(len, pieces), np.int64).reshape(-1, 3).sum(axis=1) // size
    return offsets_of(lengths), np.frombuffer(b"".join(pieces), PRICE)


def _kept_disputes(tails: Sequence[Tail], tips: Sequence[Tip], starts: Indexes) -> Records:
    pieces = [tail.disputes for tail in tails] + [tip.disputes for tip in tips]
    stored = np.frombuffer(b"".join(pieces), KEYED_DISPUTE)
    ids = np.array([tail.market_id for tail in tails])
    first_fresh = price_keys(ids, starts, 0)[ids.searchsorted(market_of_key(stored["key"]))]
    return np.asarray(stored[stored["key"] < first_fresh])


def _spike_inputs(
    connection: Connection,
    layout: PriceHistory,
    tails: Sequence[Tail],
    tips: Sequence[Tip],
    from_tables: Sequence[int],
) -> tuple[Indexes, Records]:
    pieces = [piece for pair in zip(tails, tips, strict=True) for piece in pair]
    counts = [len(piece.spike_inputs) // SPIKE_INPUT.itemsize for piece in pieces]
    owners, read = _read_spike_inputs(connection, from_tables)
    owners = np.concatenate((np.repeat([piece.market_id for piece in pieces], counts), owners))
    data = b"".join([*(piece.spike_inputs for piece in pieces), read.data])
    inputs = np.frombuffer(data, SPIKE_INPUT)

    watched = contract_keys(layout.market_ids, layout.track.follows)
    series, found = locate(watched, contract_keys(owners, inputs["follows"]))
    order = np.flatnonzero(found)
    order = order[np.argsort(series[order], kind="stable")]
    return series[order], inputs.take(order)


def _read_spike_inputs(
    connection: Connection, market_ids: Sequence[int]
) -> tuple[Indexes, Records]:
    """The whole history of these markets' series, and the market of each record."""
    known = series_of(connection, market_ids)
    stored = figures.read_spike_inputs(connection, known["id"].astype(np.int64))
    whose = look_up(known["id"], np.arange(len(known)), stored["series_id"], 0).astype(np.int64)
    inputs = np.empty(len(stored), SPIKE_INPUT)
    inputs["follows"] = known["follows"][whose]
    for name in ("day", "window_loss", "rms_change", "spike_open"):
        inputs[name] = stored[name]
    return known["market_id"][whose].astype(np.int64), inputs

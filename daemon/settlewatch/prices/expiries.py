"""Expiries as deliveries give them. The newest accepted delivery's word counts.

One that only repeats that word is not stored again. It is kept, packed, with its delivery, and
stored once a change of state would otherwise lose it.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from sqlalchemy import Connection

from settlewatch.columns import Flags, Indexes
from settlewatch.prices.keys import contract_keys, look_up
from settlewatch.series.runs import ends_run, same_as_previous
from settlewatch.store import deliveries, markets, prices
from settlewatch.store.deliveries import Delivery, Origin
from settlewatch.store.prices import Expiries

if TYPE_CHECKING:
    import polars as pl


def arriving_expiries(table: "pl.DataFrame", lengths: list[int]) -> Expiries:
    """Each reading's last word on each contract, sorted by contract and then by reading."""
    if table["expiry"].null_count() == table.height:
        return Expiries.unknown(0)
    place = np.repeat(np.arange(len(lengths)), lengths)
    key = ["market", "contract", "place"]
    given = table.with_columns(place=place).select(*key, "expiry").drop_nulls()
    given = given.unique(key, keep="last").sort(key)
    return Expiries(*(column.to_numpy() for column in given))


def keys_of(rows: Expiries) -> Indexes:
    return contract_keys(rows.market_id, rows.contract)


def packed(rows: Expiries) -> bytes:
    return deliveries.pack(np.concatenate((rows.market_id, rows.contract, rows.day)))


def learn(connection: Connection, given: Expiries) -> None:
    """Store what accepted deliveries say anew, sorted by contract and then by delivery."""
    if not len(given):
        return
    known, keys = prices.expiries_in_force(connection, np.unique(given.market_id)), keys_of(given)
    stored = look_up(keys_of(known), known.day, keys, np.nan)
    before = np.where(same_as_previous(keys), np.roll(given.day, 1), stored)
    prices.add_expiries(connection, given[given.day != before])
    _reopen(connection, given[ends_run(keys) & (given.day != stored)])


@contextmanager
def following(connection: Connection, delivery: Delivery, first: Origin) -> Iterator[None]:
    """Keep the expiries right while the delivery goes into force or out of it."""
    own = _unpacked(first)
    if not len(own):
        yield
        return
    ids, keys = np.unique(own.market_id), keys_of(own)
    stored, unheard = prices.every_expiry(connection, ids), keys
    missing = [own[~_is_stored(own, stored)]]
    for origin in deliveries.later_with_expiries(connection, delivery):
        later = _unpacked(origin)
        later = later[np.isin(keys_of(later), unheard)]
        missing.append(later[~_is_stored(later, stored)])
        unheard = np.setdiff1d(unheard, keys_of(later))
        if not len(unheard):
            break
    prices.add_expiries(connection, Expiries.joined(missing))
    before = prices.expiries_in_force(connection, ids)
    yield
    after = prices.expiries_in_force(connection, ids)
    old, new = (look_up(keys_of(each), each.day, keys, np.inf) for each in (before, after))
    _reopen(connection, own[old != new])


def given_by(given: Expiries, numbers: Indexes) -> Expiries:
    """With each reading's place replaced by its delivery's id, and without those that have none."""
    renumbered = replace(given, delivery_id=numbers[given.delivery_id])
    return renumbered[renumbered.delivery_id > 0]


def _unpacked(origin: Origin) -> Expiries:
    market, contract, day = deliveries.unpack(origin.expiries).reshape(3, -1)
    return Expiries.unknown(
        len(market), market_id=market, contract=contract, delivery_id=origin.number, day=day
    )


def _is_stored(rows: Expiries, stored: Expiries) -> Flags:
    return np.isin(
        keys_of(rows), keys_of(stored[np.isin(stored.delivery_id, rows.delivery_id[:1])])
    )


def _reopen(connection: Connection, changed: Expiries) -> None:
    """An expiry decides between a gap and a roll, so a new one reopens its contract's dates."""
    if len(changed):
        contracts = list(zip(changed.market_id.tolist(), changed.contract.tolist(), strict=True))
        markets.mark_pending(connection, prices.first_days(connection, contracts))

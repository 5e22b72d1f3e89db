"""Each market's witnesses, and the doubts that were last published about its prices."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sqlalchemy import Connection, delete, insert, select, update

from settlewatch.columns import Columns, Flags, Indexes
from settlewatch.store import bulk
from settlewatch.store.bulk import Records, among
from settlewatch.store.tables.evidence import doubts, witness_choice, witnesses


class WitnessChoice(NamedTuple):
    number: int = 0
    """It rises with each choice, and is 0 before the first."""
    anchor: int | None = None
    """The last day whose prices made the choice; None if one of those has changed since."""


@dataclass(frozen=True)
class WitnessRows(Columns):
    market_id: Indexes
    place: Indexes
    witness_id: Indexes
    is_lagged: Flags


def read_choice(connection: Connection) -> WitnessChoice:
    row = connection.execute(select(witness_choice)).first()
    return WitnessChoice(*row) if row else WitnessChoice()


def outdate_choice(connection: Connection) -> None:
    connection.execute(update(witness_choice).values(anchor=None))


def read_witnesses(connection: Connection) -> WitnessRows:
    query = select(witnesses).order_by(*witnesses.primary_key)
    return bulk.read_columns(connection, query, WitnessRows)


def replace_witnesses(
    connection: Connection, market_ids: Indexes, rows: WitnessRows, choice: WitnessChoice
) -> None:
    bulk.delete_rows(connection, witnesses, market_ids)
    bulk.insert_records(connection, witnesses, bulk.as_records(rows))
    connection.execute(delete(witness_choice))
    connection.execute(insert(witness_choice).values(choice._asdict()))


def read_doubts(connection: Connection, market_ids: Iterable[int] | None) -> Records:
    query = select(doubts).order_by(*doubts.primary_key)
    if market_ids is not None:
        query = query.where(among(connection, doubts.c.market, market_ids))
    return bulk.read_records(connection, query)


def replace_doubts(connection: Connection, market_ids: Sequence[int], rows: Records) -> None:
    bulk.delete_rows(connection, doubts, market_ids)
    bulk.insert_records(connection, doubts, rows)

"""Reading and writing the two large tables, whose key begins with a 32-day period.

Keyed by market first, a new day would touch a page for every market. Keyed by day first, one
market's history would touch a page for every day. Periods keep both short.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from sqlalchemy import ColumnElement, Connection, Table, and_, func, select

from settlewatch.days import LAST_DAY
from settlewatch.store.bulk import Records, among, insert_records, read_records, record_type

PERIOD_DAYS = 32


def spans_of(
    connection: Connection, table: Table, from_days: Mapping[int, int], until: int = LAST_DAY
) -> Iterator[ColumnElement[bool]]:
    """Conditions that together select each owner's rows from its own day on, by the key.

    An owner is a market or a series: the key's second column.
    """
    if not from_days:
        return
    period, owner, day = list(table.primary_key)[:3]
    ends = select(*(select(end(period)).scalar_subquery() for end in (func.min, func.max)))
    first, last = connection.execute(ends).one()
    owners = defaultdict(list)
    for number, since in from_days.items():
        owners[since].append(number)
    for since, numbers in owners.items() if first is not None else ():
        periods = range(max(first, since // PERIOD_DAYS), min(last, until // PERIOD_DAYS) + 1)
        yield and_(
            among(connection, period, periods),
            among(connection, owner, numbers),
            day.between(since, until),
        )


def read_spans(
    connection: Connection,
    table: Table,
    from_days: Mapping[int, int],
    until: int = LAST_DAY,
    names: tuple[str, ...] | None = None,
) -> Records:
    """Each owner's rows from its own day on, oldest first but otherwise in no set order."""
    names = names or tuple(table.c.keys()[1:])
    query = select(*(table.c[name] for name in names))
    parts = [
        read_records(connection, query.where(span).order_by(*table.primary_key)).view(np.float64)
        for span in spans_of(connection, table, from_days, until)
    ]
    return np.concatenate(parts or [np.empty(0)]).view(record_type(*names))


def insert_by_period(connection: Connection, table: Table, rows: Records, **more: Any) -> None:
    """In the key's order, if the rows come by owner and day. `more` are further columns."""
    names = rows.dtype.names or ()
    period = rows["day"].astype(np.int32) // PERIOD_DAYS
    order = np.argsort(period.astype(np.int16), kind="stable")  # a radix sort, at this width
    matrix = np.empty((len(rows), len(names) + 1 + len(more)))
    matrix[:, : len(names)] = rows.view(np.float64).reshape(-1, len(names)).take(order, axis=0)
    for at, column in enumerate((period, *more.values()), len(names)):
        matrix[:, at] = column[order]
    insert_records(connection, table, matrix.reshape(-1).view(record_type(*names, "period", *more)))

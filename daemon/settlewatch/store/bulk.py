"""Many rows at once, as matrices of floats in which NaN stands for NULL."""

import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from functools import partial
from itertools import chain
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import (
    ColumnElement,
    Connection,
    Integer,
    Select,
    Subquery,
    Table,
    Text,
    any_,
    cast,
    delete,
    func,
    literal,
    select,
)
from sqlalchemy.types import ARRAY, JSON

from settlewatch.columns import UNKNOWN, Columns

Records = NDArray[np.void]
"""Rows as they cross the driver. Outside the store they are `Columns`."""

T = TypeVar("T", bound=Columns)

_ROWS_A_FETCH = 2000
_ROWS_A_STATEMENT = 250
_ROWS_A_COPY = 500_000


def record_type(*names: str) -> np.dtype[np.void]:
    return np.dtype([(name, "<f8") for name in names])


def records_of(**columns: Any) -> Records:
    """Columns of equal length, or scalars, as one array of records."""
    matrix = np.column_stack(np.broadcast_arrays(*columns.values())).astype(np.float64, copy=False)
    return np.ascontiguousarray(matrix).reshape(-1).view(record_type(*columns))


def read_records(connection: Connection, query: Select[*tuple[Any, ...]]) -> Records:
    """The rows of an all-numeric query, straight from the driver's cursor."""
    with connection.execute(query) as result:
        cursor: Any = result.cursor
        batches = iter(partial(cursor.fetchmany, _ROWS_A_FETCH), [])
        values = np.fromiter(chain.from_iterable(chain.from_iterable(batches)), np.float64)
    return values.view(record_type(*query.selected_columns.keys()))


def read_columns(connection: Connection, query: Select[*tuple[Any, ...]], kind: type[T]) -> T:
    """The rows of an all-numeric query whose columns are named as the fields of `kind`."""
    return as_columns(read_records(connection, query), kind)


def as_columns(records: Records, kind: type[T]) -> T:
    """NULL becomes NaN, UNKNOWN or false, by the type of its column."""
    columns: dict[str, Any] = {}
    for name, value_type in kind.column_types().items():
        values = records[name]
        if value_type is np.bool_:
            values = values > 0
        elif value_type is not np.float64:
            values = np.fmax(values, UNKNOWN)
        columns[name] = values.astype(value_type)
    return kind(**columns)


def as_records(rows: Columns, **more: Any) -> Records:
    """For `insert_records`, which stores NaN and UNKNOWN as NULL. `more` are further columns."""
    return records_of(
        **{
            name: np.where(column == UNKNOWN, np.nan, column)
            if column.dtype.kind == "i"
            else column
            for name, column in rows.by_name().items()
        },
        **more,
    )


def insert_records(connection: Connection, table: Table, records: Records) -> None:
    names = records.dtype.names or ()
    matrix = np.ascontiguousarray(records).view(np.float64).reshape(-1, len(names))
    if len(matrix):
        write = _insert if connection.dialect.name == "sqlite" else _copy
        write(connection, table, names, matrix)


def delete_rows(connection: Connection, table: Table, ids: Iterable[int]) -> None:
    connection.execute(delete(table).where(among(connection, table.c[0], ids)))


def pairs(connection: Connection, values: Mapping[int, int | None]) -> Subquery:
    """A mapping as a table of `id` and `value`, sent as one parameter however long it is."""
    document = literal(json.dumps(values), Text)
    if connection.dialect.name == "sqlite":
        each = func.json_each(document).table_valued("key", "value")
    else:
        each = func.json_each_text(cast(document, JSON)).table_valued("key", "value")
    return select(
        cast(each.c.key, Integer).label("id"), cast(each.c.value, Integer).label("value")
    ).subquery()


def among(
    connection: Connection, column: ColumnElement[Any], values: Iterable[int] | Iterable[str]
) -> ColumnElement[bool]:
    """`column IN values`, free of the drivers' limit on parameters."""
    listed = values.tolist() if isinstance(values, np.ndarray) else list(values)
    if connection.dialect.name == "sqlite":
        each = func.json_each(json.dumps(listed, ensure_ascii=False)).table_valued("value")
        return column.in_(select(each.c.value))
    return column == any_(literal(listed, ARRAY(column.type)))


def driver_cursor(connection: Connection) -> Any:
    return closing(connection.connection.cursor())


def _insert(
    connection: Connection, table: Table, names: Sequence[str], matrix: NDArray[np.float64]
) -> None:
    """SQLite stores NaN as NULL, and a whole float in an integer column as an integer."""
    head = f"INSERT INTO {table.name} ({','.join(names)}) VALUES "
    row = f"({','.join('?' * len(names))})"
    whole = len(matrix) - len(matrix) % _ROWS_A_STATEMENT
    batches = matrix[:whole].reshape(-1, _ROWS_A_STATEMENT * len(names))
    with driver_cursor(connection) as cursor:
        if whole:
            many = head + ",".join([row] * _ROWS_A_STATEMENT)
            cursor.executemany(many, (batch.tolist() for batch in batches))
        cursor.executemany(head + row, matrix[whole:].tolist())


def _copy(
    connection: Connection, table: Table, names: Sequence[str], matrix: NDArray[np.float64]
) -> None:
    import polars as pl

    whole = pl.col([name for name in names if isinstance(table.c[name].type, Integer)])
    statement = f"COPY {table.name} ({','.join(names)}) FROM STDIN (FORMAT CSV)"
    with driver_cursor(connection) as cursor, cursor.copy(statement) as copy:
        for begin in range(0, len(matrix), _ROWS_A_COPY):
            frame = pl.DataFrame(matrix[begin : begin + _ROWS_A_COPY], list(names), orient="row")
            frame = frame.fill_nan(None).with_columns(whole.cast(pl.Int64))
            copy.write(frame.write_csv(include_header=False))

"""Cells as text, and columns that hold each distinct text once so that it is parsed once."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta
from decimal import Decimal
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import DTypeLike, NDArray

Mask = NDArray[np.bool_]
Ints = NDArray[np.integer[Any]]
Floats = NDArray[np.float64]

# Below this many cells plain Python beats the fixed cost of a Polars query.
SMALL = 1_000

# From this hour on, a time may belong to the next trade date, so it is kept beside its date.
NOON = 12
# In UTC, from Sydney's summer to Shanghai.
_MIDNIGHTS_IN_ASIA = frozenset(map(time, range(13, 17)))


def cell_text(value: object) -> str:
    """A typed value as text. A number gets an exponent, so its point is never in doubt."""
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, float | Decimal):
        text = repr(float(value)).removesuffix(".0")
        return f"{text}e0" if "." in text and "e" not in text else text
    if isinstance(value, datetime):
        return _moment_text(value)
    return "" if value is None else str(value)


def _moment_text(moment: datetime) -> str:
    """The date, and the time too where that may belong to the next trade date.

    A database shows each time in its own zone, in which another zone's midnight is the day before.
    """
    if (moment.utcoffset() or timedelta()) < timedelta():
        utc = moment.astimezone(UTC)
        if utc.time() == time.min:
            return utc.date().isoformat()
        if utc.time() in _MIDNIGHTS_IN_ASIA:
            moment = utc
    return moment.isoformat(" ", "seconds") if moment.hour >= NOON else moment.date().isoformat()


@dataclass(frozen=True)
class TextColumn:
    """A column of text whose row `i` holds `values[codes[i]]`. Every value is used."""

    values: list[str]
    codes: Ints

    @classmethod
    def of(cls, cells: pl.Series) -> Self:
        if len(cells) < SMALL:
            return cls.of_texts(map(cell_text, cells.to_list()))
        if cells.dtype != pl.String:
            distinct = cells.unique(maintain_order=True)
            codes = cells.replace_strict(distinct, np.arange(len(distinct)))
        else:
            cells = cells.fill_null("")
            distinct = cells.unique(maintain_order=True)
            codes = cells.cast(pl.Enum(distinct)).to_physical()
        return cls([cell_text(value) for value in distinct.to_list()], codes.to_numpy())

    @classmethod
    def of_texts(cls, texts: Iterable[str]) -> Self:
        index: dict[str, int] = {}
        codes = [index.setdefault(text, len(index)) for text in texts]
        return cls(list(index), np.array(codes, np.int32))

    def take(self, rows: Mask | Ints) -> Self:
        codes = self.codes[rows]
        used = np.zeros(len(self.values), bool)
        used[codes] = True
        if used.all():
            return type(self)(self.values, codes)
        values = [self.values[code] for code in np.flatnonzero(used).tolist()]
        return type(self)(values, (np.cumsum(used, dtype=np.int32) - 1)[codes])

    def per_row(self, per_value: Iterable[object], dtype: DTypeLike) -> NDArray[Any]:
        """Turn a result for each of `values` into a result for each row."""
        return np.fromiter(per_value, dtype, len(self.values)).take(self.codes)

    def where(self, test: Callable[[str], object]) -> Mask:
        return self.per_row((bool(test(value)) for value in self.values), bool)

    def text(self, row: int) -> str:
        return self.values[int(self.codes[row])]

    def paired(self, other: "TextColumn", join: Callable[[str, str], str]) -> Self:
        """The column of `join` applied to both cells of each row."""
        width = len(other.values)
        pairs, codes = np.unique(
            self.codes.astype(np.int64) * width + other.codes, return_inverse=True
        )
        values = [join(self.values[p // width], other.values[p % width]) for p in pairs.tolist()]
        return type(self)(values, codes)

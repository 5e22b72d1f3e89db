"""Tables in memory, as dataclasses whose fields are arrays of one length."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indexes = NDArray[np.int64]
Codes = NDArray[np.int32]
Flags = NDArray[np.bool_]

UNKNOWN = -(2**31)
"""What NaN is to a column of floats, this is to one of whole numbers."""


@dataclass(frozen=True)
class Columns:
    """A subclass declares its columns as fields. Indexing it selects rows of them all."""

    def __len__(self) -> int:
        return len(getattr(self, next(iter(self.__dataclass_fields__))))

    def __getitem__(self, rows: NDArray[Any] | slice | list[int]) -> Self:
        return type(self)(**{name: column[rows] for name, column in self.by_name().items()})

    def by_name(self) -> dict[str, NDArray[Any]]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    @classmethod
    def column_types(cls) -> dict[str, type[np.generic]]:
        """The type of each column's values, as its annotation gives it."""
        fields = cls.__dataclass_fields__
        return {name: _VALUE_TYPES[field.type] for name, field in fields.items()}

    @classmethod
    def unknown(cls, count: int, **known: Any) -> Self:
        """Rows in which all but the `known` columns are NaN, UNKNOWN or false."""
        columns: dict[str, Any] = {
            name: np.full(count, known.get(name, _BLANKS[kind]), kind)
            for name, kind in cls.column_types().items()
        }
        return cls(**columns)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """The rows of all the parts, in order."""
        if len(parts) == 1:
            return parts[0]
        if not parts:
            return cls.unknown(0)
        names = cls.__dataclass_fields__
        return cls(**{name: np.concatenate([getattr(p, name) for p in parts]) for name in names})


_VALUE_TYPES: dict[Any, type[np.generic]] = {
    Floats: np.float64,
    Indexes: np.int64,
    Codes: np.int32,
    Flags: np.bool_,
}
_BLANKS: dict[Any, Any] = {
    np.float64: np.nan,
    np.int64: UNKNOWN,
    np.int32: UNKNOWN,
    np.bool_: False,
}

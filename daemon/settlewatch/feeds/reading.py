"""What a reader is told about the markets, and what it hands back."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from settlewatch.settings.feeds import Fraction

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True)
class Quoting:
    """How one market's prices are written."""

    fraction: Fraction | None = None
    allow_zero: bool = False


@dataclass(frozen=True)
class Reading:
    """The prices of one file, response or query.

    `prices` has market (String), contract (Int32), day (Int32), settle (finite Float64), final
    (Boolean) and expiry (Int32 day or null), and is unique on market, contract and day.
    `skipped` counts the rows left out by reason, and `columns` says how each heading was read.
    """

    name: str
    prices: pl.DataFrame
    skipped: dict[str, int]
    columns: dict[str, str]
    path: str | None = None
    """Tells apart two files of one name."""


@dataclass(frozen=True)
class Fetched:
    """One item of a source: its prices, or why it was refused.

    It is not fetched again while `fingerprint` is passed back under `key` and still fits.
    """

    key: str
    fingerprint: str
    reading: Reading | None = None
    error: str | None = None


def printable(name: str) -> str:
    """A file name that can be stored and shown, even if its bytes are not UTF-8."""
    return name if name.isascii() else name.encode(errors="backslashreplace").decode()

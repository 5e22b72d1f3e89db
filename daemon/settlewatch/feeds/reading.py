"""What a reader is told about the markets, and what it hands back."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from settlewatch.errors import FeedError
from settlewatch.settings.feeds import Fraction

if TYPE_CHECKING:
    import polars as pl


class FutureTradeDate(FeedError):
    """A file has a trade date that has not begun, so the same file may be accepted later."""


@dataclass(frozen=True)
class Quoting:
    """How one market's prices are written."""

    fraction: Fraction | None = None
    allow_zero: bool = False


class Product(NamedTuple):
    """What a file says of the product behind a symbol. What it does not say is empty."""

    symbol: str
    id: str = ""
    name: str = ""
    exchange: str = ""

    def differs_from(self, other: Product) -> bool:
        """Whether the two are known to be different products. An id outlasts a change of name."""
        if self.id and other.id:
            return self.id != other.id
        # Vendors cut names short, and an empty text is the start of any other.
        pairs = ((self.name, other.name), (self.exchange, other.exchange))
        texts = (sorted((one.casefold(), two.casefold()), key=len) for one, two in pairs)
        return any(not longer.startswith(shorter) for shorter, longer in texts)

    @property
    def description(self) -> str:
        """The product in words, for a message."""
        return ", ".join(filter(None, (self.name, self.exchange, self.id and f"id {self.id}")))

    @property
    def alias_key(self) -> str:
        """The key under `aliases` that renames this product and no other of its symbol."""
        return f"{self.symbol}@{self.id or self.name or self.exchange}"


@dataclass(frozen=True)
class NextPage:
    """Where a paged reply goes on: at `url`, or at its own address with `query` set.

    With neither, the reply says that it is incomplete but not how to get the rest.
    """

    url: str = ""
    query: dict[str, str] = field(default_factory=dict)
    if_first: bool = False
    """It only counts more records than it holds, as the last of several pages does too."""


@dataclass(frozen=True)
class Reading:
    """The prices of one file, response or query.

    `prices` has market (String), contract (Int32), day (Int32), settle (finite Float64), final
    (Boolean), expiry (Int32 day or null) and is_settle (Boolean: false where the file gives only
    a last trade or a close). It is unique on market, contract and day.
    `skipped` counts the rows left out by reason, and `columns` says how each heading was read.
    """

    name: str
    prices: pl.DataFrame
    skipped: dict[str, int]
    columns: dict[str, str]
    path: str | None = None
    """The file's full path, which tells apart two files of one name."""
    products: dict[str, Product] = field(default_factory=dict)
    """The product of each market whose file describes it, by the name in `prices`."""
    zeros: pl.DataFrame | None = None
    """The market, contract and day of the rows left out for a settle of zero, if any were."""
    next_page: NextPage | None = None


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

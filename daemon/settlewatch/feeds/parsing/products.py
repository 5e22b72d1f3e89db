"""What a file says of the product behind each symbol, since one symbol can stand for two."""

import re
from dataclasses import dataclass

import numpy as np

from settlewatch.feeds.parsing.bad_values import quoted
from settlewatch.feeds.parsing.cells import Ints, TextColumn
from settlewatch.feeds.parsing.contracts import parse_contract
from settlewatch.feeds.parsing.dates import MONTHS
from settlewatch.feeds.parsing.numbers import is_missing
from settlewatch.feeds.parsing.rows import PriceRows
from settlewatch.feeds.reading import Product

_ROLES = ("product_id", "product_name", "hub", "exchange")
_LONGEST_TEXT = 200
_MONTH = re.compile(rf"\b(?:{'|'.join(MONTHS)})[-' ]{{0,2}}\d\d", re.IGNORECASE)


@dataclass(frozen=True)
class RowProducts:
    """Row `i` is a price of `products[codes[i]]`."""

    products: list[Product]
    codes: Ints

    def renamed(self, symbols: TextColumn, aliases: dict[str, str]) -> TextColumn:
        """The symbols, with the market in place of each whose product has an alias of its own."""
        names = [aliases.get(each.alias_key.casefold()) for each in self.products]
        if not any(names):
            return symbols
        pairs = zip(names, self.products, strict=True)
        return TextColumn([name or each.symbol for name, each in pairs], self.codes)

    def by_market(
        self, rows: PriceRows, markets: TextColumn, days: Ints, aliases: dict[str, str]
    ) -> dict[str, Product]:
        """Each market's latest product. A symbol with two products refuses the file.

        A product with an alias of its own is left out: the user has said what market it is.
        """
        count = len(self.products)
        some_row, first, last = (np.full(count, start) for start in (0, days.max(), days.min()))
        some_row[self.codes] = np.arange(len(days))
        np.minimum.at(first, self.codes, days.astype(first.dtype))
        np.maximum.at(last, self.codes, days.astype(last.dtype))
        latest: dict[tuple[str, str], int] = {}
        found = {}
        for at in np.argsort(last, kind="stable").tolist():
            product, market = self.products[at], markets.text(some_row[at])
            if not product.description or product.alias_key.casefold() in aliases:
                continue
            before = latest.get(key := (market, product.symbol.casefold()), at)
            earlier = self.products[before]
            # A name that starts when the other has ended is a new name for the same product.
            renamed = first[at] > last[before] and earlier._replace(name=product.name) == product
            if product.differs_from(earlier) and not renamed:
                raise rows.error(some_row[at], two_products(market, earlier, product))
            latest[key], found[market] = at, product
        return found


def described_products(rows: PriceRows, symbols: TextColumn) -> RowProducts | None:
    """The product of each row, if any column describes it."""
    columns = {role: rows.columns[role] for role in _ROLES if role in rows.columns}
    if not columns:
        return None
    codes = symbols.codes.astype(np.int64)
    for column in columns.values():
        _, firsts, codes = np.unique(
            codes * len(column.values) + column.codes, return_index=True, return_inverse=True
        )
    index: dict[Product, int] = {}
    distinct = [
        index.setdefault(_product(symbols.text(row), columns, row), len(index))
        for row in firsts.tolist()
    ]
    return RowProducts(list(index), np.array(distinct).take(codes))


def two_products(market: str, one: Product, other: Product) -> str:
    """The refusal of a file in which one market's name stands for two products."""
    return (
        f"market {quoted(market)} is both {quoted(one.description)} and "
        f"{quoted(other.description)}; say which market the second is with aliases "
        f"(--alias {other.alias_key + '=MARKET'!r})"
    )


def _product(symbol: str, columns: dict[str, TextColumn], row: int) -> Product:
    texts = (columns[role].text(row) if role in columns else "" for role in _ROLES)
    id, name, hub, exchange = (
        "" if is_missing(text) else " ".join(text[:_LONGEST_TEXT].split()) for text in texts
    )
    if _MONTH.search(name) or parse_contract(name):
        name = ""  # It describes one contract, and so differs from row to row.
    return Product(symbol, id.removesuffix(".0"), ", ".join(filter(None, (name, hub))), exchange)

"""Join a file's tables into one reading that holds each price once."""

from collections import Counter
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from settlewatch.contracts import series_name
from settlewatch.days import to_date
from settlewatch.errors import FeedError
from settlewatch.feeds import limits
from settlewatch.feeds.parsing.cells import SMALL, Floats, Ints, Mask
from settlewatch.feeds.parsing.products import two_products
from settlewatch.feeds.parsing.series_keys import NO_EXPIRY
from settlewatch.feeds.parsing.table_prices import TablePrices
from settlewatch.feeds.reading import Product, Reading


@dataclass(frozen=True)
class _Prices:
    market: Ints
    contract: Ints
    day: Ints
    settle: Floats
    final: Mask
    expiry: Ints
    is_settle: Mask

    def take(self, rows: Mask | Ints) -> Self:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))


def merge(name: str, parts: list[TablePrices]) -> Reading:
    """Join the tables' prices. Two different values for one price refuse the file."""
    limits.check(name, sum(len(part.days) for part in parts), limits.MAX_ROWS, "prices")
    names, markets = _shared_markets(parts)
    prices = _Prices(
        _joined(markets),
        _joined([part.series.contracts for part in parts]),
        _joined([part.days for part in parts]),
        _joined([part.settles for part in parts]),
        _joined([part.final for part in parts]),
        _joined([part.series.expiries for part in parts]),
        _joined([part.is_settle for part in parts]),
    )
    skipped: Counter[str] = sum((part.skipped for part in parts), Counter())
    kept = ~_joined([part.zero for part in parts])
    skipped["zero settle"] = int(np.count_nonzero(~kept))
    zeros = None if kept.all() else _frame(prices.take(~kept), names)["market", "contract", "day"]
    keys = _keys(prices)
    ordered = np.sort(keys)
    if (ordered[1:] == ordered[:-1]).any():
        _drop_repeats(prices, keys, kept, skipped, parts, names)
    columns = {heading: use for part in parts for heading, use in part.columns.items()}
    frame = _frame(prices if kept.all() else prices.take(kept), names)
    products = _products(parts, names)
    return Reading(name, frame, dict(+skipped), columns, products=products, zeros=zeros)


def _products(parts: list[TablePrices], names: list[str]) -> dict[str, Product]:
    spellings = {name.casefold(): name for name in names}
    products: dict[str, Product] = {}
    for part in parts:
        for market, product in part.series.products.items():
            known = products.setdefault(spellings[market.casefold()], product)
            if product.symbol == known.symbol and product.differs_from(known):
                raise FeedError(f"{part.name}: {two_products(market, known, product)}")
    return products


def _joined(arrays: list[NDArray[Any]]) -> NDArray[Any]:
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)


def _shared_markets(parts: list[TablePrices]) -> tuple[list[str], list[Ints]]:
    known: dict[str, tuple[int, str]] = {}
    codes: list[Ints] = []
    for part in parts:
        column = part.series.markets
        shared = [known.setdefault(n.casefold(), (len(known), n))[0] for n in column.values]
        codes.append(column.per_row(shared, np.int32))
    return [name for _, name in known.values()], codes


def _keys(prices: _Prices) -> NDArray[np.int64]:
    """One integer a price. The limits on rows and years keep it within 64 bits."""
    keys = prices.market.astype(np.int64)
    keys <<= 22
    keys += np.maximum(prices.contract - 18_900_000, 0)
    keys <<= 17
    keys += prices.day
    return keys


def _drop_repeats(
    prices: _Prices,
    keys: NDArray[np.int64],
    kept: Mask,
    skipped: Counter[str],
    parts: list[TablePrices],
    names: list[str],
) -> None:
    rows = np.flatnonzero(kept)
    # Of two values for one price a settle is kept before a last trade, then a final one.
    rows = rows[np.lexsort((~prices.final[rows], ~prices.is_settle[rows], keys[rows]))]
    earlier, later = rows[:-1], rows[1:]
    repeat = keys[earlier] == keys[later]
    earlier, later = earlier[repeat], later[repeat]
    kept[later] = False
    is_trade = prices.is_settle[earlier] != prices.is_settle[later]
    same_kind = (prices.final[earlier] == prices.final[later]) & ~is_trade
    clash = same_kind & (prices.settle[earlier] != prices.settle[later])
    if clash.any():
        first = np.flatnonzero(clash)[later[clash].argmin()]
        raise _conflict(prices, int(earlier[first]), int(later[first]), parts, names)
    skipped["repeated rows"] = int(same_kind.sum())
    skipped["preliminary beside its final"] = int((~same_kind & ~is_trade).sum())
    skipped["last trade or close beside its settle"] = int(is_trade.sum())


def _conflict(
    prices: _Prices, first: int, second: int, parts: list[TablePrices], names: list[str]
) -> FeedError:
    (one, line), (other, other_line) = _place(parts, first), _place(parts, second)
    series = series_name(names[prices.market[first]], int(prices.contract[first]))
    elsewhere = "" if one is other else f"{one.name}, "
    return FeedError(
        f"{other.name}, {other.unit} {other_line}: conflict: {series} on "
        f"{to_date(int(prices.day[first]))} is {prices.settle[second]} here and "
        f"{prices.settle[first]} in {elsewhere}{one.unit} {line}. If these are different series, "
        "name the column that tells them apart (--column market=HEADING or contract=HEADING), "
        "or keep one (--where, --sheet)"
    )


def _place(parts: list[TablePrices], row: int) -> tuple[TablePrices, int]:
    ends = np.cumsum([len(part.lines) for part in parts])
    index = int(np.searchsorted(ends, row, side="right"))
    return parts[index], int(parts[index].lines[row - ends[index]])


def _frame(prices: _Prices, names: list[str]) -> pl.DataFrame:
    unknown = prices.expiry == NO_EXPIRY
    expiry = pl.Series("expiry", prices.expiry, pl.Int32)
    if len(prices.market) < SMALL:
        market = pl.Series("market", [names[code] for code in prices.market.tolist()], pl.String)
    else:
        market = pl.Series("market", names, pl.String).gather(prices.market)
    return pl.DataFrame(
        [
            market,
            pl.Series("contract", prices.contract, pl.Int32),
            pl.Series("day", prices.day, pl.Int32),
            pl.Series("settle", prices.settle, pl.Float64),
            pl.Series("final", prices.final, pl.Boolean),
            expiry.clear(len(expiry)) if unknown.all() else expiry.set(pl.Series(unknown), None),
            pl.Series("is_settle", prices.is_settle, pl.Boolean),
        ]
    )

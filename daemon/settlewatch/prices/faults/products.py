"""One code that a source uses for two products."""

import shlex
from collections.abc import Iterable, Iterator

import numpy as np

from settlewatch.feeds.reading import Product
from settlewatch.prices.arrival import Arrival
from settlewatch.prices.faults.faulty_rows import FaultyRows
from settlewatch.prices.values import Values
from settlewatch.store import prices
from settlewatch.store.prices import StoredProduct

# With no id to go by, new words at a price this near the old one are a product that was renamed.
_NEAR = 0.25
_MOST_NAMED = 3


def other_products(arrival: Arrival, rows: Values, stored: Values) -> Iterator[FaultyRows]:
    given, known = _products(arrival, int(rows.origin[0]))
    clashing = [
        market
        for market, old in known.items()
        if given[market].differs_from(old)
        and ((given[market].id and old.id) or not _is_near(rows, stored, market))
    ]
    if clashing:
        named = " ".join(
            f"{arrival.names[market]} is {given[market].description} here, but was"
            f" {known[market].description}."
            for market in clashing[:_MOST_NAMED]
        )
        alias = shlex.quote(f"{given[clashing[0]].alias_key}=NAME")
        reason = f"{named} Give another product a name of its own (--alias {alias})."
        yield FaultyRows("product", reason, np.isin(rows.market, clashing))


def note_products(
    arrival: Arrival, place: int, market_ids: Iterable[int], delivery_id: int
) -> None:
    """Store what a reading says of these markets, where that is new."""
    given, known = _products(arrival, place)
    rows = [
        StoredProduct(market, delivery_id, *given[market])
        for market in given.keys() & set(market_ids)
        if given[market] != known.get(market)
    ]
    prices.add_products(arrival.connection, rows)


def _products(arrival: Arrival, place: int) -> tuple[dict[int, Product], dict[int, Product]]:
    """By market, what a reading says and what its source said before."""
    named = arrival.readings[place].products.items()
    given = {arrival.market_ids[name]: each for name, each in named if name in arrival.market_ids}
    known = prices.read_products(arrival.connection, arrival.source_id, given) if given else {}
    return given, {market: Product(*row[2:]) for market, row in known.items()}


def _is_near(rows: Values, stored: Values, market: int) -> bool:
    new, old = (each.settle[each.market == market] for each in (rows, stored))
    return bool(len(new) and len(old) and abs(new.mean() - old.mean()) < _NEAR * abs(old.mean()))

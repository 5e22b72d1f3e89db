"""The facts that an item shows beside its price: its source, the last settle, a second value."""

from collections.abc import Collection

from sqlalchemy import Connection

from settlewatch.plan.choice.exposures import Price
from settlewatch.plan.entries import Entry
from settlewatch.prices.in_force import prices_in_force, source_names
from settlewatch.settings.schema import Settings
from settlewatch.store import prices

_LONGEST_PAUSE = 31


def price_facts(
    connection: Connection, settings: Settings, wanted: Collection[Price]
) -> dict[Price, Entry]:
    """Each price's value and source, the contract's previous settle, and any second source."""
    from_days: dict[int, int] = {}
    for price in sorted(wanted, key=lambda price: -price.day):
        from_days[price.market] = price.day - _LONGEST_PAUSE
    # The same day for all makes it one query.
    since = dict.fromkeys(from_days, min(from_days.values(), default=0))
    found = prices_in_force(connection, settings, since).prices
    columns = found.market, found.day, found.contract, found.settle, found.source
    rows = zip(*(column.tolist() for column in columns), strict=True)
    in_force = {(market, code, day): (settle, by) for market, day, code, settle, by in rows}
    names = source_names(connection)

    def facts(price: Price) -> Entry:
        settle, source = in_force.get(price, (None, None))
        days = range(price.day - 1, price.day - 1 - _LONGEST_PAUSE, -1)
        earlier = (in_force.get((price.market, price.contract, day)) for day in days)
        previous = next(filter(None, earlier), (None,))[0]
        name = None if source is None else names[source]
        others = _other_sources(connection, price, name) if len(names) > 2 else []
        # One that disagrees is the one worth showing.
        second = min(others, key=lambda other: other[1] == settle, default=(None, None))
        found = {"settle": settle, "source": name, "previous_settle": previous}
        return found | {"second_source": second[0], "second_settle": second[1]}

    return {price: facts(price) for price in wanted}


def _other_sources(
    connection: Connection, price: Price, own: str | None
) -> list[tuple[str, float]]:
    delivered = prices.read_revisions(connection, price.market, price.day, price.day)
    others = [row for row in delivered if row.contract == price.contract and row.source != own]
    return list({row.source: row.settle for row in sorted(others, key=lambda r: r.final)}.items())

"""The facts that an item shows beside its price: its source, the last settle, a second value."""

from collections.abc import Collection

import numpy as np
from sqlalchemy import Connection

from settlewatch.plan.choice.exposures import Price
from settlewatch.plan.entries import Entry
from settlewatch.prices.in_force import ANALYST, prices_in_force, source_names
from settlewatch.settings.schema import Settings
from settlewatch.store import prices

_LONGEST_PAUSE = 31


def price_facts(
    connection: Connection, settings: Settings, wanted: Collection[Price]
) -> dict[Price, Entry]:
    """Each price's value and source, the contract's previous settle, and any second source."""
    if not wanted:
        return {}
    # The same day for all makes it one query.
    first_day = min(price.day for price in wanted) - _LONGEST_PAUSE
    since = dict.fromkeys((price.market for price in wanted), first_day)
    read = prices_in_force(connection, settings, since, max(price.day for price in wanted))
    found = read.prices
    has_other_value = found.seconded | np.isin(found.key, read.disputes.key)
    has_other_value |= found.source == ANALYST
    keys = zip(found.market.tolist(), found.contract.tolist(), found.day.tolist(), strict=True)
    row_of = {key: row for row, key in enumerate(keys)}
    names = source_names(connection)

    def facts(price: Price) -> Entry:
        days = range(price.day - 1, price.day - 1 - _LONGEST_PAUSE, -1)
        earlier = (row_of.get((price.market, price.contract, day)) for day in days)
        previous = next((float(found.settle[row]) for row in earlier if row is not None), None)
        settle, name, others = None, None, []
        if (row := row_of.get(price)) is not None:
            settle, name = float(found.settle[row]), names[int(found.source[row])]
            if has_other_value[row] and len(names) > 2:
                others = _other_sources(connection, price, name)
        # One that disagrees is the one worth showing.
        second = min(others, key=lambda other: other[1] == settle, default=(None, None))
        own = {"settle": settle, "source": name, "previous_settle": previous}
        return own | {"second_source": second[0], "second_settle": second[1]}

    return {price: facts(price) for price in wanted}


def _other_sources(
    connection: Connection, price: Price, own: str | None
) -> list[tuple[str, float]]:
    delivered = prices.read_revisions(connection, price.market, price.day, price.day)
    others = [row for row in delivered if row.contract == price.contract and row.source != own]
    return list({row.source: row.settle for row in sorted(others, key=lambda r: r.final)}.items())

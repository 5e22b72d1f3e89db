"""Deliveries as users see them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sqlalchemy import Connection

from settlewatch.context import Context
from settlewatch.contracts import contract_label
from settlewatch.days import to_date
from settlewatch.errors import NotFound
from settlewatch.prices.arrival import LONGEST_BREAK
from settlewatch.prices.in_force import prices_in_force, source_names
from settlewatch.prices.keys import look_up, price_keys
from settlewatch.prices.states import read_delivered
from settlewatch.prices.values import Values
from settlewatch.series.runs import ends_run
from settlewatch.store import deliveries, markets, sources
from settlewatch.store.deliveries import HELD, Delivery
from settlewatch.store.tables.columns import LARGEST_ID

Row = dict[str, Any]


@dataclass(frozen=True)
class DeliveryView:
    """One delivery, with what someone needs to decide on it."""

    delivery: Row
    parts: list[Row]
    """The faulty parts that were split off from its file."""
    changes: list[Row]
    """Each change of its state, oldest first."""
    prices: list[Row]
    """Newest date first, each beside the price in force and that of the day before."""


def delivery_rows(
    context: Context,
    *,
    state: str | None = None,
    source: str | None = None,
    before_id: int | None = None,
    limit: int | None = None,
) -> list[Row]:
    """List deliveries, newest first."""
    with context.store.read() as connection:
        found = deliveries.newest_deliveries(
            connection,
            state=state,
            source=source and _source_named(connection, source),
            before_id=before_id,
            limit=limit,
        )
    return [delivery_row(context, delivery) for delivery in found]


def undecided_rows(context: Context) -> list[Row]:
    """List the open incidents, oldest first."""
    with context.store.read() as connection:
        return [delivery_row(context, each) for each in deliveries.undecided_deliveries(connection)]


def view_delivery(context: Context, delivery_id: int, limit: int | None = None) -> DeliveryView:
    """Read one delivery, with at most `limit` of its prices."""
    zone = context.settings.zone
    with context.store.read() as connection:
        delivery = require_delivery(connection, delivery_id)
        values = read_delivered(connection, delivery)
        return DeliveryView(
            delivery_row(context, delivery),
            [delivery_row(context, part) for part in deliveries.parts_of(connection, delivery.id)],
            [
                {
                    "at": each.at.astimezone(zone),
                    "state": each.state,
                    "by": each.actor,
                    "note": each.note,
                }
                for each in deliveries.state_changes(connection, delivery.id)
            ],
            _price_rows(
                context, connection, values[np.argsort(-values.day, kind="stable")[:limit]]
            ),
        )


def require_delivery(connection: Connection, delivery_id: int) -> Delivery:
    is_possible = 0 < delivery_id <= LARGEST_ID
    delivery = deliveries.find_delivery(connection, delivery_id) if is_possible else None
    if delivery is None:
        raise NotFound(f"there is no delivery {delivery_id}")
    return delivery


def delivery_row(context: Context, delivery: Delivery) -> Row:
    first, last = (
        None if day is None else to_date(day) for day in (delivery.first_day, delivery.last_day)
    )
    return {
        "id": delivery.id,
        "source": delivery.source,
        "file": delivery.file,
        "arrived_at": delivery.arrived_at.astimezone(context.settings.zone),
        "prices": delivery.prices,
        "state": delivery.state,
        "reason": delivery.reason,
        "fault": delivery.fault,
        "is_undecided": delivery.state == HELD or delivery.is_questioned,
        "first_date": first,
        "last_date": last,
        "part_of": delivery.part_of,
        "proposed_state": delivery.proposed_state,
        "proposed_by": delivery.proposed_by,
    }


def _source_named(connection: Connection, name: str) -> str:
    known = {each.name.casefold(): each.name for each in sources.all_sources(connection)}
    if name.casefold() not in known:
        raise NotFound(f"no source {name[:100]!r} has delivered anything")
    return str(known[name.casefold()])


def _price_rows(context: Context, connection: Connection, values: Values) -> list[Row]:
    if not len(values):
        return []
    since = {m: day - LONGEST_BREAK for m, day in values.in_order().first_days().items()}
    found = prices_in_force(connection, context.settings, since, int(values.day.max())).prices
    curves = price_keys(found.market, found.day, 0)
    last = np.flatnonzero(ends_run(curves))
    # A wrong index, from before the first curve or another market's, gives a key that is not there.
    earlier = np.append(found.day[last], 0)[curves[last].searchsorted(values.curve) - 1]
    earlier = np.minimum(earlier, values.day - 1)
    before, in_force = (
        look_up(found.key, found.settle, keys, np.nan).tolist()
        for keys in (price_keys(values.market, earlier, values.contract), values.key)
    )
    source = look_up(found.key, found.source, values.key, -1).tolist()
    names, givers = markets.market_names(connection, since), source_names(connection)
    columns = (values.market, values.contract, values.day, values.settle)
    return [
        {
            "market": names[market],
            "contract": contract_label(contract),
            "date": to_date(day),
            "settle": settle,
            "previous_settle": None if np.isnan(before[at]) else before[at],
            "in_force": None if np.isnan(in_force[at]) else in_force[at],
            "in_force_source": givers.get(source[at]),
        }
        for at, (market, contract, day, settle) in enumerate(
            zip(*(column.tolist() for column in columns), strict=True)
        )
    ]

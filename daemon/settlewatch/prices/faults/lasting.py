"""The faults that kept a source's markets out of force on their last days, and may go on."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from sqlalchemy import Connection

from settlewatch.prices.faults.comparison import JudgedCurves
from settlewatch.prices.values import Values, values_of
from settlewatch.series.runs import first_of_each
from settlewatch.store import deliveries, prices
from settlewatch.store.deliveries import Delivery, Origin


def wrong_units(connection: Connection, source_id: int, curves: JudgedCurves) -> dict[int, float]:
    """By market, the factor by which it was off."""
    return {
        market: delivery.factor
        for delivery, _, markets in _kept_out(connection, source_id, curves, "unit")
        for market in markets
        if delivery.factor is not None
    }


def swapped_curves(
    connection: Connection, source_id: int, curves: JudgedCurves
) -> dict[int, Values]:
    """By market, its newest swapped curve. A partner that has no curve today is among them."""
    newest = {}
    for _, origins, _ in _kept_out(connection, source_id, curves, "swapped"):
        values = values_of(connection, prices.read_by_origin(connection, origins))
        for begin, end in pairwise([*first_of_each(values.market, values.day), len(values)]):
            newest[int(values.market[begin])] = values[begin:end]
    return newest


def _kept_out(
    connection: Connection, source_id: int, curves: JudgedCurves, fault: str
) -> Iterator[tuple[Delivery, list[Origin], list[int]]]:
    """Each delivery with this fault, and those of its markets that have had no later sound day."""
    span = int(curves.day_before.min()), int(curves.day.max())
    for each in deliveries.kept_out(connection, source_id, *span):
        if each.fault == fault:
            origins = deliveries.origins_of(connection, each.id)
            is_own = np.isin(curves.market, deliveries.unpack(origins[0].markets))
            if markets := curves.market[
                is_own & (curves.day_before <= (each.last_day or 0))
            ].tolist():
                yield each, origins, markets

"""Work out which prices a delivery repeated, where an older release did not note them.

Such a delivery has only its new values, and a digest of all that it said. The digest is a sum over
its prices, so a guess can be proved: the repeats are tried as every run of days that the source had
delivered, for the delivery's own markets and for all of the source's.
"""

from functools import cache

import numpy as np
from sqlalchemy import Connection

from settlewatch.columns import Flags
from settlewatch.prices.values import Values, fingerprints, grade_of, values_of
from settlewatch.series.runs import ends_run
from settlewatch.store import deliveries, prices
from settlewatch.store.deliveries import Delivery, Origin


def describe_old_deliveries(connection: Connection, delivery: Delivery) -> list[Delivery]:
    """Complete the records that a change to this delivery needs.

    Returns the later deliveries that repeated something unknown, and may so depend on this one.
    """

    @cache
    def history() -> Values:
        return values_of(connection, prices.read_source(connection, delivery.source_id))

    unknown = []
    for each in deliveries.undescribed_since(connection, delivery):
        origins = deliveries.origins_of(connection, each.id)
        stored = values_of(connection, prices.read_by_origin(connection, origins))
        missing = (int(each.digest, 16) - int(fingerprints(stored).sum())) % 2**64
        repeated = _find(history(), origins, stored, missing) if missing else stored[:0]
        if repeated is None:
            unknown.append(each)
        if repeated is not None or each.id == delivery.id:
            _describe(connection, origins, stored, stored[:0] if repeated is None else repeated)
    return [each for each in unknown if each.id != delivery.id]


def _find(history: Values, origins: list[Origin], stored: Values, missing: int) -> Values | None:
    said = history[(history.origin < origins[0].id) & ~np.isin(history.key, stored.key)]
    said = said[np.isin(said.grade, [grade_of(each.final, each.is_settle) for each in origins])]
    said = said[np.lexsort((said.grade, said.key))]
    said = said[ends_run(said.key)]
    for guess in (said[np.isin(said.market, stored.market)], said):
        if (days := _days_summing_to(guess, missing)) is not None:
            return guess[days]
    return None


def _days_summing_to(values: Values, wanted: int) -> Flags | None:
    days, at = np.unique(values.day, return_inverse=True)
    sums = np.zeros(len(days) + 1, np.uint64)
    np.add.at(sums, at + 1, fingerprints(values))
    running = np.cumsum(sums)
    _, begins, ends = np.intersect1d(running + np.uint64(wanted), running, return_indices=True)
    return (at >= begins[0]) & (at < ends[0]) if len(begins) else None


def _describe(
    connection: Connection, origins: list[Origin], stored: Values, repeated: Values
) -> None:
    every = Values.joined((stored, repeated))
    deliveries.change_delivery(
        connection,
        origins[0].number,
        price_count=len(every),
        first_day=int(every.day.min()) if len(every) else None,
        last_day=int(every.day.max()) if len(every) else None,
        markets=deliveries.pack(np.unique(every.market)),
    )
    for origin in origins:
        keys = repeated.key[repeated.grade == grade_of(origin.final, origin.is_settle)]
        deliveries.change_origin(connection, origin.id, repeats=deliveries.pack(keys))

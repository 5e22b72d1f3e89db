"""Close a faulty delivery once good prices have come in its place."""

import numpy as np

from settlewatch.prices import trail
from settlewatch.prices.arrival import Arrival
from settlewatch.prices.in_force import source_priorities
from settlewatch.prices.outcomes import NEW, REVISED, UNCHANGED, Outcomes
from settlewatch.prices.states import change_state
from settlewatch.prices.values import Values
from settlewatch.store import deliveries
from settlewatch.store.deliveries import REJECTED, Delivery, StateChange

_NEWS = (NEW, REVISED)


def close_replaced(arrival: Arrival, rows: Values, outcomes: Outcomes) -> None:
    """`rows` have just been accepted. A source of lower priority only stands in for a held one."""
    undecided = deliveries.undecided_deliveries(arrival.connection)
    if not undecided:
        return
    ranks, _ = source_priorities(arrival.connection, arrival.settings)
    # To say questioned prices again is not to replace them.
    news, sound = (rows[np.isin(outcomes.outcome, each)] for each in (_NEWS, (*_NEWS, UNCHANGED)))
    files = {arrival.file(place): place for place in np.unique(sound.origin).tolist()}
    for delivery in undecided:
        if ranks[arrival.source_id] > ranks[delivery.source_id]:
            continue
        if delivery.fault == "product":
            # Another product's prices replace nothing. Only the same file under an alias does.
            place = files.get(delivery.file)
            place = None if place is None or arrival.digests[place] == delivery.digest else place
        else:
            place = _completes(arrival, delivery, news if delivery.is_questioned else sound)
        if place is not None:
            _close(arrival, delivery, arrival.receipts[place].delivery)
            arrival.receipts[place].notices.append(
                f"It replaces the faulty delivery {delivery.id}."
            )


def _completes(arrival: Arrival, delivery: Delivery, rows: Values) -> int | None:
    """Strike off the markets and days that have come. Returns the reading that ends the wait."""
    if not ((rows.day >= (delivery.first_day or 0)) & (rows.day <= (delivery.last_day or 0))).any():
        return None
    origins = deliveries.origins_of(arrival.connection, delivery.id)
    awaited = deliveries.unpack(origins[0].awaited)
    is_good = np.isin(rows.curve, awaited) & (rows.final | (not origins[-1].final))
    is_good &= np.array([digest != delivery.digest for digest in arrival.digests])[rows.origin]
    if delivery.fault == "expired" or not is_good.any():
        return None
    left = np.setdiff1d(awaited, rows.curve[is_good])
    deliveries.change_origin(arrival.connection, delivery.id, awaited=deliveries.pack(left))
    return None if len(left) else int(rows.origin[is_good].max())


def _close(arrival: Arrival, delivery: Delivery, replacement: int | None) -> None:
    note = f"Replaced by delivery {replacement}."
    change = StateChange(delivery.id, arrival.now, REJECTED, trail.PROGRAM, note, replacement)
    change_state(arrival.connection, arrival.settings, delivery, change)

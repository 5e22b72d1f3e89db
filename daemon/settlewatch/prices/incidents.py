"""Close a faulty delivery once good prices have come in its place."""

import numpy as np

from settlewatch.prices import trail
from settlewatch.prices.batch import Batch
from settlewatch.prices.fates import NEW, REVISED, UNCHANGED, Fates
from settlewatch.prices.in_force import source_priorities
from settlewatch.prices.states import change_state
from settlewatch.prices.values import Values
from settlewatch.store import deliveries
from settlewatch.store.deliveries import REJECTED, Delivery, StateChange

_NEWS = (NEW, REVISED)


def close_replaced(batch: Batch, rows: Values, fates: Fates) -> None:
    """`rows` have just been accepted. A source of lower priority only stands in for a held one."""
    undecided = deliveries.undecided_deliveries(batch.connection)
    if not undecided:
        return
    ranks, _ = source_priorities(batch.connection, batch.settings)
    # To say doubted prices again is not to replace them.
    news, sound = (rows[np.isin(fates.fate, each)] for each in (_NEWS, (*_NEWS, UNCHANGED)))
    files = {batch.file(place): place for place in np.unique(sound.portion).tolist()}
    for delivery in undecided:
        if ranks[batch.source_id] > ranks[delivery.source_id]:
            continue
        if delivery.fault == "product":
            # Another product's prices replace nothing. Only the same file under an alias does.
            place = files.get(delivery.file)
            place = None if place is None or batch.digests[place] == delivery.digest else place
        else:
            place = _completes(batch, delivery, news if delivery.is_doubted else sound)
        if place is not None:
            _close(batch, delivery, batch.receipts[place].delivery)
            batch.receipts[place].notices.append(f"It replaces the faulty delivery {delivery.id}.")


def _completes(batch: Batch, delivery: Delivery, rows: Values) -> int | None:
    """Strike off the markets and days that have come. Returns the reading that ends the wait."""
    if not ((rows.day >= (delivery.first_day or 0)) & (rows.day <= (delivery.last_day or 0))).any():
        return None
    portions = deliveries.portions_of(batch.connection, delivery.id)
    awaited = deliveries.unpack(portions[0].awaited)
    is_good = np.isin(rows.curve, awaited) & (rows.final | (not portions[-1].final))
    is_good &= np.array([digest != delivery.digest for digest in batch.digests])[rows.portion]
    if delivery.fault == "expired" or not is_good.any():
        return None
    left = np.setdiff1d(awaited, rows.curve[is_good])
    deliveries.change_portion(batch.connection, delivery.id, awaited=deliveries.pack(left))
    return None if len(left) else int(rows.portion[is_good].max())


def _close(batch: Batch, delivery: Delivery, replacement: int | None) -> None:
    note = f"Replaced by delivery {replacement}."
    change = StateChange(delivery.id, batch.now, REJECTED, trail.PROGRAM, note, replacement)
    change_state(batch.connection, batch.settings, delivery, change)

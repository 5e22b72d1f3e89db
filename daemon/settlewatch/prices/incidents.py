"""Close a held delivery once good prices have come in its place."""

import numpy as np

from settlewatch.prices import trail
from settlewatch.prices.batch import Batch
from settlewatch.prices.in_force import source_priorities
from settlewatch.prices.values import Values
from settlewatch.store import deliveries
from settlewatch.store.database import raise_version
from settlewatch.store.deliveries import REJECTED, Delivery, StateChange


def close_replaced(batch: Batch, rows: Values) -> None:
    """`rows` have just been accepted. A source of lower priority only stands in for a held one."""
    connection = batch.connection
    held = deliveries.held_deliveries(connection) if len(rows) else []
    if not held:
        return
    ranks, _ = source_priorities(connection, batch.settings)
    files = {batch.file(place): place for place in np.unique(rows.portion).tolist()}
    for delivery in held:
        if ranks[batch.source_id] > ranks[delivery.source_id]:
            continue
        if delivery.fault == "product":
            # Another product's prices replace nothing. Only the same file under an alias does.
            place = files.get(delivery.file)
            place = None if place is None or batch.digests[place] == delivery.digest else place
        else:
            place = _completes(batch, delivery, rows)
        if place is not None:
            _close(batch, delivery, batch.receipts[place].delivery)
            batch.receipts[place].notices.append(f"It replaces the held delivery {delivery.id}.")


def _completes(batch: Batch, delivery: Delivery, rows: Values) -> int | None:
    """Strike off the markets and days that have come. Returns the reading that ends the wait."""
    if (delivery.last_day or 0) < rows.day.min() or (delivery.first_day or 0) > rows.day.max():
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
    trail.set_state(batch.connection, delivery, change)
    raise_version(batch.connection)

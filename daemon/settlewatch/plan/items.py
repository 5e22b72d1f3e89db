"""The states of a list's items, and how checks move them."""

from collections.abc import Sequence
from datetime import date, datetime

from sqlalchemy import Connection

from settlewatch.errors import Conflict, InvalidInput
from settlewatch.store import plans
from settlewatch.store.markets import AnyRow
from settlewatch.store.tables.columns import LARGEST_ID

OPEN, DEFERRED, OVERFLOW = "open", "deferred", "overflow"
WAITING = (OPEN, DEFERRED, OVERFLOW)
CHECKED = ("confirmed", "corrected")
DONE = (*CHECKED, "proposed")
CARRIED, LAPSED = "carried", "lapsed"
"""Unfinished when the next list was issued, and on that one or not."""


def require_item(connection: Connection, item_id: int) -> AnyRow:
    item = plans.find_item(connection, item_id) if 0 < item_id <= LARGEST_ID else None
    if item is None:
        raise Conflict("This item has left the list since you loaded it. Nothing was recorded.")
    return item


def on_current_list(connection: Connection, market_id: int, day: int) -> list[AnyRow]:
    """The items about a market's prices of one day that still wait for someone."""
    return [
        item for item in plans.current_items(connection, market_id, day) if item.state in WAITING
    ]


def require_one_contract(labels: Sequence[str | None], day: date) -> None:
    """`labels` are those of the items that a market and a date could mean."""
    if len(labels) > 1:
        choices = " and ".join(map(str, labels))
        raise InvalidInput(f"{choices} are both on the list for {day}: name the contract")


def finish(connection: Connection, check: AnyRow, state: str, now: datetime) -> None:
    if check.item_id is not None:
        done = {"done_by": check.made_by, "done_at": now, "note": check.note}
        plans.change_item(connection, check.item_id, state=state, **done)


def reopen(connection: Connection, check: AnyRow) -> None:
    """Put back the item of a check that no longer counts. Past lists stay as they were."""
    current = plans.current_items(connection, check.market_id, check.day)
    if check.item_id in {item.id for item in current}:
        blank = dict.fromkeys(("done_by", "done_at", "approved_by", "note"))
        plans.change_item(connection, check.item_id, state=OPEN, **blank)

"""The routes that list, show, accept and reject deliveries."""

import datetime as dt
from typing import Annotated, Literal

from fastapi import Body, Query, Response
from pydantic import BaseModel, ConfigDict

from settlewatch.checks.deliveries import Action, decide_on_delivery
from settlewatch.prices.deliveries import delivery_rows, view_delivery
from settlewatch.service.api.listing import Format, listing
from settlewatch.service.api.models import Id, Note
from settlewatch.service.api.routing import api_router
from settlewatch.service.web.visit import CurrentVisit

router = api_router("Deliveries")

State = Literal["accepted", "held", "rejected"]


class _Described(BaseModel):
    model_config = ConfigDict(from_attributes=True, use_attribute_docstrings=True)


class DeliveryRow(_Described):
    id: int
    source: str
    file: str
    arrived_at: dt.datetime
    prices: int
    state: State
    reason: str | None
    """Why it was kept out of force on arrival."""
    fault: str | None
    """The same in a word."""
    is_undecided: bool
    """It is held, or it is in force but questioned."""
    first_date: dt.date | None
    last_date: dt.date | None
    part_of: int | None
    """The delivery that has the rest of its file."""
    proposed_state: State | None
    """The state that waits for a second person."""
    proposed_by: str | None


class DeliveryChange(_Described):
    at: dt.datetime
    state: State
    by: str
    note: str | None


class DeliveryDetail(DeliveryRow):
    parts: list[DeliveryRow]
    changes: list[DeliveryChange]


class DeliveredPrice(_Described):
    market: str
    contract: str | None
    date: dt.date
    settle: float
    previous_settle: float | None
    in_force: float | None
    in_force_source: str | None


class DeliveryVerdict(_Described):
    id: int
    state: State
    sentence: str
    is_proposal: bool
    """A second person must send the same request."""
    prices_changed: int


@router.get("/deliveries", response_model=list[DeliveryRow])
def list_deliveries(
    visit: CurrentVisit,
    state: State | None = None,
    source: Annotated[str | None, Query(max_length=100)] = None,
    before: Id | None = None,
    limit: Annotated[int, Query(ge=1, le=10_000)] = 1000,
    format: Format = "json",
) -> Response:
    """Newest first. For older ones, pass the last id as `before`."""
    rows = delivery_rows(visit.context, state=state, source=source, before_id=before, limit=limit)
    return listing(rows, DeliveryRow, format, "deliveries")


@router.get("/deliveries/{delivery_id}")
def get_delivery(visit: CurrentVisit, delivery_id: Id) -> DeliveryDetail:
    """One delivery, with its faulty parts and every change of its state."""
    view = view_delivery(visit.context, delivery_id, 0)
    return DeliveryDetail.model_validate(
        view.delivery | {"parts": view.parts, "changes": view.changes}
    )


@router.get("/deliveries/{delivery_id}/prices", response_model=list[DeliveredPrice])
def list_delivered_prices(
    visit: CurrentVisit,
    delivery_id: Id,
    limit: Annotated[int, Query(ge=1, le=200_000)] = 200_000,
    format: Format = "json",
) -> Response:
    """Its prices, newest date first, beside those in force. At most 200,000 are given."""
    rows = view_delivery(visit.context, delivery_id, limit).prices
    return listing(rows, DeliveredPrice, format, f"delivery-{delivery_id}")


@router.post("/deliveries/{delivery_id}/{action}")
def accept_or_reject_delivery(
    visit: CurrentVisit,
    delivery_id: Id,
    action: Action,
    body: Annotated[Note, Body(default_factory=Note)],
) -> DeliveryVerdict:
    """Put a delivery's prices in force, or take them out as if it had never come."""
    decision = decide_on_delivery(visit.context, delivery_id, action, visit.signature(body.note))
    return DeliveryVerdict.model_validate(decision)

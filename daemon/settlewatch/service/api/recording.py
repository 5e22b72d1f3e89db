"""The routes that need an analyst's token."""

import csv
import datetime as dt
from io import StringIO
from typing import Annotated, Literal

from fastapi import Body, Depends, Query, Request
from fastapi.exceptions import RequestValidationError
from pydantic import Field, TypeAdapter, ValidationError

from settlewatch.checks import decisions, signing
from settlewatch.checks.record import verify
from settlewatch.checks.staleness import Seen, Unseen
from settlewatch.checks.verification import Verification
from settlewatch.prices.pushes import Push, push_prices
from settlewatch.service.api import models
from settlewatch.service.api.routing import api_router
from settlewatch.service.web.visit import CurrentVisit
from settlewatch.settings.schema import INBOX

router = api_router("Recording")

OptionalNote = Annotated[models.Note, Body(default_factory=models.Note)]

_NAME = Query(pattern=r"^[^\p{C}]+$", max_length=200)  # no control characters
_ROWS: TypeAdapter[list[models.PushedPrice]] = TypeAdapter(
    Annotated[list[models.PushedPrice], Field(min_length=1, fail_fast=True)]
)
_PUSHED_BODY = {
    "required": True,
    "content": {
        "application/json": {
            "schema": {"type": "array", "items": models.PushedPrice.model_json_schema()}
        },
        "text/csv": {"schema": {"type": "string"}},
        "application/octet-stream": {},
    },
}


@router.post("/checks")
def check_price(visit: CurrentVisit, check: models.Check) -> models.Verdict:
    """Confirm a price, or correct it by giving `price`."""
    request = Verification(seen=_seen(check).settle, **check.model_dump(exclude={"note", "seen"}))
    verdict = verify(visit.context, request, visit.signature(check.note))
    return models.Verdict.model_validate(verdict)


def _seen(body: models.Look) -> Seen:
    return Seen(body.seen if "seen" in body.model_fields_set else Unseen.PRICE, body.last_decision)


@router.post("/checks/{check_id}/{decision}")
def decide_on_check(
    visit: CurrentVisit,
    check_id: models.Id,
    decision: Literal["approve", "reject", "withdraw"],
    body: OptionalNote,
) -> models.Verdict:
    """Approve or reject a proposed correction, or undo a check."""
    verdict = decisions.ON_A_CHECK[decision](visit.context, check_id, visit.signature(body.note))
    return models.Verdict.model_validate(verdict)


@router.post("/plan/items/{item_id}/defer", status_code=204)
def defer_item(visit: CurrentVisit, item_id: models.Id, body: models.Look) -> None:
    """Set an item aside for today. It needs a note."""
    decisions.defer(visit.context, item_id, visit.signature(body.note), _seen(body))


@router.post("/plan/sign-off")
def sign_off(
    visit: CurrentVisit, body: Annotated[models.SignOff, Body(default_factory=models.SignOff)]
) -> models.SignedOff:
    """Declare a day's list finished. With trouble open beside it, that needs a note."""
    day = signing.sign_off(visit.context, body.date, visit.signature(body.note))
    return models.SignedOff(date=day)


async def _body(request: Request) -> bytes:
    return await request.body()


@router.post("/prices", openapi_extra={"requestBody": _PUSHED_BODY})
def push(
    visit: CurrentVisit,
    data: Annotated[bytes, Depends(_body)],
    source: Annotated[str, Query(pattern=r"^\w([\w .-]*[\w.-])?$", max_length=100)] = INBOX,
    file: Annotated[str, _NAME] = "prices.csv",
    market: Annotated[str | None, _NAME] = None,
    trade_date: dt.date | None = None,
    preliminary: bool = False,
    dry_run: bool = False,
) -> models.Receipt:
    """Store a JSON array of prices, or any file that `ingest` reads. The next cycle assesses them.

    `market` and `trade_date` are for a file that does not give them.
    """
    is_json = visit.request.headers.get("content-type", "").lower().startswith("application/json")
    given = {"market": market, "trade_date": trade_date, "preliminary": preliminary}
    options = {name: value for name, value in given.items() if value}
    pushed = Push(_as_table(data) if is_json else data, file, source, options, is_plain=is_json)
    receipt = push_prices(visit.context, pushed, visit.signature(), dry_run=dry_run)
    return models.Receipt.model_validate(receipt)


def _as_table(data: bytes) -> bytes:
    """So that JSON passes through the same reader, and the same checks, as a file."""
    try:
        rows = _ROWS.validate_json(data)
    except ValidationError as error:
        faults = [{**fault, "loc": ("body", *fault["loc"])} for fault in error.errors()]
        raise RequestValidationError(faults) from None
    out = StringIO()
    writer = csv.writer(out)
    writer.writerow(("market", "contract", "date", "settle"))
    writer.writerows((row.market, row.contract, row.date, row.settle) for row in rows)
    return out.getvalue().encode()

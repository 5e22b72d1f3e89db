"""The forms that record something. Each ends in a redirect, so reloading repeats nothing."""

import hmac
from datetime import date
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Form, Request, Response
from pydantic import BaseModel, Field, FiniteFloat

from settlewatch.checks import decisions, signing
from settlewatch.checks.far import FarCorrection
from settlewatch.checks.record import verify
from settlewatch.checks.staleness import Seen
from settlewatch.checks.verification import Verification, typed_price
from settlewatch.context import Context
from settlewatch.errors import InvalidInput, NotAllowed
from settlewatch.service.api.models import Id
from settlewatch.service.web.render import render
from settlewatch.service.web.visit import CurrentVisit


async def require_form_key(visit: CurrentVisit, request: Request) -> None:
    key = str((await request.form()).get("key", ""))
    if not hmac.compare_digest(key.encode(), visit.form_key.encode()):
        raise NotAllowed(
            f"This form is from another site or an earlier login: {visit.signature().by} is logged"
            " in now. Nothing was recorded."
        )


router = APIRouter(dependencies=[Depends(require_form_key)])


class _Signed(BaseModel):
    note: str = ""
    back: str = "/"


class PriceForm(_Signed):
    action: Literal["confirm", "correct", "defer"]
    market: str
    date: date
    contract: str = ""
    seen: FiniteFloat | Literal["missing"]
    last_decision: int | None = None
    item: Id | None = None
    price: str = Field("", max_length=100)
    insists: bool = False


class DecisionForm(_Signed):
    action: Literal["approve", "reject", "withdraw"]
    check: Id


class SignOffForm(_Signed):
    date: date


@router.post("/check")
def check(visit: CurrentVisit, form: Annotated[PriceForm, Form()]) -> Response:
    signature, request = visit.signature(form.note), _request(visit.context, form)
    if form.action == "defer":
        seen = Seen(request.seen, request.last_decision)
        decisions.defer(visit.context, form.item or 0, signature, seen)
        return visit.redirect(form.back, f"Deferred {form.market} on {form.date}.")
    try:
        verdict = verify(visit.context, request, signature)
    except FarCorrection as doubt:
        return render(visit, "far.html", 409, problem=str(doubt), form=form, price=request.price)
    return visit.redirect(form.back, verdict.sentence)


@router.post("/decide")
def decide(visit: CurrentVisit, form: Annotated[DecisionForm, Form()]) -> Response:
    decision = decisions.ON_A_CHECK[form.action]
    verdict = decision(visit.context, form.check, visit.signature(form.note))
    return visit.redirect(form.back, verdict.sentence)


@router.post("/sign-off")
def sign_off(visit: CurrentVisit, form: Annotated[SignOffForm, Form()]) -> Response:
    day = signing.sign_off(visit.context, form.date, visit.signature(form.note))
    return visit.redirect(form.back, f"Signed off the list of {day}.")


def _request(context: Context, form: PriceForm) -> Verification:
    """A typed price is never dropped in silence: only Correct may go with one."""
    seen = None if form.seen == "missing" else form.seen
    is_typed = form.action == "correct" or form.price.strip()
    price = typed_price(context, form.market, form.price) if is_typed else None
    if form.action != "correct" and price not in (None, seen):
        raise InvalidInput(f"you typed another price: press Correct, or clear it and {form.action}")
    return Verification(
        form.market, form.date, form.contract or None, price, seen, form.item, form.insists,
        form.last_decision,
    )  # fmt: skip

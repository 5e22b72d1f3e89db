"""The pages that list and show deliveries, and the form that accepts or rejects one."""

from typing import Annotated

from fastapi import APIRouter, Depends, Form, Query, Response
from pydantic import BaseModel

from settlewatch.checks.deliveries import Action, decide_on_delivery
from settlewatch.prices.deliveries import delivery_rows, undecided_rows, view_delivery
from settlewatch.service.api.models import Id
from settlewatch.service.web.actions import require_form_key
from settlewatch.service.web.render import render
from settlewatch.service.web.visit import CurrentVisit
from settlewatch.store.deliveries import State

router = APIRouter()

_DELIVERIES_SHOWN, _PRICES_SHOWN = 100, 200


class DeliveryForm(BaseModel):
    action: Action
    delivery: Id
    seen: State | None = None
    note: str = ""
    back: str = "/deliveries"


@router.get("/deliveries")
def deliveries_page(
    visit: CurrentVisit, state: State | None = None, before: Id | None = None
) -> Response:
    rows = delivery_rows(visit.context, state=state, before_id=before, limit=_DELIVERIES_SHOWN + 1)
    return render(
        visit,
        "deliveries.html",
        rows=rows[:_DELIVERIES_SHOWN],
        undecided=[] if state or before else undecided_rows(visit.context)[-_DELIVERIES_SHOWN:],
        state=state,
        before=before,
        older=rows[-2]["id"] if len(rows) > _DELIVERIES_SHOWN else None,
    )


@router.get("/delivery")
def delivery_page(visit: CurrentVisit, delivery_id: Annotated[Id, Query(alias="id")]) -> Response:
    view = view_delivery(visit.context, delivery_id, _PRICES_SHOWN)
    return render(visit, "delivery.html", view=view, row=view.delivery)


@router.post("/delivery", dependencies=[Depends(require_form_key)])
def decide_on_delivery_form(visit: CurrentVisit, form: Annotated[DeliveryForm, Form()]) -> Response:
    signature = visit.signature(form.note)
    decision = decide_on_delivery(visit.context, form.delivery, form.action, signature, form.seen)
    return visit.redirect(form.back, decision.sentence)

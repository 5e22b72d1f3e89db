"""Log in with a token, and out again."""

from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Depends, Form, Response

from settlewatch.service.tokens import PUSH, TokenRefused, cookie_name, require_holder
from settlewatch.service.web.actions import require_form_key
from settlewatch.service.web.render import render
from settlewatch.service.web.visit import CurrentVisit

router = APIRouter()

_LOGGED_IN_SECONDS = 30 * 86_400


@router.get("/login")
def follow_link(visit: CurrentVisit, token: str = "") -> Response:
    """A link on another site must not switch the name under which checks are recorded."""
    if token and not visit.is_cross_site:
        return log_in(visit, token)
    offer = None
    with suppress(TokenRefused):
        offer = {"name": require_holder(visit.context, token).name, "token": token}
    return render(visit, "login.html", back="/", problem="", offer=offer)


@router.post("/login")
def log_in(
    visit: CurrentVisit, token: Annotated[str, Form()] = "", back: Annotated[str, Form()] = "/"
) -> Response:
    try:
        holder = require_holder(visit.context, token.strip())
    except TokenRefused as refusal:
        return render(visit, "login.html", 401, back=back, problem=str(refusal))
    if holder.role == PUSH:
        problem = "This token may only push prices."
        return render(visit, "login.html", 403, back=back, problem=problem)
    response = visit.redirect(back)
    visit.set_cookie(
        response, cookie_name(visit.context, "token"), token.strip(), _LOGGED_IN_SECONDS
    )
    return response


@router.post("/logout", dependencies=[Depends(require_form_key)])
def log_out(visit: CurrentVisit) -> Response:
    response = visit.redirect("/login")
    visit.set_cookie(response, cookie_name(visit.context, "token"), "", seconds=0)
    return response

"""Log in with a token, and out again."""

from typing import Annotated

from fastapi import APIRouter, Depends, Form, Response

from settlewatch.service.tokens import find_holder
from settlewatch.service.web.actions import require_form_key
from settlewatch.service.web.render import render
from settlewatch.service.web.visit import TOKEN_COOKIE, UNKNOWN_TOKEN, CurrentVisit

router = APIRouter()

_LOGGED_IN_SECONDS = 30 * 86_400


@router.get("/login")
def follow_link(visit: CurrentVisit, token: str = "") -> Response:
    """A link on another site must not switch the name under which checks are recorded."""
    if token and not visit.is_cross_site:
        return log_in(visit, token)
    holder = find_holder(visit.context, token)
    offer = {"name": holder.name, "token": token} if holder else None
    return render(visit, "login.html", back="/", problem="", offer=offer)


@router.post("/login")
def log_in(
    visit: CurrentVisit, token: Annotated[str, Form()] = "", back: Annotated[str, Form()] = "/"
) -> Response:
    if find_holder(visit.context, token.strip()) is None:
        return render(visit, "login.html", 401, back=back, problem=UNKNOWN_TOKEN)
    response = visit.redirect(back)
    visit.set_cookie(response, TOKEN_COOKIE, token.strip(), _LOGGED_IN_SECONDS)
    return response


@router.post("/logout", dependencies=[Depends(require_form_key)])
def log_out(visit: CurrentVisit) -> Response:
    response = visit.redirect("/login")
    visit.set_cookie(response, TOKEN_COOKIE, "", seconds=0)
    return response

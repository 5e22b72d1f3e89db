"""Turn a failure into a status and a sentence, as JSON or as a page."""

import logging
from http import HTTPStatus

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from settlewatch.checks.sentences import NOT_RECORDED
from settlewatch.errors import (
    Conflict,
    NeedsConfirmation,
    NotAllowed,
    NotFound,
    SettlewatchError,
    StoreError,
)
from settlewatch.service.web.render import render
from settlewatch.service.web.visit import Visit, visit_of

log = logging.getLogger(__name__)

# Any other exception is a bug: it is answered too, and then logged by the server.
ANSWERED = (SettlewatchError, HTTPException, RequestValidationError, ClientDisconnect, Exception)

_STATUSES = {NotAllowed: 403, NotFound: 404, Conflict: 409, NeedsConfirmation: 409}
_CODES = {
    401: "unauthenticated",
    403: "forbidden",
    404: "not_found",
    409: "conflict",
    413: "too_large",
    500: "internal",
    503: "unavailable",
}
_MOST_FAULTS = 5


async def answer(request: Request, error: Exception) -> Response:
    visit = await visit_of(request)
    status, detail = _describe(error)
    if visit.wants_json:
        is_question = isinstance(error, NeedsConfirmation)
        code = "needs_confirmation" if is_question else _CODES.get(status, "invalid")
        response: Response = JSONResponse({"code": code, "detail": detail}, status)
    else:
        response = _page(visit, status, detail)
    if status == HTTPStatus.UNAUTHORIZED:
        response.headers["WWW-Authenticate"] = "Bearer"
    response.headers.update(getattr(error, "headers", None) or {})
    return response


def _describe(error: Exception) -> tuple[int, str]:
    if isinstance(error, HTTPException):
        return error.status_code, error.detail
    if isinstance(error, RequestValidationError):
        if isinstance(error.body, bytes):
            return 422, "body: send it as JSON, with `Content-Type: application/json`"
        faults = error.errors()[:_MOST_FAULTS]
        return 422, "; ".join(f"{_place(fault['loc'])}: {fault['msg']}" for fault in faults)
    if isinstance(error, StoreError):
        # The details name the store, and the caller may have no token.
        log.error("Cannot answer a request: %s", error, extra={"event": "request_failed"})
        return 503, "The store cannot be reached. Try again in a moment."
    if not isinstance(error, SettlewatchError):
        return 500, "Settlewatch met a fault of its own. The daemon's log has the details."
    status = next((code for kind, code in _STATUSES.items() if isinstance(error, kind)), 422)
    return status, str(error)


def _place(location: tuple[str | int, ...]) -> str:
    return ".".join(str(part)[:50] for part in location)


def _page(visit: Visit, status: int, detail: str) -> Response:
    is_form = visit.request.method == "POST"
    if status == HTTPStatus.UNAUTHORIZED:
        problem = detail if visit.token else "You are logged out." if is_form else ""
        problem += f" {NOT_RECORDED}" * (is_form and NOT_RECORDED not in problem)
        back = "/" if is_form else visit.here
        return render(visit, "login.html", status, back=back, problem=problem)
    title = "Not understood" if status == 422 else HTTPStatus(status).phrase.capitalize()
    if is_form and status < 500:
        title = "Not recorded"
    if detail == HTTPStatus.NOT_FOUND.phrase:
        detail = "There is no page at this address."
    # Whole sentences stay as they are, since they may begin with a name.
    sentence = detail if detail.endswith(".") else detail[:1].upper() + detail[1:]
    sentence += "" if sentence.endswith((".", "?")) else "."
    return render(visit, "problem.html", status, title=title, problem=sentence)

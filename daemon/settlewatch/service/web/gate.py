"""Refuse a request before its body is read. A route is closed unless it is named here."""

import hmac
import os

from fastapi import Request
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from settlewatch.errors import StoreError
from settlewatch.service.runner import Runner
from settlewatch.service.tokens import PUSH, Holder, TokenRefused, cookie_name, require_holder
from settlewatch.service.web.problems import answer
from settlewatch.service.web.visit import API, Visit

MOST_BYTES, MOST_PUSHED_BYTES = 64 * 2**10, 16 * 2**20

_PUSH_PATH = f"{API}/prices"
_OPEN = ("/-/healthy", "/-/ready", "/login")
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; script-src 'self';"
    " img-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none';"
    " frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
}


class Gate:
    def __init__(self, app: ASGIApp, runner: Runner) -> None:
        self._app, self._runner = app, runner

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        visit = scope["visit"] = Visit(self._runner.context, Request(scope))
        limit = MOST_PUSHED_BYTES if visit.path == _PUSH_PATH else MOST_BYTES
        app: ASGIApp = RequestBodyLimitMiddleware(self._app, limit)
        try:
            await _admit(visit, self._runner.is_on_loopback)
            _require_within(visit, limit)
        except (HTTPException, StoreError) as refusal:
            app = await answer(visit.request, refusal)
        return await app({**scope, "path": visit.path}, receive, _with_headers(visit, send))


async def _admit(visit: Visit, is_on_loopback: bool) -> None:
    only_reads = visit.request.method in ("GET", "HEAD")
    if not only_reads and visit.is_cross_site:
        raise HTTPException(403, "This request came from another site. Nothing was recorded.")
    if visit.path in _OPEN or visit.path.startswith("/static/"):
        return
    visit.token = _token(visit, only_reads)
    if visit.path == "/metrics" and _may_scrape(visit, is_on_loopback):
        return
    if not visit.token:
        raise HTTPException(401, "Send a token as `Authorization: Bearer TOKEN`.")
    try:
        holder = await run_in_threadpool(require_holder, visit.context, visit.token)
    except TokenRefused as refusal:
        raise HTTPException(401, str(refusal)) from None
    visit.holder = holder
    _require_role(visit, holder, only_reads)


def _require_role(visit: Visit, holder: Holder, only_reads: bool) -> None:
    if holder.role == PUSH:
        if (visit.request.method, visit.path) != ("POST", _PUSH_PATH):
            raise HTTPException(403, f"{holder.name}'s token may only push prices.")
    elif not (only_reads or holder.may_record or visit.path == "/logout"):
        raise HTTPException(403, f"{holder.name}'s token is read-only. Nothing was recorded.")


def _may_scrape(visit: Visit, is_on_loopback: bool) -> bool:
    """Tell whether the metrics are open, or the request has the token that opens only them.

    That one comes from the environment, so that scrapes go on while the store is out of reach.
    """
    settings = visit.context.settings
    is_required = settings.metrics.require_token
    if is_required is None:
        is_required = not is_on_loopback or settings.web.public_url is not None
    own = os.environ.get("SETTLEWATCH_METRICS_TOKEN", "").strip()
    is_own = bool(own) and hmac.compare_digest(visit.token.encode(), os.fsencode(own))
    return is_own or not is_required


def _token(visit: Visit, only_reads: bool) -> str:
    scheme, _, token = visit.request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return token.strip()
    # A browser sends its cookie unasked, and the API has no form key to tell who did ask.
    takes_cookie = only_reads or not visit.wants_json
    return (
        visit.request.cookies.get(cookie_name(visit.context, "token"), "") if takes_cookie else ""
    )


def _require_within(visit: Visit, limit: int) -> None:
    length = visit.request.headers.get("content-length", "")
    if length.isdecimal() and int(length) > limit:
        raise HTTPException(413, f"The request is larger than the {limit:,} bytes allowed here.")


def _with_headers(visit: Visit, send: Send) -> Send:
    # The pages name each static file with a digest of its content.
    caching = "max-age=86400" if visit.path.startswith("/static/") else "no-store"

    async def sending(message: Message) -> None:
        if message["type"] == "http.response.start":
            MutableHeaders(scope=message).update({**_HEADERS, "Cache-Control": caching})
        await send(message)

    return sending

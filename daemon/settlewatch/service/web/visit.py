"""One request: the settings and store that it sees, who is asking, and where the site is."""

import hmac
from dataclasses import dataclass
from typing import Annotated, Any
from urllib.parse import quote, urlencode, urlsplit

from fastapi import Depends, Request, Response
from fastapi.responses import RedirectResponse

from settlewatch.context import Context
from settlewatch.service.tokens import Holder, cookie_name
from settlewatch.signatures import Signature

API = "/api/v1"


@dataclass
class Visit:
    context: Context
    request: Request
    holder: Holder | None = None
    token: str = ""

    @property
    def prefix(self) -> str:
        return urlsplit(self.context.settings.web.public_url or "").path.rstrip("/")

    @property
    def path(self) -> str:
        """Without the prefix, which a proxy may pass on or strip."""
        path: str = self.request.scope["path"]
        is_prefixed = f"{path}/".startswith(f"{self.prefix}/")
        return (path.removeprefix(self.prefix) or "/") if is_prefixed else path

    @property
    def here(self) -> str:
        """The path and query to come back to after a form."""
        query = self.request.scope["query_string"].decode("latin-1")
        return quote(self.path) + (f"?{query}" if query else "")

    @property
    def wants_json(self) -> bool:
        return self.path.startswith(("/api/", "/metrics"))

    @property
    def is_cross_site(self) -> bool:
        """As the browser tells it. Over plain HTTP it sends only Origin."""
        headers = self.request.headers
        if "sec-fetch-site" in headers:
            return headers["sec-fetch-site"] not in ("same-origin", "none")
        own = (headers.get("host"), urlsplit(self.context.settings.web.public_url or "//?").netloc)
        return "origin" in headers and (headers["origin"].partition("://")[2] or "null") not in own

    @property
    def form_key(self) -> str:
        """Proof that a form came from one of our pages: no other site can work it out."""
        return hmac.new(self.token.encode(), b"form", "sha256").hexdigest()

    @property
    def notice_cookie(self) -> str:
        """The name of the cookie that takes a sentence across a redirect."""
        return cookie_name(self.context, "notice")

    def signature(self, note: str | None = None) -> Signature:
        assert self.holder is not None
        return Signature(self.holder.name, note)

    def url(self, path: str, **query: Any) -> str:
        given = {name: value for name, value in query.items() if value not in (None, "")}
        return self.prefix + path + (f"?{urlencode(given)}" if given else "")

    def redirect(self, back: str, notice: str = "") -> Response:
        """To one of our own pages, which shows the notice once."""
        is_own = back.startswith("/") and not back.startswith(("//", "/\\")) and back.isprintable()
        response = RedirectResponse(self.url(back if is_own else "/"), 303)
        if notice:
            self.set_cookie(response, self.notice_cookie, quote(notice[:400]), seconds=60)
        return response

    def set_cookie(self, response: Response, name: str, value: str, seconds: int) -> None:
        address = self.context.settings.web.public_url or self.request.scope["scheme"]
        response.set_cookie(
            name,
            value,
            max_age=seconds,
            path=self.prefix or "/",
            secure=address.startswith("https"),
            httponly=True,
            samesite="lax",  # strict would greet each link from an alert with the login form
        )


async def visit_of(request: Request) -> Visit:
    visit: Visit = request.scope["visit"]
    return visit


CurrentVisit = Annotated[Visit, Depends(visit_of)]

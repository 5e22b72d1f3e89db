"""Templates, and the ways in which they write values."""

import hashlib
from collections.abc import Iterable
from datetime import date, datetime
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from fastapi import Response
from fastapi.responses import HTMLResponse
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from settlewatch.service.web.visit import Visit
from settlewatch.wording import counted, figure_text, price_text

STATIC = Path(__file__).parent / "static"

_STATIC_DIGEST = hashlib.sha256(
    b"".join(file.read_bytes() for file in sorted(STATIC.iterdir()))
).hexdigest()[:10]


def render(visit: Visit, template: str, status: int = 200, **values: Any) -> Response:
    notice = unquote(visit.request.cookies.get(visit.notice_cookie, ""))
    html = _TEMPLATES.get_template(template).render(
        visit=visit,
        url=visit.url,
        zone=visit.context.settings.zone,
        notice=notice,
        may_record=visit.holder is not None and visit.holder.may_record,
        **values,
    )
    response = HTMLResponse(html, status)
    if notice:
        visit.set_cookie(response, visit.notice_cookie, "", seconds=0)
    return response


def _decimals(prices: Iterable[float | None]) -> int:
    """As many as the finest of these prices has."""
    return max((len(price_text(price).partition(".")[2]) for price in prices), default=0)


def _padded(price: float, decimals: int) -> str:
    """With trailing zeros, so that neighbouring prices line up. No digit is rounded away."""
    return f"{price:.{decimals}f}" if _decimals([price]) < decimals <= 8 else price_text(price)


def _change_text(price: float, before: float, least_decimals: int = 0) -> str:
    """Without the binary noise that subtracting leaves."""
    decimals = max(_decimals([price, before]), least_decimals)
    change = round(price - before, decimals)
    return ("+" if change > 0 else "−") + _padded(abs(change), decimals) if change else "0"


def _like(value: float, prices: Iterable[float | None]) -> float:
    """Round an estimate so that it can stand for one of these prices. A real price stays whole."""
    decimals = _decimals(prices)
    return value if _decimals([value]) <= decimals else round(float(f"{value:.6g}"), decimals)


def _chance_text(chance: float) -> str:
    return "over 99%" if chance > 0.99 else f"{chance:.0%}" if chance >= 0.01 else "under 1%"


def _signed_percent(share: float | None) -> str:
    """A small move gets another decimal, so that a fall never reads as +0.0%."""
    if not share:
        return ""
    return f"{share:+.{1 if abs(share) >= 0.001 else 2}%}".replace("-", "−")


def _long_date(day: date) -> str:
    return f"{day:%A} {day.day} {day:%B %Y}"


def _moment(at: datetime) -> str:
    return f"{at:%Y-%m-%d %H:%M}"


_TEMPLATES = Environment(
    loader=FileSystemLoader(Path(__file__).parent / "templates"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.globals.update(static_digest=_STATIC_DIGEST)
_TEMPLATES.filters.update(
    figure=figure_text,
    price=price_text,
    decimals=_decimals,
    padded=_padded,
    change=_change_text,
    like=_like,
    signed_percent=_signed_percent,
    percent="{:.1%}".format,
    chance=_chance_text,
    counted=counted,
    long_date=_long_date,
    moment=_moment,
    thousands="{:,}".format,
)

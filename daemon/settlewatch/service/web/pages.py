"""The pages. They only read."""

import datetime as dt
import math
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Response
from pydantic import BeforeValidator

from settlewatch.checks.audit import DateRange, audit_rows
from settlewatch.checks.decisions import proposal_rows
from settlewatch.errors import InvalidInput, NotFound
from settlewatch.portfolio.reading import current_watchlist
from settlewatch.reports.daylist import read_list, recent_list_days
from settlewatch.reports.exposures import exposure_rows
from settlewatch.reports.market_table import FILTERS, Order, filter_counts, find_places
from settlewatch.reports.overview import read_overview
from settlewatch.service.api.models import Id
from settlewatch.service.web.render import render
from settlewatch.service.web.visit import CurrentVisit

router = APIRouter()

PAGE_ROWS = 50

Page = Annotated[int, Query(ge=1, le=10**6)]
# An empty date field of a form arrives as empty text.
MaybeDate = Annotated[dt.date | None, BeforeValidator(lambda text: text or None)]


@router.get("/")
def today(visit: CurrentVisit) -> Response:
    context = visit.context
    found, proposals = read_overview(context), proposal_rows(context)
    return render(visit, "today.html", found=found, proposals=proposals, now=context.local_now())


@router.get("/list")
def past_list(
    visit: CurrentVisit, date: MaybeDate = None, overflow: bool = False, page: Page = 1
) -> Response:
    found, days = read_list(visit.context, date, overflow=overflow), recent_list_days(visit.context)
    every = [] if found is None else found.overflow if overflow else found.items
    shown, paging = _paged(len(every), page)
    values: dict[str, Any] = {"day_list": found, "date": date, "days": days, "overflow": overflow}
    return render(visit, "list.html", rows=every[shown], **values, **paging)


@router.get("/markets")
def markets(
    visit: CurrentVisit,
    q: Annotated[str, Query(max_length=200)] = "",
    status: str = "",
    sort: Order = "exposure",
    order: Literal["asc", "desc"] = "desc",
    page: Page = 1,
) -> Response:
    if status and status not in FILTERS:
        raise InvalidInput(f"the status must be one of {', '.join(FILTERS)}")
    watchlist = current_watchlist(visit.context)
    places = find_places(watchlist, q, status, sort, order == "desc")
    shown, paging = _paged(len(places), page)
    return render(
        visit,
        "markets.html",
        watchlist=watchlist,
        rows=exposure_rows(watchlist, places[shown]),
        largest=float(watchlist.exposure[watchlist.is_counted].max(initial=0)),
        counts=filter_counts(watchlist, q),
        query={"q": q, "status": status, "sort": sort, "order": order},
        **paging,
    )


@router.get("/audit")
def audit(
    visit: CurrentVisit,
    market: str = "",
    first: Annotated[MaybeDate, Query(alias="from")] = None,
    to: MaybeDate = None,
    traded_from: MaybeDate = None,
    traded_to: MaybeDate = None,
    before: Id | None = None,
) -> Response:
    rows, fault, name = [], "", market.strip() or None
    ranges = DateRange(first, to), DateRange(traded_from, traded_to)
    try:
        rows = audit_rows(visit.context, name, *ranges, before_id=before, limit=PAGE_ROWS + 1)
    except NotFound as error:
        fault = str(error)
    return render(
        visit,
        "audit.html",
        404 if fault else 200,
        rows=rows[:PAGE_ROWS],
        older=rows[PAGE_ROWS - 1]["id"] if len(rows) > PAGE_ROWS else None,
        before=before,
        fault=fault,
        query={
            "market": name,
            "from": first,
            "to": to,
            "traded_from": traded_from,
            "traded_to": traded_to,
        },
    )


def _paged(count: int, page: int) -> tuple[slice, dict[str, Any]]:
    pages = math.ceil(count / PAGE_ROWS) or 1
    page = min(page, pages)
    shown = slice((page - 1) * PAGE_ROWS, page * PAGE_ROWS)
    return shown, {"count": count, "page": page, "pages": pages}

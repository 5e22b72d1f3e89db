"""The pages. They only read."""

import datetime as dt
import math
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Response
from pydantic import BeforeValidator

from settlewatch.errors import InvalidInput, NotFound
from settlewatch.monitor.checking.audit import audit_rows
from settlewatch.monitor.checking.decisions import proposal_rows
from settlewatch.monitor.listing.daylist import at_current_prices, read_list, recent_list_days
from settlewatch.monitor.standing.boards import current_board
from settlewatch.monitor.standing.exposures import exposure_rows
from settlewatch.monitor.standing.market_table import FILTERS, Order, filter_counts, find_places
from settlewatch.monitor.standing.overview import read_overview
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
    desk = visit.desk
    found, proposals = read_overview(desk), proposal_rows(desk)
    rows = at_current_prices(desk, found.day_list.items) if found.day_list else []
    return render(
        visit, "today.html", found=found, rows=rows, proposals=proposals, now=desk.local_now()
    )


@router.get("/list")
def past_list(
    visit: CurrentVisit, date: MaybeDate = None, overflow: bool = False, page: Page = 1
) -> Response:
    found, days = read_list(visit.desk, date, overflow=overflow), recent_list_days(visit.desk)
    every = [] if found is None else found.overflow if overflow else found.items
    shown, paging = _paged(len(every), page)
    is_newest = found is not None and found.day == days[0]
    rows = at_current_prices(visit.desk, every[shown]) if is_newest else every[shown]
    values: dict[str, Any] = {"day_list": found, "date": date, "days": days, "overflow": overflow}
    return render(visit, "list.html", rows=rows, is_newest=is_newest, **values, **paging)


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
    board = current_board(visit.desk)
    places = find_places(board, q, status, sort, order == "desc")
    shown, paging = _paged(len(places), page)
    return render(
        visit,
        "markets.html",
        board=board,
        rows=exposure_rows(board, places[shown]),
        largest=float(board.exposure[board.is_counted].max(initial=0)),
        counts=filter_counts(board),
        query={"q": q, "status": status, "sort": sort, "order": order},
        **paging,
    )


@router.get("/audit")
def audit(
    visit: CurrentVisit,
    market: str = "",
    first: Annotated[MaybeDate, Query(alias="from")] = None,
    to: MaybeDate = None,
    before: Id | None = None,
) -> Response:
    rows, fault, name = [], "", market.strip() or None
    try:
        rows = audit_rows(visit.desk, name, first, to, before_id=before, limit=PAGE_ROWS + 1)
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
        query={"market": name, "from": first, "to": to},
    )


def _paged(count: int, page: int) -> tuple[slice, dict[str, Any]]:
    pages = math.ceil(count / PAGE_ROWS) or 1
    page = min(page, pages)
    shown = slice((page - 1) * PAGE_ROWS, page * PAGE_ROWS)
    return shown, {"count": count, "page": page, "pages": pages}

"""The routes that any token may call."""

import datetime as dt
from typing import Annotated

from fastapi import Query, Response

from settlewatch.alerts.limits import alert_rows
from settlewatch.checks.audit import DateRange, audit_rows
from settlewatch.checks.decisions import proposal_rows
from settlewatch.errors import NotFound
from settlewatch.prices.quotes import revision_rows
from settlewatch.reports.daylist import read_list
from settlewatch.reports.exposures import exposure_rows, select_exposures
from settlewatch.reports.overview import read_overview
from settlewatch.service.api import models
from settlewatch.service.api.listing import Format, listing
from settlewatch.service.api.routing import api_router
from settlewatch.service.web.visit import CurrentVisit

router = api_router("Reading")

From = Annotated[dt.date | None, Query(alias="from")]
Limit = Annotated[int, Query(ge=1, le=10_000)]
Offset = Annotated[int, Query(ge=0, le=10**9)]


@router.get("/summary")
def get_summary(visit: CurrentVisit) -> models.Summary:
    """The totals, and how far the newest list has got."""
    found = read_overview(visit.context)
    totals, day_list = found.watchlist.totals, found.day_list
    return models.Summary(
        unit=found.watchlist.holdings.unit,
        exposure=totals.exposure,
        residual_exposure=totals.residual_exposure,
        residual_once_done=found.once_done,
        markets_counted=totals.counted,
        markets_left_out=totals.left_out,
        statuses=found.statuses,
        spikes=found.spike_count,
        list_date=day_list.day if day_list else None,
        open_items=found.open_items,
        signed_by=day_list.signed_by if day_list else None,
    )


@router.get("/plan", response_model=list[models.Item])
def get_plan(
    visit: CurrentVisit,
    date: dt.date | None = None,
    overflow: bool = False,
    format: Format = "json",
) -> Response:
    """A working day's list, by default the newest. `overflow` gives the suspects beyond it."""
    found = read_list(visit.context, date, overflow=overflow)
    if found is None and date is not None:
        raise NotFound(f"no list was issued on {date}")
    if found is None:
        return listing([], models.Item, format, "list")
    rows = found.overflow if overflow else found.items
    return listing(rows, models.Item, format, f"list-{found.day}")


@router.get("/exposure", response_model=list[models.Exposure])
def get_exposure(
    visit: CurrentVisit,
    market: str | None = None,
    date: dt.date | None = None,
    limit: Limit = 100,
    offset: Offset = 0,
    format: Format = "json",
) -> Response:
    """Each market's figures, largest first. `X-Total-Count` says how many there are."""
    watchlist, places = select_exposures(visit.context, market, date)
    rows = exposure_rows(watchlist, places[offset : offset + limit])
    response = listing(rows, models.Exposure, format, "exposure")
    response.headers["X-Total-Count"] = str(len(places))
    return response


@router.get("/exposure/history", response_model=list[models.Exposure])
def get_history(
    visit: CurrentVisit, market: str, to: dt.date | None = None, format: Format = "json"
) -> Response:
    """One market's figures on every date, oldest first."""
    rows = exposure_rows(*select_exposures(visit.context, market, to, history=True))
    return listing(rows, models.Exposure, format, "history")


@router.get("/revisions", response_model=list[models.Revision])
def get_revisions(
    visit: CurrentVisit,
    market: str,
    first: From = None,
    to: dt.date | None = None,
    format: Format = "json",
) -> Response:
    """Every value that was delivered for one market, with its source and arrival."""
    rows = revision_rows(visit.context, market, first, to, every=True)
    return listing(rows, models.Revision, format, "revisions")


@router.get("/alerts", response_model=list[models.Alert])
def get_alerts(
    visit: CurrentVisit, market: str | None = None, history: bool = False, format: Format = "json"
) -> Response:
    """The episodes that alert now, or with `history` all, newest first."""
    return listing(
        alert_rows(visit.context, market, history=history), models.Alert, format, "alerts"
    )


@router.get("/proposals", response_model=list[models.Proposal])
def get_proposals(visit: CurrentVisit, format: Format = "json") -> Response:
    """The corrections that wait for a second person."""
    return listing(proposal_rows(visit.context), models.Proposal, format, "proposals")


@router.get("/audit", response_model=list[models.AuditEntry])
def get_audit(
    visit: CurrentVisit,
    market: str | None = None,
    first: From = None,
    to: dt.date | None = None,
    traded_from: dt.date | None = None,
    traded_to: dt.date | None = None,
    before: models.Id | None = None,
    limit: Limit | None = None,
    format: Format = "json",
) -> Response:
    """Who did what, newest first. To page, give the last entry's id as `before`.

    `from` and `to` are days of recording; `traded_from` and `traded_to` are trade dates.
    """
    recorded, traded = DateRange(first, to), DateRange(traded_from, traded_to)
    rows = audit_rows(visit.context, market, recorded, traded, before_id=before, limit=limit)
    return listing(rows, models.AuditEntry, format, "audit")

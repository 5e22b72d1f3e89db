"""The routes that hand prices and forecasts on to other systems."""

import datetime as dt
from collections.abc import Iterable
from io import BytesIO
from typing import Annotated, Literal

from fastapi import Query, Response
from pydantic import BaseModel

from settlewatch.days import to_day
from settlewatch.errors import InvalidInput
from settlewatch.reports.export import Row
from settlewatch.reports.moments import parse_moment
from settlewatch.reports.parquet import write_parquet
from settlewatch.reports.prices import PriceRow, date_range, price_rows
from settlewatch.service.api.listing import Format, listing
from settlewatch.service.api.routing import api_router
from settlewatch.service.web.visit import CurrentVisit

router = api_router("Results")

MOST_DAYS = 31
"""A reply is built in memory, so one for all markets spans at most this many days."""

ResultFormat = Literal[Format, "parquet"]


class Price(BaseModel):
    market: str
    contract: str | None
    date: dt.date
    settle: float
    source: str
    verified: bool
    state: Literal["verified", "unverified", "preliminary", "suspect"]


class ForecastStep(BaseModel):
    market: str
    series: str
    date: dt.date
    step: int
    forecast: float | None
    worst_low: float | None
    worst_high: float | None
    contract: str | None
    status: Literal["ok", "suspect", "flat", "short", "failed", "explosive"]


@router.get("/prices", response_model=list[Price])
def get_prices(
    visit: CurrentVisit,
    market: str | None = None,
    date: dt.date | None = None,
    first: Annotated[dt.date | None, Query(alias="from")] = None,
    to: dt.date | None = None,
    as_of: str | None = None,
    format: ResultFormat = "json",
) -> Response:
    """The prices in force, now or at the time `as_of`, each with its state.

    With no `market`, all markets' for a `date`, for up to 31 days, or else each one's newest.
    """
    context, (first, last) = visit.context, date_range(date, first, to)
    moment = None if as_of is None else parse_moment(as_of, context.settings.zone)
    is_newest = market is None and not (first or last)
    end = last or context.latest_trade_date()
    if market is None and not is_newest and (not first or to_day(end) - to_day(first) >= MOST_DAYS):
        raise InvalidInput(f"without a market, ask for at most {MOST_DAYS} days with from and to")
    rows = price_rows(context, market, first, last, newest_only=is_newest, as_of=moment)
    return _answer(rows, PriceRow, Price, format, "prices")


@router.get("/forecast", response_model=list[ForecastStep])
def get_forecast(
    visit: CurrentVisit,
    market: str | None = None,
    date: dt.date | None = None,
    format: ResultFormat = "json",
) -> Response:
    """Every series' forecast with its worst-case band, from its last trade date up to `date`."""
    from settlewatch.reports.forecasts import ForecastRow, forecast_rows

    rows = forecast_rows(visit.context, market, date)
    return _answer(rows, ForecastRow, ForecastStep, format, "forecast")


def _answer(
    rows: Iterable[Row], row_type: type, model: type[BaseModel], form: ResultFormat, name: str
) -> Response:
    if form != "parquet":
        return listing(rows, model, form, name)
    file = BytesIO()
    write_parquet(rows, file, row_type)
    download = {"Content-Disposition": f'attachment; filename="settlewatch-{name}.parquet"'}
    return Response(file.getvalue(), media_type="application/vnd.apache.parquet", headers=download)

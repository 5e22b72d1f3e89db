"""The page of one series, with the charts of its forecast and of its history."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from fastapi import APIRouter, Response

from settlewatch.days import to_date
from settlewatch.portfolio.watchlist import Watchlist
from settlewatch.reports.market_view import MarketView, market_view
from settlewatch.service.web import price
from settlewatch.service.web.charts import Plot, Tick
from settlewatch.service.web.render import render
from settlewatch.service.web.visit import CurrentVisit

router = APIRouter()
router.include_router(price.router)

_SPANS = {"3m": 63, "1y": 252, "5y": 1260, "all": 10**6}  # in trade dates


@dataclass(frozen=True)
class ForecastChart:
    """The window, the forecast, and its worst case before and after checks, as SVG paths."""

    plot: Plot
    dates: list[Tick]
    last: int
    """The place of the window's last date."""
    horizon: int
    prices: str
    forecast: str
    before: str
    after: str


@dataclass(frozen=True)
class HistoryChart:
    """The exposure on each date, and what checks left of it, as SVG paths."""

    plot: Plot
    dates: list[Tick]
    unit: str
    exposure: str
    left: str
    spikes: list[tuple[float, float]]


@router.get("/market")
def market(
    visit: CurrentVisit, name: str, span: Literal["3m", "1y", "5y", "all"] = "1y"
) -> Response:
    view = market_view(visit.context, name)
    return render(
        visit,
        "market.html",
        view=view,
        forecast=_forecast_chart(view),
        history=_history_chart(view.history, view.figures["series"], _SPANS[span]),
        span=span,
        spans=_SPANS,
    )


def _forecast_chart(view: MarketView) -> ForecastChart | None:
    """The worst errors work as well with the other sign, so each shift is drawn both ways."""
    if view.explanation is None or view.unchecked_shift is None:
        return None
    window, forecast = view.explanation.window, view.explanation.forecast
    last = len(window.values) - 1
    path = np.append(window.values[-1], forecast)
    shifts = view.unchecked_shift, view.explanation.attacked_forecast - forecast
    before, after = (np.append(0, np.abs(shift)) for shift in shifts)
    widest = np.maximum(before, after)
    plot = Plot.around(last + len(path), window.values, path - widest, path + widest)
    return ForecastChart(
        plot=plot,
        dates=plot.dates([to_date(day) for day in window.days], most=3),
        last=last,
        horizon=len(forecast),
        prices=plot.line(window.values),
        forecast=plot.line(path, last),
        before=plot.area(path - before, path + before, last),
        after=plot.area(path - after, path + after, last),
    )


def _history_chart(history: Watchlist, series: str, dates: int) -> HistoryChart | None:
    """Draw the history in money, or in price units where the money is unknown."""
    places = np.flatnonzero(np.array(history.names) == series)[-dates:]
    is_money = bool(np.isfinite(history.exposure[places]).any())
    scale = history.value_per_point if is_money else 1.0
    exposure, left = (
        (scale * history.move(loss))[places]
        for loss in (history.figures.loss, history.figures.residual_loss)
    )
    if np.isfinite(exposure).sum() < 2:
        return None
    plot, rows = Plot.around(len(places), exposure, 0), history.figures[places]
    is_lower = left < exposure
    # With the day before and after, so that the line branches off the other.
    is_drawn = np.convolve(is_lower, [1, 1, 1])[1:-1] > 0
    return HistoryChart(
        plot=plot,
        dates=plot.dates([to_date(day) for day in rows.day]),
        unit=history.holdings.unit if is_money else "price units",
        exposure=plot.line(exposure),
        left=plot.line(np.where(is_drawn, left, np.nan)),
        spikes=plot.spans(rows.spike_open > 0),
    )

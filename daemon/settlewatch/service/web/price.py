"""The page of one price, with the chart of its evidence."""

import datetime as dt
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from fastapi import APIRouter, Response

from settlewatch.reports.price_evidence import ExpectedPrices, price_evidence
from settlewatch.reports.price_view import price_view
from settlewatch.service.web.charts import Plot, Tick
from settlewatch.service.web.render import render
from settlewatch.service.web.visit import CurrentVisit

router = APIRouter()


class RoomBar(NamedTuple):
    x: float
    top: float
    bottom: float


@dataclass(frozen=True)
class EvidenceChart:
    plot: Plot
    dates: list[Tick]
    rooms: list[RoomBar]


@router.get("/price")
def price(visit: CurrentVisit, market: str, date: dt.date, contract: str = "") -> Response:
    view = price_view(visit.context, market, date, contract or None)
    evidence = price_evidence(visit.context, view.key)
    chart = _evidence_chart(evidence.around)
    return render(visit, "price.html", view=view, evidence=evidence, evidence_chart=chart)


def _evidence_chart(around: ExpectedPrices) -> EvidenceChart | None:
    if np.isfinite(around.settle).sum() < 2:
        return None
    low, high = around.expected - around.room, around.expected + around.room
    plot = Plot.around(len(around.dates), around.settle, around.expected, low, high)
    rooms = [
        RoomBar(plot.x(at), plot.y(high[at]), plot.y(low[at]))
        for at in np.flatnonzero(np.isfinite(low)).tolist()
    ]
    return EvidenceChart(plot, plot.dates(around.dates, most=3), rooms)

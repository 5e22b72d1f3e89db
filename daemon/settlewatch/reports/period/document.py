"""Write a period's review as one HTML file that needs nothing else, on screen or on paper."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import date, datetime
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from settlewatch.contracts import series_name
from settlewatch.days import to_date
from settlewatch.portfolio.holdings import EQUAL_RISK_UNIT
from settlewatch.reports.period.corrections import Correction
from settlewatch.reports.period.review import PeriodReview
from settlewatch.snapshots.positions import CHANGED_POSITIONS
from settlewatch.snapshots.settings import CHANGED_SETTINGS
from settlewatch.wording import UNKNOWN, counted, figure_text, first_few, price_text


def render_review(review: PeriodReview) -> str:
    templates = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals.update(series_name=series_name, equal_risk=EQUAL_RISK_UNIT)
    templates.filters.update(
        figure=figure_text,
        price=price_text,
        counted=counted,
        first_few=first_few,
        share=_share_text,
        money_sum=_money_sum,
        episode_name=lambda row: (
            series_name(row.market, row.follows) if row.market else "the total"
        ),
        date=to_date,
        day=lambda day: f"{day:%a} {day.day} {day:%b}",
        long_date=_long_date,
        thousands="{:,}".format,
        moment=lambda at, on=None: _moment_text(at.astimezone(review.made_at.tzinfo), on),
    )
    shares = [c.verified / c.held for day in review.days if (c := day.coverage) and c.held]
    return templates.get_template("report.html").render(
        review=review,
        mean_share=sum(shares) / len(shares) if shares else None,
        changes=[e for e in review.trail if e.action in (CHANGED_POSITIONS, CHANGED_SETTINGS)],
    )


def _share_text(share: float | None) -> str:
    """Rounding must not turn some into none, nor most into all."""
    if share is None:
        return UNKNOWN
    if 0 < share < 0.0005:
        return "<0.1%"
    return ">99.9%" if 0.9995 <= share < 1 - 1e-12 else f"{share:.1%}"


def _money_sum(corrections: Iterable[Correction]) -> str:
    sums, unknown = defaultdict[str | None, float](float), 0
    for correction in corrections:
        if correction.money is None:
            unknown += 1
        else:
            sums[correction.unit] += correction.money
    parts = [f"{figure_text(total)} {unit}" for unit, total in sums.items()]
    return ", and ".join(parts + [f"{unknown:,} of unknown money"] * bool(unknown))


def _long_date(day: date) -> str:
    return f"{day.day} {day:%B} {day.year}"


def _moment_text(at: datetime, known_date: date | None) -> str:
    return f"{at:%H:%M}" if at.date() == known_date else f"{at.day} {at:%b %H:%M}"

"""`settlewatch forecast`"""

from settlewatch.cli.exports import ExportFormat, Out, chosen_style, export
from settlewatch.cli.options import Config, Limit, OnDate, OneMarket, open_context
from settlewatch.cli.output import Column
from settlewatch.wording import price_text

_DIGITS = 6


def _level_column(heading: str, key: str) -> Column:
    return Column(heading, key, lambda x: price_text(x and float(f"{x:.{_DIGITS}g}")), right=True)


_COLUMNS = (
    Column("Series", "series"),
    Column("Date", "date"),
    Column("Step", "step", right=True),
    _level_column("Forecast", "forecast"),
    _level_column("Worst low", "worst_low"),
    _level_column("Worst high", "worst_high"),
    Column("Status", "status", lambda status: "" if status == "ok" else status),
)


def command(
    market: OneMarket = None,
    on: OnDate = None,
    limit: Limit = None,
    style: ExportFormat = None,
    out: Out = None,
    config: Config = None,
) -> None:
    """List each series' forecast, with how far bad prices could push each step of it."""
    from settlewatch.reports.forecasts import ForecastRow, forecast_rows

    style = chosen_style(style, out)
    with open_context(config) as context:
        rows = forecast_rows(context, market, on)
        export(rows, ForecastRow, style, _COLUMNS, out=out, limit=limit, empty="No forecasts.")

"""`settlewatch advise model`"""

import math
from collections.abc import Sequence
from typing import Annotated

import typer

from settlewatch.cli.options import Config, Format, FromDate, Style, ToDate, open_context
from settlewatch.cli.output import Column, Row, figure_column, say, show
from settlewatch.cli.studies import share_column

_TOLERANCE = "How much larger a forecast error is about as good."
_COLUMNS = (
    Column("Model", "model"),
    Column("Window", "window", right=True),
    figure_column("After best", "exposure_after_best"),
    figure_column("Error", "forecast_error"),
    share_column("Change", "error_change", "{:+.1%}"),
    Column("", "mark"),
)


def command(
    tolerance: Annotated[float, typer.Option(metavar="SHARE", help=_TOLERANCE)] = 0.02,
    first: FromDate = None,
    last: ToDate = None,
    style: Format = Style.TABLE,
    config: Config = None,
) -> None:
    """Is there a forecaster that is harder to move? By default judged on the last year."""
    from settlewatch.analysis.advice.model_advice import advise_model
    from settlewatch.analysis.backtest.run import Period

    if not 0 < tolerance < math.inf:
        raise typer.BadParameter("it must be a number above 0", param_hint="--tolerance")
    with open_context(config) as context:
        advice = advise_model(context, Period(first, last), tolerance)
    is_table = style is Style.TABLE
    show(_table_rows(advice.rows) if is_table else advice.rows, style, _COLUMNS)
    for line in ("", advice.conclusion, "", advice.assumptions):
        say(line, err=not is_table)


def _table_rows(rows: Sequence[Row]) -> list[Row]:
    """Each model in use is followed by "no change" on the same forecasts."""
    table: list[Row] = []
    for row in rows:
        name = row["python"] or "AR({order}) {estimator}, {basis}".format_map(row)
        name += ", no mean" * (row["mean"] is False)
        table.append({**row, "model": name, "mark": _mark(row)})
        if row["is_current"] or row["on_other_markets"]:
            error, own = row["no_change_error"], row["forecast_error"]
            table.append(
                dict.fromkeys(row)
                | {"model": "no change", "window": 1, "forecast_error": error, "mark": ""}
                | {"error_change": error / own - 1 if own else None}
            )
    return table


def _mark(row: Row) -> str:
    marks = {
        "today": row["is_current"],
        "advised": row["is_recommended"],
        "elsewhere": row["on_other_markets"],
        "worse": not row["forecasts_as_well"],
        "can fail": row["failure_share"] > 0,
    }
    return next((mark for mark, applies in marks.items() if applies), "")

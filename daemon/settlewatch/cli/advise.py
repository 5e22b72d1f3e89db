"""`settlewatch advise`"""

import math
from typing import TYPE_CHECKING, Annotated, Any

import typer

from settlewatch.cli import advise_model
from settlewatch.cli.options import Config, Format, FromDate, Style, ToDate, open_context
from settlewatch.cli.output import Column, Row, figure_column, plain_text, say, show
from settlewatch.cli.progress import progress_bar
from settlewatch.cli.studies import Plot, Seed, share_column
from settlewatch.wording import UNKNOWN

if TYPE_CHECKING:
    from settlewatch.analysis.advice.run import Advice

app = typer.Typer(
    help="Work out what more protection is worth, from your own history.", no_args_is_help=True
)

_HALF_A_YEAR = 183
_BUDGET_COLUMNS = (
    Column("Checks", "budget", right=True),
    share_column("Left", "money_left"),
    figure_column("Next finds", "next_check_removes_wrong_money"),
    figure_column("Residual", "residual_exposure"),
    figure_column("Worst day", "worst_day"),
    figure_column("Next cuts", "next_check_removes"),
    Column("Today", "is_current"),
    Column("In limit", "meets_limit"),
)
_SOURCE_COLUMNS = (
    Column("Source", "source"),
    Column("Spot wrong", "spot", right=True),
    Column("Off reference", "reference", right=True),
    Column("Error rate", "rate", right=True),
    Column("Other wrong", "other", right=True),
    Column("Revised", "revised", right=True),
)
_PAYOFF_COLUMNS = (
    Column("Second feed like", "source", lambda name: plain_text(name or "(no record)")),
    share_column("If wrong", "assumed_error_rate"),
    figure_column("One feed", "payoff_one_feed"),
    figure_column("Two, hidden", "payoff_second_hidden"),
    figure_column("Two, known", "payoff_second_known"),
    figure_column("Worth", "worth"),
)


def _amount(help: str) -> Any:
    def positive(value: float | None) -> float | None:
        if value is not None and not 0 < value < math.inf:
            raise typer.BadParameter("it must be a number above 0")
        return value

    return typer.Option(metavar="MONEY", callback=positive, help=help)


@app.command()
def budget(
    limit: Annotated[
        float | None, _amount("Total residual exposure to meet. By default total_residual_limit.")
    ] = None,
    first: FromDate = None,
    last: ToDate = None,
    plot: Plot = None,
    seed: Seed = 0,
    style: Format = Style.TABLE,
    config: Config = None,
) -> None:
    """How many checks a day do we need? By default it replays the last six months."""
    from numpy.random import default_rng

    from settlewatch.analysis.advice.run import advise_budget
    from settlewatch.analysis.backtest.run import Period

    period = Period(first, last, _HALF_A_YEAR)
    with open_context(config) as context, progress_bar("Replaying") as progress:
        advice = advise_budget(context, period, limit, default_rng(seed), progress)
    show(advice.rows, style, _BUDGET_COLUMNS)
    _conclude(advice, style)
    if plot:
        from settlewatch.cli.charts import save
        from settlewatch.cli.study_charts import budget_chart

        save(budget_chart(advice), plot)


app.command("model")(advise_model.command)


@app.command()
def sources(
    price: Annotated[float | None, _amount("What a second feed costs a year.")] = None,
    first: FromDate = None,
    last: ToDate = None,
    style: Format = Style.TABLE,
    config: Config = None,
) -> None:
    """Which feed is the lemon, and is a second worth its price? By default on the last year."""
    from settlewatch.analysis.advice.sources import advise_sources
    from settlewatch.analysis.backtest.run import Period

    with open_context(config) as context:
        advice = advise_sources(context, Period(first, last), price)
    if style is not Style.TABLE:
        show(advice.rows, style, ())
    else:
        named = [row for row in advice.rows if row["source"] is not None]
        show([row | _source_cells(row) for row in named], style, _SOURCE_COLUMNS)
        if valued := [row for row in advice.rows if row["worth"] is not None]:
            typer.echo("\nYour payoff, if the attacker knows of the second feed or it is hidden:")
            show(valued, style, _PAYOFF_COLUMNS)
    _conclude(advice, style)


def _conclude(advice: "Advice", style: Style) -> None:
    for text in (advice.conclusion, advice.assumptions):
        for line in ("", text):
            say(line, err=style is not Style.TABLE)


def _source_cells(row: Row) -> dict[str, str]:
    rate = "{error_rate:.1%} ({error_rate_low:.1%} to {error_rate_high:.1%})"
    reference = "{reference_errors:,} of {reference_checks:,}"
    return {
        "reference": reference.format_map(row) if row["reference_checks"] else "",
        "spot": "{spot_errors:,} of {spot_checks:,}".format_map(row),
        "rate": UNKNOWN if row["error_rate"] is None else rate.format_map(row),
        "other": "{other_errors:,} of {other_checks:,}".format_map(row),
        "revised": "{revisions:,} of {prices:,}".format_map(row),
    }

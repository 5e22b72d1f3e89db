"""`settlewatch backtest`"""

import math
from typing import Annotated

import typer

from settlewatch.cli.options import Config, Format, FromDate, Style, ToDate, open_context
from settlewatch.cli.output import Column, Row, figure_column, say, show
from settlewatch.cli.progress import progress_bar
from settlewatch.cli.studies import Plot, Seed, share_column
from settlewatch.wording import counted

_COLUMNS = (
    Column("Policy", "policy"),
    share_column("Money left", "money_left"),
    figure_column("Largest unlisted", "largest_unlisted"),
    share_column("Exposure cut", "exposure_cut"),
)
_FLAG_COLUMNS = (
    Column("Place", "place"),
    Column("Error", "error"),
    Column("Errors", "injected", "{:,}".format, right=True),
    share_column("Caught", "caught"),
    share_column("Named", "named"),
    share_column("Listed", "listed"),
    share_column("Move rule", "move_caught"),
)


def _flag_rate(rate: float | None) -> float | None:
    if rate is not None and not 0 < rate <= 0.05:
        raise typer.BadParameter("it must be above 0 and at most 0.05")
    return rate


Checks = Annotated[
    int | None,
    typer.Option(min=0, max=10_000, metavar="N", help="Checks a day. By default plan.budget."),
]
ExposureOnly = Annotated[
    bool, typer.Option("--exposure-only", help="Spend every check on exposure items.")
]
Inject = Annotated[
    bool, typer.Option("--inject", help="Instead, count the planted errors that are flagged.")
]
FlagRate = Annotated[
    float | None,
    typer.Option(
        metavar="SHARE", callback=_flag_rate, help="For --inject. By default plan.flag_rate."
    ),
]


def command(
    first: FromDate = None,
    last: ToDate = None,
    budget: Checks = None,
    exposure_only: ExposureOnly = False,
    inject: Inject = False,
    flag_rate: FlagRate = None,
    plot: Plot = None,
    seed: Seed = 0,
    style: Format = Style.TABLE,
    config: Config = None,
) -> None:
    """Replay your history through the planner, beside rules of thumb. By default the last year."""
    if inject and (exposure_only or plot):
        raise typer.BadParameter("--inject goes with neither --exposure-only nor --plot")
    if flag_rate and not inject:
        raise typer.BadParameter("--flag-rate needs --inject")
    from numpy.random import default_rng

    from settlewatch.analysis.backtest.run import (
        Period,
        backtest_rows,
        flag_rate_rows,
        run_backtest,
    )

    period, rng = Period(first, last), default_rng(seed)
    with open_context(config) as context, progress_bar("Replaying") as progress:
        if inject:
            rows = flag_rate_rows(context, period, budget, flag_rate, rng)
        else:
            found = run_backtest(context, period, budget, exposure_only, rng, progress)
            rows = backtest_rows(found)
    show(rows, style, _FLAG_COLUMNS if inject else _COLUMNS)
    if style is Style.TABLE:
        say(_about_flags(rows[0]) if inject else _about_replay(rows[0]))
    if plot:
        from settlewatch.cli.charts import save
        from settlewatch.cli.study_charts import backtest_chart

        save(backtest_chart(found), plot)


def _about_replay(row: Row) -> str:
    unknown = math.ceil(row["unknown_money"])
    left_out = f", leaving out {unknown:,} whose money is unknown" if unknown else ""
    return (
        f"Daily means in {row['unit']} over {counted(row['days'], 'trade date')} from"
        f" {row['from']} to {row['to']}, with {counted(row['budget'], 'check')} a day for"
        f" {counted(round(row['markets']), 'market')}{left_out}. Money left is the share of"
        " the money in planted errors, of ½ to 16 mean daily moves in one newest price, that the"
        " day's list missed. Largest unlisted is the most that one such error can hold and stay off"
        " the list, for someone who knows the policy and the prices but not the day's draw."
    )


def _about_flags(row: Row) -> str:
    return (
        f"All rules together flagged {row['clean_flagged']:.2%} of untouched prices, with"
        f" {row['flag_rate']:.2%} tolerated. An error is caught if its market is flagged that day,"
        " named if the item has the right contract, and listed if it makes the day's list. The move"
        " rule is a threshold on the daily move that flags as many untouched prices."
    )

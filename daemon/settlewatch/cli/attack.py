"""`settlewatch attack`"""

from typing import Annotated

import typer

from settlewatch.cli.options import Config, Format, OnDate, Style
from settlewatch.cli.output import Column, Row, price_column, say
from settlewatch.cli.windows import (
    Series,
    export,
    fitted_column,
    if_known,
    read_window,
    show_forecasts,
    show_prices,
)
from settlewatch.wording import figure_text, price_text

_SIZE = "In place of the configured size, in its unit: by default daily moves."
_TARGET = "Pull the forecast towards this price, and not as far as it will go."
_EFFORT = "With --target: the attacker's cost for each unit of squared attack size."


def command(
    market: Series,
    on: OnDate = None,
    size: Annotated[float | None, typer.Option(metavar="N", help=_SIZE)] = None,
    target: Annotated[float | None, typer.Option(metavar="PRICE", help=_TARGET)] = None,
    effort: Annotated[float, typer.Option(min=0, metavar="N", help=_EFFORT)] = 0.0,
    style: Format = Style.TABLE,
    config: Config = None,
) -> None:
    """Find the strongest attack on a forecast and replay it. No price is changed."""
    from settlewatch.analysis.attack import attack_row

    if size is not None and size <= 0:
        raise typer.BadParameter("it must be above zero", param_hint="--size")
    if effort and target is None:
        raise typer.BadParameter("it needs --target", param_hint="--effort")
    row = attack_row(read_window(config, market, on), size, target, effort)
    if style is Style.TABLE:
        _print(row)
    else:
        export(row, style)


def _print(row: Row) -> None:
    size = row["attack_size"]
    aim = "" if row["target"] is None else f" towards {price_text(row['target'])}"
    say(
        f"{row['series']} on {row['date']}: the strongest attack found{aim}, of size at most"
        f" {figure_text(size)}. No stored price is changed."
    )
    columns = (
        Column("Date", "date"),
        Column("Contract", "contract"),
        price_column("Settle", "settle"),
        fitted_column("Error", "attack", size, "+"),
        fitted_column("Attacked", "attacked_settle", size),
        Column("Verified", "verified"),
    )
    show_prices(row, columns)
    show_forecasts(row)
    is_limited = any(price["verified"] or price["room"] is not None for price in row["prices"])
    given = ", given checks and evidence," * is_limited
    money = (
        f"In {row['unit']} that is {figure_text(row['replayed_exposure'])} against"
        f" {figure_text(row['exposure'])}."
    )
    say(
        f"Replayed through the refit, it causes a loss of {figure_text(row['replayed_loss'])}"
        f" (price²). The first-order worst case{given} is {figure_text(row['loss'])}."
        f" {if_known(money, row)}"
    )

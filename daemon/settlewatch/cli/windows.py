"""What `explain` and `attack` share: one series' window, and a row that holds its prices."""

from collections.abc import Sequence
from datetime import date
from math import floor, log10
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from settlewatch.cli.notices import warn_of_faults
from settlewatch.cli.options import Style, open_context
from settlewatch.cli.output import Column, Row, show

if TYPE_CHECKING:
    from settlewatch.analysis.history import SeriesWindow

Series = Annotated[str, typer.Argument(metavar="MARKET", help="A market, or 'MARKET 2027-03'.")]


def read_window(config: Path | None, name: str, on: date | None) -> "SeriesWindow":
    from settlewatch.analysis.history import series_window

    with open_context(config) as context:
        warn_of_faults(context)
        return series_window(context, name, on)


def export(row: Row, style: Style) -> None:
    """JSON nests the prices in one object. CSV has a line a price, with the figures repeated."""
    figures = {key: value for key, value in row.items() if not isinstance(value, list)}
    figures["window_date"] = figures.pop("date")
    del figures["contract"]
    show([row] if style is Style.JSON else [figures | each for each in row["prices"]], style, ())


def fitted_column(heading: str, key: str, attack_size: float, sign: str = "") -> Column:
    """Computed prices, with enough decimals to show a hundredth of the attack."""
    decimals = max(0, 2 - floor(log10(attack_size)))
    return Column(heading, key, lambda value: f"{value:{sign}z.{decimals}f}", right=True)


def if_known(money: str, row: Row) -> str:
    unknown = f"Its exposure in {row['unit']} is unknown; `settlewatch exposure` says why."
    return unknown if row["exposure"] is None else money


def show_prices(row: Row, columns: Sequence[Column]) -> None:
    typer.echo()
    show(row["prices"], Style.TABLE, columns, limit=len(row["prices"]))


def show_forecasts(row: Row) -> None:
    pairs = zip(row["forecast"], row["attacked_forecast"], strict=True)
    rows = [
        {"ahead": ahead, "clean": clean, "attacked": attacked, "move": attacked - clean}
        for ahead, (clean, attacked) in enumerate(pairs, 1)
    ]
    columns = (
        Column("Days ahead", "ahead", right=True),
        fitted_column("Forecast", "clean", row["attack_size"]),
        fitted_column("Attacked", "attacked", row["attack_size"]),
        fitted_column("Move", "move", row["attack_size"], "+"),
    )
    typer.echo()
    show(rows, Style.TABLE, columns)
    typer.echo()

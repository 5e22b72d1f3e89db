"""`settlewatch explain`"""

from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from settlewatch.cli.options import Config, Format, OnDate, Style
from settlewatch.cli.output import Column, Row, price_column, say, show
from settlewatch.cli.windows import (
    Series,
    export,
    fitted_column,
    if_known,
    read_window,
    show_forecasts,
    show_prices,
)
from settlewatch.wording import counted, figure_text

if TYPE_CHECKING:
    from settlewatch.analysis.explain import Diagnostic

_SIGNIFICANT = 0.01


def command(
    market: Series,
    on: OnDate = None,
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also draw it, as .png, .svg or .pdf.")
    ] = None,
    style: Format = Style.TABLE,
    config: Config = None,
) -> None:
    """Show how a market's exposure comes about, and what each check would do."""
    from settlewatch.analysis.explain import Diagnostic, diagnose, explain, explanation_row

    explanation = explain(read_window(config, market, on))
    if plot is not None:
        from settlewatch.cli.charts import explanation_chart, save

        save(explanation_chart(explanation), plot)
    diagnostic = diagnose(explanation)
    row = explanation_row(explanation) | {
        f"ljung_box_{field.name}": diagnostic and getattr(diagnostic, field.name)
        for field in fields(Diagnostic)
    }
    if style is Style.TABLE:
        _print(row, diagnostic)
    else:
        export(row, style)


def _print(row: Row, diagnostic: "Diagnostic | None") -> None:
    size = row["attack_size"]
    say(f"{row['series']} on {row['date']}: {row['model']}.")
    say(_next_check_text(row))
    if row["coefficients"] is not None:
        listed = ", ".join(f"{each:z.3f}" for each in row["coefficients"])
        say(f"Coefficients, yesterday's first: {listed}")
        say(_diagnostic_text(diagnostic))
    prices = [price | {"note": _note(price)} for price in row["prices"]]
    is_spliced = any(price["settle"] != price["window_value"] for price in prices)
    columns = (
        Column("Date", "date"),
        Column("Contract", "contract"),
        price_column("Settle", "settle"),
        *([fitted_column("Spliced", "window_value", size)] if is_spliced else []),
        fitted_column("Worst error", "attack", size, "+"),
        Column("Cut", "exposure_cut", lambda cut: "" if cut is None else f"{cut:.1%}", True),
        Column("", "note"),
    )
    show_prices({"prices": prices}, columns)
    say("Cut is the share of the residual exposure that checking that price would remove.")
    _print_filtered(row)
    if row["filled_changes"]:
        say(f"{counted(row['filled_changes'], 'change')} between contracts filled in as zero.")
    show_forecasts(row)
    _print_losses(row)


def _print_filtered(row: Row) -> None:
    text = fitted_column("", "", row["attack_size"]).text
    taken = {p["date"]: p["filtered_value"] for p in row["prices"]}
    if parts := [f"{text(value)} for {day}" for day, value in taken.items() if value is not None]:
        say(f"The robust filter gave the model {', '.join(parts)}.")


def _note(price: Row) -> str:
    return next((note for note in ("verified", "doubtful", "next", "best") if price[note]), "")


def _next_check_text(row: Row) -> str:
    if row["next_check_date"] is None:
        return "Every price in the window is verified."
    price = " on ".join(str(p) for p in (row["next_check_contract"], row["next_check_date"]) if p)
    if row["next_check_reason"] == "doubtful":
        return f"Check next: {price}, which may be wrong."
    return f"Check next: {price}, which cuts the residual most."


def _diagnostic_text(test: "Diagnostic | None") -> str:
    if test is None:
        return "The fit's errors are too few or too alike for a Ljung-Box test."
    verdict = (
        "a pattern that the model misses" if test.p_value < _SIGNIFICANT else "no clear pattern"
    )
    return (
        f"Ljung-Box test of the fit's {test.errors} errors at {counted(test.lags, 'lag')}:"
        f" p = {test.p_value:.2g}, {verdict}."
    )


def _loss_text(loss: float | None) -> str:
    """A square of a large price has too many digits for a column."""
    return f"{loss:.3g}" if loss and loss >= 1e9 else figure_text(loss)


def _print_losses(row: Row) -> None:
    keys = "loss", "best_date", "loss_after_best"
    after_best = next((price["loss_after"] for price in row["prices"] if price["best"]), None)
    refit = {key: row[key] for key in keys} | {"loss_after_best": after_best}
    rows = [
        {"name": "Refit counted", "left": row["residual_loss"], **refit},
        {"name": "Model fixed (paper)", "left": None, **{key: row[f"fixed_{key}"] for key in keys}},
    ]
    columns = (
        Column("In price²", "name"),
        Column("Worst loss", "loss", _loss_text, right=True),
        Column("Residual", "left", _loss_text, right=True),
        Column("Best check", "best_date"),
        Column("It leaves", "loss_after_best", _loss_text, right=True),
    )
    show(rows[:1] if row["fixed_loss"] is None else rows, Style.TABLE, columns)
    typer.echo()
    money = (
        f"Exposure in {row['unit']} is {figure_text(row['exposure'])}, and"
        f" {figure_text(row['residual_exposure'])} after checks and evidence."
    )
    say(
        f"These are first-order figures for errors of size {figure_text(row['attack_size'])};"
        f" `attack` shows the exact effect. {if_known(money, row)}"
    )

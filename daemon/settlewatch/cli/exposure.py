"""`settlewatch exposure`"""

from typing import TYPE_CHECKING, Annotated

import typer

from settlewatch.cli.notices import warn_of_faults
from settlewatch.cli.options import Config, Format, Limit, OnDate, OneMarket, Style, open_context
from settlewatch.cli.output import TABLE_ROWS, Column, Row, figure_column, say, show
from settlewatch.wording import counted, figure_text

if TYPE_CHECKING:
    from settlewatch.portfolio.watchlist import Watchlist

_COLUMNS = (
    Column("Market", "series"),
    Column("Date", "date"),
    Column("Status", "status"),
    figure_column("Exposure", "exposure"),
    figure_column("Residual", "residual_exposure"),
    Column("Check next", "next_check_date"),
    Column("of", "next_check_contract"),
    Column("Spike", "spike_active"),
)


def command(
    market: OneMarket = None,
    on: OnDate = None,
    history: Annotated[bool, typer.Option("--history", help="Every date, oldest first.")] = False,
    limit: Limit = None,
    style: Format = Style.TABLE,
    config: Config = None,
) -> None:
    """Show how far bad prices could push each forecast."""
    from settlewatch.reports.exposures import exposure_rows, select_exposures

    with open_context(config) as context:
        warn_of_faults(context)
        watchlist, places = select_exposures(context, market, on, history=history)
    is_table = style is Style.TABLE
    if history and is_table:
        places = places[-(limit or TABLE_ROWS) :]
    batches = (places[begin : begin + 1000] for begin in range(0, len(places), 1000))
    rows = (row for batch in batches for row in exposure_rows(watchlist, batch))
    is_one = market is not None and not history
    show(
        rows,
        style,
        _COLUMNS,
        limit=limit,
        below=lambda row: row["unknown_because"] or (_losses(row) if is_one else None),
        empty="No figures yet.",
    )
    if is_table and len(places):
        say(
            _summary(watchlist)
            if market is None and not history
            else f"In {watchlist.holdings.unit}."
        )


def _losses(row: Row) -> str:
    filled, fixed, left = row["filled_changes"], row["fixed_loss"], row["fixed_loss_after_best"]
    sentences = [
        f"Worst-case loss {figure_text(row['loss'])} (price²) from errors of size"
        f" {figure_text(row['attack_size'])}; {figure_text(row['loss_after_best'])} after the best"
        " check."
    ]
    if fixed is not None:
        sentences.append(
            f"With the model held fixed, {figure_text(fixed)} and {figure_text(left)}."
        )
    if filled:
        sentences.append(f"{counted(filled, 'change')} filled in as zero.")
    if row["next_check_reason"] == "doubtful":
        sentences.append(f"The price of {row['next_check_date']} is doubtful, so check it first.")
    return " ".join(sentences)


def _summary(watchlist: "Watchlist") -> str:
    totals = watchlist.totals
    left_out = f" It leaves out {counted(totals.left_out, 'market')}." if totals.left_out else ""
    return (
        f"Total exposure of {counted(totals.counted, 'market')}, in {watchlist.holdings.unit}:"
        f" {figure_text(totals.exposure)}, and {figure_text(totals.residual_exposure)} after the"
        f" checks and the evidence.{left_out}"
    )

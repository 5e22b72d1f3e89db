"""`settlewatch paper`"""

from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from settlewatch.cli.options import Format, Style, date_option
from settlewatch.cli.output import Column, Row, say, show

if TYPE_CHECKING:
    from settlewatch.analysis.paper import MarketLosses, PaperFigure

_COLUMNS = (
    Column("Finding", "finding"),
    Column("Ours", "ours", right=True),
    Column("Paper", "paper", right=True),
)
_MARKETS = "For Figure 1; repeat it for more. By default the paper's ten, or the file's first ten."


def command(
    prices: Annotated[
        Path | None, typer.Argument(metavar="[PRICES]", help="A price file, for Figure 1.")
    ] = None,
    markets: Annotated[
        list[str] | None, typer.Option("--market", metavar="M", help=_MARKETS)
    ] = None,
    on: Annotated[date | None, date_option("--date", "Where Figure 1's windows end.")] = None,
    out: Annotated[Path, typer.Option(metavar="FOLDER", help="For the figures.")] = Path("paper"),
    seed: Annotated[int, typer.Option(min=0, metavar="N", help="For the random models.")] = 0,
    style: Format = Style.TABLE,
) -> None:
    """Reproduce the experiments of Alfeld, Zhu and Barford (2017). It needs no store."""
    from numpy.random import default_rng

    from settlewatch.analysis import paper
    from settlewatch.cli.charts import losses_chart, maps_chart, save

    if prices is None and (markets or on):
        raise typer.BadParameter("--market and --date need a price file")
    losses = [] if prices is None else _market_losses(prices, markets or [], on)
    out.mkdir(parents=True, exist_ok=True)
    findings = paper.running_example() + paper.rules_of_thumb(default_rng(seed))
    maps = {horizon: paper.last_day_map(horizon) for horizon in paper.MAP_HORIZONS}
    figures = {out / "figure2.png": maps_chart(maps, paper.MAP_AXIS)}
    if losses:
        findings += paper.market_findings(losses)
        figures[out / "figure1.png"] = losses_chart(losses)
    for path, figure in figures.items():
        save(figure, path)
    show([_row(finding, style) for finding in findings], style, _COLUMNS)
    hint = "" if losses else " Name a price file to draw Figure 1 too."
    say(f"Drew {' and '.join(map(str, sorted(figures)))}.{hint}", err=True)


def _market_losses(file: Path, markets: list[str], on: date | None) -> list["MarketLosses"]:
    from settlewatch.analysis.paper import market_losses
    from settlewatch.feeds.files import read_file
    from settlewatch.settings.feeds import ReadOptions

    reading = read_file(file, ReadOptions(), today=date.max, quoting={})
    return market_losses(reading.prices, markets, on)


def _row(finding: "PaperFigure", style: Style) -> Row:
    ours, paper = finding.ours, finding.paper
    if style is not Style.TABLE:
        return {"finding": finding.name, "ours": ours, "paper": paper}
    fine, rough = ("{:.1%}", "{:.0%}") if finding.is_share else ("{:g}", "{:g}")
    return {
        "finding": finding.name,
        "ours": fine.format(ours),
        "paper": paper and rough.format(paper),
    }

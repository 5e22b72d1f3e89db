"""What `backtest` and `advise` share."""

from pathlib import Path
from typing import Annotated

import typer

from settlewatch.cli.output import Column
from settlewatch.wording import UNKNOWN

Plot = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Draw a chart: .png, .svg or .pdf.")
]
Seed = Annotated[int, typer.Option(min=0, metavar="N", help="For the random draws.")]


def share_column(heading: str, key: str, form: str = "{:.1%}") -> Column:
    return Column(heading, key, lambda v: UNKNOWN if v is None else form.format(v), right=True)

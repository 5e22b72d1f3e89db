"""What `backtest` and `advise` share."""

from pathlib import Path
from typing import Annotated

import typer

from settlewatch.cli.output import Column
from settlewatch.wording import UNKNOWN


def _picture(path: Path | None) -> Path | None:
    """Refused before the replay, not after it."""
    if path is not None:
        from settlewatch.cli.charts import require_picture_name

        require_picture_name(path)
        if not path.parent.is_dir():
            raise typer.BadParameter(f"there is no folder {path.parent}")
    return path


Plot = Annotated[
    Path | None,
    typer.Option(metavar="FILE", callback=_picture, help="Draw a chart: .png, .svg or .pdf."),
]
Seed = Annotated[int, typer.Option(min=0, metavar="N", help="For the random draws.")]


def share_column(heading: str, key: str, form: str = "{:.1%}") -> Column:
    return Column(heading, key, lambda v: UNKNOWN if v is None else form.format(v), right=True)

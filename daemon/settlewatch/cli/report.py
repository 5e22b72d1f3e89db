"""`settlewatch report`"""

from datetime import date
from pathlib import Path
from typing import Annotated

import typer

from settlewatch.cli.exports import replacing
from settlewatch.cli.options import Config, date_option, open_context
from settlewatch.cli.output import say
from settlewatch.wording import counted


def command(
    first: Annotated[date, date_option("--from", "The first day of the period.")],
    last: Annotated[date, date_option("--to", "Its last day.")],
    out: Annotated[Path, typer.Option("--out", metavar="FILE", help="The HTML file to write.")],
    config: Config = None,
) -> None:
    """Write the report of a period as one HTML file, fit to print for a month-end review."""
    from settlewatch.reports.period.document import render_review
    from settlewatch.reports.period.review import read_review

    with open_context(config) as context, replacing(out) as file:
        review = read_review(context, first, last)
        file.write(render_review(review).encode())
    days, unsigned = counted(len(review.days), "working day"), len(review.unsigned_days)
    say(f"Wrote {out}: {days}, {unsigned:,} of them unsigned.", err=True)

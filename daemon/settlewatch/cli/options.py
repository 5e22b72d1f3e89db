"""Options that several commands share, and the context that they open."""

import getpass
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from settlewatch.context import Context
    from settlewatch.signatures import Signature


class Style(StrEnum):
    TABLE = "table"
    JSON = "json"
    CSV = "csv"
    XLSX = "xlsx"


def parse_date(text: str) -> date:
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise typer.BadParameter(f"{text!r} is not a date such as 2027-01-15") from None


def date_option(name: str, help: str) -> Any:
    return typer.Option(name, parser=parse_date, metavar="DATE", help=help)


Config = Annotated[
    Path | None,
    typer.Option(
        "--config",
        metavar="FILE",
        help="Settings. By default $SETTLEWATCH_CONFIG or ./settlewatch.yaml.",
    ),
]
Format = Annotated[
    Style, typer.Option("--format", case_sensitive=False, help="Form of the output.")
]
OneMarket = Annotated[str | None, typer.Argument(metavar="[MARKET]", help="By default, all.")]
OnDate = Annotated[date | None, date_option("--date", "As of this trade date.")]
FromDate = Annotated[date | None, date_option("--from", "The first date.")]
ToDate = Annotated[date | None, date_option("--to", "The last date.")]
Limit = Annotated[
    int | None,
    typer.Option(min=1, metavar="N", help="Show at most N rows. A table shows 200 by default."),
]
By = Annotated[str | None, typer.Option(metavar="NAME", help="Who you are. By default your login.")]
Note = Annotated[str | None, typer.Option(metavar="TEXT", help="Why, for the audit trail.")]
CheckId = Annotated[int, typer.Argument(metavar="CHECK", help="The number that `audit` shows.")]


@contextmanager
def open_context(config: Path | None, *, create: bool = False) -> Iterator["Context"]:
    """Only commands that bring prices create a store, so a wrong folder is an error."""
    from settlewatch.context import Context
    from settlewatch.settings.load import find_settings, load_settings
    from settlewatch.store.migrate import open_store

    settings = load_settings(find_settings(config))
    store = open_store(settings.database, create=create)
    try:
        yield Context(settings, store)
    finally:
        store.close()


def signature(by: str | None, note: str | None) -> "Signature":
    from settlewatch.signatures import Signature

    return Signature(getpass.getuser() if by is None else by, note)

"""`settlewatch ingest` loads price files by hand."""

import re
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from settlewatch.cli import read_options as how
from settlewatch.cli.options import By, Config, Format, Style, signature
from settlewatch.cli.output import Column, Row, price_column, say, show
from settlewatch.contracts import contract_label
from settlewatch.days import to_date
from settlewatch.errors import FeedError
from settlewatch.wording import counted, one_line

if TYPE_CHECKING:
    from settlewatch.context import Context
    from settlewatch.feeds.reading import Reading
    from settlewatch.prices.intake import Receipt
    from settlewatch.settings.feeds import ReadOptions
    from settlewatch.settings.schema import Settings

_MARKETS_NAMED = 5
_ROWS_AT_EACH_END = 3
_PRICE = (
    Column("Market", "market"),
    Column("Contract", "contract"),
    Column("Date", "date"),
    price_column("Settle", "settle"),
    Column("Expiry", "expiry"),
    Column("Preliminary", "preliminary"),
)


def command(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Price files.")],
    market: how.Market = None,
    source: Annotated[
        str,
        typer.Option(
            metavar="NAME",
            help="Who the prices are from. A source in the settings lends its options.",
        ),
    ] = "inbox",
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show how each column is read, and write nothing.")
    ] = False,
    again: Annotated[
        bool,
        typer.Option("--again", help="Put a file that was loaded before over later revisions."),
    ] = False,
    columns: how.Columns = None,
    ignore: how.Ignore = None,
    wide: how.Wide = False,
    where: how.Where = None,
    aliases: how.Aliases = None,
    scale: how.Scales = None,
    contract: how.Contract = None,
    daily_contracts: how.DailyContracts = False,
    trade_date: how.TradeDate = None,
    date_order: how.DateOrder = None,
    evening: how.Evening = None,
    decimal: how.DecimalMark = None,
    missing: how.Missing = None,
    sheet: how.Sheet = None,
    encoding: how.Encoding = None,
    preliminary: how.Preliminary = False,
    by: By = None,
    style: Format = Style.TABLE,
    config: Config = None,
) -> None:
    """Load prices from CSV, Excel, Parquet or JSON files, also in gzip or zip.

    A file that cannot be read is refused, which spares the others and makes the exit status 1.
    One that looks wrong as a whole is held: see `deliveries`.
    Options of the form A=B can be repeated.
    """
    from settlewatch.prices.intake import ingest
    from settlewatch.settings.load import find_settings, load_settings

    settings = load_settings(find_settings(config))
    options = how.read_options(
        _options_of(settings, source),
        market=market,
        columns=columns,
        ignore=ignore,
        wide=wide,
        where=where,
        aliases=aliases,
        scale=scale,
        contract=contract,
        daily_contracts=daily_contracts,
        trade_date=trade_date,
        date_order=date_order,
        evening=evening,
        decimal=decimal,
        missing=missing,
        sheet=sheet,
        encoding=encoding,
        preliminary=preliminary,
    )
    sender = _sender(by)
    with _open_context(settings, dry_run) as context:
        readings = list(_read(context, files, options))
        receipts = ingest(context, readings, source, by=sender, again=again, dry_run=dry_run)
    _report(readings, receipts, style, dry_run)
    if len(readings) < len(files) or any(receipt.is_refused for receipt in receipts):
        raise typer.Exit(1)


def _sender(by: str | None) -> str:
    try:
        return signature(by, None).by
    except (KeyError, OSError):
        # A container may run under a user id that has no name.
        return "ingest"


@contextmanager
def _open_context(settings: "Settings", dry_run: bool) -> Iterator["Context"]:
    """Where there is no store yet, a dry run compares with an empty one that it throws away."""
    from tempfile import TemporaryDirectory

    from settlewatch.context import Context
    from settlewatch.store.database import Store
    from settlewatch.store.migrate import open_store

    with ExitStack() as stack:
        database = settings.database
        if dry_run and (file := Store(database).file) and not file.exists():
            database = str(Path(stack.enter_context(TemporaryDirectory()), "empty.db"))
        yield Context(settings, stack.enter_context(closing(open_store(database))))


def _options_of(settings: "Settings", source: str) -> "ReadOptions":
    from settlewatch.prices.in_force import CORRECTION
    from settlewatch.settings.feeds import ReadOptions
    from settlewatch.settings.sources import SOURCE_NAME

    if not re.fullmatch(SOURCE_NAME, source) or source.casefold() == CORRECTION:
        problem = f"use letters, digits, spaces, dots and dashes, and not the name {CORRECTION}"
        raise typer.BadParameter(problem, param_hint="--source")
    known = (each for each in settings.sources if each.name.casefold() == source.casefold())
    return next(known, ReadOptions())


def _read(context: "Context", files: list[Path], options: "ReadOptions") -> Iterator["Reading"]:
    from settlewatch.feeds.files import read_file

    today = context.latest_trade_date()
    for file in files:
        try:
            yield read_file(file, options, today=today, quoting=context.quoting)
        except FeedError as error:
            typer.echo(f"Error: {one_line(str(error))}", err=True)


def _report(
    readings: list["Reading"], receipts: list["Receipt"], style: Style, dry_run: bool
) -> None:
    if style is not Style.TABLE:
        show(map(_record, readings, receipts), style, ())
        for receipt in receipts:
            _show_notices(receipt, err=True)
        return
    for reading, receipt in zip(readings, receipts, strict=True):
        typer.echo(
            f"{one_line(receipt.file)}: {receipt.new:,} new, {receipt.unchanged:,} unchanged,"
            f" {receipt.revised:,} revised, {sum(receipt.skipped.values()):,} skipped"
        )
        for reason, count in receipt.skipped.items():
            typer.echo(f"  {count:,} skipped: {reason}")
        typer.echo(f"  {_contents(reading)}")
        _show_notices(receipt, err=receipt.is_refused)
        if dry_run:
            _show_reading(reading)
    if dry_run and readings:
        say("This was a dry run: nothing was written.")


def _show_notices(receipt: "Receipt", *, err: bool) -> None:
    """Each on one line, so that a command in it can be copied."""
    for notice in receipt.notices:
        typer.echo(one_line(f"{receipt.file}: {notice}" if err else f"  {notice}"), err=err)


def _record(reading: "Reading", receipt: "Receipt") -> Row:
    skipped = {"skipped": sum(receipt.skipped.values()), "reasons": receipt.skipped}
    return asdict(receipt) | skipped | {"columns": reading.columns}


def _contents(reading: "Reading") -> str:
    """The markets and dates found, where a wrong name or date order shows at a glance."""
    if reading.prices.is_empty():
        return "It holds no prices."
    names, days = reading.prices["market"].unique(), reading.prices["day"].to_numpy()
    some = ", ".join(sorted(names)[:_MARKETS_NAMED]) + (", ..." * (len(names) > _MARKETS_NAMED))
    return (
        f"{counted(len(names), 'market')} ({some}), {to_date(days.min())} to {to_date(days.max())}"
    )


def _show_reading(reading: "Reading") -> None:
    uses = [{"column": heading, "use": use} for heading, use in reading.columns.items()]
    typer.echo()
    show(uses, Style.TABLE, (Column("Column", "column"), Column("Read as", "use")))
    typer.echo()
    prices = reading.prices
    if prices.height > 2 * _ROWS_AT_EACH_END:
        prices = prices.head(_ROWS_AT_EACH_END).vstack(prices.tail(_ROWS_AT_EACH_END))
    show(map(_price, prices.iter_rows(named=True)), Style.TABLE, _PRICE, empty="No prices.")
    typer.echo()


def _price(row: Row) -> Row:
    return dict(
        row,
        contract=contract_label(row["contract"]),
        date=to_date(row["day"]),
        expiry=None if row["expiry"] is None else to_date(row["expiry"]),
        preliminary=not row["final"],
    )

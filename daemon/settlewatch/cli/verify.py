"""`settlewatch verify`"""

import sys
from dataclasses import replace
from datetime import date
from typing import TYPE_CHECKING, Annotated

import typer

from settlewatch.cli.options import By, Config, Note, open_context, parse_date, signature
from settlewatch.cli.output import say
from settlewatch.errors import NeedsConfirmation

if TYPE_CHECKING:
    from settlewatch.checks.far import FarCorrection


def command(
    market: Annotated[str, typer.Argument(metavar="MARKET")],
    day: Annotated[date, typer.Argument(metavar="DATE", parser=parse_date, help="The trade date.")],
    contract: Annotated[
        str | None,
        typer.Option(
            metavar="YYYY-MM", help="By default the one on the list, else the one in use."
        ),
    ] = None,
    price: Annotated[
        str | None, typer.Option(metavar="P", help="The right price, if the stored one is wrong.")
    ] = None,
    by: By = None,
    note: Note = None,
    yes: Annotated[
        bool, typer.Option("--yes", help="Accept a correction far from the current price.")
    ] = False,
    config: Config = None,
) -> None:
    """Confirm a price, or correct it with --price."""
    from settlewatch.checks.far import FarCorrection
    from settlewatch.checks.record import verify
    from settlewatch.checks.verification import Verification, typed_price

    signed = signature(by, note)
    with open_context(config) as context:
        value = None if price is None else typed_price(context, market, price)
        request = Verification(market, day, contract, value, insists=yes)
        try:
            verdict = verify(context, request, signed)
        except FarCorrection as doubt:
            _ask(doubt)
            verdict = verify(context, replace(request, insists=True), signed)
    say(verdict.sentence)


def _ask(doubt: "FarCorrection") -> None:
    """A script cannot be asked, so it may only bring a price back near the previous settle."""
    if sys.stdin.isatty():
        typer.confirm(f"{doubt} Record it?", abort=True, err=True)
    elif not doubt.is_plausible:
        raise NeedsConfirmation(f"{doubt} Nothing was recorded; add --yes if it is right.")

"""`settlewatch sign-off`"""

from datetime import date
from typing import Annotated

from settlewatch.cli.options import By, Config, Note, date_option, open_context, signature
from settlewatch.cli.output import say


def command(
    day: Annotated[date | None, date_option("--date", "By default the newest list.")] = None,
    by: By = None,
    note: Note = None,
    config: Config = None,
) -> None:
    """Declare a day's list finished. With trouble open beside it, that needs a note."""
    from settlewatch.checks.signing import sign_off

    with open_context(config) as context:
        say(f"Signed off the list of {sign_off(context, day, signature(by, note))}.")

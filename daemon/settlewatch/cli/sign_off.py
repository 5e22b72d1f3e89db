"""`settlewatch sign-off`"""

from datetime import date
from typing import Annotated

from settlewatch.cli.options import By, Config, Note, date_option, open_desk, signature
from settlewatch.cli.output import say


def command(
    day: Annotated[date | None, date_option("--date", "By default the newest list.")] = None,
    by: By = None,
    note: Note = None,
    config: Config = None,
) -> None:
    """Declare a day's list finished."""
    from settlewatch.monitor.checking.decisions import sign_off

    with open_desk(config) as desk:
        say(f"Signed off the list of {sign_off(desk, day, signature(by, note))}.")

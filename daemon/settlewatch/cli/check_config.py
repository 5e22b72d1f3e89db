"""`settlewatch check-config`"""

from pathlib import Path
from typing import Annotated

import typer

from settlewatch.cli.options import Config
from settlewatch.cli.output import say
from settlewatch.errors import SettingsError


def command(
    file: Annotated[Path | None, typer.Argument(metavar="[FILE]", help="As --config.")] = None,
    config: Config = None,
) -> None:
    """Validate the settings and the files that they name."""
    from settlewatch.portfolio.holdings import check_holding_files
    from settlewatch.service.validation import load_checked_settings
    from settlewatch.settings.load import find_settings
    from settlewatch.settings.model import function_problems

    path = find_settings(file or config)
    settings = load_checked_settings(path)
    models = (settings.method(name).model for name in ("", *settings.markets))
    if problems := [*check_holding_files(settings), *function_problems(models)]:
        raise SettingsError("\n".join(f"{path}: {problem}" for problem in problems))
    say(
        f"{path} is valid." if path else "There is no settlewatch.yaml here, so the defaults apply."
    )

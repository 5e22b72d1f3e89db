"""`settlewatch init`"""

from pathlib import Path
from typing import Annotated

import typer

from settlewatch.cli.options import Config
from settlewatch.cli.output import say
from settlewatch.errors import Conflict
from settlewatch.resources import resource_folder


def command(
    file: Annotated[
        Path | None, typer.Argument(metavar="[FILE]", help="By default ./settlewatch.yaml.")
    ] = None,
    config: Config = None,
) -> None:
    """Write a commented settings file."""
    from settlewatch.settings.load import DEFAULT_FILE, find_settings

    path = find_settings(file or config) or DEFAULT_FILE
    path = path / DEFAULT_FILE if path.is_dir() else path
    if path.exists():
        raise Conflict(f"{path} exists already, and was left as it is")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes((resource_folder("config") / DEFAULT_FILE).read_bytes())
    (path.parent / "inbox").mkdir(exist_ok=True)
    say(f"Wrote {path}. Put price files in {path.parent / 'inbox'}/, then `settlewatch run`.")

"""The `settlewatch` command."""

import atexit
import ctypes
import gc
import os
import sys
from importlib import import_module
from typing import Annotated

import typer

from settlewatch.cli.options import Config
from settlewatch.errors import SettlewatchError

# Each is a module of this package with a function `command`, or a group `app`.
COMMANDS = (
    "demo", "init", "check-config", "ingest", "deliveries", "run", "plan", "verify", "defer",
    "approve", "reject", "withdraw", "sign-off", "audit", "prices", "forecast", "report",
    "exposure", "alerts", "metrics", "explain", "attack", "backtest", "advise", "paper", "token",
    "backup",
)  # fmt: skip
_M_ARENA_MAX = -8  # from malloc.h


def _show_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        typer.echo(f"settlewatch {version('settlewatch')}")
        raise typer.Exit


def _general(
    config: Config = None,
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Decides which futures settle prices to verify today. Start with `settlewatch demo`."""
    if config is not None:
        os.environ["SETTLEWATCH_CONFIG"] = str(config)


def build_app(names: tuple[str, ...] = COMMANDS) -> typer.Typer:
    app = typer.Typer(
        name="settlewatch",
        callback=_general,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )
    for name in names:
        module = import_module(f"settlewatch.cli.{name.replace('-', '_')}")
        if hasattr(module, "app"):
            app.add_typer(module.app, name=name)
        else:
            app.command(name)(module.command)
    return app


def tune_process() -> None:
    # The matrices here are tiny, and starting BLAS's threads costs more than they save.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # With glibc's heap for each thread, a daemon would keep each day's freed arrays in another one.
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_ARENA_MAX, 1)
    # By default, reading many rows sets off collections that walk every imported module.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)  # which spares another as the process exits


def main(arguments: list[str] | None = None) -> None:
    tune_process()
    arguments = sys.argv[1:] if arguments is None else arguments
    named = tuple(name for name in COMMANDS if [name] == arguments[:1])
    try:
        build_app(named or COMMANDS)(arguments, prog_name="settlewatch")
    except (SettlewatchError, OSError) as error:
        typer.echo(f"Error: {error}", err=True)
        sys.exit(1)

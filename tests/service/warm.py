"""Imported by the process that test daemons are forked from, so that each starts at once."""

import os
import tempfile
from pathlib import Path

from settlewatch.cli.main import build_app, tune_process

tune_process()
build_app()


def _load_everything(folder):
    import alembic.command  # noqa: F401
    import psycopg  # noqa: F401

    import settlewatch.service.daemon  # noqa: F401
    from tests.desks import Office, simulated

    # Polars' threads would not survive a fork, so it is only ever used in children.
    if os.fork() == 0:
        try:
            Office(folder, str(folder / "warm.db")).load(simulated())
        finally:
            os._exit(0)
    os.wait()
    office = Office(folder, str(folder / "warm.db"))
    office.cycle()
    office.context.store.close()


with tempfile.TemporaryDirectory() as _folder:
    _load_everything(Path(_folder))

"""One cycle, for cron or a first look."""

from contextlib import ExitStack

from settlewatch.errors import Conflict
from settlewatch.monitor.assess import Progress
from settlewatch.monitor.cycle import run_cycle
from settlewatch.monitor.desk import Desk
from settlewatch.settings.schema import Settings
from settlewatch.store.database import Store
from settlewatch.store.leadership import Leadership
from settlewatch.store.migrate import open_store


def already_running(store: Store) -> Conflict:
    return Conflict(
        f"another Settlewatch is running cycles on {store.name}. It picks up new prices by"
        " itself, and the other commands work beside it."
    )


def run_once(settings: Settings, progress: Progress) -> None:
    with ExitStack() as cleanup:
        store = open_store(settings.database)
        cleanup.callback(store.close)
        leadership = Leadership(store)
        cleanup.callback(leadership.release)
        if not leadership.acquire():
            raise already_running(store)
        run_cycle(Desk(settings, store), once=True, progress=progress)

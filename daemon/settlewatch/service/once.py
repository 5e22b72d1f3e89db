"""One cycle, for cron or a first look, and an account of what it did."""

from collections.abc import Callable, Iterator
from contextlib import closing

from settlewatch.context import Context
from settlewatch.cycle import Cycle, run_cycle
from settlewatch.days import to_date
from settlewatch.errors import Conflict, FeedError
from settlewatch.portfolio.lateness import STOPPED_AFTER_SESSIONS
from settlewatch.portfolio.reading import read_watchlist
from settlewatch.portfolio.watchlist import STATUSES, Watchlist
from settlewatch.progress import Progress
from settlewatch.reports.daylist import DayList, stored_list
from settlewatch.reports.pipeline import read_pipeline
from settlewatch.settings.schema import Settings
from settlewatch.store import sources
from settlewatch.store.database import Store
from settlewatch.store.deliveries import undecided_deliveries
from settlewatch.store.leadership import Leadership
from settlewatch.store.migrate import open_store
from settlewatch.wording import counted, one_line

_MOST_NAMED = 10


def already_running(store: Store) -> Conflict:
    return Conflict(
        f"another Settlewatch is running cycles on {store.name}. It picks up new prices by"
        " itself, and the other commands work beside it."
    )


def run_once(settings: Settings, progress: Progress, say: Callable[[str], None]) -> None:
    """Run a cycle and report it. Then raise FeedError if any input was newly found to be bad."""
    with closing(open_store(settings.database)) as store:
        context = Context(settings, store)
        with store.read() as connection:
            known = set(sources.refused_files(connection))
        cycle = _run_alone(context, progress)
        with store.read() as connection:
            watchlist = read_watchlist(context, connection)
            found = stored_list(context, connection, overflow=False)
            states = read_pipeline(context, connection, watchlist).sources
            refused, held = sources.refused_files(connection), undecided_deliveries(connection)

    for sentence in _account(cycle, watchlist, found):
        say(sentence)
    for delivery in _first([f"{each.id} from {each.source}: {each.reason}" for each in held]):
        say(f"Warning: `settlewatch deliveries` awaits a decision on {one_line(delivery)}")
    offered = {error for source in states for error in source.refused}
    for error in _first(
        [file.error for file in refused if file in known and file.error in offered]
    ):
        say(f"Warning: refused in an earlier run, and unchanged: {error}")
    faults = [f"source {source.name} failed: {source.error}" for source in states if source.error]
    faults += [f"refused {file.error}" for file in refused if file not in known]
    faults += watchlist.holdings.faults
    if faults:
        lines = "".join(f"\n  {one_line(fault)}" for fault in _first(faults))
        raise FeedError(f"the cycle finished, but some input could not be read:{lines}")


def _run_alone(context: Context, progress: Progress) -> Cycle:
    leadership = Leadership(context.store)

    def keep_going() -> bool:
        leadership.require()
        return True

    if not leadership.acquire():
        raise already_running(context.store)
    try:
        return run_cycle(context, once=True, progress=progress, keep_going=keep_going)
    finally:
        leadership.release()


def _first(lines: list[str]) -> list[str]:
    rest = len(lines) - _MOST_NAMED
    return [*lines[:_MOST_NAMED], f"and {rest:,} more"] if rest > 0 else lines


def _account(cycle: Cycle, watchlist: Watchlist, found: DayList | None) -> Iterator[str]:
    if not len(watchlist):
        inbox = watchlist.settings.inbox
        other_way = f", or put files in {inbox}," if inbox else ""
        yield f"There are no prices yet. Run `settlewatch ingest FILE`{other_way} and try again."
        return
    yield _work_done(cycle)
    counts = watchlist.count_statuses()
    statuses = ", ".join(f"{counts[status]:,} {status}" for status in STATUSES if counts[status])
    watched = counted(int(watchlist.is_watched.sum()), "market")
    yield f"Watching {watched} ({statuses or 'all retired'}): see `settlewatch exposure`."
    if counts["stale"]:
        yield "Stale means that a newer settle is overdue; the last figures still count."
    if counts["stopped"]:
        yield (
            f"Stopped means more than {STOPPED_AFTER_SESSIONS} weekdays behind the other"
            f" markets' prices, of {to_date(int(watchlist.newest_day))};"
            " such markets are not in the totals or the list."
        )
    if spiking := int(watchlist.spike_active.sum()):
        yield f"A spike alerts in {counted(spiking, 'market')}: see `settlewatch alerts`."
    if watchlist.holdings.unvalued:
        yield watchlist.holdings.unvalued
    if found:
        waiting = counted(len(found.open_items), "price")
        yield f"The list for {found.day} has {waiting} to verify: see `settlewatch plan`."


def _work_done(cycle: Cycle) -> str:
    if not (cycle.prices or cycle.windows):
        return "No new prices."
    assessed = f"{counted(cycle.windows, 'window')} in {sum(cycle.stages.values()):.1f} s."
    if cycle.prices:
        return f"Read {counted(cycle.prices, 'new or revised price')} and assessed {assessed}"
    return f"Assessed {assessed}"

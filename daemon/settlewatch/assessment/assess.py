"""Bring the stored figures up to date, a batch of markets at a time.

A batch is read and computed outside any write transaction, so that checks can be recorded during a
backfill. It is stored only if none of its markets changed meanwhile.
"""

import logging
import threading
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import takewhile

import numpy as np
from sqlalchemy import Connection

from settlewatch.assessment.compute import Outcome, compute
from settlewatch.assessment.methods import method_digests, waiting_markets
from settlewatch.assessment.recent import read_recent
from settlewatch.assessment.spikes import reconcile_spikes
from settlewatch.context import Context
from settlewatch.days import FIRST_DAY
from settlewatch.errors import InvalidInput, StoreError
from settlewatch.prices.in_force import prices_in_force
from settlewatch.prices.keys import contract_keys, look_up
from settlewatch.progress import Progress, no_progress
from settlewatch.risk import FAILED
from settlewatch.series.panel import FRONT, Indexes
from settlewatch.store import figures, markets
from settlewatch.store.bulk import Records, records_of
from settlewatch.store.database import raise_version
from settlewatch.store.markets import Market

log = logging.getLogger(__name__)


_PRICES_A_BATCH = 100_000
_PRICES_FOR_A_TAIL = 50  # a market that needs only its tail weighs as much as this many prices
_PASSES = 3

# The driver gives up the GIL at every row, so two readers at once only hold each other up.
_reading = threading.Lock()


def assess_waiting(
    context: Context,
    *,
    progress: Progress = no_progress,
    keep_going: Callable[[], bool] = lambda: True,
) -> int:
    """Returns the number of dates assessed. What is left undone stays marked for the next call."""
    assessed = 0
    for _ in range(_PASSES):
        with context.store.read() as connection:
            waiting = waiting_markets(context, connection)
            tail_ends = figures.tail_ends(connection, [market.id for market in waiting])
        if not waiting:
            break
        done, is_complete = 0, True
        progress(done, len(waiting))
        for batch, count in _two_at_a_time(
            context, _batches(context, waiting, tail_ends), keep_going
        ):
            assessed, done = assessed + (count or 0), done + len(batch)
            is_complete &= count is not None
            progress(done, len(waiting))
        if is_complete:
            break
    return assessed


def _two_at_a_time(
    context: Context, batches: Iterator[list[Market]], keep_going: Callable[[], bool]
) -> Iterator[tuple[list[Market], int | None]]:
    """One batch is computed while another is stored."""
    running: deque[tuple[list[Market], Future[int | None]]] = deque()
    with ThreadPoolExecutor(2, "assess") as pool:
        for batch in takewhile(lambda _: keep_going(), batches):
            running.append((batch, pool.submit(_assess, context, batch)))
            if len(running) > 2:
                yield running[0][0], running.popleft()[1].result()
        yield from ((batch, future.result()) for batch, future in running)


def assess_market(context: Context, market_id: int) -> None:
    with context.store.read() as connection:
        (market,) = markets.markets_by_id(connection, [market_id])
    if method_digests(context).first_stale_day(market) is not None:
        _assess(context, [market])


def _assess(context: Context, batch: Sequence[Market]) -> int | None:
    """Assess markets that share a method. None if some changed meanwhile and are still waiting."""
    digests = method_digests(context)
    from_days = {market.id: digests.first_stale_day(market) or 0 for market in batch}
    try:
        with _reading, context.store.read() as connection:
            recent = read_recent(connection, context.settings, batch, from_days)
        if len(np.unique(recent.layout.track.market)) < len(batch):
            raise InvalidInput("it has no prices for the contracts that it is set to follow")
        outcome = compute(recent, context.settings.method(batch[0].key), from_days)
    except (StoreError, OSError):
        raise  # The machine's fault, such as a full disk under Numba's cache, and not a market's.
    except Exception as error:
        if len(batch) > 1:
            return _in_halves(context, batch)
        _record_failure(context, batch[0], error)
        return 0

    with context.store.write(durable=False) as connection:  # if lost, it is worked out again
        revisions = markets.revisions(connection, from_days)
        undisturbed = [market for market in batch if revisions[market.id] == market.revision]
        if len(undisturbed) == len(batch):
            voided = [tail.market_id for tail in recent.tails if not tail.prices]
            _save(context, connection, outcome, from_days, voided)
            markets.mark_assessed(connection, from_days, digests.of(batch[0]))
            raise_version(connection)
            return len(outcome.figures)
    if undisturbed:
        _assess(context, undisturbed)
    return None


def _in_halves(context: Context, batch: Sequence[Market]) -> int | None:
    """Find the failing market, so that it does not stop the others."""
    middle = len(batch) // 2
    first, second = _assess(context, batch[:middle]), _assess(context, batch[middle:])
    return None if first is None or second is None else first + second


def _batches(
    context: Context, waiting: Sequence[Market], tail_ends: Mapping[int, int]
) -> Iterator[list[Market]]:
    """Of markets that share a method, and about equal in work."""
    digests = method_digests(context)
    groups = defaultdict(list)
    for market in waiting:
        groups[digests.of(market)].append(market)
    for group in groups.values():
        batch: list[Market] = []
        weight = 0
        for market in group:
            since = digests.first_stale_day(market) or 0
            has_tail = tail_ends.get(market.id, since) < since
            new_days = (market.last_day or since) - since
            weight += _PRICES_FOR_A_TAIL + (new_days if has_tail else market.price_count)
            batch.append(market)
            if weight >= _PRICES_A_BATCH:
                yield batch
                batch, weight = [], 0
        if batch:
            yield batch


def _save(
    context: Context,
    connection: Connection,
    outcome: Outcome,
    from_days: Mapping[int, int],
    voided_tails: Sequence[int],
) -> None:
    stored = markets.series_of(connection, from_days)
    ids = _series_ids(connection, stored, outcome.market_ids, outcome.follows)
    reconcile_spikes(connection, ids, outcome, context.clock())

    owners = np.repeat(ids, np.diff(outcome.offsets))
    starts = dict(zip(ids.tolist(), outcome.from_days.tolist(), strict=True))
    figures.drop_assessments(connection, starts)
    figures.add_assessments(connection, owners, outcome.figures)

    # A market that starts afresh may follow other contracts than before.
    afresh = [market for market, day in from_days.items() if day == FIRST_DAY]
    dropped = stored["id"][np.isin(stored["market_id"], afresh)].astype(np.int64)
    own = ids.tolist()
    figures.replace_latest(
        connection,
        np.union1d(ids, dropped).tolist(),
        records_of(
            series_id=ids,
            **{name: outcome.latest[name] for name in outcome.latest.dtype.names or ()},
        ),
        [(own[at], data) for at, data in outcome.windows.items()],
        [(own[at], data) for at, data in outcome.candidates.items()],
    )
    renewed = [tail.market_id for tail in outcome.tails]
    figures.replace_tails(connection, {*voided_tails, *renewed}, outcome.tails)
    figures.replace_tips(connection, from_days, outcome.tips)


def _series_ids(
    connection: Connection, stored: Records, market_ids: Indexes, follows: Indexes
) -> Indexes:
    known = contract_keys(stored["market_id"], stored["follows"])
    ids = look_up(known, stored["id"], contract_keys(market_ids, follows), 0).astype(np.int64)
    if (new := ids == 0).any():
        ids[new] = markets.add_series(connection, market_ids[new], follows[new])
    return np.asarray(ids)


def _record_failure(context: Context, market: Market, error: Exception) -> None:
    """It shows as failed, with no figures, until its prices or settings change."""
    is_foreseen = isinstance(error, InvalidInput)
    reason = str(error) if is_foreseen else f"{type(error).__name__}: {error}"
    extra = {"event": "market_failed", "market": market.name}
    log.error("Cannot assess %s: %s", market.name, reason, extra=extra, exc_info=not is_foreseen)
    with context.store.write() as connection:
        if markets.revisions(connection, [market.id])[market.id] != market.revision:
            return
        stored = markets.series_of(connection, [market.id])
        ids = _series_ids(connection, stored, np.array([market.id]), np.array([FRONT]))
        everything = dict.fromkeys(stored["id"].astype(np.int64).tolist(), FIRST_DAY)
        figures.drop_assessments(connection, everything)
        day = market.last_day or 0
        feeds = prices_in_force(connection, context.settings, {market.id: day}).feeds
        feed = next(iter(feeds), np.nan)
        row = records_of(series_id=ids, day=day, contract=0, status=FAILED, source_id=feed)
        figures.replace_latest(connection, stored["id"].astype(np.int64).tolist(), row, [], [])
        markets.mark_assessed(connection, [market.id], method_digests(context).of(market), reason)
        raise_version(connection)

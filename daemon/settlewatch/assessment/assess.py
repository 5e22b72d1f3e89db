"""Bring the stored figures up to date, a batch of markets at a time.

A batch is read and computed outside any write transaction, so that checks can be recorded during a
backfill. It is stored only if none of its markets changed meanwhile.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import suppress
from itertools import takewhile

from settlewatch.assessment.batch import Depth, MarketBatch, assess_batch
from settlewatch.assessment.evidence import Related, read_related
from settlewatch.assessment.methods import Digests, method_digests, waiting_markets
from settlewatch.assessment.witnesses import Stopped, renew_witnesses, spread_change
from settlewatch.compiled import worker_threads
from settlewatch.context import Context
from settlewatch.days import FIRST_DAY, LAST_DAY
from settlewatch.prices.recent import BLOCK
from settlewatch.progress import Progress, no_progress
from settlewatch.settings.schema import Method
from settlewatch.store import markets
from settlewatch.store.markets import Market

_PRICES_A_BATCH = 100_000
_SLOW_MARKETS_A_BATCH = 8  # so that figures appear, and a stop is heeded, within seconds
_RECENT_DAYS = 21  # memory has enough history behind a change that is no older than this
_PASSES = 3


def assess_waiting(
    context: Context,
    *,
    progress: Progress = no_progress,
    keep_going: Callable[[], bool] = lambda: True,
    hurried: bool = False,
) -> int:
    """Returns the number of dates assessed. What is left undone stays marked for the next call.

    If `hurried`, a large store is weighed against the witnesses that it has, however old.
    """
    assessed, is_complete = 0, False
    with suppress(Stopped):
        for attempt in range(_PASSES):
            batches = _waiting_batches(context, progress, keep_going, not attempt, hurried)
            done, total, is_complete = 0, sum(len(batch.markets) for batch in batches), True
            for batch, count in _two_at_a_time(context, batches, keep_going):
                assessed, done = assessed + (count or 0), done + len(batch.markets)
                is_complete &= count is not None
                progress(done, total)
            if is_complete:
                break
    return assessed


def assess_market(context: Context, market_id: int) -> None:
    """The same for one market and those that it is a witness of, so that a check shows at once."""
    with context.store.read() as connection:
        digests = method_digests(context, connection)
        found = markets.markets_by_id(connection, [market_id])
    reached = spread_change(context, found, digests)
    with context.store.read() as connection:
        found = markets.markets_by_id(connection, [market_id, *reached.tolist()])
        # Another market's own backlog, which may be long, is left to the cycle.
        waiting = [
            market
            for market in found
            if (day := digests.first_stale_day(market)) is not None
            and (market.id == market_id or day == LAST_DAY)
        ]
        related = read_related(context, connection, waiting) if waiting else None
    for batch in _batches(context, waiting, digests, related) if related else ():
        assess_batch(context, batch)


def _waiting_batches(
    context: Context,
    progress: Progress,
    keep_going: Callable[[], bool],
    is_first: bool,
    hurried: bool,
) -> list[MarketBatch]:
    with context.store.read() as connection:
        digests = method_digests(context, connection)
        waiting = waiting_markets(connection, digests)
    if waiting:
        progress(0, len(waiting))
    has_grown = len(spread_change(context, waiting, digests)) > 0
    has_grown |= is_first and renew_witnesses(context, keep_going, hurried)
    if not (waiting or has_grown):
        return []
    with context.store.read() as connection:
        waiting = waiting_markets(connection, digests) if has_grown else waiting
        related = read_related(context, connection, waiting, keep_going) if waiting else None
    return list(_batches(context, waiting, digests, related)) if related else []


def _two_at_a_time(
    context: Context, batches: Sequence[MarketBatch], keep_going: Callable[[], bool]
) -> Iterator[tuple[MarketBatch, int | None]]:
    """One batch is computed while another is stored."""
    wanted = takewhile(lambda _: keep_going(), batches)
    if len(batches) < 2:
        yield from ((batch, assess_batch(context, batch)) for batch in wanted)
        return
    running: deque[tuple[MarketBatch, Future[int | None]]] = deque()
    with worker_threads(2, "assess") as pool:
        for batch in wanted:
            running.append((batch, pool.submit(assess_batch, context, batch)))
            if len(running) > 2:
                yield running[0][0], running.popleft()[1].result()
        yield from ((batch, future.result()) for batch, future in running)


def _batches(
    context: Context, waiting: Sequence[Market], digests: Digests, related: Related
) -> Iterator[MarketBatch]:
    """Markets that share a method and a depth, and whose prices take a bounded amount of memory."""
    settings = context.settings
    own = {key: settings.method(key) for key in settings.named_markets}
    methods = {key: method for key, method in own.items() if method != settings.default_method}
    groups: dict[tuple[Method | None, Depth, int], list[Market]] = defaultdict(list)
    is_large = len(waiting) > BLOCK  # and then a whole block is used where it lies
    for market in waiting:
        depth = _depth(market, digests.first_stale_day(market))
        groups[methods.get(market.key), depth, market.id // BLOCK * is_large].append(market)
    for (method, depth, _), group in groups.items():
        chosen = method or settings.default_method
        for part in _parts(group, chosen, depth):
            yield MarketBatch(part, chosen, digests, related, depth)


def _depth(market: Market, stale_from: int | None) -> Depth:
    if stale_from is None or stale_from == FIRST_DAY:
        return Depth.WHOLE
    return Depth.RECENT if stale_from >= (market.last_day or 0) - _RECENT_DAYS else Depth.EARLIER


def _parts(group: Sequence[Market], method: Method, depth: Depth) -> Iterator[list[Market]]:
    most_markets = _SLOW_MARKETS_A_BATCH if method.model.is_slow else BLOCK
    part: list[Market] = []
    prices = 0
    for market in group:
        part.append(market)
        prices += 0 if depth is Depth.RECENT else market.price_count
        if prices >= _PRICES_A_BATCH or len(part) == most_markets or market is group[-1]:
            yield part
            part, prices = [], 0

"""Assess one batch of markets: read their prices, compute, and store the result."""

import logging
import threading
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from itertools import compress

import numpy as np
from sqlalchemy import Connection

from settlewatch.assessment.compute import Assessed, compute
from settlewatch.assessment.evidence import Related, room_cache
from settlewatch.assessment.methods import Digests
from settlewatch.assessment.saving import save, save_failure
from settlewatch.assessment.scope import Scope
from settlewatch.assessment.spikes import earlier_inputs, spike_cache
from settlewatch.columns import Flags
from settlewatch.context import Context
from settlewatch.days import FIRST_DAY
from settlewatch.errors import InvalidInput, StoreError
from settlewatch.portfolio.history import with_series
from settlewatch.portfolio.holdings import current_holdings
from settlewatch.prices.in_force import prices_in_force
from settlewatch.prices.panels import read_panel
from settlewatch.prices.recent import dates_needed, recent_prices
from settlewatch.settings.schema import Method
from settlewatch.store import markets
from settlewatch.store.database import raise_version
from settlewatch.store.markets import Market

log = logging.getLogger(__name__)

# The driver gives up the GIL at every row, so two readers at once only hold each other up.
_reading = threading.Lock()


class Depth(IntEnum):
    """How much of its markets' history a batch is given."""

    RECENT = 0  # what is in memory
    EARLIER = 1  # from the store, starting well before the change
    WHOLE = 2
    AFRESH = 3  # the same, with every date assessed again


@dataclass(frozen=True)
class MarketBatch:
    markets: Sequence[Market]
    method: Method
    digests: Digests
    related: Related
    depth: Depth

    def part(self, chosen: Iterable[bool], depth: Depth | None = None) -> "MarketBatch":
        kept = list(compress(self.markets, chosen))
        return replace(self, markets=kept, depth=self.depth if depth is None else depth)


def assess_batch(context: Context, batch: MarketBatch) -> int | None:
    """Returns the number of dates assessed, or None if some markets changed and still wait."""
    try:
        with _reading, context.store.read() as connection:
            scope = _read_scope(context, connection, batch)
            parts = _regrouped(batch, scope)
            if not parts:
                earlier = earlier_inputs(context, connection, scope, batch.method.spikes)
        if parts:
            return _assess_parts(context, parts)
        _require_series(scope)
        assessed = compute(scope, earlier, batch.related, batch.method)
    except (StoreError, OSError):
        raise  # The machine's fault, such as a full disk under Numba's cache, and not a market's.
    except Exception as error:
        if len(batch.markets) == 1:
            return _record_failure(context, batch, error)
        # Halving finds the failing market, so that it does not stop the others.
        is_early = np.arange(len(batch.markets)) < len(batch.markets) // 2
        return _assess_parts(context, [batch.part(is_early), batch.part(~is_early)])
    return _store(context, batch, assessed)


def _assess_parts(context: Context, parts: Sequence[MarketBatch]) -> int | None:
    counts = [assess_batch(context, part) for part in parts if part.markets]
    return None if None in counts else sum(filter(None, counts))


def _read_scope(context: Context, connection: Connection, batch: MarketBatch) -> Scope:
    recent, ids = recent_prices(context), [market.id for market in batch.markets]
    changed_from = np.array([batch.digests.first_stale_day(market) for market in batch.markets])
    if batch.depth is Depth.AFRESH:
        changed_from[:] = FIRST_DAY
    since = recent.since(batch.markets)
    if batch.depth is Depth.RECENT:
        panel = recent.panel(connection, batch.markets)
    else:
        since = np.minimum(since, changed_from) - recent.days
        since = np.where((batch.depth is Depth.EARLIER) & (since > FIRST_DAY), since, FIRST_DAY)
        from_days = dict(zip(ids, since.tolist(), strict=True))
        panel = read_panel(connection, context.settings, batch.markets, from_days)
    stored = markets.series_of(connection, ids)
    watched = stored.contracts() if batch.depth < Depth.WHOLE else {}
    history = with_series(current_holdings(context, connection), batch.markets, panel, watched)
    floors = [_figures_from(batch, market) for market in batch.markets]
    figures_from = np.array([FIRST_DAY if day is None else day for day in floors])
    return Scope(history, stored, changed_from, since, figures_from)


def _figures_from(batch: MarketBatch, market: Market) -> int | None:
    """A slow model begins with the newest date, and `extend_history` goes back from there."""
    if not batch.method.model.is_slow:
        return None
    return market.figures_from if market.method == batch.digests.of(market) else market.last_day


def _regrouped(batch: MarketBatch, scope: Scope) -> list[MarketBatch]:
    """The batch in parts, if some of its markets need more history than it was given."""
    restart = scope.needs_restart()
    more = scope.needs_more(dates_needed(batch.method.model.window)) & ~restart
    if not (restart.any() or more.any()):
        return []
    deeper = Depth(min(batch.depth + 1, Depth.AFRESH))
    return [
        batch.part(~restart & ~more),
        batch.part(more, deeper),
        batch.part(restart, Depth.AFRESH),
    ]


def _require_series(scope: Scope) -> None:
    history = scope.history
    is_bare: Flags = (np.diff(history.panel.offsets) > 0) & (scope.since == FIRST_DAY)
    is_bare[history.track.market] = False
    if is_bare.any():
        raise InvalidInput("it has no prices for the contracts that it is set to follow")


def _store(context: Context, batch: MarketBatch, assessed: Assessed) -> int | None:
    with context.store.write(durable=False) as connection:  # if lost, it is worked out again
        is_unchanged = _are_unchanged(connection, batch)
        if all(is_unchanged):
            save(connection, assessed, context.clock())
            _mark_assessed(connection, batch)
            for market_id, reason in assessed.fit_errors.items():
                markets.change_markets(connection, [market_id], fit_error=reason)
    if not all(is_unchanged):
        _assess_parts(context, [batch.part(is_unchanged)])
        return None
    ids, revisions = np.array([(market.id, market.revision) for market in batch.markets]).T
    spike_cache(context).put(ids, revisions, assessed.spike_inputs)
    room_cache(context).put(ids, revisions, assessed.rooms)
    return len(assessed.figures)


def _record_failure(context: Context, batch: MarketBatch, error: Exception) -> int | None:
    """The market shows as failed, with no figures, until its prices or settings change."""
    (market,), is_foreseen = batch.markets, isinstance(error, InvalidInput)
    reason = str(error) if is_foreseen else f"{type(error).__name__}: {error}"
    extra = {"event": "market_failed", "market": market.name}
    log.error("Cannot assess %s: %s", market.name, reason, extra=extra, exc_info=not is_foreseen)
    with context.store.write() as connection:
        if not all(_are_unchanged(connection, batch)):
            return None
        last = prices_in_force(connection, context.settings, {market.id: market.last_day or 0})
        save_failure(connection, market, *last.prices.vendor[:1])
        _mark_assessed(connection, batch, reason)
    return 0


def _are_unchanged(connection: Connection, batch: MarketBatch) -> list[bool]:
    ids = [market.id for market in batch.markets]
    if markets.sum_of_stamps(connection, ids) == sum(
        m.revision + m.published for m in batch.markets
    ):
        return [True] * len(ids)
    now = markets.markets_by_id(connection, ids)
    return [before == after for before, after in zip(batch.markets, now, strict=True)]


def _mark_assessed(connection: Connection, batch: MarketBatch, error: str | None = None) -> None:
    raise_version(connection)
    markets.mark_assessed(connection, [market.id for market in batch.markets], error)
    renewed = defaultdict(list)
    for market in batch.markets:
        if market.method != (digest := batch.digests.of(market)):
            renewed[digest, _figures_from(batch, market)].append(market.id)
    for (digest, figures_from), ids in renewed.items():
        markets.change_markets(connection, ids, method=digest, figures_from=figures_from)

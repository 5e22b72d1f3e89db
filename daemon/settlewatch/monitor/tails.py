"""A market's recent past in one stored piece, so that a new day costs the same at any age.

A tail holds the prices and spike inputs up to its day `through`. Later ones are read from their
tables, so a tail is rewritten only every few days. A change on or before `through` voids it, and
the market is then read from its beginning. Tails can be deleted at any time.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection

from settlewatch.days import FIRST_DAY
from settlewatch.monitor.force import KEYED_DISPUTE, InForce, prices_in_force
from settlewatch.monitor.keys import contract_keys, locate, look_up, price_keys
from settlewatch.monitor.layout import Layout, lay_out
from settlewatch.series.panel import HISTORY, Indexes, offsets_of
from settlewatch.settings.schema import Method, Settings
from settlewatch.store import figures
from settlewatch.store.bulk import Records
from settlewatch.store.markets import Market, series_of

SPIKE_INPUT = np.dtype(
    [("follows", "<i4"), ("day", "<i4"), ("window_loss", "<f8"), ("rms_change", "<f8"),
     ("spike_open", "?")]
)  # fmt: skip

_PRICE = np.dtype([("day", "<i4"), ("contract", "<i4"), ("settle", "<f8")])
_REWIND = 3  # the newest dates stay out of the tail, since they are the ones that get revised
_LIFETIME = 8


class Tail(NamedTuple):
    market_id: int
    through: int = FIRST_DAY - 1
    prices: bytes = b""
    disputes: bytes = b""
    spike_history: bytes = b""
    dormant: bytes = b""
    """The contracts whose series had ended, and whose past the tail therefore lacks."""


@dataclass(frozen=True)
class Recent:
    """Enough of some markets' past to assess each from its own first changed day."""

    layout: Layout
    tails: Sequence[Tail]
    fresh: InForce
    """The prices after each tail."""
    spike_series: Indexes
    spike_inputs: Records
    """SPIKE_INPUT records of assessed dates and their series in the track, sorted by both."""


def read_recent(
    connection: Connection,
    settings: Settings,
    markets: Sequence[Market],
    from_days: Mapping[int, int],
) -> Recent:
    stored = {row[0]: Tail(*row) for row in figures.read_tails(connection, from_days)}
    tails = [
        tail if (tail := stored.get(m.id)) and tail.through < from_days[m.id] else Tail(m.id)
        for m in markets
    ]
    fresh = _after(connection, settings, tails)
    if woken := _woken(tails, fresh):
        tails = [Tail(tail.market_id) if tail.market_id in woken else tail for tail in tails]
        fresh = _after(connection, settings, tails)
    layout = _joined(connection, settings, markets, tails, fresh)
    return Recent(layout, tails, fresh, *_spike_inputs(connection, layout, tails, from_days))


def renewed_tails(
    recent: Recent, method: Method, spike_series: Indexes, spike_inputs: Records
) -> list[Tail]:
    """New tails for the markets whose own is missing or old. The spike inputs are up to date."""
    track = recent.layout.track
    old_through = np.array([tail.through for tail in recent.tails])[track.market]
    # Staggered, so that the markets are not all rewritten on the same day.
    age = _REWIND + _LIFETIME // 2 + recent.layout.market_ids % _LIFETIME
    oldest_kept = np.maximum(track.offsets[1:] - 1 - age, track.offsets[:-1])
    is_due = (track.lengths > age) & (track.day[oldest_kept] > old_through)
    bounds = np.searchsorted(spike_series, np.arange(len(track.market) + 1))
    first_series = np.searchsorted(track.market, np.arange(len(recent.tails) + 1))
    return [
        _tail(
            recent,
            market,
            {
                series: spike_inputs[bounds[series] : bounds[series + 1]]
                for series in range(first_series[market], first_series[market + 1])
            },
            method,
        )
        for market in np.unique(track.market[is_due]).tolist()
    ]


def _tail(recent: Recent, market: int, inputs: Mapping[int, Records], method: Method) -> Tail:
    panel, track = recent.layout.panel, recent.layout.track
    days = {s: track.day[track.offsets[s] : track.offsets[s + 1]] for s in inputs}
    through = max(int(own[-1 - _REWIND]) for own in days.values() if len(own) > _REWIND)
    live = [series for series, own in days.items() if own[-1] > through]
    reach = HISTORY + max(0, method.model.window - 21)
    since = min(
        int(days[s][: days[s].searchsorted(through, "right")][-reach:].min(initial=through))
        for s in live
    )

    first = panel.offsets[market]
    own_days = panel.day[first : panel.offsets[market + 1]]
    begin, end = first + own_days.searchsorted([since, through + 1])
    prices = np.empty(end - begin, _PRICE)
    for name in ("day", "contract", "settle"):
        prices[name] = getattr(panel, name)[begin:end]

    old = recent.tails[market]
    history = [_baseline(inputs[s], through, method.spikes.baseline).tobytes() for s in live]
    ended = {int(track.follows[s]) for s in inputs if s not in live}
    dormant = np.array(sorted(ended.union(np.frombuffer(old.dormant, "<i4").tolist())), "<i4")
    disputes = _keyed_disputes(recent.layout, old.market_id, begin, end)
    return Tail(
        old.market_id, through, prices.tobytes(), disputes, b"".join(history), dormant.tobytes()
    )


def _baseline(inputs: Records, through: int, span: int) -> Records:
    """The dates that feed the next baseline, and the last one, which has the spike's state."""
    inputs = inputs[: inputs["day"].searchsorted(through, "right")]
    kept = ~np.isnan(inputs["window_loss"])
    kept[-1:] = True
    return np.asarray(inputs[kept][-span - 1 :])


def _keyed_disputes(layout: Layout, market_id: int, begin: int, end: int) -> bytes:
    panel = layout.panel
    own = panel.disputes[slice(*panel.disputes["row"].searchsorted([begin, end]))]
    if not len(own):
        return b""
    keyed = np.empty(len(own), KEYED_DISPUTE)
    keyed["key"] = price_keys(market_id, panel.day[own["row"]], panel.contract[own["row"]])
    keyed["kind"], keyed["value"] = own["kind"], own["value"]
    return keyed.tobytes()


def _after(connection: Connection, settings: Settings, tails: Sequence[Tail]) -> InForce:
    return prices_in_force(connection, settings, {t.market_id: t.through + 1 for t in tails})


def _woken(tails: Sequence[Tail], fresh: InForce) -> set[int]:
    """The markets in which a dormant contract has a price again."""
    dormant = [
        contract_keys(tail.market_id, np.frombuffer(tail.dormant, "<i4"))
        for tail in tails
        if tail.dormant
    ]
    if not dormant:
        return set()
    traded = contract_keys(fresh.rows["market_id"], fresh.rows["contract"])
    return set(fresh.rows["market_id"][np.isin(traded, np.concatenate(dormant))].astype(int))


def _joined(
    connection: Connection,
    settings: Settings,
    markets: Sequence[Market],
    tails: Sequence[Tail],
    fresh: InForce,
) -> Layout:
    new = np.empty(len(fresh.rows), _PRICE)
    for name in ("day", "contract", "settle"):
        new[name] = fresh.rows[name]
    ids = [tail.market_id for tail in tails]
    bounds = np.append(fresh.rows["market_id"].searchsorted(ids), len(new)) * _PRICE.itemsize
    data, edges = new.view(np.uint8).data, bounds.tolist()
    pieces = [
        piece
        for at, tail in enumerate(tails)
        for piece in (tail.prices, data[edges[at] : edges[at + 1]])
    ]
    rows = np.frombuffer(b"".join(pieces), _PRICE)
    sizes = np.array([len(tail.prices) for tail in tails]) + np.diff(bounds)
    old_disputes = np.frombuffer(b"".join(tail.disputes for tail in tails), KEYED_DISPUTE)
    return lay_out(
        connection,
        settings,
        markets,
        offsets_of(sizes // _PRICE.itemsize),
        (rows["day"].copy(), rows["contract"].copy(), rows["settle"].copy()),
        np.concatenate((old_disputes, fresh.disputes)),
        fresh.checks,
    )


def _spike_inputs(
    connection: Connection, layout: Layout, tails: Sequence[Tail], from_days: Mapping[int, int]
) -> tuple[Indexes, Records]:
    since = {t.market_id: t.through + 1 for t in tails if from_days[t.market_id] > FIRST_DAY}
    known = series_of(connection, since)
    ids, owners = (known[name].astype(np.int64) for name in ("id", "market_id"))
    wanted = {
        number: since[owner] for number, owner in zip(ids.tolist(), owners.tolist(), strict=True)
    }
    stored = figures.read_spike_inputs(connection, wanted)
    whose = look_up(ids, np.arange(len(ids)), stored["series_id"].astype(np.int64), 0).astype(
        np.int64
    )
    later = np.empty(len(stored), SPIKE_INPUT)
    later["follows"] = known["follows"][whose]
    for name in ("day", "window_loss", "rms_change", "spike_open"):
        later[name] = stored[name]

    inputs = np.frombuffer(b"".join([*(t.spike_history for t in tails), later.data]), SPIKE_INPUT)
    counts = [len(tail.spike_history) // SPIKE_INPUT.itemsize for tail in tails]
    market_ids = np.concatenate((np.repeat([t.market_id for t in tails], counts), owners[whose]))
    watched = contract_keys(layout.market_ids, layout.track.follows)
    series, found = locate(watched, contract_keys(market_ids, inputs["follows"]))
    order = np.flatnonzero(found)
    order = order[np.argsort(series[order], kind="stable")]
    return series[order], inputs.take(order)

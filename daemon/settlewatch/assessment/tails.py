"""A market's recent past in two stored pieces, so that a new day costs the same at any age.

The tail holds a year of prices and spike inputs up to its day `through`, and is rewritten every
week or two. The tip holds the few days since, and is rewritten each time. A change on or before
`through` voids both, and the market is then read from its beginning.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from settlewatch.days import FIRST_DAY, LAST_DAY
from settlewatch.prices.history import PriceHistory
from settlewatch.prices.in_force import KEYED_DISPUTE
from settlewatch.prices.keys import price_keys
from settlewatch.series.panel import HISTORY, Indexes
from settlewatch.series.runs import bytes_of_runs, spans
from settlewatch.settings.schema import Method
from settlewatch.store.bulk import Records

PRICE = np.dtype([("day", "<i4"), ("contract", "<i4"), ("settle", "<f8")])
SPIKE_INPUT = np.dtype(
    [("follows", "<i4"), ("day", "<i4"), ("window_loss", "<f8"), ("rms_change", "<f8"),
     ("spike_open", "?")]
)  # fmt: skip

_REWIND = 5  # the newest dates stay out of the tail, since they are the ones that get revised
_LIFETIME = 10


class Tail(NamedTuple):
    market_id: int
    through: int = FIRST_DAY - 1
    prices: bytes = b""
    disputes: bytes = b""
    spike_inputs: bytes = b""
    dormant: bytes = b""
    """The contracts whose series had ended, and whose past the tail therefore lacks."""


class Tip(NamedTuple):
    market_id: int
    prices: bytes = b""
    disputes: bytes = b""
    spike_inputs: bytes = b""


def renewed_tails(
    layout: PriceHistory, old: Sequence[Tail], method: Method, series: Indexes, inputs: Records
) -> list[Tail]:
    """For the markets whose own is missing or old. `series` gives that of each spike input."""
    track = layout.track
    old_through = np.array([tail.through for tail in old])[track.market]
    # Staggered, so that the markets are not all rewritten on the same day.
    age = _REWIND + _LIFETIME // 2 + layout.market_ids % _LIFETIME
    oldest_kept = np.maximum(track.offsets[1:] - 1 - age, track.offsets[:-1])
    is_due = (track.lengths > age) & (track.day[oldest_kept] > old_through)
    bounds = series.searchsorted(np.arange(len(track.market) + 1))
    first_series = track.market.searchsorted(np.arange(len(old) + 1))

    def inputs_of(market: int) -> dict[int, Records]:
        own = range(first_series[market], first_series[market + 1])
        return {each: inputs[bounds[each] : bounds[each + 1]] for each in own}

    due = np.unique(track.market[is_due]).tolist()
    return [_tail(layout, market, old[market], inputs_of(market), method) for market in due]


def tips_after(
    layout: PriceHistory, tails: Sequence[Tail], series: Indexes, inputs: Records
) -> list[Tip]:
    """For the markets that have a tail. `tails` has an entry for every market."""
    panel = layout.panel
    through = np.array([tail.through if tail.prices else LAST_DAY for tail in tails], np.int32)
    is_later = panel.day > np.repeat(through, np.diff(panel.offsets))
    ends = panel.offsets[1:]
    begins = ends - np.add.reduceat(is_later, panel.offsets[:-1], dtype=np.int32)
    prices = bytes_of_runs(_price_records(layout, spans(begins, ends)), ends - begins)

    owners = layout.track.market[series]
    later = np.flatnonzero(inputs["day"] > through[owners])
    spikes = bytes_of_runs(inputs.take(later), np.bincount(owners[later], minlength=len(tails)))
    disputes = _disputes(layout, begins, ends)
    return [
        Tip(tail.market_id, *pieces)
        for tail, *pieces in zip(tails, prices, disputes, spikes, strict=True)
        if tail.prices
    ]


def _tail(
    layout: PriceHistory, market: int, old: Tail, inputs: Mapping[int, Records], method: Method
) -> Tail:
    panel, track = layout.panel, layout.track
    days = {s: track.day[track.offsets[s] : track.offsets[s + 1]] for s in inputs}
    through = max(int(own[-1 - _REWIND]) for own in days.values() if len(own) > _REWIND)
    live = [series for series, own in days.items() if own[-1] > through]
    reach = HISTORY + max(0, method.model.window - 21)
    ends = {series: int(days[series].searchsorted(through, "right")) for series in live}
    since = min(days[series][max(0, end - reach)] for series, end in ends.items())

    first = panel.offsets[market]
    edges = first + panel.day[first : panel.offsets[market + 1]].searchsorted([since, through + 1])
    history = [_baseline(inputs[s], through, method.spikes.baseline).tobytes() for s in live]
    ended = {int(track.follows[s]) for s in inputs if s not in live}
    dormant = np.array(sorted(ended.union(np.frombuffer(old.dormant, "<i4").tolist())), "<i4")
    return Tail(
        old.market_id,
        through,
        _price_records(layout, slice(*edges)).tobytes(),
        _disputes(layout, edges[:1], edges[1:], market)[0],
        b"".join(history),
        dormant.tobytes(),
    )


def _baseline(inputs: Records, through: int, span: int) -> Records:
    """The dates that feed the next baseline, and the last one, which has the spike's state."""
    count = inputs["day"].searchsorted(through, "right")
    kept = ~np.isnan(inputs["window_loss"][:count])
    kept[-1:] = True
    return np.asarray(inputs.take(np.flatnonzero(kept)[-span - 1 :]))


def _price_records(layout: PriceHistory, rows: Indexes | slice) -> Records:
    day = layout.panel.day[rows]
    records = np.empty(len(day), PRICE)
    records["day"], records["contract"] = day, layout.panel.contract[rows]
    records["settle"] = layout.panel.settle[rows]
    return records


def _disputes(layout: PriceHistory, begins: Indexes, ends: Indexes, first: int = 0) -> list[bytes]:
    """Those in one range of rows for each market, counting markets from `first`."""
    panel = layout.panel
    if not len(panel.disputes):
        return [b""] * len(begins)
    starts, stops = (panel.disputes["row"].searchsorted(edges) for edges in (begins, ends))
    own = panel.disputes[spans(starts, stops)]
    ids = np.repeat([m.id for m in layout.markets[first : first + len(begins)]], stops - starts)
    keyed = np.empty(len(own), KEYED_DISPUTE)
    keyed["key"] = price_keys(ids, panel.day[own["row"]], panel.contract[own["row"]])
    keyed["kind"], keyed["value"] = own["kind"], own["value"]
    return bytes_of_runs(keyed, stops - starts)

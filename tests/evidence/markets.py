"""Made-up curves, real ones, and the whole path from a panel to its suspects."""

import csv
from dataclasses import replace
from functools import cache

import numpy as np

from settlewatch.evidence.candidates import find_candidates
from settlewatch.evidence.impact import impact
from settlewatch.evidence.selection import select
from settlewatch.games import Band
from settlewatch.risk import Model
from settlewatch.series.figures import has_window
from settlewatch.series.panel import Panel
from settlewatch.series.track import build_track
from settlewatch.series.windows import build_windows

BAND = Band(5.5, 1.5)
FRONT, SECOND, THIRD = 20300300, 20300600, 20300900
DAYS = np.busday_offset("2021-01-04", np.arange(2_000)).astype(np.int32)


def curve(seed=0, dates=120, legs=2, level=200.0):
    """`[date, leg]`: a walk with a mean absolute move near one, and small spread noise."""
    generator = np.random.default_rng(seed)
    walk = level + np.cumsum(generator.normal(0, 1.25, (dates, 1)), axis=0)
    return walk + np.arange(legs) + generator.normal(0, 0.03, (dates, legs))


def panel_of(*curves):
    """One market a curve. NaN is a price that is absent."""
    market, date, leg = np.concatenate(
        [
            np.insert(np.argwhere(~np.isnan(prices)), 0, number, axis=1)
            for number, prices in enumerate(curves)
        ]
    ).T
    settle = np.concatenate([prices[~np.isnan(prices)] for prices in curves])
    return Panel.of(market, DAYS[date], FRONT + 300 * (leg % 4) + 10_000 * (leg // 4), settle)


def every_contract(panel):
    contracts = np.unique(panel.contract)
    return build_track(panel, np.zeros(len(contracts), np.int64), contracts)


def marks(panel, date, contract=FRONT):
    return (panel.day == DAYS[date]) & (panel.contract == contract)


def keep_rows(panel, kept):
    offsets = np.concatenate(([0], np.cumsum(kept)))[panel.offsets]
    columns = {name: getattr(panel, name)[kept] for name in ("day", "contract", "settle", "expiry")}
    return replace(panel, offsets=offsets, **columns)


def suspects(panel, track=None, verified=None, value_per_point=None, source_size=None):
    """Pairs of the named candidate and its item, for one source."""
    track = track or build_track(panel)
    candidates = find_candidates(panel, track, 21, verified)
    latest = track.offsets[1:] - 1
    windows = build_windows(panel, track, latest[has_window(track, latest, 21)], 21)
    candidates["impact"] = impact(candidates, panel, track, windows, Model())
    market = track.market[candidates["series"]]
    value = np.ones(len(market)) if value_per_point is None else np.array(value_per_point)[market]
    names, size = [f"M{number}" for number in market], source_size or len(track.market)
    items = select(candidates, BAND, b"secret", names, ["vendor"] * len(names), size, value)
    return [(candidates[item.index], item) for item in items]


def found(panel, **options):
    """Each suspect's kind, date number and contract."""
    return [
        (price["kind"], int(np.searchsorted(DAYS, price["day"])), price["contract"])
        for price, _ in suspects(panel, **options)
    ]


@cache
def real_panel(path):
    with path.open(newline="") as file:
        market, contract, date, settle = zip(*list(csv.reader(file))[1:], strict=True)
    codes = np.array([int(label.replace("-", "") or 0) * 100 for label in contract])
    days = np.array(date, "datetime64[D]").astype(np.int32)
    return Panel.of(np.unique(market, return_inverse=True)[1], days, codes, np.array(settle, float))

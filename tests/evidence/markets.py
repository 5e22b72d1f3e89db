"""Made-up markets, real ones, and the whole path from a panel to its suspects."""

import csv
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from settlewatch.days import LAST_DAY
from settlewatch.evidence.doubts import Doubts
from settlewatch.evidence.examine import examine, summarise
from settlewatch.evidence.reasons import sentence
from settlewatch.evidence.summaries import anchor_of
from settlewatch.evidence.suspects import flagged, group_faults
from settlewatch.evidence.weigh import weigh
from settlewatch.evidence.witnesses import choose_witnesses
from settlewatch.games import Band
from settlewatch.series.panel import Panel
from settlewatch.series.track import build_track

BAND = Band(2.2, 0.6)
SOURCES = {1: "vendor", 2: "exchange"}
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
    panel = Panel.of(market, DAYS[date], FRONT + 300 * (leg % 4) + 10_000 * (leg // 4), settle)
    return replace(panel, source=np.ones_like(panel.source))


def sectors(seed=0, dates=320, count=2, size=4, own=0.2):
    """`[market, date, 1]`: groups of markets that share all but `own` of their move."""
    generator = np.random.default_rng(seed)
    shared = generator.standard_t(6, (count, dates)).repeat(size, axis=0)
    moves = shared + own * generator.standard_t(4, (count * size, dates))
    return 300 + moves.cumsum(axis=1)[..., None]


def every_contract(panel):
    contracts = np.unique(panel.contract)
    return build_track(panel, np.zeros(len(contracts), np.int64), contracts)


def marks(panel, date, contract=FRONT):
    return (panel.day == DAYS[date]) & (panel.contract == contract)


def checked(panel, rows):
    return replace(panel, checked=rows, verified=rows)


def morning(panel, track=None, until=LAST_DAY):
    """The arguments of `weigh`."""
    ids = np.arange(len(panel.offsets) - 1)
    examined = examine(panel, track or build_track(panel), ids, 21, until)
    anchor = anchor_of(int(examined.summaries.last_day.max()))
    return examined, examined.summaries, choose_witnesses(summarise(panel, ids, anchor))


def evidence_of(panel, track=None, until=LAST_DAY):
    return weigh(*morning(panel, track, until))


def newest(panel, track=None):
    doubts = evidence_of(panel, track).doubts
    return doubts[(doubts.age == 0) & (doubts.chance_wrong > 0)]


def words(doubts, at=0, markets=1):
    return sentence(doubts, at, "M{}".format, SOURCES.get, markets)


@dataclass
class Item:
    members: Doubts
    markets: int

    def __getattr__(self, name):
        return getattr(self.members, name)[0]

    @property
    def text(self):
        return words(self.members, 0, self.markets)


def suspects(panel, track=None, source_size=None):
    """One item for each suspect fault, with its likeliest price first."""
    doubts = evidence_of(panel, track).doubts
    doubts = doubts[np.argsort(-doubts.chance_wrong, kind="stable")]
    sizes = {1: source_size or len(panel.offsets) - 1}
    faults = group_faults(doubts, flagged(doubts, BAND, b"secret"), sizes)
    groups = (faults.group == group for group in np.unique(faults.group[faults.is_suspect]))
    return [Item(doubts[members], faults.markets[members][0]) for members in groups]


def found(panel, **options):
    """Each suspect's kind, date number and contract."""
    items = suspects(panel, **options)
    return sorted((item.kind, int(DAYS.searchsorted(item.day)), item.contract) for item in items)


@cache
def real_panel(path):
    """The panel of a price file, and the names of its markets."""
    with path.open(newline="") as file:
        rows = list(csv.DictReader(file))
    names, market = np.unique([row["market"] for row in rows], return_inverse=True)
    codes = np.array([int(row.get("contract", "").replace("-", "") or 0) * 100 for row in rows])
    days = np.array([row["date"] for row in rows], "datetime64[D]").astype(np.int32)
    settle = np.array([row["settle"] for row in rows], float)
    return Panel.of(market, days, codes, settle), names.tolist()

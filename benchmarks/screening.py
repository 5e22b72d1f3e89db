"""The share of planted errors that is flagged, and how well `chance_wrong` is calibrated.

python -m benchmarks.screening PRICES FIRST_DATE LAST_DATE
"""

import sys
from datetime import date
from itertools import pairwise
from pathlib import Path

import numpy as np

from benchmarks.planner import read_panel
from settlewatch.days import to_day
from settlewatch.evidence.examine import examine, summarise
from settlewatch.evidence.odds import PRIOR
from settlewatch.evidence.planting import WHOLE_CURVE, Errors, plant
from settlewatch.evidence.planting_report import measure_flags
from settlewatch.evidence.summaries import anchor_of
from settlewatch.evidence.weigh import weigh
from settlewatch.evidence.witnesses import choose_witnesses
from settlewatch.series.panel import Floats, Panel, Track
from settlewatch.series.track import build_track

SIZES = (1, 2, 4, 8)
CHANCES = (0, 0.001, 0.01, 0.05, 0.3, 1.001)
MORNINGS, TRIALS = 300, 20


def report_flags(panel: Panel, track: Track, first: int, last: int) -> None:
    rows = measure_flags(panel, track, first, last, np.random.default_rng(0), sizes=SIZES)
    print(f"{rows[0].clean_flagged:.3%} of clean prices flagged")
    print(f"{'':<26}{'caught':>8}{'named':>8}{'by move':>8}")
    for row in rows:
        if row.injected:
            shares = (row.caught, row.named, row.move_caught)
            print(f"{row.place:<14}{row.error:<12}" + "".join(f"{share:>8.1%}" for share in shares))


def chances_on(
    panel: Panel, track: Track, day: int, generator: np.random.Generator
) -> tuple[Floats, Floats]:
    """Those of the day's clean prices, and of errors drawn as the model expects them."""
    ids = np.arange(len(panel.offsets) - 1)
    examined = examine(panel, track, ids, 21, day)
    morning = examined, examined.summaries, choose_witnesses(summarise(panel, ids, anchor_of(day)))
    clean = weigh(*morning).doubts
    # Other contracts are reported only when they look wrong, so they are no fair sample.
    watched = (track.market[track.series_of(np.flatnonzero(track.day == day))] << 32) + (
        panel.contract[track.row[track.day == day]]
    )
    clean = clean[np.isin((clean.market << 32) + clean.contract, watched)]
    clean = clean[(clean.day == day) & (clean.room < np.inf) & (clean.chance_wrong > 0)]
    if not len(clean):
        return np.empty(0), np.empty(0)
    sites = clean[generator.integers(len(clean), size=TRIALS)]
    unit = (examined.summaries.year_move * examined.usual[:, -1])[sites.market]
    size = unit * 0.5 * 32 ** generator.random(TRIALS) * generator.choice((-1, 1), TRIALS)
    contract = np.where(generator.random(TRIALS) < 0.5, WHOLE_CURVE, sites.contract)
    trial, doubts = plant(*morning, Errors(np.arange(TRIALS), sites.market, contract, size))
    is_wrong = (doubts.market == sites.market[trial]) & (doubts.contract == sites.contract[trial])
    return clean.chance_wrong, doubts.chance_wrong[is_wrong]


def report_calibration(panel: Panel, track: Track, first: int, last: int) -> None:
    """Clean and wrong prices are weighed so that the wrong ones are the prior's share."""
    days = np.unique(track.day[(track.day >= first) & (track.day <= last)])
    days, generator = days[:: max(1, len(days) // MORNINGS)].tolist(), np.random.default_rng(0)
    found = [chances_on(panel, track, day, generator) for day in days]
    clean, wrong = (np.concatenate(chances) for chances in zip(*found, strict=True))
    chance = np.concatenate((clean, wrong))
    weight = np.repeat(((1 - PRIOR) / len(clean), PRIOR / len(wrong)), (len(clean), len(wrong)))
    is_wrong = np.arange(len(chance)) >= len(clean)
    for low, high in pairwise(CHANCES):
        if (inside := (chance >= low) & (chance < high)).any():
            said, was = (np.average(x[inside], weights=weight[inside]) for x in (chance, is_wrong))
            print(f"chance from {low:<6} mean {said:>7.2%}, wrong {was:>7.2%}")


def main(prices: str, first: str, last: str) -> None:
    panel = read_panel(Path(prices))
    period = to_day(date.fromisoformat(first)), to_day(date.fromisoformat(last))
    report_flags(panel, build_track(panel), *period)
    report_calibration(panel, build_track(panel), *period)


if __name__ == "__main__":
    main(*sys.argv[1:])

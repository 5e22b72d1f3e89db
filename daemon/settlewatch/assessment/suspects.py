"""Screen the newest window of each series."""

import numpy as np

from settlewatch.evidence.candidates import find_candidates
from settlewatch.evidence.impact import impact
from settlewatch.portfolio.history import PriceHistory
from settlewatch.series.figures import has_window
from settlewatch.series.panel import Indexes
from settlewatch.series.runs import bytes_of_runs, first_of_each
from settlewatch.series.windows import build_windows
from settlewatch.settings.schema import Method


def screen_latest(layout: PriceHistory, touched: Indexes, method: Method) -> dict[int, bytes]:
    """The CANDIDATE records of each series that has any, by its place in `touched`."""
    panel, track, width = layout.panel, layout.track, method.model.window
    found = find_candidates(panel, track, width, panel.verified)
    found = found[np.isin(found["series"], touched)]
    lasts = track.offsets[1:][np.unique(found["series"])] - 1
    windows = build_windows(panel, track, lasts[has_window(track, lasts, width)], width)
    found["impact"] = impact(found, panel, track, windows, method.model)

    begins = first_of_each(found["series"])
    places = touched.searchsorted(found["series"][begins]).tolist()
    lengths = np.diff(begins, append=len(found))
    return dict(zip(places, bytes_of_runs(found, lengths), strict=True))

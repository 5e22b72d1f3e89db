"""The candidates and the band of any past day, as they would have been on that day."""

from dataclasses import dataclass

import numpy as np

from settlewatch.days import FIRST_DAY, LAST_DAY
from settlewatch.evidence.calibration import fit_band
from settlewatch.evidence.candidates import scan
from settlewatch.evidence.records import Candidates, Findings, strongest
from settlewatch.games import Band
from settlewatch.series.panel import Codes, Indexes, Panel, Track
from settlewatch.series.runs import spans
from settlewatch.settings.plan import DEFAULT_FLAG_RATE

_YEAR = 365


@dataclass(frozen=True)
class History:
    """One scan of a whole history. Each finding counts from the day its evidence arrived."""

    findings: Findings
    """By the day on which they were seen."""
    seen: Indexes
    """That day, as an array that can be searched without a copy."""
    expires: Indexes
    """The day on which each finding's price leaves its series' window."""
    all_expired: Indexes
    """The running maximum of `expires`."""
    days: Codes
    """The day of every price that was judged, in order."""

    @classmethod
    def of(
        cls,
        panel: Panel,
        track: Track,
        window: int,
        first_day: int = FIRST_DAY,
        last_day: int = LAST_DAY,
    ) -> "History":
        """Ready to answer for the days from `first_day` to `last_day`."""
        series = np.arange(len(track.market))
        ends = entries_before(track, last_day + 1)
        begins = entries_before(track, first_day) - max(window, _YEAR)
        begins = np.maximum(begins, track.offsets[:-1])
        findings = scan(panel, track, series, begins, ends, window)
        findings = findings[np.argsort(findings["seen"], kind="stable")]
        leaving, stop = findings["entry"] + window, track.offsets[findings["series"] + 1]
        expires = track.day[np.minimum(leaving, stop - 1)].astype(np.int64)
        expires[leaving >= stop] = LAST_DAY
        days = np.sort(track.day[spans(begins, ends)])
        return cls(findings, findings["seen"].copy(), expires, np.maximum.accumulate(expires), days)

    def candidates(self, day: int) -> Candidates:
        """What `find_candidates` gives for the prices up to `day`."""
        begin = np.searchsorted(self.all_expired, day, side="right")
        end = np.searchsorted(self.seen, day, side="right")
        findings = self.findings[begin + np.flatnonzero(self.expires[begin:end] > day)]
        return strongest(findings, np.ones(len(findings), np.bool_))

    def band(self, day: int, flag_rate: float = DEFAULT_FLAG_RATE) -> Band:
        """From the year before `day`."""
        begin, end = np.searchsorted(self.seen, (day - _YEAR, day))
        first, stop = np.searchsorted(self.days, np.array((day - _YEAR, day), np.int32))
        return fit_band(self.findings[begin:end], self.days[first:stop], flag_rate)


def entries_before(track: Track, day: int) -> Indexes:
    """For each series, its first entry on or after `day`, or its end."""
    earlier = np.concatenate(([0], np.cumsum(track.day < day)))
    return np.asarray(track.offsets[:-1] + np.diff(earlier[track.offsets]))

"""The evidence of past mornings, weighed as the daemon would have weighed it then."""

from dataclasses import dataclass, replace

import numpy as np

from settlewatch.analysis.backtest.past import Morning, Past, PastWindows
from settlewatch.columns import Flags
from settlewatch.evidence.doubts import Evidence
from settlewatch.evidence.examine import Examined, examine, summarise
from settlewatch.evidence.flag_rate import place_band
from settlewatch.evidence.summaries import Witnesses, anchor_of
from settlewatch.evidence.weigh import weigh
from settlewatch.evidence.witnesses import choose_witnesses
from settlewatch.games import Band
from settlewatch.plan.threshold import KEPT_DAYS


@dataclass(frozen=True)
class WeighedMorning:
    """The evidence of one morning, with what is needed to weigh it again with planted errors."""

    examined: Examined
    witnesses: Witnesses
    evidence: Evidence


class PastEvidence:
    """Weighs the mornings of a history, which are best taken in order."""

    def __init__(self, past: Past, flag_rate: float, secret: bytes) -> None:
        self.past, self.secret, self._flag_rate = past, secret, flag_rate
        self._ids = np.arange(len(past.panel.offsets) - 1)
        self._witnesses: tuple[int, Witnesses] | None = None
        self._band: tuple[int, Band] | None = None

    def verified_by_source(self) -> Flags:
        """A fresh flag for each panel row: a replay starts with no check by an analyst."""
        return np.asarray(self.past.panel.verified & ~self.past.panel.checked)

    def weigh(self, day: int, verified: Flags) -> WeighedMorning:
        past = self.past
        checked = verified & ~self.verified_by_source()
        panel = replace(past.panel, verified=verified, checked=checked)
        examined = examine(panel, past.track, self._ids, past.common_method.model.window, until=day)
        witnesses = self._witnesses_on(day)
        return WeighedMorning(examined, witnesses, weigh(examined, examined.summaries, witnesses))

    def band(self, day: int) -> Band:
        """The screening band, which is placed anew as often as the daemon's."""
        if self._band is None or not 0 <= day - self._band[0] < KEPT_DAYS:
            panel, track = self.past.panel, self.past.track
            self._band = day, place_band(panel, track, self._ids, self._flag_rate, until=day)
        return self._band[1]

    def counted_in(self, morning: Morning) -> Morning:
        """The morning with each price's error limited to its room, where the settings say so."""
        counts = [method.counts_evidence for method in self.past.methods]
        if not any(counts):
            return morning
        evidence = self.weigh(morning.day, self.verified_by_source()).evidence
        is_counted = np.array(counts)[self.past.method_of[morning.live.series]]

        def limited(part: PastWindows) -> PastWindows:
            stack = part.stack
            room = evidence.room_at(part.rows.astype(np.int64))
            room = np.where(is_counted[stack.series, None], room, np.nan)
            return replace(part, stack=replace(stack, windows=stack.windows.within(room)))

        return replace(morning, windows=[limited(part) for part in morning.windows])

    def _witnesses_on(self, day: int) -> Witnesses:
        anchor = anchor_of(day)
        if self._witnesses is None or self._witnesses[0] != anchor:
            summaries = summarise(self.past.panel, self._ids, until=anchor)
            self._witnesses = anchor, choose_witnesses(summaries)
        return self._witnesses[1]

"""Put errors into a real history, and count how many the screening flags on their own day."""

from dataclasses import dataclass

import numpy as np

from settlewatch.errors import TooLittleEvidence
from settlewatch.evidence.calibration import disputed_entries
from settlewatch.evidence.candidates import scan
from settlewatch.evidence.history import History, entries_before
from settlewatch.evidence.impact import impact_in
from settlewatch.evidence.injection import Sites, sites_by_place, spoiled_panels
from settlewatch.evidence.records import Findings, Kind
from settlewatch.evidence.selection import flagged
from settlewatch.risk import Model
from settlewatch.series.figures import has_window, mean_moves
from settlewatch.series.panel import Flags, Floats, Indexes, Panel, Track
from settlewatch.series.runs import spans
from settlewatch.series.windows import build_windows
from settlewatch.settings.plan import DEFAULT_FLAG_RATE

_FACTORS = {"factor 10": (10, 0), "factor 100": (100, 0)}
_DAYS_A_BAND = 28
_RECENT_DATES = 20


@dataclass(frozen=True)
class TrialRow:
    """Shares are fractions, and None where the history has no such price."""

    place: str
    """`neighbour`, `no-neighbour`, `other-leg` or `both-legs`."""
    error: str
    injected: int
    clean_flagged: float
    """Of all untouched, undisputed prices, by all rules together, on their day or later."""
    clean_flagged_here: float | None
    """The same among the prices of this place."""
    caught: float | None
    """The market was flagged for that date, on that date."""
    named: float | None
    """Caught, and the item names a contract that is wrong."""
    listed: float | None
    """Caught, and ranked high enough for the list against that day's other suspects."""
    move_caught: float | None
    """By a threshold on the move over its recent mean, set to flag `clean_flagged_here`."""


def run_trial(
    panel: Panel,
    track: Track,
    first_day: int,
    last_day: int,
    generator: np.random.Generator,
    model: Model | None = None,
    flag_rate: float = DEFAULT_FLAG_RATE,
    places: int = 5,
    errors: int = 4_000,
    sizes: tuple[int, ...] = (2, 4),
) -> list[TrialRow]:
    """One row for each place and size of error, with at most `errors` injected for each.

    `sizes` are in mean moves. Markets count as equal risk, and suspects have `places` places on the
    day's list.
    """
    model = model or Model()
    begins = np.maximum(entries_before(track, first_day), track.offsets[:-1] + 2)
    entries = spans(begins, np.maximum(begins, entries_before(track, last_day + 1)))
    unit = np.full(len(track.day), np.nan)
    unit[entries] = mean_moves(track, entries - 1)
    history = History.of(panel, track, model.window, first_day, last_day)
    entries = entries[(unit[entries] > 0) & ~np.isin(entries, disputed_entries(history.findings))]
    if not entries.size:
        raise TooLittleEvidence("No undisputed price in this range follows a move: widen the range")
    trial = _Trial(panel, track, model, history, entries, unit, flag_rate, generator.bytes(16))
    recent, rows = _recent_moves(track, unit), []
    faults = {f"{size} moves": (1, size) for size in sizes} | _FACTORS
    for place, sites in sites_by_place(panel, track, entries).items():
        here = _share(trial.is_false_alarm[sites.entry])
        moves = np.abs(track.change[sites.entry]) / recent[sites.entry]
        threshold = np.inf if here is None else np.quantile(moves, 1 - here, method="lower")
        for name, (power, size) in faults.items():
            count = min(errors, len(sites.entry))
            chosen = sites[generator.choice(len(sites.entry), count, replace=False)]
            direction = generator.choice((-1.0, 1.0), count)
            factor, shift = power**direction, size * unit[chosen.entry] * direction
            moves = _spoiled_moves(panel, track, chosen, factor, shift) / recent[chosen.entry]
            outcomes = (*trial.inject(chosen, factor, shift, places), moves > threshold)
            rows.append(TrialRow(place, name, count, trial.rate, here, *map(_share, outcomes)))
    return rows


def _recent_moves(track: Track, unit: Floats) -> Floats:
    """The mean absolute move just before each entry, or `unit` after a flat spell."""
    entries = np.arange(len(track.day))
    begins = np.maximum(track.offsets[track.series_of(entries)] + 1, entries - _RECENT_DATES)
    totals = np.concatenate(([0], np.cumsum(np.abs(np.nan_to_num(track.change)))))
    means = (totals[entries] - totals[begins]) / np.maximum(1, entries - begins)
    return np.where(means > 0, means, unit)


def _spoiled_moves(
    panel: Panel, track: Track, sites: Sites, factor: Floats, shift: Floats
) -> Floats:
    row = track.row[sites.entry]
    error = panel.settle[row] * (factor - 1) + shift
    is_seen = (sites.begin <= row) & (row < sites.end) & ~track.filled[sites.entry]
    return np.asarray(np.abs(track.change[sites.entry] + error * is_seen))


def _share(outcomes: Flags) -> float | None:
    return float(outcomes.mean()) if outcomes.size else None


class _Trial:
    """The untouched history: its bands and its own suspects."""

    def __init__(
        self,
        panel: Panel,
        track: Track,
        model: Model,
        history: History,
        entries: Indexes,
        unit: Floats,
        flag_rate: float,
        secret: bytes,
    ) -> None:
        self.panel, self.track, self.model = panel, track, model
        self.unit, self.secret = unit, secret
        self.first_day = int(track.day[entries].min())
        periods = np.unique((track.day[entries] - self.first_day) // _DAYS_A_BAND)
        self.band_days = self.first_day + periods * _DAYS_A_BAND
        self.bands = [history.band(day, flag_rate) for day in self.band_days.tolist()]

        findings = history.findings[unit[history.findings["entry"]] > 0]
        suspects = findings[self._flagged(findings)]
        self.is_false_alarm = np.zeros(len(track.day), np.bool_)
        self.is_false_alarm[suspects["entry"]] = True
        self.rate = float(self.is_false_alarm[entries].mean())
        # Findings are in the order seen, so each suspect competes on the day that it is new.
        self.rivals = suspects[np.sort(np.unique(suspects["row"], return_index=True)[1])]
        self.rival_money = self._money(panel, self.rivals)

    def inject(
        self, sites: Sites, factor: Floats, shift: Floats, places: int
    ) -> tuple[Flags, Flags, Flags]:
        """For each site: is its error caught, named and listed?"""
        caught, named, listed = np.zeros((3, len(shift)), np.bool_)
        if len(shift):
            found, site, money = self._findings(sites, factor, shift)
            hit = np.flatnonzero(self._flagged(found))
            found, site, money = found[hit], site[hit], money[hit]
            caught[site] = True
            is_wrong = (sites.begin[site] <= found["row"]) & (found["row"] < sites.end[site])
            named[site[is_wrong]] = True
            listed[site[self._rivals_ahead(found, money) < places]] = True
        return caught, named, listed

    def _findings(
        self, sites: Sites, factor: Floats, shift: Floats
    ) -> tuple[Findings, Indexes, Floats]:
        """What is seen at the sites on their own day, with its site and its money."""
        parts = []
        for group, panel in spoiled_panels(self.panel, sites, factor, shift, self.model.window):
            group = group[np.argsort(sites.entry[group])]
            entry = sites.entry[group]
            series = self.track.series_of(entry)
            found = scan(panel, self.track, series, entry, entry + 1, self.model.window)
            is_timely = (found["seen"] == found["day"]) & (found["kind"] != Kind.MISSING)
            found = found[is_timely]
            site = group[np.searchsorted(entry, found["entry"])]
            parts.append((found, site, self._money(panel, found)))
        found, site, money = (np.concatenate(column) for column in zip(*parts, strict=True))
        return found, site, money

    def _flagged(self, findings: Findings) -> Flags:
        period = np.searchsorted(self.band_days, findings["seen"], side="right") - 1
        order = np.argsort(period)
        edges = np.searchsorted(period[order], np.arange(len(self.bands) + 1))
        is_flagged = np.zeros(len(findings), np.bool_)
        for band, begin, end in zip(self.bands, edges[:-1], edges[1:], strict=True):
            if begin < end:
                part = findings[order[begin:end]]
                markets = self.track.market[part["series"]].tolist()
                is_flagged[order[begin:end]] = flagged(part, band, self.secret, markets)
        return is_flagged

    def _money(self, panel: Panel, findings: Findings) -> Floats:
        entries = findings["entry"]
        is_long = has_window(self.track, entries, self.model.window)
        windows = build_windows(panel, self.track, entries[is_long], self.model.window)
        window = np.where(is_long, np.cumsum(is_long) - 1, -1)
        money = impact_in(findings, panel, windows, window, self.model) / self.unit[entries]
        return np.where(np.isnan(money), np.inf, money)

    def _rivals_ahead(self, findings: Findings, money: Floats) -> Indexes:
        begin = np.searchsorted(self.rivals["seen"], findings["seen"], side="left")
        end = np.searchsorted(self.rivals["seen"], findings["seen"], side="right")
        rival, finding = spans(begin, end), np.repeat(np.arange(len(findings)), end - begin)
        is_ahead = self.rival_money[rival] > money[finding]
        is_ahead &= self.rivals["series"][rival] != findings["series"][finding]
        return np.bincount(finding[is_ahead], minlength=len(findings))

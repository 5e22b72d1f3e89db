"""Every watched series as it stands: its figures, status and money. All interfaces read this."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from settlewatch.columns import Columns
from settlewatch.errors import NotFound
from settlewatch.figures import SHORT, WatchedFigures
from settlewatch.portfolio.holdings import Holdings
from settlewatch.portfolio.lateness import (
    STOPPED_AFTER_SESSIONS,
    Timetable,
    have_expired,
    sessions_between,
)
from settlewatch.portfolio.money import equal_risk_values, money
from settlewatch.portfolio.names import SeriesNames
from settlewatch.portfolio.positions import SeriesPositions
from settlewatch.risk import EXPLOSIVE, FAILED, FLAT
from settlewatch.series.panel import Flags, Floats, Indexes
from settlewatch.settings.markets import MarketSettings
from settlewatch.settings.schema import Settings
from settlewatch.store.episodes import Episode

STATUSES = ("ok", "stale", "stopped", "short", "flat", "failed", "explosive")
RETIRED = "retired"
_BY_CODE = (*STATUSES, RETIRED)


@dataclass(frozen=True)
class Totals:
    exposure: float | None
    residual_exposure: float | None
    counted: int
    left_out: int
    """Markets in neither sum: their status or money rules them out, or they have no prices."""


@dataclass(frozen=True)
class NextChecks(Columns):
    """The price to check next in each series: a doubtful one, else the best check, else UNKNOWN."""

    day: Indexes
    contract: Indexes
    is_doubtful: Flags


@dataclass(frozen=True)
class Watchlist:
    """Each array and list has an entry for each row of `figures`."""

    settings: Settings
    holdings: Holdings
    version: int
    figures: WatchedFigures
    series_names: SeriesNames
    newest_day: int | Indexes
    """The trade date by which a series counts as stopped."""
    needed_days: dict[Timetable, int]
    """Empty for past dates, which are never stale."""
    errors: dict[int, str]
    """Why a market failed, by its id."""
    alerting: Sequence[Episode] = ()
    """The episodes that are open, or that closed unseen within the last day."""
    given_positions: SeriesPositions | None = None
    """For past dates, whose rows take the positions that their series have now."""

    def __len__(self) -> int:
        return len(self.figures)

    @cached_property
    def ids(self) -> Indexes:
        return self.figures.series_id

    @property
    def markets(self) -> Sequence[str]:
        return self.series_names.markets

    @property
    def follows(self) -> list[int]:
        return self.series_names.follows

    @property
    def names(self) -> list[str]:
        return self.series_names.names

    @property
    def keys(self) -> list[str]:
        return self.series_names.keys

    @cached_property
    def status_codes(self) -> Indexes:
        """Numbers, since comparing thousands of strings would slow every page."""
        stored, day = self.figures.status, self.figures.day
        needed = self._by_market(self._needed_day)
        return np.select(
            [
                self._by_market(lambda own: own.retired) > 0,
                have_expired(self.figures, self.newest_day),
                sessions_between(day, self.newest_day) > STOPPED_AFTER_SESSIONS,
                stored == FAILED,
                stored == SHORT,
                stored == FLAT,
                stored == EXPLOSIVE,
                day < needed,
            ],
            _codes(RETIRED, RETIRED, "stopped", "failed", "short", "flat", "explosive", "stale"),
            _BY_CODE.index("ok"),
        )

    @cached_property
    def status(self) -> NDArray[np.str_]:
        return np.array(_BY_CODE)[self.status_codes]

    def has_status(self, *statuses: str) -> Flags:
        return np.array([status in statuses for status in _BY_CODE])[self.status_codes]

    def count_statuses(self, among: Flags | slice = slice(None)) -> Counter[str]:
        counts = np.bincount(self.status_codes[among]).tolist()
        return +Counter(dict(zip(_BY_CODE, counts, strict=False)))

    @cached_property
    def is_watched(self) -> Flags:
        return ~self.has_status(RETIRED)

    @cached_property
    def is_live(self) -> Flags:
        """Its prices can be suspect, and its spikes alert."""
        return ~self.has_status(RETIRED, "stopped")

    @cached_property
    def is_planned(self) -> Flags:
        """Its prices can be listed for their exposure, or as spot checks."""
        return self.has_status("ok", "stale")

    @cached_property
    def is_counted(self) -> Flags:
        """It is in the totals."""
        return self.is_planned & ~np.isnan(self.exposure)

    @cached_property
    def positions(self) -> SeriesPositions:
        is_current = self.figures.day >= self.figures.last_day
        return self.given_positions or self.series_names.positions(self.holdings, is_current)

    @cached_property
    def is_held(self) -> Flags:
        """It has a position other than zero, or no positions are set at all."""
        return np.asarray(self.holdings.is_equal_risk | (self.positions.lots > 0))

    @cached_property
    def value_per_point(self) -> Floats:
        if self.holdings.is_equal_risk:
            return equal_risk_values(self.figures.mean_move)
        return self.positions.value_per_point

    def move(self, loss: Floats) -> Floats:
        """The shift of the forecast, in price units, that each series' loss stands for."""
        return np.asarray(np.sqrt(loss) * self.figures.unit_move)

    @cached_property
    def exposure(self) -> Floats:
        return money(self.value_per_point, self.move(self.figures.loss))

    @cached_property
    def residual_exposure(self) -> Floats:
        return money(self.value_per_point, self.move(self.figures.residual_loss))

    @cached_property
    def next_checks(self) -> NextChecks:
        figures = self.figures
        return NextChecks(figures.next_day, figures.next_contract, figures.next_is_doubtful)

    @cached_property
    def residual_limit(self) -> Floats:
        return self._by_market(lambda own: own.residual_limit or math.nan)

    @cached_property
    def is_over_limit(self) -> Flags:
        return self.is_counted & (self.residual_exposure > self.residual_limit)

    @cached_property
    def spike_ratio(self) -> Floats:
        baseline = self.figures.spike_baseline
        return np.asarray(
            np.sqrt(self.figures.window_loss) / np.where(baseline > 0, baseline, np.nan)
        )

    @cached_property
    def missed_episodes(self) -> dict[int, int | None]:
        """The series of each spike that came and went between two cycles, and still alerts."""
        return {row.id: row.series_id for row in self.alerting if row.closed is not None}

    @cached_property
    def spike_active(self) -> Flags:
        missed = [series for series in self.missed_episodes.values() if series is not None]
        return np.asarray(self.is_live & (self.figures.spike_open | np.isin(self.ids, missed)))

    @cached_property
    def by_exposure(self) -> Indexes:
        """The watched series: counted ones first, largest first, and unknown ones last."""
        order = np.lexsort((-np.nan_to_num(self.exposure, nan=-1), ~self.is_counted))
        return order[self.is_watched[order]]

    @cached_property
    def totals(self) -> Totals:
        counted = int(self.is_counted.sum())
        exposure, residual = (
            float(values[self.is_counted].sum()) if counted else None
            for values in (self.exposure, self.residual_exposure)
        )
        left_out = int(self.is_watched.sum()) - counted + len(self.unpriced_positions)
        return Totals(exposure, residual, counted, left_out)

    @cached_property
    def unpriced_positions(self) -> list[str]:
        """What is held and has no figures: a misspelt market, or a contract that has expired."""
        unknown = [key for key in self.holdings.held if key not in self.series_names.places]
        return unknown + self.expired_positions

    @cached_property
    def expired_positions(self) -> list[str]:
        """The series that are watched because they are held, and that have stopped trading."""
        is_retired = self._by_market(lambda own: own.retired) > 0
        ended = np.flatnonzero(~self.is_watched & ~is_retired & self.is_held).tolist()
        return [self.names[at] for at in ended if self.keys[at] in self.holdings.followed]

    def place_of(self, series_id: int) -> int | None:
        at = int(np.searchsorted(self.ids, series_id))
        return at if at < len(self) and self.ids[at] == series_id else None

    def find(self, name: str) -> list[int]:
        """The series of a market, or the one series called `MARKET 2027-03`, in any letter case."""
        if found := self.series_names.places.get(name.strip().casefold()):
            return found
        raise NotFound(
            f"{name[:100]!r} has no figures yet; `settlewatch run --once` works them out"
        )

    def find_one(self, name: str) -> int:
        """Like `find`, taking the front contract of a market that has several series."""
        return min(self.find(name), key=lambda at: (not self.is_live[at], self.follows[at]))

    def with_figures(
        self, places: Indexes, figures: WatchedFigures, newest_day: Any
    ) -> "Watchlist":
        """The series at `places` with the figures of past dates."""
        series_names = SeriesNames(
            self.settings, [self.markets[at] for at in places], figures.follows
        )
        past: dict[str, Any] = {"newest_day": newest_day, "needed_days": {}, "alerting": ()}
        past["given_positions"] = SeriesPositions(*(column[places] for column in self.positions))
        return replace(self, figures=figures, series_names=series_names, **past)

    def _needed_day(self, own: MarketSettings) -> float:
        return self.needed_days.get(Timetable.of(own, self.settings), -math.inf)

    def _by_market(self, setting: Callable[[MarketSettings], float]) -> Floats:
        """A setting for each row, looked up once for all the markets with none of their own."""
        values = np.full(len(self), float(setting(self.settings.other_markets)))
        for at, key in self.series_names.named_rows:
            values[at] = setting(self.settings.named_markets[key])
        return values


def _codes(*statuses: str) -> list[int]:
    return list(map(_BY_CODE.index, statuses))

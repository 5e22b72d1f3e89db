"""Plant errors in a real history, and count how many are flagged as suspect on their own day."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from settlewatch.columns import Codes, Columns, Flags, Floats, Indexes
from settlewatch.errors import TooLittleEvidence
from settlewatch.evidence.doubts import CERTAIN, Doubts
from settlewatch.evidence.examine import Examined, examine, summarise
from settlewatch.evidence.flag_rate import place_band, score_dates
from settlewatch.evidence.planting import WHOLE_CURVE, Errors, plant
from settlewatch.evidence.summaries import Witnesses, anchor_of
from settlewatch.evidence.witnesses import choose_witnesses
from settlewatch.games import Band
from settlewatch.series.panel import Panel, Track
from settlewatch.settings.plan import DEFAULT_FLAG_RATE

PLACES = ("neighbour", "no-neighbour", "other-leg", "both-legs")

_FACTORS = (10, 100)
_MORNINGS = 100
_WINDOW = 21
_MARKETS_AT_ONCE = 50_000  # over all the trials that are weighed together


@dataclass(frozen=True)
class FlagRates:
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
    """Caught, and among that date's `places` costliest doubts, at equal risk."""
    move_caught: float | None
    """By a threshold on the move over the usual move, set to flag `clean_flagged_here`."""


@dataclass(frozen=True)
class _Sites(Columns):
    """Where errors of one place can go on a morning."""

    market: Indexes
    contract: Codes
    row: Indexes
    move: Floats
    """The market's move that day, in usual moves."""
    unit: Floats
    """The year's mean move, in price units."""
    usual: Floats


@dataclass(frozen=True)
class _Outcomes(Columns):
    caught: Floats
    named: Floats
    listed: Floats
    move: Floats
    """What a threshold on the watched contract's move would see."""


@dataclass(frozen=True)
class _CleanDates(Columns):
    flagged: Floats
    move: Floats
    has_neighbour: Flags


@dataclass(frozen=True)
class _Morning:
    panel: Panel
    track: Track
    day: int
    examined: Examined
    witnesses: Witnesses
    band: Band
    places: int


def measure_flags(
    panel: Panel,
    track: Track,
    first_day: int,
    last_day: int,
    generator: np.random.Generator,
    flag_rate: float = DEFAULT_FLAG_RATE,
    places: int = 7,
    errors: int = 4_000,
    sizes: tuple[int, ...] = (2, 4),
) -> list[FlagRates]:
    """One row for each place and size of error, with about `errors` planted for each.

    `sizes` are in the year's mean moves. Up to 100 evenly spaced mornings are tried, each with a
    band that was placed before its window, and the prices of those windows count as clean.
    """
    days = np.unique(track.day[(track.day >= first_day) & (track.day <= last_day)])
    days = days[np.linspace(0, len(days) - 1, min(len(days), _MORNINGS)).astype(int)]
    clean, found = [], defaultdict(list)
    for morning in _mornings(panel, track, days, flag_rate, places):
        clean.append(_clean_dates(morning, first_day))
        for place, sites in _sites(morning.examined, morning.day).items():
            if len(sites):
                chosen = sites[generator.integers(len(sites), size=-(-errors // len(days)))]
                for name, outcomes in _try_errors(morning, place, chosen, sizes, generator):
                    found[place, name].append(outcomes)
    dates = _CleanDates.joined(clean)
    if not (found and len(dates)):
        raise TooLittleEvidence("No undisputed price in this range follows a move: widen the range")
    names = [f"{size} moves" for size in sizes] + [f"factor {factor}" for factor in _FACTORS]
    return [
        _rates(place, name, _Outcomes.joined(found[place, name]), dates)
        for place in PLACES
        for name in names
    ]


def _mornings(
    panel: Panel, track: Track, days: Codes, flag_rate: float, places: int
) -> Iterator[_Morning]:
    ids = np.arange(len(panel.offsets) - 1)
    anchors = np.array([anchor_of(day) for day in days.tolist()])
    for anchor in np.unique(anchors).tolist():
        witnesses = choose_witnesses(summarise(panel, ids, anchor))
        band = place_band(panel, track, ids, flag_rate, anchor - _WINDOW)
        for day in days[anchors == anchor].tolist():
            examined = examine(panel, track, ids, _WINDOW, day)
            yield _Morning(panel, track, day, examined, witnesses, band, places)


def _clean_dates(morning: _Morning, first_day: int) -> _CleanDates:
    examined = morning.examined
    scored = score_dates(examined, morning.witnesses)
    move = np.abs(examined.summaries.move[:, -_WINDOW - 1 :]).ravel()[scored.cell]
    paired = examined.curves.cell[~np.isnan(examined.curves.gap)]
    dates = _CleanDates(
        morning.band.probability(scored.score), np.nan_to_num(move), np.isin(scored.cell, paired)
    )
    return dates[scored.day >= max(first_day, morning.day - 2 * _WINDOW)]


def _sites(examined: Examined, day: int) -> dict[str, _Sites]:
    """A neighbour exists where the watched contract and the next to it both have a daily move."""
    curves, summaries = examined.curves, examined.summaries
    market, date = np.divmod(curves.cell, _WINDOW + 1)
    usual = examined.usual[market, -1]
    everywhere = _Sites(
        market, curves.contract, curves.row, curves.step / usual,
        summaries.year_move[market] * usual, usual,
    )  # fmt: skip
    is_site = curves.is_watched & (date == _WINDOW) & (summaries.last_day[market] == day)
    is_site &= ~curves.verified & ~np.isnan(curves.step) & (everywhere.unit > 0)
    paired = np.flatnonzero(is_site & (curves.neighbour[:, 0] >= 0))
    together, mates = everywhere[paired], curves.neighbour[paired, 0]
    other = replace(together, contract=curves.contract[mates], row=curves.row[mates])
    whole = replace(together, contract=np.full(len(paired), WHOLE_CURVE, np.int32))
    alone = everywhere[is_site & (curves.neighbour[:, 0] < 0)]
    return dict(zip(PLACES, (together, alone, other, whole), strict=True))


def _try_errors(
    morning: _Morning,
    place: str,
    sites: _Sites,
    sizes: tuple[int, ...],
    generator: np.random.Generator,
) -> Iterator[tuple[str, _Outcomes]]:
    examined, is_seen = morning.examined, place != "other-leg"
    step = max(1, _MARKETS_AT_ONCE // len(examined.summaries))
    for size in sizes:
        for begin in range(0, len(sites), step):
            part = sites[begin : begin + step]
            shift = size * part.unit * generator.choice((-1, 1), len(part))
            errors = Errors(np.arange(len(part)), part.market, part.contract, shift)
            trial, doubts = plant(examined, examined.summaries, morning.witnesses, errors)
            move = part.move + is_seen * shift / part.usual
            yield f"{size} moves", _outcomes(morning, part, trial, doubts, move)
    # A factor needs no witness, so one can go into each of many markets at once.
    sites = sites[np.unique(sites.market, return_index=True)[1]]
    for factor in _FACTORS:
        factors = float(factor) ** generator.choice((-1, 1), len(sites))
        doubts = _gross_faults_with(morning, sites, factors)
        move = sites.move + is_seen * (factors - 1) * morning.panel.settle[sites.row] / sites.usual
        trial = sites.market.searchsorted(doubts.market)
        yield f"factor {factor}", _outcomes(morning, sites, trial, doubts, move)


def _gross_faults_with(morning: _Morning, sites: _Sites, factors: Floats) -> Doubts:
    panel, curves = morning.panel, morning.examined.curves
    site = np.minimum(sites.market.searchsorted(curves.cell // (_WINDOW + 1)), len(sites) - 1)
    is_wrong = curves.cell == sites.market[site] * (_WINDOW + 1) + _WINDOW
    is_wrong &= (sites.contract[site] == WHOLE_CURVE) | (sites.contract[site] == curves.contract)
    settle = panel.settle.copy()
    settle[curves.row[is_wrong]] *= factors[site[is_wrong]]
    ids = morning.examined.summaries.market
    gross = examine(replace(panel, settle=settle), morning.track, ids, 1, morning.day).gross
    return gross[np.isin(gross.market, sites.market) & (gross.score >= CERTAIN)]


def _outcomes(
    morning: _Morning, sites: _Sites, trial: Indexes, doubts: Doubts, move: Floats
) -> _Outcomes:
    """A price inside the band counts by its chance of being flagged."""
    unit = morning.examined.summaries.year_move * morning.examined.usual[:, -1]
    is_today = doubts.day == morning.day
    money = np.nan_to_num(doubts.chance_wrong * doubts.error / unit[doubts.market]) * is_today
    is_here = is_today & (doubts.market == sites.market[trial])
    is_wrong = (sites.contract[trial] == WHOLE_CURVE) | (sites.contract[trial] == doubts.contract)
    chance = morning.band.probability(doubts.score) * is_here
    caught, named, own_money = np.zeros((3, len(sites)))
    np.maximum.at(caught, trial, chance)
    np.maximum.at(named, trial, chance * is_wrong)
    np.maximum.at(own_money, trial, money * is_here)
    ahead = np.bincount(trial, money > own_money[trial], len(sites))
    return _Outcomes(caught, named, caught * (ahead < morning.places), np.abs(move))


def _rates(place: str, name: str, outcomes: _Outcomes, clean: _CleanDates) -> FlagRates:
    alike = clean[clean.has_neighbour == (place != "no-neighbour")]
    here = _share(alike.flagged)
    threshold = np.inf if here is None else np.quantile(alike.move, 1 - here, method="lower")
    return FlagRates(
        place, name, len(outcomes), float(clean.flagged.mean()), here, _share(outcomes.caught),
        _share(outcomes.named), _share(outcomes.listed), _share(outcomes.move > threshold),
    )  # fmt: skip


def _share(outcomes: Floats | Flags) -> float | None:
    return float(outcomes.mean()) if outcomes.size else None

"""Prices in another unit: a whole curve off by a power of ten, or many markets by one factor."""

import json
import shlex
from collections.abc import Iterator

import numpy as np

from settlewatch.columns import Flags, Floats, Indexes
from settlewatch.days import to_date
from settlewatch.prices.faults.compared_reading import MOST, ComparedReading
from settlewatch.prices.faults.comparison import Comparison, JudgedCurves
from settlewatch.prices.faults.faulty_rows import FaultyRows, named
from settlewatch.prices.faults.past import MarketPast
from settlewatch.wording import counted

# In powers of ten. No crash has moved a book of markets by the least factor, about 1.8.
_LEAST_FACTOR, _NEAR_POWER, _NEAR_FACTOR = 0.25, 0.12, 0.04
_FEWEST_MARKETS = 5
_WILD_MOVE = 0.1
_MOST_READ, _MOST_NAMED = 200, 3


def at_first_sight(comparison: Comparison) -> Flags:
    return np.asarray(np.abs(_exponents(comparison)) > _LEAST_FACTOR)


def find(compared: ComparedReading) -> Iterator[FaultyRows]:
    comparison = compared.comparison
    exponent, count = _exponents(comparison), len(comparison.curves)
    is_far = at_first_sight(comparison) & ~comparison.is_seconded
    if not is_far.any():
        return
    yield from _still_wrong(compared, np.flatnonzero(is_far), exponent)
    power = np.where(is_far & (np.abs(exponent - np.rint(exponent)) < _NEAR_POWER), exponent, 0)
    for each in np.unique(np.rint(power[power != 0])).tolist():
        yield from _unless_explained(
            compared, _in_unit(comparison, np.rint(power) == each, each), each
        )

    common = float(np.median(exponent[is_far]))
    shared = np.flatnonzero(is_far & (np.abs(exponent - common) < _NEAR_FACTOR))
    if len(shared) >= max(_FEWEST_MARKETS, MOST * count):
        yield from _unless_explained(compared, shared, common)


def _exponents(comparison: Comparison) -> Floats:
    """Each curve's level over that of the day before, as a power of ten; 0 where signs differ."""
    level, before = comparison.curves.level, comparison.curves.level_before
    return np.log10(np.divide(level, before, out=np.ones(len(level)), where=level * before > 0))


def _in_unit(comparison: Comparison, is_near: Flags, power: float) -> Indexes:
    """The curves that are off by this power together. A lone price is left to be a suspect."""
    rows = comparison.rows
    expected = rows.before * 10**power
    strays = comparison.total(np.abs(rows.settle - expected) > np.abs(expected) / 2)
    is_near = is_near & (strays == 0)
    is_many = is_near.sum() >= max(3, len(is_near) / 10) or (is_near.all() and len(is_near) > 1)
    return np.flatnonzero(is_near & (is_many | (comparison.curves.size > 1)))


def _still_wrong(compared: ComparedReading, far: Indexes, exponent: Floats) -> Iterator[FaultyRows]:
    """A wrong unit stays out while it lasts, even on a day with one price or after a large move."""
    factors = compared.read_wrong_units(compared.comparison.curves[far])
    known = np.array([factors.get(m, 1.0) for m in compared.comparison.curves.market[far].tolist()])
    lasts = np.abs(exponent[far] - np.log10(known)) < np.abs(np.log10(known)) / 2
    for factor in np.unique(known[lasts]).tolist():
        yield _fault(compared, far[lasts & (known == factor)], factor)


def _unless_explained(
    compared: ComparedReading, chosen: Indexes, exponent: float
) -> Iterator[FaultyRows]:
    chosen = _unexplained(compared, chosen)
    if len(chosen):
        yield _fault(compared, chosen, float(f"{10**exponent:.3g}"))


def _fault(compared: ComparedReading, chosen: Indexes, factor: float) -> FaultyRows:
    curves = compared.comparison.curves[chosen]
    rows = compared.and_whole_days(compared.rows_at_level_of(curves), chosen)
    reason = (
        f"The prices of {named(curves.market.tolist(), compared.names)} on"
        f" {to_date(curves.day.min())} are about {factor:g} times those before, as if in another"
        f" unit. If it has changed for good, {_offer_scale(compared, curves, factor)}."
    )
    return FaultyRows("unit", reason, rows, factor)


def _offer_scale(compared: ComparedReading, curves: JudgedCurves, factor: float) -> str:
    """The setting, and the options of `ingest`, that bring these curves back to the old unit."""
    since, back = (
        to_date(curves.day.min()),
        np.format_float_positional(1 / factor, 3, True, False, "-"),
    )
    names = sorted(compared.names[market] for market in curves.market.tolist())
    entries, options, rest = [f"{{factor: {back}, since: {since}}}"], [f"{back}@{since}"], ""
    if not len(names) == len(compared.comparison.curves) > _MOST_NAMED:
        some = names[:_MOST_NAMED]
        entries = [
            f"{{market: {json.dumps(name, ensure_ascii=False)}, {entries[0][1:]}" for name in some
        ]
        options = [f"{name}={options[0]}" for name in some]
        rest = ", and likewise for the other markets" * (len(names) > _MOST_NAMED)
    by_hand = " ".join(f"--scale {shlex.quote(option)}" for option in options)
    return f"give the source `scale: [{', '.join(entries)}]`, or `ingest` with {by_hand}{rest}"


def find_scrambled(compared: ComparedReading) -> Iterator[FaultyRows]:
    """Most markets jump, some up and some down, as when a table's columns slip under its names."""
    is_far = at_first_sight(compared.comparison) & ~compared.comparison.is_seconded
    exponent = _exponents(compared.comparison)[is_far]
    if len(exponent) < max(_FEWEST_MARKETS, len(is_far) / 2) or np.ptp(np.sign(exponent)) == 0:
        return
    chosen = _unexplained(compared, np.flatnonzero(is_far))
    if len(chosen) >= _FEWEST_MARKETS:
        curves = compared.comparison.curves[chosen]
        reason = (
            f"On {to_date(curves.day.min())}, {counted(len(chosen), 'market')} of {len(is_far):,}"
            " are nowhere near their prices of the day before, as if the names were mixed up."
        )
        yield FaultyRows("swapped", reason, np.isin(compared.rows.day, np.unique(curves.day)))


def _unexplained(compared: ComparedReading, chosen: Indexes) -> Indexes:
    """Leave out markets that go back to a recent level, or that leap about by nature.

    Of very many markets, a sample decides for all.
    """
    sample = compared.comparison.curves[chosen[:: 1 + len(chosen) // _MOST_READ]]
    past = compared.read_past(sample)
    pairs = zip(sample.market.tolist(), sample.level.tolist(), strict=True)
    is_odd = np.array([_is_unheard_of(level, past[market]) for market, level in pairs], np.bool_)
    return (
        chosen[is_odd]
        if len(sample) == len(chosen)
        else chosen[: len(chosen) * (is_odd.mean() > 0.5)]
    )


def _is_unheard_of(level: float, past: MarketPast) -> bool:
    was_there = (np.abs(past.levels - level) < abs(level) / 4).any()
    return not was_there and past.daily_move < _WILD_MOVE * abs(past.levels[-1])

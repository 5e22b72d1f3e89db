"""Run every test on an arriving delivery."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain

import numpy as np

from settlewatch.columns import Flags
from settlewatch.days import FIRST_DAY, to_date
from settlewatch.feeds.calendars import is_session
from settlewatch.prices.arrival import Arrival
from settlewatch.prices.faults import copies, dates, lasting, shifts, swaps, units
from settlewatch.prices.faults.compared_reading import ComparedReading
from settlewatch.prices.faults.comparison import compare
from settlewatch.prices.faults.faulty_rows import FaultyRows
from settlewatch.prices.faults.past import read_past
from settlewatch.prices.faults.products import other_products
from settlewatch.prices.keys import locate
from settlewatch.prices.values import Values, read_values
from settlewatch.series.runs import ends_run

_FIRST_LOOKS = (
    units.at_first_sight,
    swaps.at_first_sight,
    copies.at_first_sight,
    shifts.at_first_sight,
)
# In this order, since markets that are mixed up may each look as if it had changed its unit.
_TESTS = (
    units.find_scrambled,
    swaps.find,
    swaps.find_lasting,
    units.find,
    copies.find,
    shifts.find,
)


def readings_to_examine(arrival: Arrival, rows: Values) -> set[int]:
    """The places of the readings that need examining one by one. It takes one pass for all."""
    to_examine = set(
        np.unique(rows.origin[dates.on_weekend(rows) | dates.long_expired(rows)]).tolist()
    )
    if comparison := compare(arrival.read_nearby(rows), rows):
        flags = [look(comparison) for look in _FIRST_LOOKS]
        swapped = lasting.swapped_curves(arrival.connection, arrival.source_id, comparison.curves)
        flags.append(np.isin(comparison.curves.market, list(swapped)))
        to_examine.update(comparison.curves.reading[np.logical_or.reduce(flags)].tolist())
    for place, reading in enumerate(arrival.readings):
        has_many_markets = arrival.receipts[place].markets > 1
        if reading.products or (
            has_many_markets and dates.ends_in_a_leap(reading.prices["day"].to_numpy())
        ):
            to_examine.add(place)
    return to_examine


def find_faults(arrival: Arrival, rows: Values, stored: Values) -> list[FaultyRows]:
    """The faults of one reading, given the values near it. No row is in two."""
    faults, is_free = [], np.ones(len(rows), np.bool_)
    tests = (other_products, _wrong_dates, _against_the_past)
    for fault in chain.from_iterable(test(arrival, rows, stored) for test in tests):
        if (own := fault.rows & is_free).any():
            faults.append(replace(fault, rows=own))
            is_free &= ~own
    return faults


def _wrong_dates(arrival: Arrival, rows: Values, stored: Values) -> Iterator[FaultyRows]:
    def newest_day() -> int:
        return max(arrival.last_days.values(), default=FIRST_DAY)

    yield from dates.dates_far_ahead(rows, newest_day, arrival.names)
    on_weekend = dates.on_weekend(rows)
    if not (on_weekend.any() or dates.long_expired(rows).any()):
        return
    is_news = _is_news(rows, stored)
    yield from dates.expired_contracts(rows, is_news, arrival.names)
    if (on_weekend & is_news).any():
        since = {m: day - dates.WEEKEND_REACH for m, day in rows[on_weekend].first_days().items()}
        around = read_values(arrival.connection, since, int(rows.day.max()) + dates.WEEKEND_REACH)
        yield from dates.weekend_rows(
            rows, is_news, around, partial(_is_open, arrival), arrival.names
        )


def _is_news(rows: Values, stored: Values) -> Flags:
    """Which rows are for a price that no accepted delivery has given yet."""
    return ~locate(stored.key[ends_run(stored.key)], rows.key)[1]


def _is_open(arrival: Arrival, market: int, day: int) -> bool:
    return is_session(
        to_date(day), arrival.settings.market(arrival.names[market].casefold()).calendar
    )


def _against_the_past(arrival: Arrival, rows: Values, stored: Values) -> Iterator[FaultyRows]:
    if comparison := compare(stored, rows):
        connection, source_id = arrival.connection, arrival.source_id
        compared = ComparedReading(
            rows,
            comparison,
            arrival.names,
            partial(read_past, connection, source_id),
            partial(lasting.wrong_units, connection, source_id),
            lasting.swapped_curves(connection, source_id, comparison.curves),
        )
        for test in _TESTS:
            yield from test(compared)

"""How often each source was wrong, by analysts' checks and by the reference source."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

import numpy as np
from sqlalchemy import Connection

from settlewatch.analysis.advice.rates import Rate, plain_rate, weighted_rate
from settlewatch.columns import Indexes
from settlewatch.prices.in_force import prices_in_force, source_priorities
from settlewatch.prices.keys import locate
from settlewatch.prices.values import Values, read_values
from settlewatch.series.rounding import agree
from settlewatch.series.runs import first_of_each
from settlewatch.settings.schema import Settings
from settlewatch.store import markets, quality
from settlewatch.store.periods import PERIOD_DAYS
from settlewatch.store.quality import CheckedValue

LEAST_SAMPLE = 10
"""The spot checks, or prices compared with the reference, that it takes to give an error rate."""


@dataclass
class CheckedWord:
    """One source's word on one checked price."""

    said: float
    truth: float | None
    probability: float | None

    @property
    def is_wrong(self) -> bool:
        return self.truth is None or not agree(np.array([self.said]), np.array([self.truth]))[0]


@dataclass(frozen=True)
class SourceRecord:
    name: str
    prices: int
    revised: int
    spot: list[CheckedWord]
    other: list[CheckedWord]
    compared: int
    """Its final prices that the reference gives too."""
    differing: int
    """Those among them that differ by more than rounding."""
    faulty_deliveries: int
    is_reference: bool

    @property
    def rate(self) -> Rate | None:
        """The error rate, by the reference or by spot checks, whichever has seen more."""
        if self.compared >= max(LEAST_SAMPLE, len(self.spot)):
            return self.reference_rate
        if len(self.spot) < LEAST_SAMPLE:
            return None
        is_wrong = np.array([each.is_wrong for each in self.spot])
        return weighted_rate(is_wrong, np.array([each.probability for each in self.spot]))

    @property
    def other_rate(self) -> Rate | None:
        errors = sum(each.is_wrong for each in self.other)
        return plain_rate(errors, len(self.other)) if self.other else None

    @property
    def reference_rate(self) -> Rate | None:
        return plain_rate(self.differing, self.compared) if self.compared else None


def read_source_records(
    connection: Connection, settings: Settings, first_day: int, last_day: int
) -> list[SourceRecord]:
    """Score each source that has accepted prices on these days."""
    words = _checked_words(quality.checked_values(connection, first_day, last_day))
    faulty = quality.faulty_deliveries(connection, first_day, last_day)
    compared, differing = _against_reference(connection, settings, first_day, last_day)
    _, is_reference = source_priorities(connection, settings)
    records = []
    for source in quality.prices_and_revisions(connection, first_day, last_day):
        own = [word for key, word in words.items() if key[0] == source.id]
        records.append(
            SourceRecord(
                source.name,
                source.prices,
                source.revised,
                spot=[word for word in own if word.probability],
                other=[word for word in own if not word.probability],
                compared=int(compared[source.id]),
                differing=int(differing[source.id]),
                faulty_deliveries=faulty.get(source.id, 0),
                is_reference=bool(is_reference[source.id]),
            )
        )
    return records


def _checked_words(values: Sequence[CheckedValue]) -> dict[tuple[int, ...], CheckedWord]:
    """What each source said when a price was first checked, against the analysts' last word.

    A later revision does not clear a source. One that came late is judged on its first value.
    """
    words: dict[tuple[int, ...], CheckedWord] = {}
    first_checked: dict[tuple[int, ...], datetime] = {}
    for row in values:
        key = (row.source_id, row.market_id, row.day, row.contract)
        word = words.setdefault(key, CheckedWord(row.settle, row.truth, row.probability))
        word.truth = row.truth
        if row.arrived_at <= first_checked.setdefault(key, row.made_at):
            word.said = row.settle
    return words


def _against_reference(
    connection: Connection, settings: Settings, first_day: int, last_day: int
) -> tuple[Indexes, Indexes]:
    """By source id, how many first final values the reference has too, and how many differ.

    Where an analyst has corrected the reference, the correction is the truth.
    """
    _, is_reference = source_priorities(connection, settings)
    compared, differing = np.zeros((2, len(is_reference)), np.int64)
    ids = list(markets.market_names(connection)) if is_reference.any() else []
    # A few weeks at a time, so that a long period needs no more memory.
    for since in range(first_day, last_day + 1, PERIOD_DAYS) if ids else ():
        from_days, until = dict.fromkeys(ids, since), min(last_day, since + PERIOD_DAYS - 1)
        values = read_values(connection, from_days, until)
        truth = prices_in_force(connection, settings, from_days, until).prices
        truth = truth[truth.final & is_reference[np.maximum(truth.vendor, 0)]]
        said = _first_words(values[values.final & ~is_reference[values.source]])
        at, is_there = locate(truth.key, said.key)
        said, right = said[is_there], truth.settle[at[is_there]]
        compared += np.bincount(said.source, minlength=len(compared))
        differing += np.bincount(said.source[~agree(said.settle, right)], minlength=len(compared))
    return compared, differing


def _first_words(values: Values) -> Values:
    """Each source's first value of each price, of the best grade that it gave."""
    values = values[np.lexsort((values.origin, -values.grade, values.source, values.key))]
    return values[first_of_each(values.key, values.source)]

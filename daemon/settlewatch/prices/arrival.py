"""Readings that arrive together from one source, and what became of each."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime

from sqlalchemy import Connection

from settlewatch.feeds.reading import Reading
from settlewatch.prices.values import Values, read_values
from settlewatch.settings.schema import Settings
from settlewatch.store.deliveries import State
from settlewatch.store.prices import Expiries

LONGEST_BREAK = 10
"""How many days back a market's previous day is looked for."""


@dataclass
class Receipt:
    """What became of one file's rows."""

    file: str
    markets: int
    new: int = 0
    unchanged: int = 0
    revised: int = 0
    skipped: dict[str, int] = field(default_factory=dict)
    delivery: int | None = None
    """The delivery that the file is, or already was. None if it had no prices."""
    state: State | None = None
    not_in_force: int = 0
    """The new and revised prices that another value outranks. Polled files do not count them."""
    notices: list[str] = field(default_factory=list)
    """What the sender should know, in sentences."""
    is_refused: bool = False
    """Loading the file did not do what its sender meant, and a notice says what would."""

    def skip(self, reason: str, count: int) -> None:
        self.skipped = dict(Counter(self.skipped) + Counter({reason: count}))


@dataclass(frozen=True)
class Arrival:
    """The readings of one load, poll or push. Each list has an entry for each, in order."""

    connection: Connection
    settings: Settings
    now: datetime
    source_id: int
    source: str
    by: str | None
    """Who loaded or pushed the files; None if they were polled."""
    readings: Sequence[Reading]
    digests: list[str]
    is_repeat: list[bool]
    """The source has said just this before, so the reading is no new delivery."""
    receipts: list[Receipt]
    expiries: Expiries
    """Those that the readings give, with a reading's place for its `delivery_id`."""
    market_ids: dict[str, int]
    """By the names that the readings use."""
    names: dict[int, str]
    last_days: dict[int, int]
    """Each market's newest day with an accepted price, kept up to date as readings are stored."""

    def file(self, place: int) -> str:
        reading = self.readings[place]
        return reading.path or reading.name

    def read_overlapping(self, rows: Values) -> Values:
        """The accepted values from each market's first arriving day on."""
        last = self.last_days
        since = {m: day for m, day in rows.first_days().items() if day <= last.get(m, day - 1)}
        return read_values(self.connection, since, int(rows.day.max(initial=0)))

    def read_nearby(self, rows: Values) -> Values:
        """The same, with each market's day before and a few days after."""
        last = self.last_days
        first = {market: day for market, day in rows.first_days().items() if market in last}
        if not first:
            return Values.unknown(0)
        newest = int(rows.day.max())
        since = {m: min(last[m], day - (3 if day % 7 == 4 else 1)) for m, day in first.items()}
        found = read_values(self.connection, since, newest + 4)
        begins = found.first_days()
        after_a_break = {
            market: day - LONGEST_BREAK
            for market, day in first.items()
            if begins.get(market, day) >= day > newest - LONGEST_BREAK
        }
        if not after_a_break:
            return found
        return read_values(self.connection, since | after_a_break, newest + 4)

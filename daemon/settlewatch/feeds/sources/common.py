"""What every kind of source needs for one poll."""

import hashlib
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from functools import cached_property, partial
from typing import TypeVar

from settlewatch.errors import FeedError
from settlewatch.feeds.reading import Fetched, FutureTradeDate, Quoting, Reading
from settlewatch.feeds.sources.reader import Reader
from settlewatch.settings.feeds import ReadOptions
from settlewatch.settings.sources import Source

T = TypeVar("T")

THREAD_NAME = "settlewatch-source"

_TOO_EARLY = "\ntoo early on "
# One request a day has to fit in one poll's time, or the source would never catch up.
_MOST_MISSED_DAYS = 31


@dataclass(frozen=True)
class Poll:
    """One visit to a source."""

    source: Source
    seen: Mapping[str, str]
    """The fingerprint of each item that has been read before, by its key."""
    now: datetime
    """In the desk's time zone."""
    latest_trade_date: date
    quoting: Mapping[str, Quoting]
    reader: Reader = field(default_factory=Reader)
    succeeded_at: datetime | None = None
    """When a poll of this source last worked."""

    @property
    def today(self) -> date:
        return self.now.date()

    @property
    def since(self) -> date:
        """The first date to ask for. It lies further back by each day on which no poll worked."""
        last = (self.succeeded_at or self.now).astimezone(self.now.tzinfo).date()
        missed = min(max((self.today - last).days - 1, 0), _MOST_MISSED_DAYS)
        return self.today - timedelta(days=self.source.lookback_days + missed)

    @cached_property
    def rules(self) -> str:
        """A digest of how items are read. Fingerprints hold it, so a change has all read again."""
        fields = set(ReadOptions.model_fields)
        options = self.source.model_dump_json(include=fields, exclude_defaults=True)
        own = sorted((market, rule) for market, rule in self.quoting.items() if rule != Quoting())
        return digest(f"{options}{own}".encode())

    def last_fingerprint(self, key: str) -> str:
        """Return the item's fingerprint when it was last read, or "" if it must be read anew."""
        fingerprint, _, refused_on = self.seen.get(key, "").partition(_TOO_EARLY)
        return fingerprint if refused_on in ("", str(self.latest_trade_date)) else ""

    def read(self, name: str, function: Callable[..., Reading], *item: object) -> Reading:
        """Read an item with one of the functions of `feeds.files`."""
        today, quoting = self.latest_trade_date, dict(self.quoting)
        return self.reader.read(
            name, partial(function, *item, self.source, today=today, quoting=quoting)
        )

    def refusal(self, key: str, fingerprint: str, error: FeedError, message: str) -> Fetched:
        """Refuse an item until it changes or, if its dates lie ahead, until the date does."""
        if isinstance(error, FutureTradeDate):
            fingerprint += f"{_TOO_EARLY}{self.latest_trade_date}"
        return Fetched(key, fingerprint, error=message)


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:20]


def within(seconds: float, call: Callable[[], T]) -> T:
    """Raise TimeoutError when the time is up, whatever the call is stuck in.

    Libraries time each read by itself and name look-ups not at all. The call is left to end on
    its own time-outs, in a thread that does not keep the process alive.
    """
    outcome: Future[T] = Future()

    def run() -> None:
        try:
            outcome.set_result(call())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=run, name=THREAD_NAME, daemon=True).start()
    return outcome.result(max(seconds, 0))

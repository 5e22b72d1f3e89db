"""What every kind of source needs for one poll."""

import hashlib
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import TypeVar

from settlewatch.feeds.reading import Quoting
from settlewatch.settings.sources import Source

T = TypeVar("T")

THREAD_NAME = "settlewatch-source"


@dataclass(frozen=True)
class Poll:
    """`rules` is a digest of how the source is read. It starts every fingerprint."""

    source: Source
    seen: Mapping[str, str]
    rules: str
    now: datetime
    today: date
    quoting: Mapping[str, Quoting]

    @property
    def since(self) -> date:
        return self.today - timedelta(days=self.source.lookback_days)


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

"""Poll a source for what is new in it."""

import hashlib
from collections.abc import Iterator, Mapping
from datetime import date, datetime

from settlewatch.feeds import folder
from settlewatch.feeds.reading import Fetched, Quoting
from settlewatch.settings.feeds import ReadOptions, Source

__all__ = ["Fetched", "keys", "poll"]


def poll(
    source: Source,
    seen: Mapping[str, str],
    *,
    now: datetime,
    today: date,
    quoting: Mapping[str, Quoting],
) -> Iterator[Fetched]:
    """Yield, oldest first, each item whose fingerprint is not the one in `seen`."""
    yield from folder.poll(source, seen, _digest(source, quoting), today, quoting)


def keys(source: Source, *, today: date) -> set[str]:
    """The keys that the source still has. What is stored under any other can be forgotten."""
    return set(folder.listing(source))


def _digest(source: Source, quoting: Mapping[str, Quoting]) -> str:
    options = source.model_dump_json(include=set(ReadOptions.model_fields), exclude_defaults=True)
    return hashlib.sha256(f"{options}{sorted(quoting.items())}".encode()).hexdigest()[:12]

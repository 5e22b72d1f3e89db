"""Poll a source for what is new in it. Each kind's libraries are loaded only if it is used."""

from collections.abc import Iterator, Mapping
from datetime import date, datetime, timedelta

from settlewatch.feeds.reading import Fetched, Quoting, printable
from settlewatch.feeds.sources.folder import entries, poll_folder
from settlewatch.feeds.sources.polling import Poll, digest
from settlewatch.settings.feeds import ReadOptions
from settlewatch.settings.sources import Source

__all__ = ["Fetched", "keys", "poll"]


def poll(
    source: Source,
    seen: Mapping[str, str],
    *,
    now: datetime,
    today: date,
    quoting: Mapping[str, Quoting],
) -> Iterator[Fetched]:
    """Yield, oldest first, each item whose fingerprint is not the one in `seen`.

    A failure of the source as a whole raises FeedError, possibly after some items.
    """
    this = Poll(source, seen, _rules(source, quoting), now, today, quoting)
    if source.folder:
        yield from poll_folder(source.folder, this)
    elif source.url:
        from settlewatch.feeds.sources.web import poll_url

        yield from poll_url(source.url, this)
    elif source.query and source.database:
        from settlewatch.feeds.sources.query import poll_query

        yield from poll_query(source.query, source.database, this)


def keys(source: Source, *, today: date) -> set[str]:
    """The keys that the source still has. What is stored under any other can be forgotten."""
    if source.folder:
        return {printable(entry.name) for entry in entries(source.folder, source.pattern)}
    if source.url:
        from settlewatch.feeds.sources.web import days_of

        return set(days_of(source.url, today - timedelta(days=source.lookback_days), today))
    from settlewatch.feeds.sources.query import KEY

    return {KEY}


def _rules(source: Source, quoting: Mapping[str, Quoting]) -> str:
    """A digest of all that decides how an item is read, so that a change has it read again."""
    options = source.model_dump_json(include=set(ReadOptions.model_fields), exclude_defaults=True)
    plain = Quoting()
    unusual = sorted((market, rule) for market, rule in quoting.items() if rule != plain)
    return digest(f"{options}{unusual}".encode())

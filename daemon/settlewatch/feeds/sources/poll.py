"""Poll a source for what is new in it. Each kind's libraries are loaded only if it is used."""

from collections.abc import Iterator

from settlewatch.feeds.reading import Fetched, printable
from settlewatch.feeds.sources.common import Poll
from settlewatch.feeds.sources.folder import entries, poll_folder


def fetch_new(poll: Poll) -> Iterator[Fetched]:
    """Yield, oldest first, each item that has changed since it was last read.

    A failure of the source as a whole raises FeedError, possibly after some items.
    """
    source = poll.source
    if source.folder:
        yield from poll_folder(source.folder, poll)
    elif source.url:
        from settlewatch.feeds.sources.web import poll_url

        yield from poll_url(source.url, poll)
    elif source.query and source.database:
        from settlewatch.feeds.sources.query import poll_query

        yield from poll_query(source.query, source.database, poll)


def offered_keys(poll: Poll) -> set[str]:
    """Return the keys that the source still has. What is stored under others can be forgotten."""
    source = poll.source
    if source.folder:
        return {printable(entry.name) for entry in entries(source.folder, source.pattern)}
    if source.url:
        from settlewatch.feeds.sources.web import days_of

        return set(days_of(source.url, poll.since, poll.today))
    from settlewatch.feeds.sources.query import KEY

    return {KEY}

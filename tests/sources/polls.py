"""Poll a source in a test."""

from datetime import UTC, datetime, timedelta

from settlewatch.feeds.sources.common import Poll
from settlewatch.feeds.sources.poll import fetch_new

NOW = datetime(2024, 11, 20, 8, tzinfo=UTC)


def poll_of(source, seen=None, *, now=NOW, quoting=None, **more):
    latest = (now.astimezone(UTC) + timedelta(hours=14)).date()
    return Poll(source, dict(seen or {}), now, latest, quoting or {}, **more)


def fetch(source, seen=None, **options):
    """Poll once, and remember the fingerprints in `seen` as the store would."""
    found = list(fetch_new(poll_of(source, seen, **options)))
    if seen is not None:
        seen.update({item.key: item.fingerprint for item in found})
    return found

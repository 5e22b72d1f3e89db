"""A folder of price files."""

import os
from collections.abc import Iterator, Mapping
from datetime import date
from pathlib import Path

from settlewatch.errors import FeedError
from settlewatch.feeds.files import read_file
from settlewatch.feeds.reading import Fetched, Quoting
from settlewatch.settings.feeds import Source


def listing(source: Source) -> dict[str, os.stat_result]:
    try:
        return {e.name: e.stat() for e in os.scandir(source.folder) if e.is_file()}
    except OSError as error:
        raise FeedError(f"{source.folder}: {error.strerror}") from None


def poll(
    source: Source, seen: Mapping[str, str], salt: str, today: date, quoting: Mapping[str, Quoting]
) -> Iterator[Fetched]:
    for name, stat in sorted(listing(source).items(), key=lambda item: item[1].st_mtime_ns):
        mark = f"{salt} {stat.st_size} {stat.st_mtime_ns}"
        if seen.get(name) != mark:
            try:
                path = Path(source.folder or "", name)
                yield Fetched(name, mark, read_file(path, source, today=today, quoting=quoting))
            except FeedError as error:
                yield Fetched(name, mark, error=str(error))

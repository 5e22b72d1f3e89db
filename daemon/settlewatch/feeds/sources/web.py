"""A URL, or one URL a day."""

import json
import re
import time
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import NamedTuple

import httpx

from settlewatch.errors import FeedError
from settlewatch.feeds import limits
from settlewatch.feeds.files import read_bytes
from settlewatch.feeds.parsing.tables import NoTable
from settlewatch.feeds.reading import Fetched, Reading
from settlewatch.feeds.sources.common import Poll, digest
from settlewatch.feeds.sources.download import Body, Refused, Unavailable, download, open_client
from settlewatch.feeds.sources.pages import MOST_PAGES, joined, next_page_url
from settlewatch.feeds.sources.secrets import Secrets

_PLACEHOLDER = re.compile(r"(?<!\$)\{(date|today|since)(?::([^{}]*))?\}")
_UNDATED = "download"
# S3 answers 403 for a missing file to a caller who may not list the bucket.
_NOT_PUBLISHED = (403, 404, 410)
_LONGEST_CLOSURE_DAYS = 7

# Per source, from when until when its server asked not to be called.
_quiet: dict[tuple[str, str], tuple[datetime, datetime]] = {}


class _Fingerprint(NamedTuple):
    """What is kept of a download, to tell whether the next one is new."""

    rules: str = ""
    address: str = ""
    content: str = ""
    etag: str = ""
    last_modified: str = ""


def days_of(url: str, since: date, today: date) -> dict[str, date]:
    """Return the date for `{date}` under each key, oldest first."""
    if "date" not in _placeholders(url):
        return {_UNDATED: today}
    days = (since + timedelta(days=n) for n in range((today - since).days + 1))
    return {day.isoformat(): day for day in days}


def poll_url(url: str, poll: Poll) -> Iterator[Fetched]:
    caller, secrets = (poll.source.name, digest(url.encode())), Secrets()
    asked_at, until = _quiet.get(caller, (poll.now, poll.now))
    if asked_at <= poll.now < until:
        raise FeedError(f"the server asked not to be called before {until:%Y-%m-%d %H:%M:%S %Z}")
    try:
        with open_client() as client:
            yield from _Session(url, poll, client, secrets, poll.source.timeout_seconds).fetch_all()
    except FeedError as error:
        if isinstance(error, Unavailable) and error.retry_after:
            _quiet[caller] = poll.now, poll.now + timedelta(seconds=error.retry_after)
        raise FeedError(secrets.redact(error)) from None


@dataclass
class _Session:
    """The requests of one poll, which share its time."""

    url: str
    poll: Poll
    client: httpx.Client
    secrets: Secrets
    seconds_left: float

    def fetch_all(self) -> Iterator[Fetched]:
        """Fetch each day. One day's failure spares the other days, and is raised after them."""
        days = days_of(self.url, self.poll.since, self.poll.today)
        failures: list[FeedError] = []
        absent: list[Refused] = []
        for key, day in days.items():
            try:
                yield from self._fetch(key, day)
            except FeedError as error:
                if self.seconds_left <= 0 or (isinstance(error, Unavailable) and error.retry_after):
                    raise
                if isinstance(error, Refused) and self._means_no_file(error):
                    absent.append(error)
                else:
                    failures.append(error)
        if failures:
            raise failures[-1]
        if len(absent) == len(days):
            self._require_an_earlier_file(absent)

    def _means_no_file(self, error: Refused) -> bool:
        return error.status in _NOT_PUBLISHED and bool(_placeholders(self.url) & {"date", "today"})

    def _require_an_earlier_file(self, absent: list[Refused]) -> None:
        """Tell closed days from a wrong address or key, by looking back as far as a closure."""
        for back in range(len(absent), _LONGEST_CLOSURE_DAYS + 1):
            day = self.poll.today - timedelta(back)
            with suppress(Refused):
                self._download(self.secrets.url(self._address(day, today=day)))
                return
        days = max(len(absent), _LONGEST_CLOSURE_DAYS + 1)
        raise FeedError(f"{absent[-1]}, and has no file for any of the last {days} days")

    def _address(self, day: date, today: date) -> str:
        """Fill in the dates, but not yet the secrets."""
        since = today - (self.poll.today - self.poll.since)
        dates = {"date": day, "today": today, "since": since}
        return _PLACEHOLDER.sub(lambda match: format(dates[match[1]], match[2] or ""), self.url)

    def _fetch(self, key: str, day: date) -> Iterator[Fetched]:
        address, stored = self._address(day, self.poll.today), self.poll.last_fingerprint(key)
        last = _Fingerprint(*json.loads(stored)) if stored.startswith("[") else _Fingerprint()
        new = _Fingerprint(self.poll.rules, digest(address.encode()))
        is_same_request = (last.rules, last.address) == (new.rules, new.address)
        url = self.secrets.url(address)
        body = self._download(url, last if is_same_request else None)
        if body is None or _is_blank(body.data):
            return
        new = new._replace(content=digest(body.data))
        if (last.rules, last.content) == (new.rules, new.content) and not body.next_link:
            return
        name = self.poll.source.name + ("" if key == _UNDATED else f" {key}")
        try:
            first = self.poll.read(name, read_bytes, body.data, name)
        except FeedError as error:
            if isinstance(error, NoTable) and key == _UNDATED:
                raise  # An error page in place of the only file: the source is down.
            yield self.poll.refusal(key, json.dumps(new), error, self.secrets.redact(error))
            return
        pages, digests = self._follow(httpx.URL(url), body, first)
        if len(pages) > 1:  # The first page's validators say nothing of the others.
            new = new._replace(content=digest("".join(digests).encode()))
        else:
            etag, modified = map(self._unless_secret, (body.etag, body.last_modified))
            new = new._replace(etag=etag, last_modified=modified)
        if (last.rules, last.content) != (new.rules, new.content):
            yield Fetched(key, json.dumps(new), joined(pages))

    def _follow(
        self, first_url: httpx.URL, body: Body, first: Reading
    ) -> tuple[list[Reading], list[str]]:
        """Return every page of a reply, and their digests. If one fails, none is taken."""
        pages, digests, size = [first], [digest(body.data)], len(body.data)
        while url := next_page_url(first_url, body, pages):
            limits.check("the answer", len(pages) + 1, MOST_PAGES, "pages")
            name = f"{first.name}, page {len(pages) + 1}"
            try:
                following = self._download(str(url))
            except Refused as error:  # which must not pass for a day with no file
                raise FeedError(f"{name}: {error}") from None
            if following is None or _is_blank(following.data):
                break
            body, size = following, size + len(following.data)
            limits.check("the answer", size, limits.MAX_BYTES, "bytes")
            if digest(body.data) in digests:
                raise FeedError(f"{name}: repeats an earlier page; ask for less at once")
            pages.append(self.poll.read(name, read_bytes, body.data, name))
            digests.append(digest(body.data))
        return pages, digests

    def _unless_secret(self, text: str) -> str:
        return text if text.isascii() and self.secrets.redact(text) == text else ""

    def _download(self, url: str, unless: _Fingerprint | None = None) -> Body | None:
        source, started = self.poll.source, time.monotonic()
        headers = {name: self.secrets.header(value) for name, value in source.headers.items()}
        if unless:
            conditions = {"If-None-Match": unless.etag, "If-Modified-Since": unless.last_modified}
            headers |= {name: value for name, value in conditions.items() if value}
        try:
            return download(
                self.client, url, headers, seconds=self.seconds_left, retries=source.retries
            )
        finally:
            self.seconds_left -= time.monotonic() - started


def _placeholders(url: str) -> set[str]:
    return {match[1] for match in _PLACEHOLDER.finditer(url)}


def _is_blank(data: bytes) -> bool:
    """Tell whether a body, which may be gzipped, holds nothing. That is a closed day's reply."""
    if len(data) > 100:
        return False
    with suppress(zlib.error):
        data = zlib.decompress(data, wbits=31)
    return not data.removeprefix(b"\xef\xbb\xbf").strip()

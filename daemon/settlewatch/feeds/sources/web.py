"""A URL, or one URL a day."""

import json
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime, timedelta

import httpx

from settlewatch.errors import FeedError
from settlewatch.feeds.files import read_bytes
from settlewatch.feeds.parsing.tables import NoTable
from settlewatch.feeds.reading import Fetched
from settlewatch.feeds.sources.download import Body, Refused, Unavailable, download, open_client
from settlewatch.feeds.sources.polling import Poll, digest
from settlewatch.feeds.sources.secrets import Secrets

_PLACEHOLDER = re.compile(r"(?<!\$)\{(date|today|since)(?::([^{}]*))?\}")
_UNDATED = "download"
_NOT_PUBLISHED = (404, 410)
_LONGEST_CLOSURE_DAYS = 7

# Per source, the time before which its server asked not to be called again.
_quiet_until: dict[tuple[str, str], datetime] = {}


def days_of(url: str, since: date, today: date) -> dict[str, date]:
    """The date for `{date}` under each key, oldest first."""
    if not any(match[1] == "date" for match in _PLACEHOLDER.finditer(url)):
        return {_UNDATED: today}
    days = (since + timedelta(days=n) for n in range((today - since).days + 1))
    return {day.isoformat(): day for day in days}


def poll_url(url: str, poll: Poll) -> Iterator[Fetched]:
    caller, secrets = (poll.source.name, digest(url.encode())), Secrets()
    if (until := _quiet_until.get(caller)) and poll.now < until:
        raise FeedError(f"the server asked not to be called before {until:%Y-%m-%d %H:%M:%S %Z}")
    try:
        with open_client() as client:
            yield from _Visit(url, poll, client, secrets, poll.source.timeout_seconds).fetch_all()
    except FeedError as error:
        if isinstance(error, Unavailable) and error.retry_after:
            _quiet_until[caller] = poll.now + timedelta(seconds=error.retry_after)
        raise FeedError(secrets.redact(error)) from None


@dataclass
class _Visit:
    url: str
    poll: Poll
    client: httpx.Client
    secrets: Secrets
    seconds_left: float

    def fetch_all(self) -> Iterator[Fetched]:
        """One day's failure spares the other days, and is raised after them."""
        days = days_of(self.url, self.poll.since, self.poll.today)
        failures: list[FeedError] = []
        absent = 0
        for key, day in days.items():
            try:
                yield from self._fetch(key, day)
            except Refused as error:
                if key == _UNDATED or error.status not in _NOT_PUBLISHED:
                    failures.append(error)
                absent += 1
            except Unavailable as error:
                if error.retry_after or self.seconds_left <= 0:
                    raise
                failures.append(error)
        if failures:
            raise failures[-1]
        if absent == len(days) > _LONGEST_CLOSURE_DAYS:
            raise FeedError(f"the server has no file for any of the last {absent} days")

    def _fetch(self, key: str, day: date) -> Iterator[Fetched]:
        dates = {"date": day, "today": self.poll.today, "since": self.poll.since}
        url = _PLACEHOLDER.sub(lambda match: format(dates[match[1]], match[2] or ""), self.url)
        rules, address, content, etag, modified = self._last(key)
        # The address is digested before its secrets are filled in.
        asked = digest(url.encode())
        conditions = {"If-None-Match": etag, "If-Modified-Since": modified}
        body = self._download(
            url, conditions if (rules, address) == (self.poll.rules, asked) else {}
        )
        if body is None or (rules, content) == (self.poll.rules, digest(body.data)):
            return
        validators = [self._unless_secret(body.etag), self._unless_secret(body.last_modified)]
        fingerprint = json.dumps([self.poll.rules, asked, digest(body.data), *validators])
        yield self._read(key, fingerprint, body.data)

    def _last(self, key: str) -> list[str]:
        fingerprint = self.poll.seen.get(key, "")
        return list(json.loads(fingerprint)) if fingerprint.startswith("[") else [""] * 5

    def _unless_secret(self, text: str) -> str:
        return text if text.isascii() and self.secrets.redact(text) == text else ""

    def _download(self, url: str, conditions: dict[str, str]) -> Body | None:
        source, started = self.poll.source, time.monotonic()
        headers = {name: self.secrets.header(value) for name, value in source.headers.items()}
        headers |= {name: value for name, value in conditions.items() if value}
        try:
            return download(
                self.client,
                self.secrets.url(url),
                headers,
                seconds=self.seconds_left,
                retries=source.retries,
            )
        finally:
            self.seconds_left -= time.monotonic() - started

    def _read(self, key: str, fingerprint: str, data: bytes) -> Fetched:
        poll, source = self.poll, self.poll.source
        name = source.name if key == _UNDATED else f"{source.name} {key}"
        try:
            reading = read_bytes(data, name, source, today=poll.today, quoting=poll.quoting)
        except FeedError as error:
            if isinstance(error, NoTable) and key == _UNDATED:
                raise  # An error page in place of the only file: the source is down.
            return Fetched(key, fingerprint, error=self.secrets.redact(error))
        return Fetched(key, fingerprint, reading)

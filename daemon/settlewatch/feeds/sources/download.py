"""One HTTP download, with retries and a limit on the total time.

Messages never hold the URL or a header, either of which may be a secret.
"""

import logging
import os
import ssl
import threading
import time
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import cache

import httpx
from tenacity import RetryCallState, Retrying, retry_if_exception_type

from settlewatch.errors import FeedError
from settlewatch.feeds import limits
from settlewatch.feeds.sources.common import THREAD_NAME, within

_MOST_REDIRECTS = 5
_FIRST_PAUSE_SECONDS = 0.5
_LONGEST_RETRY_AFTER_SECONDS = 86_400
_PASSING_STATUSES = {408, 425, 429, 500, 502, 503, 504}
_LIBRARY_LOGS = ("httpx", "httpcore.connection", "httpcore.http11", "httpcore.proxy")


class Refused(FeedError):
    """The server's answer to this URL, which asking again will not change."""

    def __init__(self, status: int) -> None:
        super().__init__(_answered(status))
        self.status = status


class Unavailable(FeedError):
    """A failure that may pass. The server may have said how many seconds that will take."""

    def __init__(self, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


@dataclass(frozen=True)
class Body:
    data: bytes
    etag: str
    last_modified: str
    url: httpx.URL
    """Where it came from, after any redirects."""
    next_link: str
    """The next page, as the Link header gives it, or ""."""


def open_client() -> httpx.Client:
    for name in _LIBRARY_LOGS:
        logging.getLogger(name).addFilter(_is_not_ours)
    # A gzip body is unpacked by the file reader, which checks its size and that it is whole.
    headers = {"User-Agent": "settlewatch", "Accept-Encoding": "gzip"}
    return httpx.Client(headers=headers, verify=_certificates())


def download(
    client: httpx.Client, url: str, headers: dict[str, str], *, seconds: float, retries: int
) -> Body | None:
    """Return the body, or None if the server says that there is none, or none that is new."""
    deadline = time.monotonic() + seconds

    def give_up(state: RetryCallState) -> bool:
        return state.attempt_number > retries or time.monotonic() + _pause(state) >= deadline

    retrying = Retrying(
        retry=retry_if_exception_type(Unavailable), wait=_pause, stop=give_up, reraise=True
    )
    return retrying(_attempt, client, url, headers, deadline)


def is_same_server(url: httpx.URL, other: httpx.URL) -> bool:
    """Tell whether what was sent to one URL may go to the other. A step up to HTTPS may."""
    is_as_safe = other.scheme in (url.scheme, "https")
    return is_as_safe and (url.host, url.port) == (other.host, other.port)


def _pause(state: RetryCallState) -> float:
    error = state.outcome.exception() if state.outcome else None
    asked = error.retry_after if isinstance(error, Unavailable) else 0
    return float(max(asked, _FIRST_PAUSE_SECONDS * 2 ** (state.attempt_number - 1)))


def _attempt(
    client: httpx.Client, url: str, headers: dict[str, str], deadline: float
) -> Body | None:
    try:
        return within(deadline - time.monotonic(), lambda: _get(client, url, headers, deadline))
    except (TimeoutError, httpx.TimeoutException):
        raise Unavailable("the server did not answer in full within timeout_seconds") from None
    except httpx.ConnectError as error:
        raise Unavailable(f"cannot connect to the server ({error})") from None
    except (httpx.InvalidURL, httpx.UnsupportedProtocol, httpx.LocalProtocolError, ValueError):
        raise FeedError("the url or a header is not valid") from None
    except httpx.HTTPError as error:
        raise Unavailable(f"the answer broke off ({type(error).__name__})") from None


def _get(client: httpx.Client, url: str, headers: dict[str, str], deadline: float) -> Body | None:
    target = httpx.URL(url)
    for _ in range(_MOST_REDIRECTS + 1):
        seconds = max(deadline - time.monotonic(), 0.001)
        with client.stream("GET", target, headers=headers, timeout=seconds) as response:
            if response.next_request is None:
                return _body(response, deadline)
            moved = response.next_request.url
        if (target.scheme, moved.scheme) == ("https", "http"):
            raise FeedError("the server redirects from HTTPS to plain HTTP")
        if is_same_server(target, moved):
            target = moved.copy_with(userinfo=moved.userinfo or target.userinfo)
        else:
            # The headers may hold a key that is not the other server's to see.
            target, headers = moved, {}
    raise FeedError(f"the server redirects more than {_MOST_REDIRECTS} times")


def _body(response: httpx.Response, deadline: float) -> Body | None:
    status, headers = response.status_code, response.headers
    if status in (204, 304):
        return None
    if status in _PASSING_STATUSES:
        raise Unavailable(_answered(status), _retry_after(headers.get("Retry-After", "")))
    if status != 200:
        raise Refused(status)
    limits.check("the answer", int(headers.get("Content-Length", 0)), limits.MAX_BYTES, "bytes")
    data = bytearray()
    for chunk in response.iter_raw():
        data += chunk
        limits.check("the answer", len(data), limits.MAX_BYTES, "bytes")
        if time.monotonic() > deadline:
            raise TimeoutError
    links = response.links.values()
    following = (link["url"] for link in links if "next" in link.get("rel", "").lower().split())
    validators = headers.get("ETag", ""), headers.get("Last-Modified", "")
    return Body(bytes(data), *validators, response.url, next(following, ""))


def _retry_after(value: str) -> float:
    try:
        if value.isdigit():
            return min(float(value), _LONGEST_RETRY_AFTER_SECONDS)
        when = parsedate_to_datetime(value)
    except ValueError:
        return 0
    seconds = (when.replace(tzinfo=when.tzinfo or UTC) - datetime.now(UTC)).total_seconds()
    return min(max(seconds, 0), _LONGEST_RETRY_AFTER_SECONDS)


def _answered(status: int) -> str:
    return f"the server answered {status} {httpx.codes.get_reason_phrase(status)}".strip()


@cache
def _certificates() -> ssl.SSLContext:
    """Trust the public authorities, and besides them those that the environment names."""
    context = httpx.create_ssl_context(trust_env=False)
    file, folder = (os.environ.get(name) or None for name in ("SSL_CERT_FILE", "SSL_CERT_DIR"))
    try:
        if file or folder:
            context.load_verify_locations(file, folder)
    except OSError as error:
        raise FeedError(f"SSL_CERT_FILE cannot be read ({error.strerror})") from None
    return context


def _is_not_ours(_: logging.LogRecord) -> bool:
    """Drop what the library logs of our requests, since it logs whole URLs and headers."""
    return threading.current_thread().name != THREAD_NAME

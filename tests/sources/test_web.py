"""HTTP sources, against a real server on the loopback interface."""

import base64
import gzip
import json
import logging
import ssl
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import certifi
import pytest

from settlewatch.errors import FeedError
from settlewatch.feeds.sources import download
from settlewatch.prices.polling import poll_sources
from settlewatch.settings.load import load_settings
from settlewatch.settings.sources import Source
from tests.feeds.readers import listing
from tests.sources.polls import NOW, fetch

BODY = b"market,date,settle\nCL,2024-11-19,74.5\n"
PRICES = [("CL", None, "2024-11-19", 74.5)]
SECRET = "k3y/with+signs"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self)
        script = self.server.script
        with suppress(OSError):
            (script.pop(0) if len(script) > 1 else script[0])(self)

    def log_message(self, *_):
        pass


def answer(status=200, body=BODY, **headers):
    def send(request):
        request.send_response(status)
        for name, value in ({"Content_Length": len(body)} | headers).items():
            request.send_header(name.replace("_", "-"), str(value))
        request.end_headers()
        request.wfile.write(body)

    return send


def drip(start):
    def send(request):
        request.wfile.write(start)
        for _ in range(400):
            request.wfile.write(b"x")
            time.sleep(0.05)
        request.server.finished = True

    return send


@contextmanager
def serving(*script, tls=None):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.script, server.requests, server.finished = list(script), [], False
        server.url = f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def source(server, path="/prices", **options):
    return Source(name="vendor", url=server.url + path, **options)


@pytest.fixture(autouse=True)
def _quick_and_direct(monkeypatch):
    monkeypatch.setattr(download, "_FIRST_PAUSE_SECONDS", 0.001)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("VENDOR_KEY", SECRET)


def test_an_unchanged_file_is_not_downloaded_or_read_again():
    changed = "Tue, 19 Nov 2024 20:00:00 GMT"
    first = answer(
        body=gzip.compress(BODY), Content_Encoding="gzip", ETag='"1"', Last_Modified=changed
    )
    with serving(first, answer(304, b""), first) as server:
        seen = {}
        assert listing(fetch(source(server), seen)[0].reading) == PRICES
        assert fetch(source(server), seen) == fetch(source(server), seen) == []
        assert len(fetch(source(server, aliases={"CL": "WTI"}), seen)) == 1
    asked = [(r.headers["If-None-Match"], r.headers["If-Modified-Since"]) for r in server.requests]
    assert asked == [(None, None), ('"1"', changed), ('"1"', changed), (None, None)]


@pytest.mark.parametrize(
    ("failure", "message"),
    [
        (answer(500), "answered 500"),
        (answer(429), "answered 429"),
        (answer(body=BODY[:-3], Content_Length=len(BODY)), "broke off"),
        (lambda request: None, "broke off"),
    ],
)
def test_passing_failures_are_retried(failure, message):
    with serving(failure, failure, answer()) as server:
        assert listing(fetch(source(server))[0].reading) == PRICES
    with serving(failure) as server, pytest.raises(FeedError, match=message):
        fetch(source(server, retries=2))
    assert len(server.requests) == 3


@pytest.mark.parametrize(
    ("failure", "message"),
    [
        (answer(401), "answered 401 Unauthorized"),
        (answer(404), "answered 404"),
        (answer(body=b"<html><body>Try later</body></html>"), "is a web page"),
        (answer(Content_Length=2**31), "over the limit"),
    ],
)
def test_lasting_failures_are_not(failure, message):
    with serving(failure) as server, pytest.raises(FeedError, match=message):
        fetch(source(server))
    assert len(server.requests) == 1


def test_retry_after_is_waited_out():
    with serving(answer(429, Retry_After=1), answer()) as server:
        started = time.monotonic()
        assert len(fetch(source(server))) == 1
        assert time.monotonic() - started >= 1


def test_a_long_retry_after_holds_back_later_polls():
    with serving(answer(503, Retry_After=3600), answer()) as server:
        with pytest.raises(FeedError, match="answered 503"):
            fetch(source(server, "/busy"))
        with pytest.raises(FeedError, match="not to be called before 2024-11-20 09:00"):
            fetch(source(server, "/busy"), now=NOW + timedelta(minutes=59))
        assert len(fetch(source(server, "/busy"), now=NOW + timedelta(minutes=61))) == 1
    assert len(server.requests) == 2


@pytest.mark.parametrize("start", [b"HTTP/1.0 200 OK\r\nX-Slow: ", b"HTTP/1.0 200 OK\r\n\r\n"])
def test_the_time_out_covers_a_server_that_drips(start):
    with serving(drip(start)) as server, pytest.raises(FeedError, match="timeout_seconds"):
        fetch(source(server, timeout_seconds=0.3))
    assert not server.finished


def test_one_file_a_day_where_some_days_have_none():
    with serving(answer(404), answer(body=b"symbol,settle\nCL,74.5\n"), answer(404)) as server:
        daily = source(server, "/{date:%Y%m%d}?to={today}", lookback_days=2, trade_date="filename")
        [item] = fetch(daily)
        with pytest.raises(FeedError, match="no file for any of the last 8 days"):
            fetch(source(server, "/{date}"))
    assert (item.key, listing(item.reading)) == ("2024-11-19", PRICES)
    assert [r.path for r in server.requests[:3]] == [
        f"/202411{day}?to=2024-11-20" for day in (18, 19, 20)
    ]


@pytest.mark.parametrize(
    "reply",
    [
        answer(ETag=SECRET),
        answer(403),
        answer(body=f"error,unknown key {SECRET}\n".encode()),
        answer(body=f"date,settle\n2024-11-19,{'x' * 58}{SECRET}\n".encode()),
        answer(302, Location=f"/again?key={SECRET}"),
    ],
)
def test_secrets_reach_the_server_and_nothing_else(reply, caplog):
    caplog.set_level(logging.DEBUG)
    with serving(reply) as server:
        keyed = source(server, "/p?key=${VENDOR_KEY}", headers={"X-Key": "Bearer ${VENDOR_KEY}"})
        try:
            outcome = fetch(keyed)
        except FeedError as error:
            outcome = error
    assert server.requests[0].path == "/p?key=k3y%2Fwith%2Bsigns"
    assert server.requests[0].headers["X-Key"] == f"Bearer {SECRET}"
    assert "k3y" not in f"{outcome!r}{caplog.text}"


def test_headers_do_not_follow_a_redirect_to_another_server():
    with serving(answer()) as other, serving(answer(302, Location=other.url)) as server:
        assert len(fetch(source(server, headers={"X-Key": "${VENDOR_KEY}"}))) == 1
    assert "X-Key" not in other.requests[0].headers


def test_a_missing_variable_is_named():
    with serving(answer()) as server, pytest.raises(FeedError, match="NO_SUCH_KEY is not set"):
        fetch(source(server, "/?key=${NO_SUCH_KEY}"))


@pytest.fixture
def tls(tmp_path):
    """A server's side of TLS, with a certificate that it signed itself in `tmp_path`."""
    command = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=vendor"
        " -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out certificate.pem"
    )
    subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "certificate.pem", tmp_path / "key.pem")
    download._certificates.cache_clear()
    yield context
    download._certificates.cache_clear()


def test_https_with_a_trusted_certificate_never_falls_back_to_http(tls, tmp_path, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "certificate.pem"))
    with (
        serving(answer()) as plain,
        serving(answer(), answer(302, Location=plain.url), tls=tls) as server,
    ):
        assert listing(fetch(source(server))[0].reading) == PRICES
        with pytest.raises(FeedError, match="from HTTPS to plain HTTP"):
            fetch(source(server))
    assert plain.requests == []


def test_a_server_with_an_unknown_certificate_gets_no_request(tls):
    with serving(answer(), tls=tls) as server, pytest.raises(FeedError, match="VERIFY_FAILED"):
        fetch(source(server, retries=0))
    assert server.requests == []


def test_a_private_authority_is_trusted_beside_the_public_ones(tls, tmp_path, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "certificate.pem"))
    monkeypatch.delenv("SSL_CERT_DIR", raising=False)
    public = ssl.create_default_context(cafile=certifi.where()).get_ca_certs(binary_form=True)
    assert set(public) < set(download._certificates().get_ca_certs(binary_form=True))


def test_a_login_in_the_url_follows_a_redirect_to_the_same_server_only():
    with serving(answer()) as other, serving(answer()) as server:
        server.script[:] = [answer(302, Location=f"{each.url}/moved") for each in (server, other)]
        url = server.url.replace("//", "//ana:s%40cret@")
        assert len(fetch(Source(name="vendor", url=url))) == 1
    logins = [request.headers["Authorization"] for request in server.requests + other.requests]
    assert logins == [f"Basic {base64.b64encode(b'ana:s@cret').decode()}"] * 2 + [None]


def test_a_request_to_wait_does_not_outlast_a_clock_that_was_ahead():
    with serving(answer(503, Retry_After=3600), answer()) as server:
        with pytest.raises(FeedError, match="answered 503"):
            fetch(source(server, "/ahead"), now=NOW + timedelta(365))
        assert len(fetch(source(server, "/ahead"))) == 1


def only_on(day, otherwise):
    return lambda request: (answer() if day in request.path else otherwise)(request)


@pytest.mark.parametrize("path", ["/{date}", "/{today}"])
@pytest.mark.parametrize("lookback_days", [0, 7])
@pytest.mark.parametrize(
    "closed",
    [
        answer(403),
        answer(404),
        answer(204, b""),
        answer(body=b""),
        answer(body=gzip.compress(b"\r\n"), Content_Encoding="gzip"),
        answer(body=b"[]"),
        answer(body=b"market,date,settle\n"),
    ],
)
def test_a_closed_day_is_neither_a_failure_nor_a_refused_file(path, lookback_days, closed):
    with serving(only_on("2024-11-19", closed)) as server:
        found = fetch(source(server, path, lookback_days=lookback_days))
    assert [item.error for item in found if item.error] == []


@pytest.mark.parametrize("path", ["/{date}", "/{today}", "/prices"])
@pytest.mark.parametrize("lookback_days", [0, 7])
def test_a_key_that_opens_no_day_fails_the_source(path, lookback_days):
    with serving(answer(403)) as server, pytest.raises(FeedError, match="403 Forbidden"):
        fetch(source(server, path, lookback_days=lookback_days))


def page(market, settle=70, link=None, **more):
    rows = [{"market": market, "date": "2024-11-19", "settle": settle}]
    headers = {"Link": link} if link else {}
    return answer(body=json.dumps({"data": rows, **more}).encode(), ETag='"1"', **headers)


@pytest.mark.parametrize(
    ("onward", "asked"),
    [
        ({"link": '</p?page=9>; rel="last", </p?page=2>; rel="next"'}, {"page": "2"}),
        ({"next_url": "/p?cursor=abc"}, {"cursor": "abc"}),
        ({"next_cursor": "abc"}, {"cursor": "abc"}),
    ],
)
def test_the_pages_of_a_reply_are_one_reading(onward, asked):
    first, seen = page("CL", **onward), {}
    with serving(first, page("NG"), first, page("NG"), first, page("NG", 71)) as server:
        paged = source(server, "/p?apiKey=${VENDOR_KEY}")
        [item] = fetch(paged, seen)
        assert fetch(paged, seen) == []
        [revised] = fetch(paged, seen)
    assert [(row[0], row[3]) for row in listing(item.reading)] == [("CL", 70), ("NG", 70)]
    assert [(row[0], row[3]) for row in listing(revised.reading)] == [("CL", 70), ("NG", 71)]
    assert dict(parse_qsl(urlsplit(server.requests[1].path).query)) == asked | {"apiKey": SECRET}
    assert not any(request.headers["If-None-Match"] for request in server.requests)


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ([page("CL", has_more=True)], "incomplete"),
        ([page("CL", total=2)], "incomplete"),
        ([page("CL", next_cursor="ignored")], "repeats an earlier page"),
        ([page("CL", link="</2>; rel=next"), answer(404)], "page 2: the server answered 404"),
        ([answer(body=b'{"success": false, "data": []}')], "success|fail"),
    ],
)
def test_a_reply_that_is_not_whole_fails_the_source(script, message):
    with serving(*script) as server, pytest.raises(FeedError, match=message):
        fetch(source(server, "/{today}"))


def test_the_last_page_may_hold_less_than_the_total():
    with serving(page("CL", total=2, next_cursor="a"), page("NG", total=2)) as server:
        [item] = fetch(source(server, "/p"))
    assert item.reading.prices.height == 2


def test_a_next_page_on_another_server_is_not_asked_for():
    with (
        serving(page("NG")) as other,
        serving(page("CL", link=f"<{other.url}>; rel=next")) as server,
        pytest.raises(FeedError, match="another server"),
    ):
        fetch(source(server))
    assert other.requests == []


@pytest.mark.parametrize(
    ("zone", "now", "asked"),
    [
        ("America/New_York", "2024-11-20T02:00Z", "/2024-11-18/2024-11-19"),
        ("Europe/London", "2024-11-19T19:00Z", "/2024-11-18/2024-11-19"),
        ("Asia/Tokyo", "2024-11-19T19:00Z", "/2024-11-19/2024-11-20"),
    ],
)
def test_today_is_the_date_at_the_desk(second_office, zone, now, asked):
    office, path = second_office, second_office.folder / "zoned.yaml"
    office.now = datetime.fromisoformat(now)
    with serving(answer()) as server:
        own = {"name": "vendor", "url": server.url + "/{since}/{today}", "lookback_days": 1}
        path.write_text(json.dumps({"timezone": zone, "sources": [own]}))
        context = replace(office.context, settings=load_settings(path))
        assert poll_sources(context, all_are_due=True, keep_going=lambda: True) == 1
    assert [request.path for request in server.requests] == [asked]


@pytest.mark.parametrize(
    ("days_later", "since"),
    [(1, "2024-11-14"), (12, "2024-11-14"), (100, "2025-01-21")],
)
def test_the_poll_after_an_outage_asks_for_the_days_missed(second_office, days_later, since):
    office, path = second_office, second_office.folder / "outage.yaml"
    office.now = datetime.fromisoformat("2024-11-20T08:00Z")
    with serving(answer()) as server:
        own = {"name": "vendor", "url": server.url + "/{since}"}
        path.write_text(json.dumps({"timezone": "UTC", "sources": [own]}))
        context = replace(office.context, settings=load_settings(path))
        for days in (0, days_later, 0):
            office.now += timedelta(days)
            poll_sources(context, all_are_due=True, keep_going=lambda: True)
    week_ago = office.now.date() - timedelta(7)
    assert [r.path for r in server.requests] == ["/2024-11-13", f"/{since}", f"/{week_ago}"]

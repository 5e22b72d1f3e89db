import os
import pty
import re
import subprocess
import sys
from contextlib import closing
from datetime import timedelta
from pathlib import Path

import httpx
import pytest
from fastapi.routing import iter_route_contexts
from typer.testing import CliRunner

from settlewatch.cli.main import build_app
from settlewatch.service.daemon import serving
from settlewatch.service.tokens import (
    create_token,
    login_link,
    renew_token,
    revoke_token,
    token_rows,
)
from settlewatch.signatures import Signature
from tests.desks import Office
from tests.servers import free_port
from tests.service.runners import running
from tests.web.sites import soup, submit, text_of

OPEN = {"/metrics", "/-/healthy", "/-/ready", "/login"}


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def closed_routes(app):
    """From the application itself, so that a new route cannot be forgotten."""
    found = {
        (method, re.sub(r"\{\w+\}", "1", route.path.replace("{decision}", "approve")))
        for route in iter_route_contexts(app.routes)
        for method in route.methods or ()
        if route.path not in OPEN
    }
    assert {("GET", "/"), ("POST", "/check"), ("POST", "/api/v1/prices")} <= found
    return sorted(found)


def test_every_route_refuses_a_missing_unknown_or_revoked_token(site):
    revoked = [site.script("gone"), site.person("gone")]
    assert [client.get("/").status_code for client in revoked] == [200, 200]
    revoke_token(site.office.context, "GONE", Signature("operator"))
    unknown = site.stranger(headers={"Authorization": "Bearer sw_nothing"})
    for client in (site.stranger(), unknown, *revoked):
        for method, path in closed_routes(site.app):
            response = client.request(method, path)
            assert response.status_code == 401, (method, path)
            assert response.headers["www-authenticate"] == "Bearer"
            assert "COCOA" not in response.text
    assert site.trail() == []


def test_a_read_only_token_reads_everything_and_records_nothing(site):
    reader, of_gold = site.script("reader"), {"market": "GOLD"}
    queries = {"/market": {"name": "GOLD"}, "/price": of_gold | {"date": "2024-06-12"}}
    queries["/delivery"] = {"id": 1}
    queries |= {f"/api/v1/{path}": of_gold for path in ("prices", "revisions", "exposure/history")}
    for method, path in closed_routes(site.app):
        response = reader.request(method, path, params=queries.get(path))
        if method in ("GET", "HEAD"):
            assert response.status_code == 200, path
            assert "data-records" not in response.text
        elif path != "/logout":
            assert (response.status_code, "read-only" in response.text) == (403, True), path
    assert site.trail() == []


def test_health_is_open_and_metrics_can_need_a_token(site):
    stranger = site.stranger()
    assert stranger.get("/metrics").status_code == 200
    site.configure("metrics: {require_token: true}")
    assert stranger.get("/metrics").status_code == 401
    assert site.script("reader").get("/metrics").status_code == 200
    assert stranger.get("/-/healthy").status_code == 200
    assert "first cycle" in stranger.get("/-/ready").text


def test_metrics_need_a_token_by_default_once_others_can_reach_them(empty_site, monkeypatch):
    def status(token):
        return empty_site.stranger().get("/metrics", headers=bearer(token)).status_code

    empty_site.configure("web: {public_url: 'https://desk.invalid'}")
    monkeypatch.setenv("SETTLEWATCH_METRICS_TOKEN", "")
    assert empty_site.stranger().get("/metrics").status_code == 401
    monkeypatch.setenv("SETTLEWATCH_METRICS_TOKEN", "for-prometheus\n")
    assert [status(token) for token in ("for-prometheus", "for")] == [200, 401]
    assert empty_site.stranger(headers=bearer("for-prometheus")).get("/").status_code == 401
    empty_site.configure(
        "web: {public_url: 'https://desk.invalid'}\nmetrics: {require_token: false}"
    )
    assert status("for") == 200


@pytest.mark.parametrize(("host", "status"), [("localhost", 200), ("0.0.0.0", 401)])
def test_the_address_that_is_really_served_decides_that(second_office, host, status):
    with running(second_office) as runner, serving(runner, f"{host}:0") as url:
        assert httpx.get(f"{url}/metrics", trust_env=False).status_code == status


def test_a_feeds_token_pushes_prices_and_does_nothing_else(site):
    token = create_token(site.office.context, "feed", "push", Signature("operator"))
    feed = site.stranger(headers=bearer(token))
    for method, path in set(closed_routes(site.app)) - {("POST", "/api/v1/prices")}:
        assert feed.request(method, path).status_code == 403, (method, path)
    assert site.stranger().post("/login", data={"token": token}).status_code == 403
    pushed = feed.post("/api/v1/prices", content="market,date,settle\nTIN,2024-06-12,31.5\n")
    assert pushed.is_success, pushed.text
    assert [row["settle"] for row in site.office.prices("TIN")] == [31.5]


def test_a_token_warns_expires_and_can_be_renewed(empty_site):
    office, operator = empty_site.office, Signature("operator")
    token = create_token(office.context, "ana", "analyst", operator, timedelta(days=20))
    ana = empty_site.stranger(headers=bearer(token))
    assert not soup(ana.get("/")).select("#token-expiry")
    office.wait(days=7)
    assert "expires on 2024-07-03" in text_of(ana.get("/"), "#token-expiry")
    office.wait(days=13)
    refused = ana.get("/api/v1/plan")
    assert (refused.status_code, "expired on 2024-07-03" in refused.text) == (401, True)
    assert empty_site.stranger().post("/login", data={"token": token}).status_code == 401
    assert [row["state"] for row in token_rows(office.context)] == ["expired"]
    renew_token(office.context, "ANA", operator, timedelta(days=1))
    assert ana.get("/api/v1/plan").status_code == 200
    office.wait(days=1)
    create_token(office.context, "ana", "analyst", operator, None)
    office.wait(days=9999)
    assert [row["state"] for row in token_rows(office.context)] == ["revoked", "valid"]


def test_two_stores_on_one_host_keep_their_logins_apart(empty_site, tmp_path):
    demo = Office(tmp_path / "demo", str(tmp_path / "demo.db"))
    browser = empty_site.person("ana")
    with closing(demo.context.store), running(demo) as runner, serving(runner, ":0") as url:
        pages = [browser.get(login_link(demo.context, url, "demo")), browser.get("/")]
    assert [text_of(page, ".who span") for page in pages] == ["demo", "ana"]


def test_logging_in_leads_to_the_page_that_was_asked_for_and_out_again(site):
    client = site.stranger(follow_redirects=True)
    asked = client.get("/market", params={"name": "EUR/USD"})
    refused = submit(client, asked, "form", token="wrong")
    assert (refused.status_code, "unknown" in text_of(refused, "#problem")) == (401, True)
    page = submit(client, refused, "form", token=f" {site.token('reader')}\n")
    assert text_of(page, "h1") == "EUR/USD"
    submit(client, page, "form.who")
    assert client.get("/").status_code == 401


@pytest.mark.parametrize("back", ["//example.invalid", "/\\example.invalid", "x:y", "/\t/example"])
def test_logging_in_never_leads_off_the_site(empty_site, back):
    data = {"token": empty_site.token("ana"), "back": back}
    assert empty_site.stranger().post("/login", data=data).headers["location"] == "/"


def test_the_link_logs_in_but_asks_first_when_it_is_on_another_site(empty_site):
    link = login_link(empty_site.office.context, empty_site.url, "ana")
    client = empty_site.stranger(follow_redirects=True)
    asked = client.get(link, headers={"Sec-Fetch-Site": "cross-site"})
    assert (text_of(asked, "button"), len(client.cookies)) == ("Log in as ana", 0)
    page = client.get(link)
    assert (page.url, text_of(page, ".who span")) == (f"{empty_site.url}/", "ana")


def test_forms_from_another_site_record_nothing(site):
    ana, ben = site.person(), site.person("ben")
    page, form = ana.get("/"), "form.controls"
    assert submit(ana, page, form, action="confirm", key="").status_code == 403
    assert submit(ben, page, form, action="confirm").status_code == 403
    foreign = [("Sec-Fetch-Site", "same-site"), ("Origin", "http://x.invalid"), ("Origin", "null")]
    for name, value in foreign:
        ana.headers[name] = value
        assert submit(ana, page, form, action="confirm").status_code == 403
        del ana.headers[name]
    by_cookie = ana.post("/api/v1/checks", json={"market": "GOLD", "date": "2024-06-12"})
    assert (by_cookie.status_code, site.trail()) == (401, [])
    ana.headers["Origin"] = site.url
    assert submit(ana, page, form, action="confirm").status_code == 200


@pytest.mark.parametrize("passed_on", ["", "/desk/prices"], ids=["stripped", "kept"])
def test_behind_a_tls_proxy_every_address_has_the_prefix(site, passed_on):
    site.configure("web: {public_url: 'https://intranet.invalid/desk/prices/'}")
    client = site.stranger(headers={"Origin": "https://intranet.invalid"})
    entered = client.post(f"{passed_on}/login", data={"token": site.token("ana")})
    cookie, *attributes = entered.headers["set-cookie"].split("; ")
    assert entered.headers["location"] == "/desk/prices/"
    assert {"Secure", "HttpOnly", "Path=/desk/prices", "SameSite=lax"} <= set(attributes)

    client.headers["Cookie"] = cookie
    pages = ["/", "/markets", "/market?name=COCOA", "/audit", "/list"]
    addresses = {
        tag[name]
        for path in pages
        for name in ("href", "src", "action")
        for tag in soup(client.get(passed_on + path)).select(f"[{name}]")
    }
    assert all(address.startswith("/desk/prices/") for address in addresses)
    # A link with its query sorts after, and so replaces, a form's bare address.
    one_of_each = {address.partition("?")[0]: address for address in sorted(addresses)}
    for address in one_of_each.values():
        response = client.get(passed_on + address.removeprefix("/desk/prices"))
        assert response.status_code in (200, 405), address
    described = client.get(f"{passed_on}/api/v1/openapi.json").json()
    assert described["servers"] == [{"url": "https://intranet.invalid/desk/prices"}]


def test_the_commands_make_list_and_revoke_a_token_that_is_never_stored(empty_site):
    settings = str(empty_site.office.folder / "settlewatch.yaml")

    def token(*words):
        return CliRunner().invoke(build_app(("token",)), ["token", *words, "--config", settings])

    secret = token("create", "Zoë", "--role", "read-only").stdout.strip()
    client = empty_site.stranger(headers={"Authorization": f"Bearer {secret}"})
    assert client.get("/api/v1/plan").json() == []
    assert "has a token already" in str(token("create", "ZOË").exception)
    assert token("list", "--format", "csv").stdout.splitlines()[1].startswith("Zoë,read-only,")
    stored = b"".join(file.read_bytes() for file in Path(settings).parent.glob("settlewatch.db*"))
    assert "Zoë".encode() in stored and secret[3:].encode() not in stored

    assert "expires in 3 days" in token("renew", "zoë", "--days", "3").stdout
    assert token("revoke", "zoë").exit_code == 0
    assert client.get("/api/v1/plan").status_code == 401
    assert "has no token" in str(token("revoke", "zoë").exception)
    assert [action for _, action in empty_site.trail()] == [
        f"token {done}" for done in ("created", "renewed", "revoked")
    ]


def test_the_first_run_on_a_terminal_prints_a_link_that_logs_in(tmp_path):
    screen, terminal = pty.openpty()
    command = [sys.executable, "-m", "settlewatch", "run", "--listen", f"127.0.0.1:{free_port()}"]
    with (
        subprocess.Popen(command, cwd=tmp_path, stdout=terminal) as daemon,
        os.fdopen(screen) as shown,
    ):
        os.close(terminal)
        try:
            link = shown.readline().split()[-1]
            page = httpx.get(link, follow_redirects=True, trust_env=False, timeout=60)
        finally:
            daemon.terminate()
    assert text_of(page, ".empty h2") == "No prices yet"

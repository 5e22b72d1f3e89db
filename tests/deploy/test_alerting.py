"""From a file in the inbox to a mail, through two real daemons, Prometheus and Alertmanager."""

import json
import re
import time
from contextlib import ExitStack
from types import SimpleNamespace

import httpx
import polars as pl
import pytest

from tests.deploy.monitoring import ALERTS, DEPLOY, alertmanager, mail_server, prometheus, webhook
from tests.desks import changed
from tests.servers import free_port, wait_for
from tests.service.daemons import HTTP, Daemon, configure, drop, recent_prices, run_command
from tests.web.sites import submit, text_of

MARKET = "S&P 500"
PRICES = recent_prices(markets=[MARKET, "GOLD", "CORN"])
LAST_DAY = PRICES["date"].max()


@pytest.fixture(scope="module")
def chain(tmp_path_factory, postgres_server):
    folder = tmp_path_factory.mktemp("chain")
    ports, environment = (free_port(), 0), {"SETTLEWATCH_METRICS_TOKEN": "for-prometheus"}
    site = f"http://127.0.0.1:{ports[0]}/prices"
    more = (
        f"total_residual_limit: 1000\nweb: {{public_url: '{site}/'}}\n"
        "plan: {flag_rate: 0.000001}"  # or a good price would now and then be drawn as a suspect
    )
    configure(folder, postgres_server.new_database(), more)
    drop(folder / "inbox", "history.csv", PRICES.filter(pl.col("date") < LAST_DAY))
    with ExitStack() as stack:
        hook, received = stack.enter_context(webhook())
        mail_address, mails = stack.enter_context(mail_server())
        notifier = stack.enter_context(alertmanager(folder, hook, mail_address))
        daemons = [stack.enter_context(Daemon(folder, f"on{p}", environment, p)) for p in ports]
        targets = [daemon.url.removeprefix("http://") for daemon in daemons]
        server = stack.enter_context(prometheus(folder, targets, notifier, "for-prometheus"))

        def ask(path, **parameters):
            answer = HTTP.get(f"http://{server}/api/v1/{path}", params=parameters).json()
            assert answer["status"] == "success", answer
            return answer["data"]

        wait_for(lambda: len(ask("query", query="settlewatch_total_exposure")["result"]) == 2)
        yield SimpleNamespace(
            folder=folder, received=received, notifier=notifier, site=site, mails=mails, ask=ask
        )


def mailed(chain, words):
    """The text of the first mail to the analysts that has these words."""
    own = (mail for mail in list(chain.mails) if mail["To"] == "price-control@example.com")
    texts = (mail.get_body(("plain",)).get_content() for mail in own)
    return next((text for text in texts if words in text), None)


def test_a_bad_price_reaches_the_analysts_and_its_correction_resolves_the_alert(chain):
    def notified(status):
        return {
            alert["labels"]["alertname"]: alert
            for message in list(chain.received)
            for alert in message["alerts"]
            if (message["receiver"], alert["status"]) == ("analysts", status)
            and alert["labels"].get("market") == MARKET
        }

    today = PRICES.filter(date=LAST_DAY)
    right = today.filter(market=MARKET).sort("contract").row(0, named=True)
    wrong = changed(today, right["settle"] * 10, market=MARKET, contract=right["contract"])
    drop(chain.folder / "inbox", "today.csv", wrong)
    expected = {"SettlewatchSuspectPrice", "SettlewatchExposureSpike"}
    wait_for(lambda: notified("firing").keys() == expected)
    for alert in notified("firing").values():
        assert alert["annotations"]["summary"].startswith(MARKET)
        assert alert["annotations"]["page"] == f"{chain.site}/market?name=S%26P+500"
    assert len(chain.ask("query", query=f'ALERTS{{market="{MARKET}"}}')["result"]) == 2
    assert not notified("resolved")

    text = wait_for(lambda: mailed(chain, f"{MARKET} is spiking"))
    advice, link = re.search(r"is spiking.*\n(.*)\n(.*)\n", text).groups()
    assert advice == f"Check its settle of {LAST_DAY} first."
    token = run_command(chain.folder, "token", "create", "ana").out
    with httpx.Client(
        base_url=chain.site.removesuffix("/prices"), trust_env=False, follow_redirects=True
    ) as analyst:
        page = submit(analyst, analyst.get(link), "form", token=token)
    assert text_of(page, "h1").startswith(MARKET)
    assert str(LAST_DAY) in text_of(page, "#spike")

    correction = ("--contract", right["contract"], "--price", right["settle"])
    run_command(chain.folder, "verify", MARKET, LAST_DAY, *correction)
    wait_for(lambda: notified("resolved").keys() == expected)
    wait_for(lambda: mailed(chain, f"Resolved: {MARKET} is spiking"))

    (digest,) = [message for message in chain.received if message["receiver"] == "digest"]
    *lines, spots = digest["alerts"][0]["annotations"]["description"].splitlines()
    assert [line[:2] for line in lines] == [f"{rank:02}" for rank in range(1, len(lines) + 1)]
    assert lines and re.fullmatch(r"and \d spot check.*", spots)
    assert all(re.search(r" \d{4}-\d\d-\d\d \(", line) for line in lines)


def test_every_query_of_the_dashboard_has_an_answer(chain):
    dashboard = json.loads((DEPLOY / "grafana/settlewatch.json").read_text())
    values = {"$job": "settlewatch", "$market": "GOLD", "$__rate_interval": "1m"}

    def filled(query):
        return re.sub(r"\$\w+", lambda variable: values[variable[0]], query)

    for variable in dashboard["templating"]["list"]:
        if variable["type"] == "query":
            call = re.fullmatch(r"label_values\((.*), (\w+)\)", filled(variable["query"]))
            offered = chain.ask(f"label/{call[2]}/values", **{"match[]": call[1]})
            assert values[f"${variable['name']}"] in offered
    for target in (target for panel in dashboard["panels"] for target in panel["targets"]):
        query = filled(target["expr"])
        series = wait_for(lambda query=query: chain.ask("query", query=query)["result"], 20)
        legend = set(re.findall(r"{{(\w+)}}", target.get("legendFormat", "")))
        assert all(legend <= each["metric"].keys() for each in series), query
        # Two daemons must not draw a line twice.
        assert "instance" in legend or not any("instance" in each["metric"] for each in series)
    rules = [rule for group in chain.ask("rules")["groups"] for rule in group["rules"]]
    assert {rule["health"] for rule in rules} == {"ok"}


def test_a_shock_an_outage_and_a_lost_database_are_one_notification_each(chain):
    def alert(job, name, **labels):
        name = f"Settlewatch{name}"
        return {"labels": {"job": job, "alertname": name, **ALERTS[name]["labels"], **labels}}

    kinds = ("ExposureSpike", "SuspectPrice", "ResidualOverLimit")
    alerts = [
        *(alert("shock", kind, market=f"M{number}") for kind in kinds for number in range(30)),
        alert("outage", "SourceFailing", source="vendor"),
        alert("outage", "LateData", source="vendor"),
        alert("database", "CycleFailing"),
        alert("database", "CycleStalled"),
        alert("database", "AlertsFrozen"),
        alert("database", "LateData", source="vendor"),
    ]
    HTTP.post(f"http://{chain.notifier}/api/v2/alerts", json=alerts).raise_for_status()

    def sent():
        every = [(m["groupLabels"]["job"], m["receiver"], len(m["alerts"])) for m in chain.received]
        return sorted(message for message in every if message[0] != "settlewatch")

    wait_for(lambda: len(sent()) >= 3)
    time.sleep(1.5)  # longer than a group's interval, for any message that should not come
    assert sent() == [
        ("database", "operators", 1),
        ("outage", "operators", 1),
        ("shock", "analysts", 90),
    ]

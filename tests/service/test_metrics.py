import re
import sys
from datetime import UTC, date, datetime, time, timedelta

import polars as pl
import pytest

from settlewatch.service.tokens import create_token
from settlewatch.signatures import Signature
from tests.conftest import REPOSITORY
from tests.desks import LAST_DATE, changed, simulated
from tests.service.daemons import drop
from tests.service.runners import running, scrape

ODD_NAME = 'Café "A" \\ B&C'


def midnight(day):
    return datetime.combine(day, time(), UTC).timestamp()


def shocked(prices, market, factor=1.5):
    is_hit = (pl.col("market") == market) & (pl.col("date") == LAST_DATE)
    return prices.with_columns(pl.col("settle") * pl.when(is_hit).then(factor).otherwise(1))


def served(office):
    with running(office) as runner:
        runner.url = "http://127.0.0.1:9780"
        runner.tick()
        return scrape(runner)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has the process metrics")
def test_the_manual_lists_exactly_what_is_served(second_office):
    second_office.configure("total_residual_limit: 9\nmarket_defaults: {residual_limit: 9}")
    prices = shocked(simulated(markets=[ODD_NAME, "GOLD"]), "GOLD", 10)
    drop(second_office.folder / "inbox", "prices.csv", prices)
    create_token(second_office.context, "ana", "analyst", Signature("ops"))
    found = served(second_office)
    found.lint()
    manual = (REPOSITORY / "docs" / "metrics.md").read_text()
    rows = re.findall(r"^\| `(settlewatch_\w+)` \|([^|]*)\|", manual, re.MULTILINE)
    documented = {name: set(re.findall(r"\w+", labels)) for name, labels in rows}
    assert documented == {sample.name: set(sample.labels) for sample in found.samples}
    assert all(family.samples for family in found.families)


def test_the_figures_are_those_of_the_exposure_command(office):
    office.load(simulated(markets=[ODD_NAME, "GOLD"]))
    office.cycle()
    office.verify("GOLD", LAST_DATE)
    found, rows = served(office), office.exposures()
    for row in rows:
        assert {
            name: found(name, market=row["series"])
            for name in ("worst_case_loss", "exposure", "residual_exposure")
        } == {
            "worst_case_loss": row["loss"],
            "exposure": row["exposure"],
            "residual_exposure": row["residual_exposure"],
        }
        best_date = found("best_date_timestamp_seconds", market=row["series"])
        assert best_date == midnight(row["best_date"])
    assert found("total_exposure") == pytest.approx(sum(row["exposure"] for row in rows))
    assert found("last_trade_timestamp_seconds", market="GOLD") == midnight(LAST_DATE)


def test_the_cap_keeps_the_largest_and_the_alerting_while_totals_cover_all(second_office):
    office, names = second_office, ["LARGE", "PLAIN", "SPIKING", "LIMITED", "FAILING"]
    held = {name: 1e9 if name == "LARGE" else 1 for name in names}
    office.configure(
        f"metrics: {{market_limit: 1}}\npositions: {held}\npoint_values: {held}\n"
        "plan: {flag_rate: 0.000001}\n"
        "markets: {LIMITED: {residual_limit: 0.000001}, FAILING: {follow: 2031-03}}"
    )
    office.load(shocked(simulated(markets=names), "SPIKING"))
    found = served(office)
    assert found.by("market_status", "market").keys() == set(names) - {"PLAIN"}
    assert found("markets_not_exported") == 1
    assert found.by("markets", "status") | {"ok": 4, "failed": 1} == found.by("markets", "status")
    counted = [row["exposure"] for row in office.exposures() if row["status"] == "ok"]
    assert found("total_exposure") == pytest.approx(sum(counted), rel=1e-14)


def test_unknown_figures_are_absent_and_retired_markets_disappear(second_office):
    office = second_office
    office.load(changed(simulated(markets=["GOLD", "FLAT", "GONE"]), 5.0, market="FLAT"))
    office.load(simulated(markets=["SHORT"], dates=5))
    office.load(simulated(markets=["STOPPED"], last_date=date(2024, 5, 31)))
    assert served(office).by("exposure", "market").keys() == {"GOLD", "GONE"}
    office.configure("markets: {GONE: {retired: true}}")
    found = served(office)
    assert found.by("market_status", "market").keys() == {"GOLD", "FLAT", "SHORT", "STOPPED"}
    assert found("markets_left_out") == 3
    assert "GONE" not in found.text


def test_an_empty_store_has_no_total(second_office):
    found = served(second_office)
    found.lint()
    assert found("total_exposure") is None
    assert found("authoritative") == 1


def test_a_market_that_ended_before_the_first_load_is_not_late(second_office):
    office = second_office
    office.load(simulated(markets=["LIVE", "ALIVE"]))
    office.load(simulated(markets=["DELISTED"], last_date=date(2021, 3, 1)))
    office.load(simulated(markets=["DROPPED"], last_date=date(2024, 5, 31)))
    found = served(office)
    assert found("markets", status="stopped") == 2
    assert found("source_late_markets", source="inbox") == 1


def test_a_failed_market_still_alerts_once_it_has_stopped(second_office):
    office = second_office
    office.configure(
        "metrics: {market_limit: 2}\n"
        "markets: {DROPPED: {follow: 2031-03}, DELISTED: {follow: 2031-03}}"
    )
    office.load(simulated(markets=["LIVE", "ALIVE"]))
    office.load(simulated(markets=["DELISTED"], last_date=date(2021, 3, 1)))
    office.load(simulated(markets=["DROPPED"], last_date=date(2024, 5, 31)))
    assert served(office).by("market_failed", "market") == {"LIVE": 0, "ALIVE": 0, "DROPPED": 1}


def test_a_corrected_market_is_still_late_under_its_feed(second_office):
    office = second_office
    office.cycle(simulated(markets=["GOLD"]))
    office.verify("GOLD", LAST_DATE, price=5.0, insists=True)
    office.wait(days=7)
    assert served(office).by("source_late_markets", "source") == {"inbox": 1}


def test_a_check_waits_only_on_working_days(second_office):
    office = second_office
    office.load(simulated())
    office.wait(days=1, hours=12)  # Friday, 20:00
    with running(office) as runner:
        runner.tick()
        office.wait(hours=1)
        assert scrape(runner)("plan_wait_seconds") == 3600
        office.wait(days=2)
        runner.tick()
        assert scrape(runner)("plan_wait_seconds") == 4 * 3600 - 1
        for item in office.items():
            office.check(item)
        assert scrape(runner)("plan_wait_seconds") == 0


def test_a_first_list_on_a_day_off_is_not_waiting_yet(second_office):
    office = second_office
    office.load(simulated())
    office.wait(days=2)
    office.cycle()
    office.now += timedelta(hours=12)
    assert served(office)("plan_wait_seconds") == 0


def test_nothing_waits_on_a_holiday_of_the_desk(second_office):
    office = second_office
    office.configure("plan: {holidays: [2024-06-13]}")
    office.cycle(simulated())
    office.wait(hours=12)
    assert served(office)("plan_wait_seconds") == 0


def test_spot_checks_are_counted_but_never_named(second_office):
    office = second_office
    office.configure("metrics: {market_limit: 0}")
    office.load(simulated(markets=40))
    found, items = served(office), office.items()
    spots = [item["market"] for item in items if item["reason"] == "spot"]
    hidden = set(spots) - {item["market"] for item in items if item["reason"] != "spot"}
    assert found("plan_open_items", reason="spot") == len(spots)
    assert hidden and not any(market in found.text for market in hidden)


def test_a_suspect_alerts_off_the_list_too_until_it_is_decided(second_office):
    office, prices = second_office, simulated(markets=12)
    wrong = prices["market"].unique().sort().to_list()[:3]
    office.configure("plan: {budget: 2, flag_rate: 0.000001}")
    for market, factor in zip(wrong, (10, 0.1, 100), strict=True):
        prices = shocked(prices, market, factor)
    office.load(prices)
    with running(office) as runner:
        runner.tick()
        before = scrape(runner)
        assert before("plan_overflow") > 0
        assert sorted(before.by("suspect_prices", "market")) == wrong
        first = office.items()[0]
        office.check(first)
        after = scrape(runner).by("suspect_prices", "market")
    market = first["market"]
    assert after.get(market, 0) < before("suspect_prices", market=market)
    assert set(wrong) - {market} <= after.keys()


def test_a_source_that_stops_is_late_although_another_stands_in(office):
    prices = simulated(markets=["GOLD", "CORN", "ZINC"])
    office.configure("sources: [{name: primary, folder: a}, {name: second, folder: b}]")
    is_recent = pl.col("date") > date(2024, 6, 7)
    office.load(prices.filter(~is_recent), "history")
    office.load(prices.filter(~is_recent | (pl.col("market") == "ZINC")), "primary")
    office.load(prices, "second")
    found = served(office)
    assert found("markets", status="ok") == 3
    late = found.by("source_late_markets", "source")
    assert late == {"history": 0, "primary": 2, "second": 0, "inbox": 0}
    office.load(prices.filter(is_recent), "primary")
    assert served(office)("source_late_markets", source="primary") == 0


def test_a_feed_that_is_pushed_can_be_late_too(second_office):
    office, prices = second_office, simulated(markets=["GOLD", "CORN"])
    office.load(prices, "second")
    office.wait(days=-7)
    for day in (3, 4, 5):
        office.load(prices.filter(date=date(2024, 6, day)), "pushed")
        office.wait(days=1)
    office.wait(days=4)
    assert served(office)("source_late_markets", source="pushed") == 2


def test_one_stray_date_stops_no_market_and_ends_no_alert(second_office):
    office = second_office
    office.load(shocked(simulated(markets=["GOLD", "CORN", "ZINC"]), "GOLD"))
    office.wait(days=10)
    before = served(office)
    row = office.prices("ZINC")[-1]
    office.load(f"ZINC,{row['contract']},{LAST_DATE + timedelta(9)},{row['settle']}\n")
    after = served(office)
    assert after("markets", status="stopped") == 0
    assert before("spike_active", market="GOLD") == after("spike_active", market="GOLD") == 1


def test_a_held_delivery_is_counted_and_leaves_its_source_late(office):
    prices = simulated(markets=12)
    office.configure(
        "sources: [{name: primary, folder: a}, {name: second, folder: b}]\n"
        "market_defaults: {grace_sessions: 0}"
    )
    office.load(prices.filter(pl.col("date") < LAST_DATE), "primary")
    office.load(prices, "second")
    today = prices.filter(date=LAST_DATE)
    office.load(today.with_columns(pl.col("settle") * 100), "primary")
    with running(office) as runner:
        runner.tick()
        found = scrape(runner)
        assert found.by("source_held_deliveries", "source") == {
            "primary": 1,
            "second": 0,
            "inbox": 0,
        }
        assert found("source_late_markets", source="primary") == found("markets", status="ok") == 12
        office.load(today, "primary")
        runner.tick()
        found = scrape(runner)
    assert found("source_held_deliveries", source="primary") == 0
    assert found("source_late_markets", source="primary") == 0

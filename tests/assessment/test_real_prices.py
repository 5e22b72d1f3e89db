"""The whole cycle on real settles."""

import json
from datetime import UTC, date, datetime

import polars as pl
import pytest
from sqlalchemy import text

from settlewatch.feeds.files import read_file
from settlewatch.prices.intake import ingest
from settlewatch.settings.feeds import ReadOptions
from tests.desks import Office


def read(office, path):
    today = office.context.latest_trade_date()
    ingest(office.context, [read_file(path, ReadOptions(), today=today, quoting={})])


@pytest.fixture(scope="module")
def real(shared, tmp_path_factory):
    folder = tmp_path_factory.mktemp("real")
    office = Office(folder, str(folder / "real.db"), datetime(2022, 3, 1, 8, tzinfo=UTC))
    read(office, shared / "data/futures/prices.csv")
    office.cycle(once=True)
    yield office
    office.context.store.close()


def test_figures_match_an_independent_implementation(real, shared):
    cases = json.loads((shared / "reference/exposure.json").read_text())
    assert len(cases) >= 14
    for case in cases:
        row = real.exposure(case["market"], date.fromisoformat(case["date"]))
        expected = {key: value for key, value in case.items() if not isinstance(value, list)}
        for key, value in expected.items():
            if isinstance(value, float):
                assert row[key] == pytest.approx(value, rel=1e-6, abs=0), (case["market"], key)
            else:
                assert str(row[key]) == str(value), (case["market"], key)


def test_every_shock_has_a_spike_and_spikes_are_rare(real, shared):
    episodes = real.alerts(history=True)
    for market, day, _ in pl.read_csv(
        shared / "data/futures/shocks.csv", try_parse_dates=True
    ).rows():
        assert any(
            e["market"] == market and e["opened"] <= day < (e["closed"] or date.max)
            for e in episodes
        ), (market, day)
    with real.context.store.read() as connection:
        query = text("SELECT count(*), avg(spike_open) FROM assessments WHERE loss IS NOT NULL")
        days, share_open = connection.execute(query).one()
    assert len(episodes) / (days / 252) <= 0.75
    assert share_open <= 0.05


def test_roll_jumps_made_by_habit_open_few_spikes(shared, second_office):
    read(second_office, shared / "data/futures/generics.csv")
    dates = second_office.assess()
    assert len(second_office.alerts(history=True)) / (dates / 252) <= 0.75


def test_the_rouble_is_doubted_on_the_day_that_it_fell(real):
    row = real.exposure("RUR")
    assert (row["next_check_date"], row["next_check_reason"]) == (date(2022, 2, 28), "doubtful")
    assert row["best_date"] < row["date"]


def test_the_list_names_ten_stored_settles(real):
    assert len(real.items()) == 10
    for item in real.items():
        stored = {
            (row["contract"], row["date"]): row["settle"] for row in real.prices(item["market"])
        }
        assert stored[item["contract"], item["date"]] == item["settle"]


def test_wti_runs_through_its_negative_settle(second_office, shared):
    read(second_office, shared / "data/formats/eia_RCLC1d.xls")
    second_office.cycle()
    rows = second_office.exposures(history=True)[20:]
    assert all(row["loss"] > 0 and row["exposure"] > 0 for row in rows)
    assert second_office.exposure(rows[0]["market"], date(2020, 4, 20))["spike_active"]


@pytest.mark.parametrize(("follow", "least"), [("front", 1), ("all", 20)])
def test_the_gas_curve_runs_by_front_contract_and_by_every_contract(
    second_office, shared, follow, least
):
    second_office.configure(f"markets: {{NG: {{follow: {follow}}}}}")
    read(second_office, shared / "data/futures/henry_hub_curve.csv")
    second_office.cycle()
    statuses = list(second_office.statuses().values())
    assert statuses.count("stale") >= least
    assert set(statuses) <= {"stale", "short"}
    assert len(second_office.items()) == 10

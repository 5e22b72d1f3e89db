"""The prices that go on to other systems, with their states, now and at past moments."""

import csv
import io
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
import pytest

from settlewatch.checks.deliveries import decide_on_delivery
from settlewatch.errors import InvalidInput
from settlewatch.reports.moments import parse_moment
from settlewatch.reports.prices import price_rows
from settlewatch.signatures import Signature
from tests.desks import LAST_DATE, MORNING, changed, simulated

MARKETS = ["CORN", "GOLD", "OATS"]
REFERENCE = "sources: [{name: exchange, folder: ., pattern: none, verifies: true}]"


def in_state(office, state, *arguments, **options):
    rows = price_rows(office.context, *arguments, **options)
    return [(row["market"], row["date"], row["contract"]) for row in rows if row["state"] == state]


def test_as_of_each_step_of_a_month_is_what_was_printed_then(month):
    context = month.office.context
    assert {row["state"] for _, rows, _ in month.printed for row in rows} == {
        "verified", "unverified", "preliminary", "suspect",
    }  # fmt: skip
    for at, every, newest in month.printed:
        assert list(price_rows(context, first=date(2024, 3, 25), as_of=at)) == every, at
        assert list(price_rows(context, newest_only=True, as_of=at)) == newest, at
    assert not list(price_rows(context, as_of=datetime(2024, 3, 1, tzinfo=UTC)))


@pytest.mark.parametrize("factor", [100, 10, 0.01, -1])
@pytest.mark.parametrize("day", [LAST_DATE, date(2024, 2, 7)])
def test_a_gross_error_is_suspect_before_any_cycle_and_on_old_dates(second_office, factor, day):
    office, prices = second_office, simulated(MARKETS)
    wrong = {"market": "GOLD", "date": day, "contract": prices.filter(date=day)["contract"].max()}
    office.load(changed(prices, pl.col("settle") * factor, **wrong))
    assert in_state(office, "suspect") == [tuple(wrong.values())]
    assert in_state(office, "suspect", None, day, day) == [tuple(wrong.values())]
    office.verify(*wrong.values())
    assert in_state(office, "suspect") == []
    assert in_state(office, "verified") == [tuple(wrong.values())]


def test_a_wrong_week_is_suspect_and_the_return_from_it_is_not(second_office):
    week = pl.col("date").is_between(date(2024, 2, 5), date(2024, 2, 9)) & (
        pl.col("market") == "GOLD"
    )
    prices = simulated(MARKETS)
    second_office.load(prices.with_columns(pl.col("settle") * pl.when(week).then(100).otherwise(1)))
    expected = prices.filter(week).select("market", "date", "contract").rows()
    assert in_state(second_office, "suspect") == expected


def test_a_new_contract_is_judged_by_its_curve(second_office):
    prices = simulated(MARKETS)
    second_office.load(prices)
    last = prices.filter(market="GOLD")["settle"][-1]
    second_office.load(f"GOLD,2025-06,{LAST_DATE},{last * 100}\nGOLD,2025-09,{LAST_DATE},{last}\n")
    assert in_state(second_office, "suspect") == [("GOLD", LAST_DATE, "2025-06")]


def test_a_spread_that_wanders_through_zero_is_not_suspect(second_office):
    dates = simulated(1, 500, contracts=1)["date"]
    settle = np.sin(np.arange(500) / 9) + np.random.default_rng(1).normal(0, 0.4, 500)
    second_office.load(pl.DataFrame({"market": "SPREAD", "date": dates, "settle": settle.round(4)}))
    assert len(in_state(second_office, "suspect")) < 25


def test_a_spread_that_has_had_both_signs_may_flip_on_a_roll(second_office):
    dates = simulated(1, 200, contracts=1)["date"]
    settle = np.r_[np.linspace(-1, 0.8, 50), [0.8, 0.81] * 50, [-0.8, -0.81] * 25]
    second_office.load(pl.DataFrame({"market": "SPREAD", "date": dates, "settle": settle}))
    assert in_state(second_office, "suspect", None, dates[160]) == []


def test_the_reference_source_does_not_vouch_for_its_own_gross_fault(second_office):
    second_office.configure(REFERENCE)
    wrong = {"market": "GOLD", "date": LAST_DATE, "contract": "2024-06"}
    second_office.load(changed(simulated(MARKETS), pl.col("settle") * 100, **wrong), "exchange")
    rows = price_rows(second_office.context)
    assert [(row["state"], row["date"]) for row in rows if not row["verified"]] == [
        ("suspect", LAST_DATE)
    ]


def test_an_unanswered_fault_stays_suspect_once_it_has_left_the_window(office):
    prices, day = simulated(MARKETS), date(2024, 4, 10)
    wrong = {"market": "GOLD", "date": day, "contract": "2024-06"}
    office.now = datetime(2024, 4, 11, 8, tzinfo=UTC)
    office.load(changed(prices, pl.col("settle") * 1.4, **wrong).filter(pl.col("date") <= day))
    office.load(prices.filter(**wrong), "second")
    office.cycle()
    assert tuple(wrong.values()) in in_state(office, "suspect")
    office.wait(days=63)
    office.cycle(prices.filter(pl.col("date") > day))
    assert tuple(wrong.values()) in in_state(office, "suspect")
    before = office.now
    office.wait(hours=1)
    office.load(prices.filter(**wrong))
    assert tuple(wrong.values()) in in_state(office, "unverified")
    assert tuple(wrong.values()) in in_state(office, "suspect", as_of=before)


def test_a_wrong_unit_is_suspect_for_as_long_as_it_lasts(second_office):
    office, prices, day = second_office, simulated(MARKETS, contracts=1), date(2024, 3, 5)
    spell = pl.col("date").is_between(day, date(2024, 5, 31)) & (pl.col("market") == "GOLD")
    prices = prices.with_columns(pl.col("settle") * pl.when(spell).then(100).otherwise(1))
    office.now = datetime(2024, 3, 6, 8, tzinfo=UTC)
    office.cycle(prices.filter(pl.col("date") <= day))
    office.now = MORNING
    office.load(prices)
    wrong = prices.filter(spell).select("market", "date", "contract").rows()
    assert in_state(office, "suspect", "GOLD") == wrong
    office.cycle()
    assert in_state(office, "suspect", "GOLD", wrong[40][1], wrong[40][1]) == [wrong[40]]
    office.verify(*wrong[30])
    assert in_state(office, "suspect", "GOLD", None, date(2024, 5, 20)) == wrong[:30]


@pytest.mark.parametrize(
    ("database", "factor", "first", "last"),
    [
        ("postgresql", 100, date(2022, 9, 1), date(2023, 1, 31)),
        ("sqlite", 0.1, date(2024, 1, 2), date(2024, 3, 1)),
        ("sqlite", -1, date(2024, 2, 1), LAST_DATE),
    ],
    indirect=["database"],
)
def test_a_wrong_unit_in_a_loaded_history_is_suspect_from_end_to_end(office, factor, first, last):
    prices = simulated(["CORN", "GOLD"], 700)
    spell = pl.col("date").is_between(first, last) & (pl.col("market") == "GOLD")
    office.load(prices.with_columns(pl.col("settle") * pl.when(spell).then(factor).otherwise(1)))
    wrong = prices.filter(spell).select("market", "date", "contract").rows()
    assert in_state(office, "suspect") == wrong
    middle = wrong[len(wrong) // 2][1]
    assert in_state(office, "suspect", None, middle, middle) == [w for w in wrong if w[1] == middle]
    office.cycle()
    # The list may ask for the first date after the spell, but that spoils no later one.
    found = in_state(office, "suspect", "GOLD", first)
    assert set(wrong) <= set(found)
    assert len({day for _, day, _ in found if day > last}) <= 2


def test_a_unit_that_has_lasted_over_a_year_is_the_markets_own(second_office):
    is_new = pl.col("date") >= date(2023, 1, 2)
    prices = simulated(["GOLD"], 900, contracts=1)
    second_office.load(
        prices.with_columns(pl.col("settle") * pl.when(is_new).then(10).otherwise(1))
    )
    assert in_state(second_office, "suspect", None, date(2023, 1, 16)) == []


def test_as_of_keeps_the_sources_priority_of_the_time(second_office):
    office, folders = second_office, "{{name: {0}, folder: ., pattern: {0}}}"
    office.configure(f"sources: [{folders.format('a')}, {folders.format('b')}]")
    office.load("GOLD,,2024-06-12,100\n", "a")
    office.load("GOLD,,2024-06-12,101\n", "b")
    office.cycle()
    before = office.now
    office.wait(hours=1)
    office.configure(f"sources: [{folders.format('b')}, {folders.format('a')}]")
    office.cycle()
    settles = [next(price_rows(office.context, as_of=at))["settle"] for at in (before, None)]
    assert settles == [100, 101]


def test_as_of_has_a_market_whose_only_delivery_was_rejected_later(office):
    office.load("GOLD,,2024-06-12,100\n")
    before = office.now
    office.wait(hours=1)
    decide_on_delivery(office.context, 1, "reject", Signature("ana", "a test file"))
    assert not list(price_rows(office.context))
    for options in ({"name": "gold"}, {"newest_only": True}):
        assert [r["settle"] for r in price_rows(office.context, as_of=before, **options)] == [100]


@pytest.mark.parametrize(
    ("typed", "utc"),
    [
        ("2024-06-12T18:30", "2024-06-12T16:30"),
        (" 2024-06-12 18:30:05.5", "2024-06-12T16:30:05.5"),
        ("2024-06-12t18:30z", "2024-06-12T18:30"),
        ("2024-06-12 18:30 UTC", "2024-06-12T18:30"),
        ("2024-06-12T18:30:00 05:30", "2024-06-12T13:00"),
        ("2024-06-12", "2024-06-12T21:59:59.999999"),
    ],
)
def test_times_are_read_in_the_desks_zone(typed, utc):
    assert parse_moment(typed, ZoneInfo("Europe/Paris")) == datetime.fromisoformat(f"{utc}Z")


@pytest.mark.parametrize("typed", ["", "noon", "12/06/2024", "0001-01-01", "2024-10-27T02:30"])
def test_a_time_that_names_no_one_moment_is_refused(typed):
    with pytest.raises(InvalidInput, match=r"not a time|give the offset"):
        parse_moment(typed, ZoneInfo("Europe/Paris"))


def test_every_format_has_the_same_rows(run):
    simulated([*MARKETS, "Café"], 30).write_csv("prices.csv")
    run("ingest", "prices.csv")
    one_date = "prices", "--date", LAST_DATE
    rows = run(*one_date, "--format", "json")
    assert len(rows) == 8
    as_text = [{key: str(value) for key, value in row.items()} for row in rows]
    assert list(csv.DictReader(io.StringIO(run(*one_date, "--format", "csv").decode()))) == as_text
    run(*one_date, "--out", "out.parquet")
    for table in (Path("out.parquet").read_bytes(), run(*one_date, "--format", "parquet")):
        typed = [row | {"date": LAST_DATE} for row in rows]
        assert pl.read_parquet(table).to_dicts() == typed
    empty = pl.read_parquet(run("prices", "--as-of", "2020-01-01", "--format", "parquet"))
    assert empty.is_empty() and empty.schema == pl.read_parquet("out.parquet").schema
    tomorrow = (datetime.now(UTC) + timedelta(1)).isoformat()
    delivered = pl.read_parquet(
        run("prices", "--revisions", "--as-of", tomorrow, "--format", "parquet")
    )
    assert len(delivered) == 240
    assert run("prices", "--revisions", "--as-of", "2020-01-01", "--format", "json") == []


def test_a_refused_export_leaves_the_last_file_as_it_was(run):
    simulated(MARKETS, 30).write_csv("prices.csv")
    run("ingest", "prices.csv")
    Path("out.csv").write_text("yesterday's")
    assert "did you mean GOLD" in run("prices", "GOLT", "--out", "out.csv", status=1)
    assert "not both" in run("prices", "--date", LAST_DATE, "--to", LAST_DATE, status=1)
    assert "--format" in run("prices", "--out", "out.txt", status=1)
    assert "folder" in run("prices", "--out", "none/out.csv", status=1)
    assert "the store" in run("prices", "--format", "csv", "--out", "settlewatch.db", status=1)
    assert Path("out.csv").read_text() == "yesterday's"
    assert not list(Path().glob(".out*"))

"""The report of a period, read as a reviewer would read it."""

import subprocess
import sys
from collections import Counter
from datetime import date
from pathlib import Path

import polars as pl
import pytest
from bs4 import BeautifulSoup
from sqlalchemy import select

from settlewatch.checks.audit import DateRange, audit_rows
from settlewatch.checks.decisions import approve
from settlewatch.reports.period.document import render_review
from settlewatch.reports.period.review import read_review
from settlewatch.signatures import Signature
from settlewatch.snapshots.days import record_changes
from settlewatch.store.tables import metadata
from tests.desks import LAST_DATE, simulated
from tests.results.months import FIRST, LAST, POINT_VALUES, UNSIGNED, sign

TODAY = date(2024, 6, 13)
# For a test whose queries the others already run on both databases.
on_sqlite = pytest.mark.parametrize("database", ["sqlite"], indirect=True)


def report(office, first=FIRST, last=LAST):
    return BeautifulSoup(render_review(read_review(office.context, first, last)), "html.parser")


def table(page, section):
    rows = page.select(f"#{section} > table > tr")
    return [[" ".join(cell.get_text().split()) for cell in row.select("td")] for row in rows]


def summary(page):
    return {part.dt.text: part.b.text for part in page.select("#summary div")}


def changes(office):
    rows = reversed(audit_rows(office.context))
    return [(row["action"], row["note"]) for row in rows if row["action"].startswith("changed")]


@pytest.mark.parametrize("period", [(FIRST, LAST), (date(2024, 4, 9), date(2024, 4, 16))])
def test_the_counts_are_those_of_the_audit_trail(month, period):
    page, trail = (
        report(month.office, *period),
        audit_rows(month.office.context, None, DateRange(*period)),
    )
    counts = Counter(row["action"] for row in trail)
    assert {row[0]: int(row[1]) for row in table(page, "trail")} == counts
    assert min(counts[action] for action in ("corrected", "withdrawn", "held delivery")) > 0
    assert int(summary(page)["Corrections"]) == counts["corrected"]
    assert len(page.select("#corrections .withdrawn")) == counts["withdrawn"]
    steps = Counter(f"{word.text.lower()} delivery" for word in page.select("#incidents td b"))
    decisions = (row for row in trail if row["action"].endswith(" delivery") and not row["market"])
    assert steps == Counter(row["action"] for row in decisions)
    assert sum(row[-1] != "unsigned" for row in table(page, "days")) == counts["signed off"]
    assert len(table(page, "changes")) == counts["changed positions"] + counts["changed settings"]


def test_each_day_has_the_prices_positions_and_totals_of_its_signature(month):
    review = read_review(month.office.context, FIRST, LAST)
    assert [day.date for day in review.unsigned_days] == UNSIGNED
    signed = [day for day in review.days if day.signature]
    assert [day.date for day in signed] == list(month.at_signature)
    for day in signed:
        prices, exposures = month.at_signature[day.date]
        gold = 10 if day.date.day < 15 else 25
        lots = {("COCOA", "2024-06"): 3, ("CORN", "2024-09"): 20, ("GOLD", "2024-06"): gold}
        lots["RICE", "2024-06"] = 7
        newest, money = {(row["market"], row["contract"]): row for row in prices}, Counter()
        for key, held in lots.items():
            money[newest[key]["state"]] += held * POINT_VALUES[key[0]] * newest[key]["settle"]
        found = day.coverage.held, day.coverage.verified, day.coverage.suspect
        assert found == pytest.approx((money.total(), money["verified"], money["suspect"]))
        residual = sum(row["residual_exposure"] or 0 for row in exposures)
        assert day.totals.residual_exposure == pytest.approx(residual)
    assert {name for day in signed for name in day.coverage.by_analyst} == {"ana", "ben"}
    assert {name for day in signed for name in day.coverage.by_reference} == {"exchange"}


def test_corrections_late_data_and_sources_are_as_they_happened(month):
    review, page = read_review(month.office.context, FIRST, LAST), report(month.office)
    gold, cocoa = (month.true_settle(m, date(2024, 4, d)) for m, d in (("GOLD", 2), ("COCOA", 8)))
    expected = [10 * 100 * 99 * gold, 3 * 10 * 0.01 * cocoa, 3 * 10 * 0.01 * cocoa]
    assert [each.money for each in review.corrections[:3]] == pytest.approx(expected)
    assert table(page, "corrections")[0][-2:] == ["ben", "<i>screen</i>"]
    assert [row[:2] for row in table(page, "late")] == [["OATS", "2024-04-16"]]
    assert {row[0]: row[5] for row in table(page, "sources")} == {
        "vendor": "1",
        "exchange reference": "0",
    }
    assert not page.select("script, link, img, i, [src], [href]")


@pytest.fixture
def desk(office):
    """With a positions file, and a list for today."""
    office.positions = office.folder / "positions.csv"
    office.positions.write_text("market,position,point_value\nGOLD,10,100\nCORN,-4,50\n")
    office.configure("positions: positions.csv")
    office.cycle(simulated(["CORN", "GOLD", "OATS"], 60))
    return office


def test_later_positions_prices_and_checks_do_not_restate_a_signed_day(desk):
    settle = desk.prices("GOLD")[-2]["settle"]
    desk.verify("GOLD", LAST_DATE, "2024-06", settle + 1, insists=True)
    sign(desk)
    before = report(desk, TODAY, TODAY)
    assert table(before, "corrections")[0][5] == "1,000"
    for wait in ({"hours": 1}, {"days": 1}):
        desk.wait(**wait)
        desk.positions.write_text(f"market,position,point_value\nGOLD,{desk.now.day},10\n")
        desk.load(f"CORN,2024-06,{LAST_DATE},{desk.prices('CORN')[-2]['settle'] * 1.01}\n")
        desk.cycle(once=True)
        after = report(desk, TODAY, TODAY)
        assert [table(after, part) for part in ("days", "corrections")] == [
            table(before, part) for part in ("days", "corrections")
        ]
    assert changes(desk) == [
        ("changed positions", "CORN: -4 → 0 lots; GOLD: 10 → 13 lots; a point of GOLD: 100 → 10"),
        ("changed positions", "GOLD: 13 → 14 lots"),
    ]


@on_sqlite
def test_the_same_positions_in_another_order_are_no_change(desk):
    desk.positions.write_text("Market;Position;Point value\ncorn;-4;50\nOATS;0;5\nGOLD;10.0;100\n")
    desk.colleague().cycle()
    assert changes(desk) == []


@on_sqlite
def test_an_unsigned_day_is_not_judged_by_its_evenings_settles(desk):
    desk.verify("GOLD", LAST_DATE, "2024-06")
    desk.wait(hours=14)
    last = simulated(["CORN", "GOLD", "OATS"], 60).filter(date=LAST_DATE)
    desk.cycle(last.with_columns(pl.col("settle") * 1.001, date=TODAY))
    (day,) = read_review(desk.context, TODAY, TODAY).days
    assert day.coverage.by_analyst == pytest.approx({"ana": 1000 * last["settle"][2]})


def test_loose_lots_are_marked_in_the_front_contract_of_an_early_roll(desk):
    desk.configure(
        "positions: positions.csv\nmarket_defaults: {roll_days: 5}\nchecks: {second_approval: true}"
    )
    desk.cycle(once=True)
    settle = desk.prices("GOLD")[-1]["settle"]
    proposed = desk.verify("GOLD", LAST_DATE, "2024-09", settle - 2, insists=True)
    approve(desk.context, proposed.check_id, Signature("ben"))
    review = read_review(desk.context, TODAY, TODAY)
    assert review.days[0].coverage.by_analyst == pytest.approx({"ana": 1000 * (settle - 2)})
    assert table(report(desk, TODAY, TODAY), "corrections")[0][5:7] == [
        "2,000",
        "ana, approved by ben",
    ]


def test_spikes_are_those_that_alerts_lists(desk):
    last = simulated(["CORN", "GOLD", "OATS"], 60).filter(date=LAST_DATE, market="GOLD")
    desk.wait(days=1)
    desk.cycle(last.with_columns(pl.col("settle") * 1.8, date=TODAY))
    page = report(desk, date(2024, 1, 1), TODAY)
    assert table(page, "spikes")[-1] == ["Thu 13 Jun", "1", "1", "GOLD"]
    assert int(summary(page)["Spikes"]) == len(desk.alerts(history=True))


@on_sqlite
def test_money_that_is_unknown_is_not_shown_as_none(desk):
    desk.positions.write_text("market,position\nGOLD,10\nTYPO,1\n")
    desk.cycle()
    desk.verify("GOLD", LAST_DATE, "2024-06", desk.prices("GOLD")[-2]["settle"] + 1, insists=True)
    page = report(desk, TODAY, TODAY)
    assert table(page, "days")[0][2:4] == ["n/a†", "n/a"]
    assert "† Leaves out 2 positions" in page.select_one("#days").text
    assert table(page, "corrections")[0][5] == "n/a"


@on_sqlite
def test_a_change_of_settings_is_in_the_trail_and_its_secrets_are_nowhere(desk):
    text = """
        positions: positions.csv
        plan: {{budget: 12}}
        markets: {{GOLD: {{roll_days: 2}}}}
        sources:
          - {{name: web, url: "https://u:{0}@feed.invalid/{0}?key={0}", headers: {{Key: {0}}}}}
          - {{name: sql, query: "select '{0}'", database: "postgresql://u:{0}@db.invalid/x"}}
    """.replace("\n        ", "\n")
    for secret in ("hunter2", "hunter3"):
        desk.configure(text.format(secret))
        record_changes(desk.context)
    (_, first), (_, second) = changes(desk)
    assert "plan.budget: 10 → 12" in first and "markets.GOLD.roll_days: not set → 2" in first
    assert second.split("; ") == [
        f"sources.{key}: changed (not shown)"
        for key in ("web.url", "web.headers", "sql.query", "sql.database")
    ]
    with desk.context.store.read() as connection:
        stored = [connection.execute(select(each)).all() for each in metadata.tables.values()]
    assert not any("hunter" in str(value) for rows in stored for row in rows for value in row)


def test_an_edit_to_a_forecasters_file_is_in_the_trail(second_office):
    office, file = second_office, second_office.folder / "own.py"
    file.write_text("f = 1")
    office.configure("markets: {GOLD: {model: {python: 'own.py:f'}}}")
    for source in ("f = 1", "f = 1", "f = 2"):
        file.write_text(source)
        record_changes(office.context)
    ((action, note),) = changes(office)
    assert action == "changed settings" and note.startswith("the file of own.py:f: ")


def test_the_command_writes_one_file_for_any_period(run):
    simulated(["CORN", "GOLD"], 30).write_csv("prices.csv")
    run("ingest", "prices.csv")
    run("run", "--once")
    run("report", "--from", date.min, "--to", date.max, "--out", "all.html")
    (day,) = table(BeautifulSoup(Path("all.html").read_bytes(), "html.parser"), "days")
    assert (day[2], day[3], day[-1]) == ("2 markets", "0.0%", "unsigned")
    run("report", "--from", FIRST, "--to", LAST, "--out", "old.html")
    old = BeautifulSoup(Path("old.html").read_bytes(), "html.parser")
    assert summary(old)["Late data"] == summary(old)["Held money verified"] == "n/a"
    assert "before it begins" in run(
        "report", "--from", LAST, "--to", FIRST, "--out", "x", status=1
    )
    assert not Path("x").exists()


def test_prices_and_the_report_do_not_load_numba():
    code = (
        "import sys, settlewatch.reports.prices, settlewatch.reports.period.document;"
        "sys.exit('numba' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)

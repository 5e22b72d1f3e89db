import json
from pathlib import Path

from tests.cli.test_ingest import run, stored  # noqa: F401
from tests.desks import LAST_DATE, simulated
from tests.prices.sending import split, times

# ruff: noqa: F811

PRICE = "market,date,settle\nGOLD,2024-01-18,{}\n"
REPORT = (
    "TRADE DATE|HUB|PRODUCT|STRIP|CONTRACT|CONTRACT TYPE|STRIKE|SETTLEMENT PRICE|PRODUCT_ID\n"
    "1/18/2024|{}|{} Futures|3/1/2024|QQ|F||{}|{}\n"
)


def test_a_held_file_is_listed_shown_and_accepted(run):
    history, day = split(simulated(3, 30))
    history.write_csv("history.csv")
    times(day, 100).write_csv("day.csv")
    assert "Delivery 2 is held" in run("ingest history.csv day.csv")
    first, second = json.loads(run("deliveries --format json"))
    assert list(first)[:7] == ["id", "source", "file", "arrived_at", "prices", "state", "reason"]
    assert (first["state"], second["state"], second["prices"]) == ("accepted", "held", 6)
    assert "100 times" in " ".join(run("deliveries --state held").split())
    shown = json.loads(run("deliveries show 2 --format json"))
    assert [row["previous_settle"] for row in shown] == split(history)[1]["settle"].to_list()
    assert "deliveries accept 2" in run("ingest day.csv", status=1)
    assert "6 prices in force changed" in run("deliveries accept 2 --by ana --note checked")
    assert "accepted by ana. checked" in run("deliveries show 2")
    assert "no delivery 99999999999" in run("deliveries reject 99999999999", status=1)


def test_settings_named_before_the_action_still_count(run):
    Path("other.yaml").write_text("database: other.db")
    Path("a.csv").write_text(PRICE.format(1800))
    run("ingest a.csv")
    run("ingest a.csv --config other.yaml")
    run("deliveries --config other.yaml reject 1")
    assert (len(stored(run)), len(stored(run, "--config other.yaml"))) == (1, 0)


def test_loading_a_revised_file_again_says_what_to_do(run):
    Path("good.csv").write_text(PRICE.format(1800))
    Path("wrong.csv").write_text(PRICE.format(18000))
    run("ingest good.csv wrong.csv")
    run("ingest good.csv wrong.csv")
    assert "deliveries reject 2" in run("ingest good.csv", status=1)
    assert "1 revised" in run("ingest good.csv --again")
    assert stored(run)[0][3] == 1800


def test_a_price_that_another_source_outranks_is_said_not_to_be_in_force(run):
    Path("a.csv").write_text(PRICE.format(1800))
    Path("b.csv").write_text(PRICE.format(1801))
    run("ingest a.csv --source main")
    assert "not in force: 1 price, outranked by main" in run("ingest b.csv --source backup")


def test_one_code_for_two_products_is_refused_and_the_hint_gives_two_markets(run):
    Path("oil.dat").write_text(REPORT.format("Port", "Diesel", 2.5, 7))
    Path("power.dat").write_text(REPORT.format("North", "Power", 80, 8))
    run("ingest oil.dat")
    hint = run("ingest power.dat", status=1).rpartition("(")[2].partition(")")[0]
    assert [row[3] for row in stored(run)] == [2.5]
    run(f"ingest power.dat {hint}")
    assert {row[0]: row[3] for row in stored(run)} == {"QQ": 2.5, "NAME": 80}
    assert json.loads(run("deliveries --state held --format json")) == []


def test_a_rejected_file_leaves_the_list_without_waiting_for_a_cycle(run):
    history, day = split(simulated(3, 80))
    history.write_csv("history.csv")
    times(day, 1.3, "M000000").write_csv("day.csv")
    run("ingest history.csv day.csv")
    run("run --once")
    assert str(LAST_DATE) in {item["date"] for item in json.loads(run("plan --format json"))}
    run("deliveries reject 2")
    assert str(LAST_DATE) not in {item["date"] for item in json.loads(run("plan --format json"))}

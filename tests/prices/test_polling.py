"""The inbox and other folders, as a cycle reads them."""

import os

import pytest
from sqlalchemy import event

from settlewatch.portfolio.reading import read_watchlist
from settlewatch.reports.pipeline import read_pipeline
from settlewatch.store.sources import begin_poll, ensure_source
from tests.desks import simulated


def drop(folder, name, text, age=100):
    folder.mkdir(exist_ok=True)
    (folder / name).write_text(text)
    os.utime(folder / name, (1.7e9 - age, 1.7e9 - age))


def sources(office):
    with office.context.store.read() as connection:
        pipeline = read_pipeline(
            office.context, connection, read_watchlist(office.context, connection)
        )
    return {source.name: source for source in pipeline.sources}


def test_a_refused_file_changes_nothing_and_waits_until_it_changes(office, caplog):
    inbox, good = office.folder / "inbox", simulated(["A"], 30).write_csv()
    drop(inbox, "bad.csv", good + "A,2024-06,2024-06-13,oops\n")
    assert office.cycle().prices == office.cycle().prices == 0
    assert office.prices() == []
    assert sum(record.event == "file_refused" for record in caplog.records) == 1
    (reason,) = sources(office)["inbox"].refused
    assert all(part in reason for part in ("bad.csv", "62", "oops"))
    drop(inbox, "bad.csv", good, age=50)
    assert office.cycle().prices == 60
    assert sources(office)["inbox"].refused == []


def test_a_refused_file_that_is_removed_is_forgotten(office):
    drop(office.folder / "inbox", "bad.csv", "nothing to see")
    office.cycle()
    (office.folder / "inbox" / "bad.csv").unlink()
    office.cycle()
    assert sources(office)["inbox"].refused == []


def test_files_that_arrive_together_count_in_the_order_of_their_times(office):
    for name, value, age in (("b.csv", 1, 30), ("c.csv", 2, 20), ("a.csv", 3, 10)):
        drop(office.folder / "inbox", name, f"market,date,settle\nA,2024-06-12,{value}\n", age)
    assert office.cycle().prices == 3
    assert [row["settle"] for row in office.prices()] == [3]


def test_a_failing_source_spares_the_others(office):
    office.configure("sources: [{name: gone, folder: nowhere}]")
    drop(office.folder / "inbox", "good.csv", simulated(["A"], 30).write_csv())
    office.cycle()
    assert "nowhere" in sources(office)["gone"].error
    assert sources(office)["inbox"].statuses == {"ok": 1}


def test_the_poll_after_a_crash_names_each_file_and_reads_it_apart(office, caplog):
    caplog.set_level("INFO", "settlewatch")
    inbox, prices = office.folder / "inbox", simulated(["A", "B"], 30)
    with office.context.store.write() as connection:
        begin_poll(connection, ensure_source(connection, "inbox"), office.now)
    for market in "AB":
        drop(inbox, f"{market}.csv", prices.filter(market=market).write_csv())
        assert office.cycle().prices == 60
    apart = [record.getMessage() for record in caplog.records if record.event == "reading_apart"]
    assert [message.split()[1] for message in apart] == ["A.csv"]


def test_a_file_that_cannot_be_stored_is_refused_alone(office, monkeypatch):
    monkeypatch.setattr("settlewatch.store.markets.MOST_MARKETS", 3)
    for age, markets in enumerate((["Z"], ["B", "C", "D", "E"], ["A"])):
        drop(office.folder / "inbox", f"{age}.csv", simulated(markets, 30).write_csv(), age)
    office.cycle()
    inbox = sources(office)["inbox"]
    assert {row["market"] for row in office.prices()} == {"A", "Z"}
    assert (inbox.error, [reason[:6] for reason in inbox.refused]) == (None, ["1.csv:"])


@pytest.mark.parametrize("dies", [False, True])
def test_a_huge_file_is_not_tried_again_if_storing_it_kills_the_daemon(
    second_office, monkeypatch, dies
):
    office = second_office
    monkeypatch.setattr("settlewatch.prices.polling._HUGE_ROWS", 50)
    drop(office.folder / "inbox", "huge.csv", simulated(["A"], 30).write_csv())

    @event.listens_for(office.context.store.engine, "before_cursor_execute")
    def die(connection, cursor, statement, *_):
        if deaths and statement.startswith("INSERT INTO deliveries"):
            raise deaths.pop()

    deaths = [KeyboardInterrupt] * (1 + dies)
    while deaths:
        with pytest.raises(KeyboardInterrupt):
            office.cycle()
    assert office.cycle().prices == (0 if dies else 60)
    assert [reason[:9] for reason in sources(office)["inbox"].refused] == ["huge.csv:"] * dies

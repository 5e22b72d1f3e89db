"""Which value is in force as vendors send and resend."""

from datetime import date

import numpy as np
import polars as pl
import pytest

from settlewatch.analysis.source_records import read_source_records
from settlewatch.checks.decisions import withdraw
from settlewatch.feeds.files import read_file
from settlewatch.prices.intake import ingest
from settlewatch.prices.quotes import revision_rows
from settlewatch.settings.feeds import ReadOptions
from settlewatch.signatures import Signature
from tests.desks import simulated

DAY = date(2024, 6, 12)


def send(office, value, source="inbox", **options):
    return office.load(f"GOLD,2024-08,{DAY},{value}", source, **options)


def in_force(office):
    (row,) = office.prices("GOLD")
    return row["settle"], row["source"]


def counts(receipt):
    return receipt.new, receipt.unchanged, receipt.revised, sum(receipt.skipped.values())


def test_every_distinct_value_is_kept_and_the_newest_is_in_force(office):
    receipts = [counts(send(office, value, name="latest.csv")) for value in (100, 100, 101, 100)]
    assert receipts == [(1, 0, 0, 0), (0, 1, 0, 0), (0, 0, 1, 0), (0, 0, 1, 0)]
    assert [row["settle"] for row in revision_rows(office.context)] == [100, 101, 100]
    assert in_force(office) == (100, "inbox")


def test_loading_an_old_file_again_does_not_undo_a_revision(office):
    send(office, 100, name="monday.csv")
    send(office, 101, name="fixes.csv")
    assert counts(send(office, 100, name="monday.csv")) == (0, 0, 0, 1)
    assert in_force(office) == (101, "inbox")


def test_a_file_that_is_overwritten_may_go_back_to_an_old_value(office):
    for value in (100, 101, 100):
        send(office, value, name="latest.csv")
    assert in_force(office) == (100, "inbox")


def test_a_final_replaces_a_preliminary_and_never_the_other_way(office):
    send(office, 100, preliminary=True)
    assert counts(send(office, 101)) == (0, 0, 1, 0)
    assert counts(send(office, 102, preliminary=True)) == (0, 0, 0, 1)
    assert in_force(office) == (101, "inbox")


def test_a_final_that_equals_its_preliminary_is_final_all_the_same(office):
    send(office, 100, preliminary=True)
    assert counts(send(office, 100)) == (0, 1, 0, 0)
    send(office, 99, preliminary=True)
    assert in_force(office) == (100, "inbox")


def test_sources_rank_by_the_settings_and_then_by_first_arrival(office):
    send(office, 100, "first")
    send(office, 101, "second")
    assert in_force(office) == (100, "first")
    office.configure("sources: [{name: second, folder: elsewhere}]")
    assert in_force(office) == (101, "second")


def test_market_names_match_in_any_letter_case(office):
    send(office, 100)
    assert counts(office.load(f"gold,2024-08,{DAY},100")) == (0, 1, 0, 0)


def test_a_correction_outlasts_a_resend_and_can_be_withdrawn(office):
    send(office, 100)
    verdict = office.verify("GOLD", DAY, price=100.5)
    send(office, 100)
    assert in_force(office) == (100.5, "correction")
    assert office.prices()[0]["verified"]
    withdraw(office.context, verdict.check_id, Signature("bo"))
    assert in_force(office) == (100, "inbox")


def test_a_third_value_after_a_correction_reopens_the_check_until_it_is_confirmed(office):
    send(office, 100)
    office.verify("GOLD", DAY, price=100.5)
    send(office, 103)
    assert in_force(office) == (100.5, "correction")
    assert not office.prices()[0]["verified"]
    office.verify("GOLD", DAY)
    assert office.prices()[0]["verified"]
    assert in_force(office) == (100.5, "correction")


@pytest.mark.parametrize("seed", range(4))
def test_any_sequence_of_deliveries_ends_as_the_rule_says(office, seed):
    random = np.random.default_rng(seed)
    office.configure("sources: [{name: a, folder: a}, {name: b, folder: b}]")
    best = {}
    for turn in range(25):
        source, is_final = random.choice(["a", "b"]), random.random() < 0.3
        values = {day: int(random.integers(1, 4)) for day in range(3, 8) if random.random() < 0.4}
        if values:
            lines = "\n".join(f"X,2024-08,2024-06-0{day},{value}" for day, value in values.items())
            office.load(lines, str(source), preliminary=not is_final)
        for day, value in values.items():
            best[day] = max(best.get(day, ()), (is_final, source == "a", turn, value))
    found = {row["date"].day: row["settle"] for row in office.prices()}
    assert found == {day: ranked[-1] for day, ranked in best.items()}


def test_two_files_of_one_name_are_each_recognised_when_loaded_again(office):
    def load(folder, line):
        path = office.folder / folder / "settles.csv"
        path.parent.mkdir(exist_ok=True)
        path.write_text(f"market,contract,date,settle\n{line}\n")
        ingest(office.context, [read_file(path, ReadOptions(), today=DAY, quoting={})])

    for _ in range(2):
        load("wednesday", f"GOLD,2024-08,{DAY},100")
        load("other", f"OIL,2024-08,{DAY},70")
        send(office, 101, name="fixes.csv")
    assert [row["settle"] for row in revision_rows(office.context, "GOLD")] == [100, 101]


def test_a_price_with_no_contract_does_not_take_over_a_market_that_has_contracts(office):
    office.load("GOLD,,2024-06-11,90")
    office.assess("GOLD,2024-08,2024-06-11,99")
    assert office.exposure("GOLD")["contract"] == "2024-08"
    send(office, 100)
    (reason,) = office.load(f"GOLD,,{DAY},105").skipped
    assert "--contract" in reason
    assert [row["settle"] for row in office.prices() if row["date"] == DAY] == [100]


def test_a_last_trade_never_outranks_a_settle_but_revises_its_own_kind(office):
    def trade(value, source):
        table = pl.DataFrame({"market": "GOLD", "contract": "2024-08", "date": DAY, "last": value})
        return office.load(table, source)

    trade(98, "first")
    trade(99, "first")
    assert in_force(office) == (99, "first")
    send(office, 100, "second", preliminary=True)
    assert "last trade" in next(iter(trade(101, "second").skipped))
    assert trade(102, "first").not_in_force == 1
    assert in_force(office) == (100, "second")


def test_the_reference_outranks_other_sources_and_verifies_only_what_is_final(office):
    office.configure("sources: [{name: a, folder: a}, {name: cme, folder: c, verifies: true}]")
    send(office, 100, "a")
    send(office, 101, "cme", preliminary=True)
    assert (in_force(office), office.prices()[0]["verified"]) == ((100, "a"), False)
    send(office, 102, "cme")
    assert (in_force(office), office.prices()[0]["verified"]) == ((102, "cme"), True)


def test_a_source_is_scored_against_the_reference_with_rounding_allowed(second_office):
    office, truth = second_office, simulated(2, 40, contracts=1)
    office.configure("sources: [{name: cme, folder: c, verifies: true}]")
    slips = np.where(np.arange(truth.height) % 10 == 0, 1.01, 1)
    office.load(truth.with_columns(pl.col("settle") * slips), "sloppy")
    office.load(truth.with_columns(pl.col("settle").round_sig_figs(4)), "coarse")
    office.load(truth.filter(market="M000000"), "cme")
    with office.context.store.read() as connection:
        records = read_source_records(connection, office.context.settings, 0, 20_000)
    found = {each.name: (each.differing, each.compared) for each in records}
    assert found == {"sloppy": (4, 40), "coarse": (0, 40), "cme": (0, 0)}
    assert records[0].rate.share == 0.1

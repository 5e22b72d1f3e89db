"""What is kept out of force on arrival, and what is not."""

import gzip
import os
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

from settlewatch.feeds.files import read_bytes
from settlewatch.prices.intake import ingest
from settlewatch.prices.polling import poll_sources
from settlewatch.settings.feeds import ReadOptions
from tests.desks import LAST_DATE, changed, simulated
from tests.prices.sending import (
    TWO_VENDORS,
    as_dict,
    decide,
    in_force,
    seasonal,
    shifted,
    split,
    states,
    swapped,
    times,
    undecided,
)

NAMES = ["CORN", "GAS", "GOLD", "OATS", "OIL", "RICE"]
TRUTH = seasonal(simulated(NAMES, 50, contracts=6, levels=np.array([450, 3, 1800, 330, 75, 15.0])))
HISTORY, MONDAY, TUESDAY, WEDNESDAY = split(TRUTH, 3)
FRIDAY = HISTORY.filter(date=date(2024, 6, 7))


@pytest.fixture
def office(second_office):
    second_office.configure(TWO_VENDORS)
    second_office.load(HISTORY, "first")
    return second_office


def dated(prices, day):
    return prices.with_columns(date=pl.lit(day))


def read(*tables, today=LAST_DATE):
    return [
        read_bytes(each.write_csv().encode(), f"{at}.csv", ReadOptions(), today=today, quoting={})
        for at, each in enumerate(tables)
    ]


def poll(office):
    poll_sources(office.context, all_are_due=True, keep_going=lambda: True)


def without(prices, *markets):
    return prices.filter(~pl.col("market").is_in(markets))


FAULTS = {
    "cents": (times(MONDAY, 100), "unit", NAMES),
    "pounds for kilos": (times(MONDAY, 2.2046), "unit", NAMES),
    "one curve in cents": (times(MONDAY, 0.01, "CORN"), "unit", ["CORN"]),
    "sent again": (dated(FRIDAY, date(2024, 6, 10)), "copy", NAMES),
    "shifted up": (shifted(MONDAY, "GAS"), "shifted", ["GAS"]),
    "shifted down": (shifted(MONDAY, "GAS", 1), "shifted", ["GAS"]),
    "swapped": (swapped(MONDAY, "CORN", "OATS"), "swapped", ["CORN", "OATS"]),
    "slipped names": (
        MONDAY.with_columns(pl.col("market").replace(NAMES, NAMES[1:] + NAMES[:1])),
        "swapped",
        NAMES,
    ),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_faulty_day_is_one_incident_until_its_source_puts_it_right(office, name):
    wrong, fault, markets = FAULTS[name]
    office.load(wrong, "first")
    (incident,) = undecided(office)
    assert (incident["state"], incident["fault"]) == ("held", fault)
    assert in_force(office) == as_dict(pl.concat([HISTORY, without(MONDAY, *markets)]))

    office.load(MONDAY, "second")
    assert in_force(office) == as_dict(pl.concat([HISTORY, MONDAY]))
    assert undecided(office) == [incident]
    office.load(MONDAY, "first")
    assert states(office)[incident["id"]] == "rejected"
    assert {row["source"] for row in office.prices()} == {"first"}


def test_a_crash_and_a_single_odd_price_stay_in_force(office):
    office.load(times(MONDAY, 0.7), "first")
    contract = TUESDAY["contract"][0]
    odd = changed(times(TUESDAY, 0.7), 180_000.0, market="GOLD", contract=contract)
    office.load(odd, "first")
    assert not undecided(office)
    assert in_force(office)["GOLD", contract, date(2024, 6, 11)] == 180_000


def test_a_holiday_that_another_source_repeats_too_is_no_copy(office):
    copy = dated(FRIDAY, date(2024, 6, 10))
    decide(office, "accept", office.load(copy, "second").delivery)
    assert office.load(copy, "first").state == "accepted"


def test_a_day_under_the_date_before_is_held(office):
    office.load(pl.concat([MONDAY, TUESDAY]), "first")
    office.load(dated(TUESDAY, date(2024, 6, 10)), "second")
    assert [row["fault"] for row in undecided(office)] == ["dates"]


def test_a_smooth_curve_is_shown_shifted_by_another_source(second_office):
    history, day = split(simulated(["A", "B"], 10, contracts=4))
    second_office.load(history, "first")
    second_office.load(day, "second")
    second_office.load(shifted(day, "A"), "first")
    assert [(row["fault"], row["prices"]) for row in undecided(second_office)] == [("shifted", 3)]


def test_names_that_roll_before_their_prices_are_questioned_but_do_not_stop_the_market(office):
    contracts = [*MONDAY["contract"].unique().sort(), "2025-12"]
    rolled = pl.col("contract").replace(contracts[:-1], contracts[1:])
    for day in (MONDAY, TUESDAY):
        is_gas = pl.col("market") == "GAS"
        office.load(
            day.with_columns(contract=pl.when(is_gas).then(rolled).otherwise("contract")), "first"
        )
    (incident,) = undecided(office)
    assert (incident["state"], incident["prices"]) == ("accepted", 6)
    assert ("GAS", "2025-12", date(2024, 6, 11)) in in_force(office)
    decide(office, "accept", incident["id"])
    assert not undecided(office)


def test_a_lasting_change_of_unit_takes_one_action_and_offers_the_scale(office):
    for day in (MONDAY, TUESDAY):
        office.load(times(day, 100, "CORN"), "first")
    decision = decide(office, "accept", undecided(office)[-1]["id"])
    assert decision.prices_changed == 12
    assert "--scale CORN=0.01@2024-06-10" in decision.sentence
    office.configure(
        f"sources: [{{name: first, folder: first, {decision.sentence.split('`')[1]}}}]"
    )
    (scale,) = office.context.settings.sources[0].scale
    assert (scale.market, scale.factor, scale.since) == ("CORN", 0.01, date(2024, 6, 10))
    office.load(times(WEDNESDAY, 100, "CORN"), "first")
    assert not undecided(office)


@pytest.mark.parametrize("looks_back", [0, 4])
def test_a_wrong_unit_never_comes_into_force_by_lasting(second_office, looks_back):
    history, *days = split(simulated(3, 60), 20)
    second_office.load(history)
    sent = []
    for number, day in enumerate(days):
        thin = day[1:] if number % 5 == 4 else day  # leaves the first market a single price
        sent.append(times(thin, 100 * 1.03**number, "M000000"))
        second_office.load(pl.concat(sent[-1 - looks_back :]))
    assert second_office.prices("M000000")[-1]["date"] == history["date"].max()
    assert second_office.prices("M000001")[-1]["date"] == LAST_DATE


def test_the_day_after_a_wrong_one_that_was_let_in_is_not_held(office):
    decide(office, "accept", office.load(times(MONDAY, 100), "first").delivery)
    assert office.load(TUESDAY, "first").state == office.load(MONDAY, "first").state == "accepted"


def test_a_feed_that_looks_back_raises_a_wrong_day_once(office):
    wrong = times(MONDAY, 100)
    office.load(pl.concat([FRIDAY, wrong]), "first")
    office.load(pl.concat([FRIDAY, wrong, TUESDAY]), "first")
    assert len(undecided(office)) == 1
    assert in_force(office) == as_dict(pl.concat([HISTORY, TUESDAY]))


def test_a_wrong_day_is_found_beside_an_earlier_one_that_is_still_held(office):
    wrong = times(MONDAY, 100, "GOLD")
    office.load(wrong, "first")
    office.load(pl.concat([wrong, times(TUESDAY, 100, "OIL")]), "first")
    assert ("OIL", TUESDAY["contract"][0], date(2024, 6, 11)) not in in_force(office)


def test_files_that_come_together_are_judged_as_if_one_by_one(office):
    days = [times(MONDAY, 100), times(TUESDAY, 100), WEDNESDAY]
    readings = read(*days)
    receipts = ingest(office.context, readings, "first")
    assert [receipt.state for receipt in receipts] == ["held", "held", "accepted"]


def test_packing_or_renaming_an_old_file_does_not_bring_it_back(second_office):
    inbox = second_office.folder / "inbox"
    inbox.mkdir()
    wrong = f"market,date,settle\nGOLD,{LAST_DATE},18000\n".encode()
    files = {
        "a.csv": wrong,
        "b.csv": wrong.replace(b"18000", b"1800"),
        "c.gz": gzip.compress(wrong),
    }
    for age, (name, data) in enumerate(files.items()):
        (inbox / name).write_bytes(data)
        os.utime(inbox / name, (1e9 + age, 1e9 + age))
        second_office.cycle()
    assert list(in_force(second_office).values()) == [1800]
    assert len(states(second_office)) == 2


@pytest.mark.parametrize("at_once", [False, True])
def test_a_new_file_that_takes_a_revision_back_is_held_once(second_office, at_once):
    inbox = second_office.folder / "inbox"
    inbox.mkdir()
    for age, (name, settle) in enumerate({"a": 1800, "b": 1810, "c": 1800}.items()):
        (inbox / f"{name}.csv").write_text(f"market,date,settle\nGOLD,{LAST_DATE},{settle}\n")
        os.utime(inbox / f"{name}.csv", (1e9 + age, 1e9 + age))
        if not at_once:
            poll(second_office)
    for age in (5, 6):
        os.utime(inbox / "c.csv", (1e9 + age, 1e9 + age))
        poll(second_office)
    (incident,) = undecided(second_office)
    assert incident["fault"] == "reverted"
    assert list(in_force(second_office).values()) == [1810]
    decide(second_office, "accept", incident["id"])
    assert list(in_force(second_office).values()) == [1800]


def test_renaming_a_revised_file_raises_no_incident(second_office):
    inbox = second_office.folder / "inbox"
    inbox.mkdir()
    for age, settle in enumerate((18000, 1800)):
        (inbox / f"{age}.csv").write_text(f"market,date,settle\nGOLD,{LAST_DATE},{settle}\n")
        os.utime(inbox / f"{age}.csv", (1e9 + age, 1e9 + age))
    poll(second_office)
    (inbox / "0.csv").rename(inbox / "old.csv")
    poll(second_office)
    assert list(states(second_office).values()) == ["accepted"] * 2
    assert list(in_force(second_office).values()) == [1800]


def test_a_file_given_again_after_its_revision_in_one_load_is_refused_in_words(office):
    good, _, again = ingest(office.context, read(MONDAY, times(MONDAY, 1.01), MONDAY), "first")
    assert (again.is_refused, again.delivery) == (True, good.delivery)
    assert "--again" in again.notices[0]


@pytest.mark.parametrize("together", [1, 2])
def test_a_swap_stays_out_while_both_markets_drift_and_ends_with_the_repair(office, together):
    days = [
        dated(
            times(MONDAY, 0.96**number, "CORN", "OATS"), date(2024, 6, 10) + timedelta(7 * number)
        ).filter(pl.col("market").is_in(["CORN", "OATS"]))
        for number in range(11)
    ]
    wrong = read(*(swapped(day, "CORN", "OATS") for day in days[:-1]), today=date(2025, 1, 1))
    for begin in range(0, len(wrong), together):
        ingest(office.context, wrong[begin : begin + together], "first")
    assert in_force(office) == as_dict(HISTORY)
    office.now += timedelta(100)
    assert office.load(days[-1], "first").state == "accepted"


def test_a_swap_of_curves_at_one_level_stays_out_while_their_shapes_change(second_office):
    ripple, contracts = np.resize([1, -1], 6), [f"2025-{month:02}" for month in range(1, 7)]
    days = np.busday_offset("2024-05-01", np.arange(21)).tolist()
    for number, day in enumerate(days):
        curves = [100 + number % 2 + ripple * (0.2 * number + offset) for offset in (1, -1)]
        names = ["B", "A"] if 5 <= number < 20 else ["A", "B"]
        rows = {"market": np.repeat(names, 6), "contract": contracts * 2, "date": day}
        second_office.load(pl.DataFrame(rows | {"settle": np.ravel(curves).round(2)}))
    assert {row["date"] for row in second_office.prices()} == {*days[:5], days[-1]}


def test_accepting_one_day_of_a_swap_accepts_its_run(office):
    for day in (MONDAY, TUESDAY):
        office.load(swapped(day, "CORN", "OATS"), "first")
    decide(office, "accept", undecided(office)[0]["id"])
    office.load(swapped(WEDNESDAY, "CORN", "OATS"), "first")
    assert not undecided(office)


def test_a_weekend_copy_is_rejected_unasked_and_a_stray_weekend_price_is_held(office):
    office.load(dated(FRIDAY, date(2024, 6, 8)), "first")
    assert not undecided(office)
    office.load(pl.concat([MONDAY, dated(TUESDAY[:1], date(2024, 6, 9))]), "first")
    (incident,) = undecided(office)
    assert "CORN on Sunday 2024-06-09" in incident["reason"]
    assert in_force(office) == as_dict(pl.concat([HISTORY, MONDAY]))


@pytest.mark.parametrize(("days", "words"), [(-1, "a day early"), (1, "a day late")])
def test_a_history_that_is_a_day_off_is_held_whole(second_office, days, words):
    second_office.load(simulated(1, 40).with_columns(pl.col("date") + timedelta(days)))
    (incident,) = undecided(second_office)
    assert words in incident["reason"] and incident["prices"] == 80


@pytest.mark.parametrize("at_once", [True, False])
def test_a_market_that_trades_every_day_keeps_working(second_office, at_once):
    lines = [f"COIN,,{date(2024, 5, 20) + timedelta(n)},{100 + n}" for n in range(16)]
    for text in ["\n".join(lines)] if at_once else lines:
        second_office.load(text)
    assert len(second_office.prices()) == 16


def test_a_contract_that_expired_long_ago_does_not_become_the_front(office):
    dead = MONDAY[:1].with_columns(contract=pl.lit("2014-06"))
    office.load(pl.concat([MONDAY, dead]), "first")
    (incident,) = undecided(office)
    assert "CORN 2014-06" in incident["reason"]
    assert in_force(office) == as_dict(pl.concat([HISTORY, MONDAY]))


def test_one_row_far_ahead_of_its_file_is_held(office):
    office.wait(days=14)
    office.load(pl.concat([MONDAY, dated(TUESDAY[:1], date(2024, 6, 19))]), "first")
    (incident,) = undecided(office)
    assert "9 days after" in incident["reason"]


def test_a_day_of_zeros_is_an_incident_until_the_prices_come(office):
    office.load(times(MONDAY, 0), "first")
    assert [row["fault"] for row in undecided(office)] == ["zeros"]
    office.load(MONDAY, "first")
    assert not undecided(office)


@pytest.mark.parametrize(("dates", "last"), [(6, LAST_DATE), (50, date(2024, 3, 25))])
def test_many_smooth_curves_are_not_taken_for_shifted_even_after_a_roll(second_office, dates, last):
    for table in split(simulated(300, dates, last_date=last, contracts=6), 5):
        assert second_office.load(table).notices == []


def test_repairing_a_change_of_unit_with_a_scale_leaves_no_suspect(second_office):
    history, days = split(simulated(["SOFT"], 80), 3)[0], simulated(["SOFT"], 80)[-6:]
    file = pl.concat([history, times(days, 100)])
    second_office.cycle(file, once=True)
    assert "suspect" in {item["reason"] for item in second_office.items()}
    second_office.load(file, scale=[{"factor": 0.01, "since": days["date"][0]}])
    second_office.cycle(once=True)
    assert not undecided(second_office)
    assert "suspect" not in {item["reason"] for item in second_office.items()}

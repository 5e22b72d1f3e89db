"""A rejected delivery leaves no trace in what is in force, and accepting it restores it."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from sqlalchemy import text

from settlewatch.checks.audit import audit_rows
from settlewatch.days import FIRST_DAY
from settlewatch.errors import Conflict, NotFound
from settlewatch.feeds.files import read_bytes
from settlewatch.prices.deliveries import view_delivery
from settlewatch.prices.in_force import prices_in_force
from settlewatch.prices.intake import ingest
from settlewatch.settings.feeds import ReadOptions
from settlewatch.store import markets, prices
from tests.desks import LAST_DATE, simulated
from tests.prices.sending import (
    TWO_VENDORS,
    as_dict,
    decide,
    in_force,
    split,
    states,
    times,
    undecided,
)


def everything(office):
    """All that follows from the accepted deliveries, with no ids in it."""
    office.assess()
    with office.context.store.read() as connection:
        known = {each.id: each for each in markets.all_markets(connection)}
        expiries = prices.expiries_in_force(connection, known)
        found = prices_in_force(
            connection, office.context.settings, dict.fromkeys(known, FIRST_DAY)
        )
    rows = found.prices[found.prices.key.searchsorted(found.disputes.key)]
    spikes = [row for row in office.alerts(history=True) if row["state"] != "retracted"]
    return {
        "markets": sorted((m.name, m.last_day, m.price_count) for m in known.values()),
        "prices": sorted(sorted(row.items(), key=str) for row in map(as_text, office.prices())),
        "expiries": sorted(
            (known[m].name, *rest)
            for m, *rest in zip(expiries.market_id, expiries.contract, expiries.day, strict=True)
        ),
        "disputes": sorted(
            zip(rows.day, rows.settle, found.disputes.kind, found.disputes.value, strict=True)
        ),
        "figures": sorted(
            (row["series"], row["date"], row["contract"], as_text(row)["loss"])
            for market in known.values()
            for row in office.exposures(market.name, history=True)
        ),
        "latest": sorted(sorted(as_text(row).items()) for row in office.exposures()),
        "spikes": sorted((row["series"], row["opened"], str(row["closed"])) for row in spikes),
    }


def as_text(row):
    return {key: f"{v:.7g}" if isinstance(v, float) else str(v) for key, v in row.items()}


def random_file(random, truth):
    """Some markets on a run of days, mostly repeating the truth, so that files overlap."""
    dates = truth["date"].unique().sort()
    last = len(dates) - int(random.integers(0, 4))
    chosen = truth.filter(
        pl.col("date").is_in(dates[max(0, last - random.choice([1, 2, 4, 60])) : last].implode()),
        pl.col("market").is_in(random.choice(["A", "B", "C"], 2).tolist()),
    )
    error = random.choice([0, 0.01, 0.15], chosen.height, p=[0.8, 0.17, 0.03])
    table = chosen.with_columns((pl.col("settle") * (1 + error)).round(4))
    if random.random() < 0.3:
        marks = random.choice(["final", "preliminary"], chosen.height)
        table = table.with_columns(status=pl.Series(marks))
    if random.random() < 0.6:
        table = table.with_columns(expiry=pl.col("contract") + f"-{random.choice([10, 14])}")
    if random.random() < 0.15:
        table = table.rename({"settle": "last"})
    return str(random.choice(["first", "second"], p=[0.7, 0.3])), table


def send(office, source, table, name, again=False):
    """Load a file, and put any part of it that is held in force too."""
    options = {"today": LAST_DATE, "quoting": {}}
    reading = read_bytes(table.write_csv().encode(), name, ReadOptions(), **options)
    [receipt] = ingest(office.context, [reading], source, again=again)
    for row in undecided(office):
        decide(office, "accept", row["id"])
    return receipt.delivery


def by_the_rule(files):
    """The prices in force, worked out in plain Python from whole files in order."""
    best = {}
    for turn, (source, table) in enumerate(files):
        for row in table.iter_rows(named=True):
            price = row["market"], row["contract"], row["date"]
            rank = "settle" in row, row.get("status") != "preliminary", source == "first", turn
            best[price] = max(best.get(price, ()), (*rank, row.get("settle", row.get("last"))))
    return {price: ranked[-1] for price, ranked in best.items()}


@pytest.mark.parametrize("seed", range(3))
def test_any_order_of_events_ends_like_loading_the_accepted_alone(office, second_office, seed):
    random, truth = np.random.default_rng(seed), simulated(["A", "B", "C"], 50, seed)
    office.configure(TWO_VENDORS)
    second_office.configure(TWO_VENDORS)
    files, accepted = {}, set()
    for turn in range(24):
        event = random.choice(["load", "repeat", "reject", "accept"], p=[0.45, 0.1, 0.25, 0.2])
        if event == "load" or not files:
            file = random_file(random, truth)
            delivery = send(office, *file, f"{turn}.csv")
            if delivery not in files:
                files[delivery] = file
                accepted.add(delivery)
            office.assess()
            continue
        rejected = sorted(files.keys() - accepted)
        delivery = int(random.choice(rejected if event == "accept" and rejected else list(files)))
        if event == "repeat":
            source, table = files[delivery]
            assert send(office, source, table.reverse(), f"renamed{turn}.csv") == delivery
        else:
            decide(office, event, delivery)
            (accepted.add if event == "accept" else accepted.discard)(delivery)
        assert in_force(office) == by_the_rule([files[each] for each in sorted(accepted)])

    # Later files repeat the first ones, so this takes away what they rely on.
    for delivery in sorted(accepted)[:2]:
        decide(office, "reject", delivery)
        accepted.remove(delivery)

    for delivery in sorted(accepted):
        send(second_office, *files[delivery], f"{delivery}.csv", again=True)
    assert {each for each in files if states(office)[each] == "accepted"} == accepted
    found, expected = everything(office), everything(second_office)
    assert expected["prices"]
    for name, rows in expected.items():
        assert found[name] == rows, name


def test_a_rejected_file_takes_its_market_and_its_date_with_it(second_office):
    office, (history, day) = second_office, split(simulated(["A", "B"], 40))
    office.assess(history)
    before = everything(office)
    added = pl.concat([day, simulated(["new"], 40)]).with_columns(expiry=pl.col("contract") + "-05")
    delivery = office.load(added).delivery
    after = everything(office)

    assert decide(office, "reject", delivery).prices_changed == added.height
    assert everything(office) == before != after
    with pytest.raises(NotFound):
        office.prices("new")
    decide(office, "accept", delivery)
    assert everything(office) == after


def test_the_past_is_read_with_the_states_of_its_time(office):
    start = office.now
    for value in (100, 101):
        wrong = office.load(f"GOLD,,{LAST_DATE},{value}").delivery
        office.wait(hours=1)
    decide(office, "reject", wrong)
    office.wait(hours=1)
    decide(office, "accept", wrong)
    with office.context.store.read() as connection:
        seen = [
            prices_in_force(
                connection, office.context.settings, {1: 0}, as_of=start + timedelta(hours=hours)
            ).prices.settle.tolist()
            for hours in (-0.5, 0.5, 1.5, 2.5, 3.5)
        ]
    assert seen == [[], [100], [101], [100], [101]]


def test_each_decision_and_each_changed_price_is_in_the_trail(second_office):
    office = second_office
    office.load(f"GOLD,,{LAST_DATE},1800")
    wrong = office.load(f"GOLD,,{LAST_DATE},18000", name="wrong.csv").delivery
    decide(office, "reject", wrong, note="a slipped digit")
    entries = [
        (row["action"], row["old_value"], row["new_value"])
        for row in audit_rows(office.context, "GOLD")
    ]
    assert entries == [("rejected delivery", 18000, 1800), ("revised", 1800, 18000)]
    (general,) = [row for row in audit_rows(office.context) if row["market"] is None]
    assert general["note"] == f"Delivery {wrong}, wrong.csv from inbox: a slipped digit"


def test_where_corrections_need_two_people_so_do_deliveries(second_office):
    office = second_office
    office.configure("checks: {second_approval: true}")
    delivery = office.load(f"GOLD,,{LAST_DATE},1800").delivery
    assert decide(office, "reject", delivery).is_proposal
    with pytest.raises(Conflict, match="other than its proposer"):
        decide(office, "reject", delivery, by="ANA")
    assert "dropped" in decide(office, "accept", delivery, by="bo").sentence
    assert decide(office, "reject", delivery, by="bo").is_proposal
    assert len(office.prices()) == 1
    assert decide(office, "reject", delivery).state == "rejected"
    assert office.prices() == []


def test_rejecting_a_file_rejects_its_held_part_and_accepting_holds_it_again(second_office):
    office, (history, day) = second_office, split(simulated(4, 40))
    office.load(history)
    file = office.load(times(day, 100, "M000001")).delivery
    (part,) = undecided(office)
    decide(office, "reject", file)
    assert states(office)[part["id"]] == "rejected"
    decide(office, "accept", file)
    assert undecided(office) == [part]


def forget_repeats(office):
    """Leave the deliveries as the migration leaves those of an older release."""
    own = "FROM prices WHERE delivery_id = deliveries.id"
    with office.context.store.write() as connection:
        connection.execute(
            text(
                "UPDATE deliveries SET repeats = NULL, markets = NULL,"
                f" first_day = (SELECT min(day) {own}), last_day = (SELECT max(day) {own})"
            )
        )


def test_what_an_older_release_did_not_note_is_worked_out_from_the_digest(office):
    history, first, second = split(simulated(3, 40), 2)
    office.load(history)
    wrong = office.load(first).delivery
    looks_back = office.load(
        pl.concat([history.filter(pl.col("date") > date(2024, 6, 5)), first, second])
    )
    forget_repeats(office)
    assert "--again" not in decide(office, "reject", wrong).sentence
    assert in_force(office) == as_dict(pl.concat([history, first, second]))
    view = view_delivery(office.context, looks_back.delivery)
    assert len(view.prices) == looks_back.new + looks_back.unchanged


def test_an_older_delivery_keeps_what_it_only_repeated_when_it_is_rejected(second_office):
    office, (history, first, second) = second_office, split(simulated(3, 40), 2)
    office.load(history)
    once, again = (office.load(table).delivery for table in (first, pl.concat([first, second])))
    forget_repeats(office)
    for action, delivery in (("reject", again), ("reject", once), ("accept", again)):
        decide(office, action, delivery)
    assert in_force(office) == as_dict(pl.concat([history, first, second]))


def test_what_cannot_be_worked_out_is_said(second_office):
    office, (history, first, second) = second_office, split(simulated(3, 40), 2)
    office.load(history)
    wrong = office.load(first).delivery
    office.load(pl.concat([first[::2], second]), name="patchy.csv")
    forget_repeats(office)
    assert "with --again: patchy.csv" in decide(office, "reject", wrong).sentence

"""What analysts record, and what they are kept from recording."""

import csv
import io
from concurrent.futures import ThreadPoolExecutor
from datetime import date, timedelta

import pytest

from settlewatch.checks.audit import audit_rows
from settlewatch.checks.decisions import approve, defer, reject, withdraw
from settlewatch.checks.signing import sign_off
from settlewatch.errors import Conflict, InvalidInput, NeedsConfirmation, NotFound
from settlewatch.reports.export import write_csv
from settlewatch.signatures import Signature
from tests.desks import LAST_DATE, changed, simulated


@pytest.fixture
def item(office):
    office.cycle(simulated(3))
    return next(item for item in office.items() if item["reason"] == "exposure")


def trail(office):
    rows = reversed(audit_rows(office.context))
    return [(row["by"], row["action"]) for row in rows if row["by"] != "settlewatch"]


def settle_of(office, item):
    key = item["date"], item["contract"]
    return next(
        r["settle"] for r in office.prices(item["market"]) if (r["date"], r["contract"]) == key
    )


def state_of(office, item):
    return next(row["state"] for row in office.items() if row["id"] == item["id"])


def test_confirming_the_best_price_leaves_what_was_promised(office, item):
    before = office.exposure(item["market"])
    office.verify(item["market"], before["best_date"], before["best_contract"])
    after = office.exposure(item["market"])
    assert after["residual_loss"] == pytest.approx(before["loss_after_best"], rel=1e-9)
    assert after["loss"] == before["loss"]
    assert after["best_date"] != before["best_date"]


def test_a_correction_gives_the_figures_of_a_store_that_had_it_from_the_start(
    office, second_office, item
):
    price = round(item["settle"] * 1.01, 4)
    office.check(item, price=price, note="from the bulletin")
    where = {key: item[key] for key in ("market", "contract", "date")}
    second_office.assess(changed(simulated(3), price, **where))
    second_office.check(item)
    assert office.exposure(item["market"]) == pytest.approx(second_office.exposure(item["market"]))
    (entry,) = audit_rows(office.context, item["market"])
    assert (entry["old_value"], entry["new_value"], entry["note"]) == (
        item["settle"],
        price,
        "from the bulletin",
    )
    assert state_of(office, item) == "corrected"


def test_a_check_reopens_when_its_value_changes(office, item):
    office.check(item)
    office.assess(f"{item['market']},{item['contract']},{item['date']},{item['settle'] * 1.001}")
    row = office.exposure(item["market"])
    assert row["residual_loss"] == row["loss"]


def test_a_check_counts_until_it_leaves_the_window(office):
    prices = simulated(["A"], 60, contracts=1).drop("contract")
    office.assess(prices.head(30))
    office.verify("A", prices["date"][29])
    office.assess(prices.slice(30, 20))
    assert office.exposure("A")["residual_loss"] < office.exposure("A")["loss"]
    office.assess(prices.slice(50, 1))
    assert office.exposure("A")["residual_loss"] == office.exposure("A")["loss"]


@pytest.mark.parametrize("factor", [None, 1.001])
def test_a_double_click_records_once(office, item, factor):
    word = {
        "seen": item["settle"],
        "item_id": item["id"],
        "price": factor and item["settle"] * factor,
    }
    with ThreadPoolExecutor(2) as pool:
        verdicts = list(pool.map(lambda _: office.check(item, **word), range(2)))
    assert sorted(verdict.is_repeat for verdict in verdicts) == [False, True]
    assert len(trail(office)) == 1


@pytest.mark.parametrize("first", [None, 1.001])
@pytest.mark.parametrize("second", [None, 1.002])
def test_a_colleague_who_got_there_first_is_named(office, item, first, second):
    word = {"seen": item["settle"], "item_id": item["id"]}
    office.check(item, by="bo", price=first and item["settle"] * first, **word)
    with pytest.raises(Conflict, match="bo"):
        office.check(item, price=second and item["settle"] * second, **word)
    assert len(trail(office)) == 1


def test_a_price_that_changed_since_it_was_seen_is_not_confirmed(office, item):
    office.load(f"{item['market']},{item['contract']},{item['date']},{item['settle'] + 1}")
    with pytest.raises(Conflict, match="source changed"):
        office.check(item, seen=item["settle"])
    assert trail(office) == []


def test_a_far_correction_needs_insisting_on(office, item):
    with pytest.raises(NeedsConfirmation, match="far"):
        office.check(item, price=item["settle"] * 10)
    assert trail(office) == []
    office.check(item, price=item["settle"] * 10, insists=True)
    assert settle_of(office, item) == item["settle"] * 10


def test_with_second_approval_a_correction_waits_for_someone_else(office, item):
    office.configure("checks: {second_approval: true}")
    proposal = office.check(item, price=item["settle"] * 1.001)
    assert (settle_of(office, item), state_of(office, item)) == (item["settle"], "proposed")
    with pytest.raises(Conflict, match="someone other"):
        approve(office.context, proposal.check_id, Signature("ANA"))
    approve(office.context, proposal.check_id, Signature("bo"))
    assert (settle_of(office, item), state_of(office, item)) == (
        item["settle"] * 1.001,
        "corrected",
    )
    assert trail(office) == [("ana", "proposed"), ("bo", "approved")]
    assert [row["approved_by"] for row in office.items() if row["done_by"]] == ["bo"]


def test_a_rejected_or_withdrawn_check_puts_its_item_back(office, item):
    before = office.exposure(item["market"])
    office.configure("checks: {second_approval: true}")
    reject(
        office.context, office.check(item, price=item["settle"] * 1.001).check_id, Signature("bo")
    )
    assert state_of(office, item) == "open"
    withdraw(office.context, office.check(item).check_id, Signature("ana", "wrong row"))
    assert state_of(office, item) == "open"
    assert office.exposure(item["market"]) == before
    assert [action for _, action in trail(office)] == [
        "proposed",
        "rejected",
        "confirmed",
        "withdrawn",
    ]


def test_a_list_is_signed_off_only_when_nothing_is_open(office, item):
    with pytest.raises(Conflict, match="10 open"):
        sign_off(office.context, None, Signature("ana"))
    for each in office.items():
        defer(office.context, each["id"], Signature("ana", "exchange site is down"))
    assert sign_off(office.context, None, Signature("ana")) == office.now.date()
    assert {row["signed_by"] for row in office.items()} == {"ana"}


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        (("M00000", LAST_DATE), NotFound),
        (("M000000", date(2024, 6, 9)), NotFound),
        (("M000000", date(2024, 6, 9), "2024-06", 5.0), NotFound),
        (("M000000", LAST_DATE + timedelta(days=1), "2024-06", 5.0), NotFound),
        (("M000000", LAST_DATE, "2031-01"), NotFound),
        (("M000000", LAST_DATE, "June"), InvalidInput),
        (("M000000", LAST_DATE, "2024-06", float("nan")), InvalidInput),
        (("M000000", LAST_DATE, "2024-06", None, " "), InvalidInput),
    ],
)
def test_a_mistaken_check_is_refused(second_office, arguments, error):
    second_office.assess(simulated(1, 30))
    with pytest.raises(error):
        second_office.verify(*arguments)
    assert trail(second_office) == []


def test_without_a_contract_a_check_goes_to_the_price_that_the_forecast_uses(office):
    rolled = date(2024, 3, 20)
    office.assess(simulated(1, last_date=rolled))
    assert office.verify("M000000", date(2024, 3, 12)).contract == "2024-06"
    assert office.verify("M000000", date(2024, 1, 12)).contract == "2024-03"
    with pytest.raises(InvalidInput, match="allow_zero"):
        office.verify("M000000", rolled, price=0.0, insists=True)


def test_a_list_is_not_signed_off_while_a_correction_waits(office, item):
    office.configure("checks: {second_approval: true}")
    for each in office.items():
        office.check(each, price=each["settle"] * 1.001 if each["id"] == item["id"] else None)
    with pytest.raises(Conflict, match="approval"):
        sign_off(office.context, None, Signature("ana"))


def test_a_deferred_item_follows_a_revision(office, item):
    defer(office.context, item["id"], Signature("ana", "later"))
    office.cycle(f"{item['market']},{item['contract']},{item['date']},{item['settle'] + 1}")
    (now,) = [row for row in office.items() if row["id"] == item["id"]]
    assert (now["state"], now["settle"]) == ("deferred", item["settle"] + 1)


@pytest.mark.parametrize("note", ["=1+1", " @SUM(A1)", "a\r=1+1", "a\r\n-2", 'x","=1'])
def test_no_note_becomes_a_formula_in_an_export(note):
    out = io.StringIO()
    write_csv([{"note": note, "value": -2.5}], out)
    _, (text, value) = csv.reader(out.getvalue().splitlines(keepends=True))
    assert (text.lstrip()[0] in "=@+-", value) == (False, "-2.5")

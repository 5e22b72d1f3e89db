"""An item's state follows its price's values and checks, and the past can be read back."""

import io
from contextlib import closing
from dataclasses import dataclass, field
from datetime import timedelta

import numpy as np
import openpyxl
import polars as pl
import pytest

from settlewatch.checks.audit import audit_rows
from settlewatch.checks.decisions import approve, defer, reject, withdraw
from settlewatch.checks.signing import sign_off
from settlewatch.errors import NeedsConfirmation
from settlewatch.reports.daylist import read_list
from settlewatch.reports.export import write_xlsx
from settlewatch.signatures import Signature
from settlewatch.store.checks import active_checks
from tests.desks import LAST_DATE, Office, simulated
from tests.store.test_released_schemas import write_released_store


@dataclass
class PlainPrice:
    """The rules of docs/analyst.md for one price, written without the store."""

    vendor: float
    active: dict = field(default_factory=dict)
    """(value, corrects, the vendor's value then) by check id, oldest first."""

    @property
    def settle(self):
        corrections = [value for value, corrects, _ in self.active.values() if corrects]
        return corrections[-1] if corrections else self.vendor

    @property
    def state(self):
        seen = [vendor for _, _, vendor in self.active.values()]
        kinds = [corrects for value, corrects, _ in self.active.values() if value == self.settle]
        if not kinds or self.vendor not in (*seen, self.settle):
            return "open"
        return "corrected" if kinds[-1] else "confirmed"


def counting(office, as_of=None):
    with office.context.store.read() as connection:
        return active_checks(connection, range(9), as_of)["settle"].tolist()


def test_a_row_and_the_past_follow_any_order_of_checks_revisions_and_withdrawals(office):
    office.cycle(simulated(2, 40))
    item, generator, past = office.items()[0], np.random.default_rng(3), {}
    values = [round(item["settle"] * factor, 4) for factor in (1, 1.005, 1.01)]
    plain, states = PlainPrice(item["settle"]), set()
    for step, action in enumerate(generator.choice(["check", "revise", "withdraw"], 40), 1):
        office.wait(minutes=1)
        value = values[generator.integers(3)]
        if action == "revise":
            line = f"{item['market']},{item['contract']},{item['date']},{value}"
            office.load(f"{line}\nOTHER,,{LAST_DATE},{step}")  # so that no file is an old one again
            plain.vendor = value
        elif action == "check":
            verdict = office.check(item, price=value, insists=True)
            plain.active.setdefault(verdict.check_id, (value, value != plain.settle, plain.vendor))
        elif plain.active:
            check = int(generator.choice(list(plain.active)))
            withdraw(office.context, check, Signature("bo"))
            del plain.active[check]
        (row,) = [row for row in office.items() if row["id"] == item["id"]]
        assert (row["state"], row["settle_in_force"]) == (plain.state, plain.settle)
        assert row["checked_settle"] == (None if plain.state == "open" else plain.settle)
        assert row["state"] != "open" or row["remark"] or not plain.active
        states.add(row["state"])
        past[office.now] = [value for value, _, _ in plain.active.values()]
    assert states == {"open", "confirmed", "corrected"}
    assert {moment: counting(office, moment) for moment in past} == past


def test_a_proposal_counts_from_its_approval_and_a_rejected_one_never(second_office):
    office = second_office
    office.configure("checks: {second_approval: true}")
    office.assess(simulated(["A"], 30))
    moments = []
    for price, decide in ((5.0, reject), (6.0, approve)):
        proposal = office.verify("A", LAST_DATE, price=price, insists=True)
        moments.append(office.now)
        office.wait(hours=1)
        decide(office.context, proposal.check_id, Signature("bo"))
    assert [counting(office, moment) for moment in (*moments, office.now)] == [[], [], [6.0]]


def test_signing_off_with_a_gross_fault_left_open_takes_a_note(second_office):
    office, prices = second_office, simulated(["A", "B", "C"])
    office.configure("plan: {budget: 1}")
    is_wrong = (pl.col("date") == LAST_DATE) & (pl.col("contract") == "2024-06")
    factor = pl.col("market").replace_strict({"A": 10, "B": -1, "C": 1})
    office.cycle(
        prices.with_columns(pl.col("settle") * pl.when(is_wrong).then(factor).otherwise(1))
    )
    (item,) = office.items()
    defer(office.context, item["id"], Signature("ana", "asked the vendor"))
    with pytest.raises(NeedsConfirmation, match=r"gross faults? not on the list \([AB] 2024-06 on"):
        sign_off(office.context, None, Signature("ana"))
    sign_off(office.context, None, Signature("ana", "the vendor resends tonight"))
    signed, left_open, *_ = audit_rows(office.context)
    assert (signed["note"], left_open["action"]) == ("the vendor resends tonight", "left open")
    assert read_list(office.context).signed_by == "ana"


def test_a_workbook_keeps_text_as_text():
    notes = ["00123", "2022-06", "=1+1", "{=A1}", "<r><t>x</t></r>", "https://a.example", " é\n"]
    out = io.BytesIO()
    write_xlsx([{"note": note, "value": -2.5} for note in notes], out)
    _, *rows = openpyxl.load_workbook(out).active.rows
    assert [(note.value, note.data_type, value.value) for note, value in rows] == [
        (note, "s", -2.5) for note in notes
    ]


def test_a_released_store_knows_when_each_check_counted(tmp_path):
    database = str(tmp_path / "released.db")
    write_released_store(database, "0002")
    office = Office(tmp_path, database)
    with closing(office.context.store):
        first = min(row["at"] for row in audit_rows(office.context) if row["check_id"])
        assert counting(office, first - timedelta(seconds=1)) == []
        assert counting(office, first + timedelta(days=9999)) == counting(office) != []

"""Deliveries on the page and in the API."""

import pytest

from tests.desks import simulated
from tests.prices.sending import split, times
from tests.web.conftest import empty_site, prepared, server, store_address  # noqa: F401
from tests.web.sites import soup, submit, text_of

HOSTILE = "<b>day</b>.csv"


@pytest.fixture
def held(empty_site):  # noqa: F811
    """A site whose second delivery is held."""
    history, day = split(simulated(3, 30))
    empty_site.office.load(history)
    empty_site.office.load(times(day, 100), name=HOSTILE)
    return empty_site


def test_two_people_accept_a_held_delivery_on_the_page(held):
    held.configure("checks: {second_approval: true}")
    ana, bo = held.person("ana"), held.person("bo")
    listing = ana.get("/deliveries")
    assert HOSTILE in text_of(listing, "#deliveries")
    proposed = submit(ana, listing, "#undecided-2 form", action="accept", note="cents now")
    assert not soup(proposed).select("button[value=accept]")
    page = bo.get("/delivery", params={"id": 2})
    assert len(soup(page).select("#prices tbody tr")) == 6
    done = submit(bo, page, "#delivery form", action="accept")
    assert text_of(done, "h1") == "Delivery 2 accepted"
    assert len(held.office.prices()) == 180


def test_a_stale_page_does_not_overrule_a_colleague(held):
    ana, bo = held.person("ana"), held.person("bo")
    stale = bo.get("/deliveries")
    submit(ana, ana.get("/deliveries"), "#undecided-2 form", action="reject", note="junk")
    refusal = submit(bo, stale, "#undecided-2 form", action="accept")
    assert "rejected by ana (“junk”)" in refusal.text
    assert len(held.office.prices()) == 174


def test_a_reader_and_a_foreign_form_decide_nothing(held):
    assert not soup(held.person("reader").get("/deliveries")).select("main form")
    assert held.script("reader").post("/api/v1/deliveries/2/accept").status_code == 403
    form = {"delivery": 2, "action": "accept", "key": "guess"}
    assert held.person().post("/delivery", data=form).status_code == 403
    assert len(held.office.prices()) == 174


def test_the_api_lists_shows_and_rejects(held):
    script = held.script()
    (row,) = script.get("/api/v1/deliveries", params={"state": "held"}).json()
    assert (row["id"], row["fault"], row["prices"]) == (2, "unit", 6)
    assert len(script.get("/api/v1/deliveries/1/prices").json()) == 174
    assert (
        script.post("/api/v1/deliveries/2/reject", json={"note": "cents"}).json()["state"]
        == "rejected"
    )
    changes = script.get("/api/v1/deliveries/2").json()["changes"]
    assert [(each["state"], each["by"]) for each in changes] == [
        ("held", "settlewatch"),
        ("rejected", "ana"),
    ]
    assert script.get("/api/v1/deliveries/3").status_code == 404


def test_a_pushed_revision_is_in_its_markets_trail(held):
    script, price = held.script(), held.office.prices("M000000")[-1]
    row = {key: str(price[key]) for key in ("market", "contract", "date")}
    script.post("/api/v1/prices", json=[row | {"settle": price["settle"] + 1}])
    (entry,) = script.get("/api/v1/audit", params={"market": "M000000"}).json()
    assert (entry["by"], entry["old_value"]) == ("ana", price["settle"])

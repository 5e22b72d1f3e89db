"""In a real browser, rows and signatures follow what colleagues, vendors and the calendar do."""

import csv
from datetime import UTC, date, datetime

import openpyxl
import polars as pl
import pytest
from playwright.sync_api import expect

from settlewatch.checks.decisions import withdraw
from settlewatch.signatures import Signature
from tests.desks import LAST_DATE
from tests.web.browsing import REFRESH_MS, focus_on, revise, row_of, stripping_proxy
from tests.web.sites import morning_prices, text_of


def press(within, name):
    within.get_by_role("button", name=name, exact=True).click()


def correct(place, price, note=""):
    place.get_by_label("Note").fill(note)
    place.get_by_label("Right price").fill(price)
    press(place, "Correct")


def near(item, factor):
    return f"{item['settle'] * factor:.8g}"


def download(page, name):
    with page.expect_download() as started:
        page.get_by_role("link", name=name, exact=True).click()
    return started.value.path()


def finish(site, but=()):
    left = {item["id"] for item in but}
    return {i["id"]: site.office.check(i) for i in site.office.items() if i["id"] not in left}


def test_a_revision_opens_a_confirmed_row_again_and_voids_the_signature(site, page):
    item = site.item("exposure")
    finish(site, but=[item])
    page.set_viewport_size({"width": 1280, "height": 500})
    page.reload()
    page.keyboard.type("jc")
    expect(page.get_by_role("button", name="Sign off")).to_be_in_viewport()
    page.keyboard.type("sall seen\n")
    expect(page.locator("#signed")).to_contain_text("Signed off by ana, 2024-06-13 08:00: “all")

    revise(site, item, float(near(item, 1.001)))
    site.office.cycle()
    page.clock.run_for(REFRESH_MS)
    why = f"ana confirmed {item['settle']:.12g}, but the source now says {near(item, 1.001)}."
    expect(row_of(page, item)).to_contain_text(why)
    expect(page.locator("#signed")).to_contain_text("1 item changed, so it needs a new signature")
    expect(page.locator("#sign-off")).to_have_count(0)
    assert site.script().post("/api/v1/plan/sign-off").status_code == 409

    press(row_of(page, item), "Confirm")
    press(page, "Sign off")
    expect(page.locator("#signed")).to_contain_text("“all seen”. Signed off again by ana")


def test_a_second_correction_shows_wherever_the_list_does(site, page):
    item = site.item("exposure")
    row, first, second = row_of(page, item), near(item, 1.001), near(item, 1.002)
    correct(row, first)
    row.get_by_role("link", name="Undo…").click()
    correct(page.locator("#price"), second, note="00123")
    expect(page.locator(".line", has_text=first)).to_contain_text("no longer the value in force")
    for name in ("Today", "Lists"):
        page.get_by_role("link", name=name, exact=True).click()
        expect(row.locator(".outcome")).to_contain_text(f"to {second} by ana")

    lines = download(page, "CSV").read_text("utf-8-sig").splitlines()
    assert [r["checked_settle"] for r in csv.DictReader(lines) if r["done_by"]] == [second]
    with download(page, "Excel").open("rb") as file:
        header, *rows = openpyxl.load_workbook(file).active.values
    (cells,) = [r for r in (dict(zip(header, r, strict=True)) for r in rows) if r["done_by"]]
    assert (cells["note"], cells["contract"]) == ("00123", item["contract"])
    assert (cells["checked_settle"], cells["date"].date()) == (float(second), item["date"])
    assert cells["done_at"].isoformat() == "2024-06-13T08:00:00"


class TestColleaguesOnPostgreSQL:
    @pytest.fixture
    def store_address(self, postgres_url):
        return postgres_url

    def test_proposals_name_the_right_people_and_values(self, site, browsers):
        site.configure("checks: {second_approval: true}")
        item = site.item("exposure")
        first, second = near(item, 1.001), near(item, 1.002)
        finish(site, but=[item])
        ana = browsers.log_in("ana")
        correct(row_of(ana, item), first)
        expect(ana.locator("#sign-off")).to_contain_text("once 1 proposed correction has been")
        expect(ana.get_by_role("button", name="Sign off")).to_have_count(0)

        ben, cleo = browsers.log_in("ben"), browsers.log_in("cleo")
        ben.locator("[id^=proposal]").get_by_label("Note").fill("that is the preliminary")
        press(ben, "Reject")
        why = f"ben rejected ana's correction to {first} at 08:00: “that is the preliminary”."
        expect(row_of(ben, item)).to_contain_text(why)
        press(cleo, "Approve")
        expect(cleo.get_by_role("alert")).to_contain_text(why)

        ana.clock.run_for(REFRESH_MS)
        correct(row_of(ana, item), first)
        expect(row_of(ana, item)).to_contain_text("Review…")
        ben.reload()
        cleo.reload()
        press(ben, "Approve")
        expect(row_of(ben, item)).to_contain_text("by ana at 08:00, approved by ben")
        press(cleo, "Approve")
        expect(cleo.get_by_role("status")).to_contain_text(f"already approved at {first} by ben")

        site.office.check(item, price=float(second))
        ben.reload()
        expect(ben.locator("[id^=proposal]")).to_contain_text(f"from {first} to {second}")

    def test_an_old_page_hears_of_a_deferral_and_of_a_revision(self, site, browsers):
        warned, revised, *_ = site.office.items()
        ana, ben = browsers.log_in("ana"), browsers.log_in("ben")
        ana.keyboard.type("jdthe exchange will restate it\n")
        expect(row_of(ana, warned)).to_contain_text("by ana")
        press(row_of(ben, warned), "Confirm")
        warning = "ana deferred this price at 08:00: “the exchange will restate it”."
        expect(row_of(ben, warned).get_by_role("alert")).to_contain_text(warning)

        revise(site, revised, 123.5)
        ana.keyboard.type("dlater\n")
        expect(row_of(ana, revised).get_by_role("alert")).to_contain_text("this price to 123.5")
        assert site.trail() == [("ana", "deferred")]
        press(row_of(ben, warned), "Confirm")
        expect(row_of(ben, warned).locator(".outcome")).to_contain_text("confirmed by ben")


def test_a_tab_never_records_under_a_later_login_or_after_a_logout(site, page):
    row, other = row_of(page, site.item("exposure")), page.context.new_page()
    other.goto(f"{site.url}/login?token={site.token('ben')}")
    page.clock.run_for(REFRESH_MS)
    expect(page.locator("#other-login")).to_contain_text("ben has logged in on this browser")
    press(row, "Confirm")
    expect(row.get_by_role("alert")).to_contain_text("ben is logged in now. Nothing was recorded.")

    press(other, "Log out")
    expect(other.get_by_label("Your token")).to_be_visible()
    press(row, "Confirm")
    expect(page.locator("#problem")).to_have_text("You are logged out. Nothing was recorded.")
    assert site.trail() == []
    page.get_by_label("Your token").fill(site.token("ana"))
    press(page, "Log in")
    expect(page.locator(".who")).to_contain_text("ana")


def test_a_page_left_open_overnight_moves_to_the_new_list(site, page):
    wrong, checked = site.item("suspect"), site.item("exposure")
    verdict = site.office.check(checked)
    row_of(page, wrong).get_by_label("Note").fill("asked the vendor")
    site.office.wait(days=1)
    site.office.cycle()
    press(row_of(page, wrong), "Defer")
    carried = row_of(page, site.item("suspect"))
    expect(carried.get_by_role("alert")).to_contain_text("A new list has been issued")
    expect(page.locator("h1")).to_have_text("Friday 14 June 2024")
    expect(carried).to_contain_text("Listed since 2024-06-13")
    press(carried, "Confirm")
    expect(carried).to_contain_text("by ana at 08:00: “asked the vendor”")

    assert site.script().post("/api/v1/plan/sign-off", json={"date": "2024-06-13"}).is_success
    withdraw(site.office.context, verdict.check_id, Signature("ben", "wrong contract"))
    page.goto(f"{site.url}/list?date=2024-06-13")
    expect(row_of(page, checked).locator(".outcome")).to_have_text("withdrawn")
    expect(row_of(page, checked)).to_contain_text("ben withdrew ana's confirmation of")
    expect(row_of(page, wrong).locator(".outcome")).to_have_text("carried")
    expect(page.locator("#signed")).to_contain_text("2024-06-14 08:00. Since then 1 item changed.")


def test_the_audit_trail_is_filtered_by_either_kind_of_date(site, page):
    site.office.verify("GOLD", date(2024, 6, 11))
    site.office.verify("GOLD", date(2024, 6, 10))
    page.goto(f"{site.url}/audit?market=gold&from=2024-06-11&to=2024-06-11")
    page.get_by_role("link", name="Take them as trade dates").click()
    expect(page.get_by_label("Trade date from")).to_have_value("2024-06-11")
    expect(page.locator("tbody tr")).to_have_count(1)
    page.get_by_label("Trade date from").clear()
    page.get_by_label("Recorded from").fill("2024-06-13")
    press(page, "Filter")
    expect(page.locator("tbody tr")).to_have_count(2)


def test_all_works_behind_a_proxy_with_a_path_prefix(site, browsers):
    item = site.item("exposure")
    with stripping_proxy(site.url, "/tools/prices") as url:
        site.configure(f"web: {{public_url: '{url}'}}")
        page = browsers.log_in("ana", url)
        focus_on(page, item)
        page.keyboard.type("c")
        expect(row_of(page, item)).to_contain_text("by ana")
        assert download(page, "Excel").read_bytes().startswith(b"PK")
        row_of(page, item).locator("[data-opens]").click()
        press(page, "Open a price")
        expect(page.locator("h1")).to_contain_text(item["market"])
        press(page, "Log out")
        expect(page).to_have_url(f"{url}/login")


def test_a_held_delivery_is_named_and_the_sign_off_takes_a_note(site, page):
    finish(site)
    today = morning_prices().filter(date=LAST_DATE).with_columns(date=date(2024, 6, 13))
    site.office.load(today.with_columns(today["settle"] * 100), name="cents.csv")
    page.reload()
    expect(page.locator(".held").get_by_role("link")).to_have_text("cents.csv from inbox")
    expect(page.locator("#sign-off")).to_contain_text(
        "Still open: 1 delivery to accept or reject (cents.csv"
    )
    page.keyboard.type("s\n")
    expect(page.locator("#sign-off").get_by_role("alert")).to_contain_text("say why in a note")
    page.keyboard.press("Escape")
    page.clock.run_for(REFRESH_MS)
    expect(page.get_by_role("alert")).to_have_count(0)
    page.keyboard.type("sthe vendor resends\n")
    expect(page.locator("#signed")).to_contain_text("“the vendor resends”")


def test_a_price_that_the_reference_source_supplies_needs_no_check(site, page):
    item = site.item("exposure")
    site.configure("sources: [{name: exchange, folder: exchange, verifies: true}]")
    revise(site, item, item["settle"], source="exchange")
    page.reload()
    expect(row_of(page, item).locator(".outcome")).to_have_text("verified by exchange")
    row_of(page, item).locator("[data-label=Price] a").click()
    expect(page.locator("#price")).to_contain_text("From exchange, the reference source")


def find_a_new_suspect(site):
    """Have a cycle meet a tenfold revision, and return the name of its price."""
    price = morning_prices().filter(market="GOLD", date=date(2024, 6, 3)).head(1)
    site.office.cycle(price.with_columns(price["settle"] * 10))
    return f"GOLD {price['contract'].item()} on 2024-06-03"


def numbers(page):
    rows = page.locator("[data-price]").all()
    return {r.get_attribute("data-price"): r.locator(".rank").first.inner_text() for r in rows}


def test_rows_keep_their_numbers_while_someone_works(site, page):
    item = site.item("exposure")
    press(row_of(page, item), "Confirm")
    expect(row_of(page, item)).to_contain_text("by ana")
    before = numbers(page)
    new = find_a_new_suspect(site)
    page.clock.run_for(REFRESH_MS)
    expect(page.locator("#new-order")).to_contain_text(f"New: {new}")
    after = numbers(page)
    assert after.pop(new) not in before.values()
    assert len(after) > 5 and after.items() <= before.items()


def test_a_reader_does_not_confirm_the_row_that_took_anothers_place(site, page):
    before = list(numbers(page))
    new = find_a_new_suspect(site)
    page.clock.run_for(REFRESH_MS)
    expect(page.locator("#new-order")).to_contain_text(f"New: {new}")
    at, price = next(pair for pair in enumerate(numbers(page)) if pair[1] != before[pair[0]])
    row = page.locator("[data-price]").nth(at)
    press(row, "Confirm")
    expect(row.get_by_role("alert")).to_contain_text(f"This is {price}, and the rows moved")
    assert site.trail() == []
    press(row, "Confirm")
    expect(row).to_contain_text("by ana")
    expect(page.locator("#new-order")).to_have_count(0)


def test_the_focus_follows_its_price_when_the_rows_move(site, page):
    item = site.item("suspect")
    focus_on(page, item)
    find_a_new_suspect(site)
    page.clock.run_for(REFRESH_MS)
    expect(page.locator("#new-order")).to_be_visible()
    page.keyboard.type("c")
    expect(row_of(page, item)).to_contain_text("by ana")


def test_a_final_settle_opens_the_row_that_confirmed_the_preliminary(shared, empty_site):
    office, cases = empty_site.office, shared / "data/cases"
    office.now = datetime(2024, 11, 19, 8, tzinfo=UTC)
    office.cycle(pl.read_csv(cases / "revised_1_preliminary.csv"), once=True)
    item = next(item for item in office.items() if item["date"] == date(2024, 11, 18))
    office.check(item)
    office.cycle(pl.read_csv(cases / "revised_2_final.csv"))
    row = text_of(empty_site.person().get("/"), f"#item-{item['id']}.open")
    assert f"ana confirmed {item['settle']:.12g}, but the source now says 72.95." in row

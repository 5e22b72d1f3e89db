"""Working the list in a real browser, by mouse and keyboard."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

from settlewatch.service.tokens import revoke_token
from settlewatch.signatures import Signature
from tests.desks import LAST_DATE, changed, simulated
from tests.web.browsing import REFRESH_MS, focus_on, revise, row_of

_SPILLED = """[...document.querySelectorAll(".card :is(table, text)")].filter((part) => {
  const [own, card] = [part, part.closest(".card")].map((each) => each.getBoundingClientRect());
  return own.width && (own.left < card.left || own.right > card.right);
}).map((part) => part.textContent.slice(0, 40))"""


def residual(page):
    return float(page.locator("#residual").inner_text())


def test_an_analyst_confirms_corrects_and_finds_both_in_the_trail(site, page):
    good, wrong = site.item("exposure"), site.item("suspect")
    right, at_first = f"{wrong['settle'] / 10:.12g}", residual(page)

    row_of(page, wrong).get_by_label("Right price").fill(right.replace(".", ",") + "0000")
    row_of(page, good).get_by_role("button", name="Confirm").dblclick(delay=100)
    expect(row_of(page, good)).to_contain_text("by ana")
    confirmed = residual(page)

    row_of(page, wrong).get_by_role("button", name="Correct").click()
    page.get_by_role("button", name=f"Yes, correct it to {right}").click()
    expect(page.get_by_role("status")).to_contain_text("Corrected COCOA")
    assert at_first > confirmed > residual(page)

    page.get_by_role("link", name="Audit").click()
    correction, confirmation = (page.locator("tbody tr").nth(at) for at in (0, 1))
    for text in ("ana", "corrected", "COCOA", f"{wrong['settle']:.12g}", right):
        expect(correction).to_contain_text(text)
    for text in ("ana", "confirmed", good["market"]):
        expect(confirmation).to_contain_text(text)
    assert site.trail() == [("ana", "confirmed"), ("ana", "corrected")]


def test_the_keyboard_is_enough_and_a_colleague_is_noticed(site, page):
    first, second, third, fourth, *_ = site.office.items()
    # Typed without waiting for the answers. The first `c` has no row in hand, and does nothing.
    page.keyboard.type("cjdasked the vendor\nnchecked it\nc")
    expect(row_of(page, first)).to_contain_text("“asked the vendor”")
    expect(row_of(page, second)).to_contain_text("“checked it”")
    expect(row_of(page, third)).to_be_focused()

    site.office.check(third, by="ben")
    page.keyboard.type("c")
    expect(row_of(page, third).get_by_role("alert")).to_contain_text("ben confirmed")
    expect(row_of(page, fourth)).to_be_focused()
    page.keyboard.type("e1,234\n")
    expect(row_of(page, fourth).get_by_role("alert")).to_contain_text("two ways")
    expect(row_of(page, fourth).get_by_label("Right price")).to_be_focused()
    assert site.trail() == [("ana", "deferred"), ("ana", "confirmed"), ("ben", "confirmed")]

    page.goto(f"{site.url}/markets")
    page.keyboard.type("/eur")
    expect(page.locator(".markets tbody tr")).to_have_count(1)
    page.keyboard.press("Escape")
    page.keyboard.type("jo")
    expect(page.locator("h1")).to_contain_text("EUR/USD")


def test_long_names_and_small_prices_fit_a_laptop_and_a_phone(site, page):
    name, prices = "W" * 60, simulated(["W" * 60])
    site.office.cycle(prices.with_columns(prices["settle"] / 1e9), once=True)
    site.office.verify(name, prices["date"].max(), by="M" * 60, note="N" * 200)
    paths = ["", "markets", "list", "audit", f"price?market={name}&date=2024-06-12"]
    for path in [*paths, f"market?name={name}"]:
        page.goto(f"{site.url}/{path}")
        for width in (1280, 360):
            page.set_viewport_size({"width": width, "height": 740})
            assert page.evaluate("document.documentElement.scrollWidth") <= width, path
            assert page.evaluate(_SPILLED) == [], (path, width)
    assert "2024-06" in page.locator(".window tbody td").first.inner_text().split()


def test_the_mouse_is_asked_for_a_reason_and_can_say_no(site, page):
    row = row_of(page, site.item("exposure"))
    row.get_by_label("Right price").fill("99999")
    row.get_by_role("button", name="Correct").click()
    row.get_by_role("link", name="No", exact=True).click()
    expect(row.get_by_role("alert")).to_have_count(0)
    expect(row.get_by_label("Right price")).to_have_value("99999")

    row.get_by_label("Right price").clear()
    row.get_by_role("button", name="Defer").click()
    page.keyboard.type("no answer\n")
    expect(row).to_contain_text("“no answer”")
    assert site.trail() == [("ana", "deferred")]


def test_today_refreshes_itself_but_not_while_someone_types(site, page):
    first, second, *_ = site.office.items()
    note, asked = row_of(page, first).get_by_label("Note"), []
    page.on("request", lambda sent: sent.resource_type == "fetch" and asked.append(sent))
    note.fill("half a thought")
    site.office.check(second, by="ben")
    page.clock.run_for(2 * REFRESH_MS)
    page.keyboard.press("Escape")
    assert asked == []

    page.clock.run_for(REFRESH_MS)
    expect(row_of(page, second)).to_contain_text("by ben")
    expect(note).to_have_value("half a thought")
    expect(row_of(page, first)).to_be_focused()

    revoke_token(site.office.context, "ana", Signature("operator"))
    page.clock.run_for(REFRESH_MS)
    expect(page.get_by_label("Your token")).to_be_visible()


def test_a_price_that_a_refresh_brought_in_is_not_confirmed_unawares(site, page):
    item = site.item("exposure")
    row = row_of(page, item)
    revise(site, item, 123.5)
    page.clock.run_for(REFRESH_MS)
    expect(row).to_contain_text("123.5")
    row.get_by_role("button", name="Confirm").click()
    expect(row.get_by_role("alert")).to_contain_text(f"from {item['settle']:.12g} to 123.5")
    assert site.trail() == []
    row.get_by_role("button", name="Confirm").click()
    expect(row).to_contain_text("by ana")


def test_confirm_records_the_value_on_screen_or_nothing(site, page):
    item = site.item("exposure")
    row = row_of(page, item)
    revise(site, item, 123.5)
    page.clock.run_for(REFRESH_MS)
    expect(row.locator("[data-label=Price]")).to_contain_text("123.5")
    revise(site, item, item["settle"])
    for news in ("while you had the page open", f"changed this price to {item['settle']:.12g}"):
        row.get_by_role("button", name="Confirm").click()
        expect(row.get_by_role("alert")).to_contain_text(news)
    assert site.trail() == []


def test_the_key_after_a_refusal_never_confirms_the_refused_row(site, page):
    *done, revised, last = site.office.items()
    for item in done:
        site.office.check(item, by="ben")
    page.reload()
    revise(site, revised, 123.5)
    page.keyboard.type("jc")
    expect(row_of(page, revised).get_by_role("alert")).to_contain_text("123.5")
    expect(row_of(page, last)).to_be_focused()
    page.keyboard.type("cc")
    expect(row_of(page, last)).to_contain_text("by ana")
    page.keyboard.type("c")
    expect(row_of(page, revised).get_by_role("alert")).to_contain_text("123.5")
    assert site.trail().count(("ana", "confirmed")) == 1
    page.keyboard.type("jc")
    expect(row_of(page, revised)).to_contain_text("by ana")


def test_a_deferral_that_was_abandoned_does_not_swallow_a_typed_price(site, page):
    item = site.item("exposure")
    row, right = row_of(page, item), f"{item['settle'] * 1.001:.8g}"
    focus_on(page, item)
    page.keyboard.type("d")
    page.keyboard.press("Escape")
    page.keyboard.type(f"e{right}")
    page.keyboard.press("Shift+Tab")
    page.keyboard.type("from the bulletin\n")
    expect(row.locator(".outcome")).to_contain_text(f"to {right} by ana")
    assert site.trail() == [("ana", "corrected")]


def test_a_save_that_fails_on_the_network_stays_in_its_row(site, page):
    row = row_of(page, site.item("exposure"))
    row.get_by_label("Note").fill("matches")
    page.context.set_offline(True)
    row.get_by_role("button", name="Confirm").click()
    expect(row.get_by_role("alert")).to_contain_text("Not saved")
    page.clock.run_for(REFRESH_MS)
    expect(page.locator("#out-of-date")).to_be_visible()
    page.context.set_offline(False)
    page.clock.run_for(REFRESH_MS)
    expect(page.locator("#out-of-date")).to_have_count(0)
    expect(row.get_by_role("alert")).to_contain_text("Not saved")
    row.get_by_role("button", name="Confirm").click()
    expect(row).to_contain_text("by ana at 08:00: “matches”")
    expect(row.get_by_role("alert")).to_have_count(0)


def test_a_row_opens_to_its_evidence_and_one_key_takes_a_value(empty_site, browsers):
    office, names = empty_site.office, ["CRUDE", "BRENT", "GASOIL", "HEATOIL"]
    prices = simulated(names, 300, contracts=1, sectors=np.zeros(4, int), levels=np.full(4, 70.0))
    right = prices.filter(market="CRUDE", date=LAST_DATE)["settle"].item()
    office.load(changed(prices, round(right * 1.15, 2), market="CRUDE", date=LAST_DATE))
    office.load(prices.filter(market="CRUDE", date=LAST_DATE), source="broker")
    office.cycle(once=True)
    item, page = office.items()[0], browsers.log_in("ana")
    row = row_of(page, item)
    page.keyboard.type("jw")
    expect(row.locator(".evidence .room").last).to_be_attached()
    expect(row.locator(".values tr", has_text="broker")).to_contain_text(f"{right:.12g}")
    witness = row.locator(".witnesses tr:has(a)").first
    market = witness.get_by_role("link").inner_text().split()[0]
    before, after = prices.filter(market=market)["settle"][-2:]
    expect(witness).to_contain_text(f"{abs(after / before - 1):.1%}")
    page.clock.run_for(REFRESH_MS)

    field = row.get_by_label("Right price")
    page.keyboard.type("x")
    assert float(field.input_value()) == pytest.approx(item["expected"], abs=0.01)
    field.clear()
    row.locator(".values tr", has_text="broker").get_by_role("button").click()
    expect(field).to_have_value(f"{right:.12g}")
    field.clear()
    page.keyboard.press("Escape")
    page.keyboard.type("v")
    expect(field).to_have_value(f"{right:.12g}")
    page.keyboard.press("Escape")
    page.keyboard.type("w")
    expect(row.locator(".evidence")).to_have_count(0)

    page.keyboard.type("o")
    expect(page.locator("#spike").get_by_role("link")).to_have_text(re.compile(f"{LAST_DATE}$"))
    expect(page.locator("#next-check")).to_have_count(0)  # it would name the same price again
    page.locator("#spike").get_by_role("link").click()
    page.wait_for_load_state()
    page.keyboard.type("v")
    expect(page.get_by_label("Right price")).to_have_value(f"{right:.12g}")


def test_the_keys_take_from_the_evidence_or_say_that_there_is_nothing(site, page):
    row = row_of(page, site.item("exposure"))
    row.focus()
    page.keyboard.type("v")
    expect(page.get_by_role("status")).to_have_text("No other source has another value.")
    page.keyboard.type("w")
    expected = row.locator(".values tr", has_text="Expected").locator(".number").inner_text()
    page.keyboard.type("x")
    expect(row.get_by_label("Right price")).to_have_value(expected)

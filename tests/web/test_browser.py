import pytest
from playwright.sync_api import expect, sync_playwright

from settlewatch.service.tokens import revoke_token
from settlewatch.signatures import Signature
from tests.servers import require_program

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    program = require_program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def page(browser, site):
    """Logged in as ana. It must raise no error, break no policy and ask no other host."""
    page, faults = browser.new_page(), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
    page.on("request", lambda sent: sent.url.startswith(site.url) or faults.append(sent.url))
    page.goto(site.url)
    page.get_by_label("Your token").fill(site.token("ana"))
    page.get_by_role("button", name="Log in").click()
    expect(page.get_by_role("heading", name="Prices to verify")).to_be_visible()
    page.wait_for_load_state()
    yield page
    page.close()
    assert faults == []


def row_of(page, item):
    return page.locator(f"#item-{item['id']}")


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
    expect(row_of(page, third).get_by_role("alert")).to_contain_text("ben has checked")
    page.keyboard.type("je1,234\n")
    expect(row_of(page, fourth).get_by_role("alert")).to_contain_text("two ways")
    expect(row_of(page, fourth).get_by_label("Right price")).to_be_focused()
    assert site.trail() == [("ana", "deferred"), ("ana", "confirmed"), ("ben", "confirmed")]

    page.goto(f"{site.url}/markets")
    page.keyboard.type("/eur")
    expect(page.locator(".markets tbody tr")).to_have_count(1)
    page.keyboard.press("Escape")
    page.keyboard.type("jo")
    expect(page.locator("h1")).to_contain_text("EUR/USD")


def test_no_page_is_wider_than_a_phone(site, page):
    page.set_viewport_size({"width": 360, "height": 740})
    paths = [
        "",
        "markets",
        "market?name=COCOA",
        "price?market=COCOA&date=2024-06-12",
        "list",
        "audit",
    ]
    for path in paths:
        page.goto(f"{site.url}/{path}")
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, path


def test_the_mouse_is_asked_for_a_reason_and_can_say_no(site, page):
    row = row_of(page, site.item("exposure"))
    row.get_by_label("Right price").fill("99999")
    row.get_by_role("button", name="Correct").click()
    row.get_by_role("link", name="No", exact=True).click()
    expect(row.get_by_role("alert")).to_have_count(0)
    expect(row.get_by_label("Right price")).to_have_value("99999")

    row.get_by_role("button", name="Defer").click()
    page.keyboard.type("no answer\n")
    expect(row).to_contain_text("“no answer”")
    assert site.trail() == [("ana", "deferred")]


@pytest.fixture
def timed_page(page):
    """One whose time passes on request."""
    page.clock.install()
    page.reload()
    return page


def test_today_refreshes_itself_but_not_while_someone_types(site, timed_page):
    page, (first, second, *_) = timed_page, site.office.items()
    note, asked = row_of(page, first).get_by_label("Note"), []
    page.on("request", lambda sent: sent.resource_type == "fetch" and asked.append(sent))
    note.fill("half a thought")
    site.office.check(second, by="ben")
    page.clock.run_for(61_000)
    page.keyboard.press("Escape")
    assert asked == []

    page.clock.run_for(31_000)
    expect(row_of(page, second)).to_contain_text("by ben")
    expect(note).to_have_value("half a thought")
    expect(row_of(page, first)).to_be_focused()

    revoke_token(site.office.context, "ana", Signature("operator"))
    page.clock.run_for(31_000)
    expect(page.get_by_label("Your token")).to_be_visible()


def test_a_price_that_a_refresh_brought_in_is_not_confirmed_unawares(site, timed_page):
    page, item = timed_page, site.item("exposure")
    row = row_of(page, item)
    site.office.load(f"{item['market']},{item['contract']},{item['date']},123.5")
    page.clock.run_for(31_000)
    expect(row).to_contain_text("123.5")
    row.get_by_role("button", name="Confirm").click()
    expect(row.get_by_role("alert")).to_contain_text("changed this price to 123.5")
    assert site.trail() == []
    row.get_by_role("button", name="Confirm").click()
    expect(row).to_contain_text("by ana")

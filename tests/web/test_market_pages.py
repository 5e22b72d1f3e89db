"""In a real browser, a market's page explains its alerts and leads to the right price."""

from datetime import date, timedelta

import polars as pl
from playwright.sync_api import expect

from tests.desks import LAST_DATE, changed, simulated


def fallen(prices, since):
    """Every contract is 23% lower from this date on."""
    factor = pl.when(pl.col("date") >= since).then(0.77).otherwise(1)
    return prices.with_columns((pl.col("settle") * factor).round(4))


def test_a_spike_and_a_limit_are_explained(empty_site, browsers):
    empty_site.configure("markets: {ROUBLE: {residual_limit: 0.000001}}")
    prices = fallen(simulated(["ROUBLE"]), LAST_DATE)
    empty_site.office.cycle(prices, once=True)
    before, after = prices.filter(contract="2024-06")["settle"][-2:]
    page = browsers.log_in("ana")
    page.goto(f"{empty_site.url}/market?name=ROUBLE")
    spike = page.locator("#spike")
    expect(spike).to_contain_text(f"opened on {LAST_DATE}. It was opened by a fall of")
    expect(spike).to_contain_text(f"({1 - after / before:.1%}) on {LAST_DATE}, from {before:.12g}")
    expect(page.locator(".window tr", has_text="spike")).to_contain_text(
        f"−{before - after:.2f}"[:-1]
    )
    expect(page.locator("#limit")).to_contain_text("over its limit of 1.00e-06 daily moves")

    spike.get_by_role("link").click()
    page.get_by_role("button", name="Confirm").click()
    expect(page.get_by_role("status")).to_contain_text(f"2024-06 on {LAST_DATE} at {after:.12g}")
    page.goto(f"{empty_site.url}/market?name=ROUBLE")
    expect(spike).to_contain_text("That price is verified, so the move is real")


def test_a_spike_that_opened_before_the_window_still_names_its_move(empty_site, browsers):
    opened = LAST_DATE - timedelta(days=35)
    empty_site.configure("spikes: {close_ratio: 0.001}")
    empty_site.office.cycle(fallen(simulated(["ROUBLE"]), opened), once=True)
    page = browsers.log_in("ana")
    page.goto(f"{empty_site.url}/market?name=ROUBLE")
    expect(page.locator("#spike")).to_contain_text(f"opened on {opened}, before the prices shown")
    expect(page.locator("#spike").get_by_role("link")).to_have_text(f"2024-06 on {opened}")


def test_open_a_price_goes_to_the_contract_shown_and_reaches_a_missing_one(empty_site, browsers):
    last, gap = date(2024, 3, 27), date(2024, 3, 25)
    prices = simulated(["BOND"], last_date=last, contracts=3).remove(date=gap, contract="2024-09")
    prices = prices.remove(pl.col("date") < date(2024, 3, 5), pl.col("contract") > "2024-03")
    is_last = pl.col("date") == last
    empty_site.office.load(prices.filter(is_last), preliminary=True)
    empty_site.office.cycle(prices.filter(~is_last), once=True)
    page = browsers.log_in("ana")
    market = f"{empty_site.url}/market?name=BOND"
    page.goto(market)
    expect(page.locator(".window tr", has_text="preliminary")).to_contain_text(str(last))
    expect(page.locator(".window tr", has_text="roll")).to_contain_text("2024-03-05")
    assert prices.filter(date=date(2024, 3, 12))["contract"].min() == "2024-03"
    expect(page.locator(".window tr", has_text="2024-03-12")).to_contain_text("2024-06")

    page.get_by_label("Trade date", exact=True).fill("2024-03-12")
    page.get_by_role("button", name="Open a price").click()
    expect(page.locator("h1")).to_contain_text("BOND 2024-06 on Tuesday 12 March")
    page.goto(market)
    page.get_by_label("Trade date", exact=True).fill(str(gap))
    page.get_by_role("button", name="Open a price").click()
    page.get_by_role("link", name="2024-09 missing").click()
    expect(page.locator("#price .big")).to_have_text("missing")


def test_markets_keeps_stopped_ones_down_and_counts_what_the_search_finds(empty_site, browsers):
    empty_site.configure(
        "positions: {OLD: 1000000, GOLD: 1, OATS: 1}\npoint_values: {OLD: 1, GOLD: 1, OATS: 1}\n"
        "plan: {budget: 0}"
    )
    live = changed(
        simulated(["GOLD", "OATS"]), pl.col("settle") * 10, market="GOLD", date=LAST_DATE
    )
    empty_site.office.cycle(pl.concat([simulated(["OLD"], last_date=date(2024, 3, 1)), live]))
    page = browsers.log_in("ana")
    page.goto(f"{empty_site.url}/markets")
    expect(page.locator(".markets tbody th a").last).to_have_text("OLD")
    page.keyboard.type("/ld")
    expect(page.get_by_label("Filters").get_by_role("link").first).to_have_text("All 2")

    page.get_by_role("link", name="GOLD").click()
    expect(page.get_by_role("heading", name="beyond the budget")).to_be_visible()
    expect(page.get_by_role("heading", name="On the list")).to_have_count(0)

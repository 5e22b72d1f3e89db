import codecs
import csv
import io
from dataclasses import replace
from datetime import date

import numpy as np
import polars as pl
import pytest

from settlewatch.portfolio.reading import current_watchlist
from settlewatch.wording import figure_text
from tests.desks import LAST_DATE, changed, simulated
from tests.web.sites import MARKETS, soup, submit, text_of


def form_of(item):
    return f"#item-{item['id']} form"


def names_on(page):
    return [link.get_text() for link in soup(page).select(".markets tbody th a")]


def test_the_list_can_be_cleared_without_javascript(site):
    ana = site.person()
    page, (suspect, deferred, *others) = ana.get("/"), site.office.items()
    right = round(suspect["settle"] / 10, 6)
    asked = submit(ana, page, form_of(suspect), action="correct", price=str(right), note="typo")
    assert ("far from" in text_of(asked, "#problem"), site.trail()) == (True, [])
    page = submit(ana, asked, "#problem form")
    assert text_of(page, "#notice").startswith("Corrected COCOA")
    assert f"to {right:.12g} by ana at 08:00: “typo”" in text_of(page, ".outcome")
    assert text_of(ana.get("/"), "#notice") == ""

    assert submit(ana, page, form_of(deferred), action="defer").status_code == 422
    page = submit(ana, page, form_of(deferred), action="defer", note="no answer")
    promised = text_of(page, "#once-done")
    for item in others:
        page = submit(ana, page, form_of(item), action="confirm")
    assert text_of(page, "#residual") == promised
    assert "Signed off by ana" in submit(ana, page, "#sign-off form").text


def test_a_gross_fault_that_arrives_after_the_list_is_done_is_named_at_the_top(site):
    office = site.office
    for item in office.items():
        office.check(item)
    gold = office.exposure("GOLD")
    office.cycle(f"GOLD,{gold['contract']},2024-06-13,{office.prices('GOLD')[-1]['settle'] * 100}")
    banner = text_of(site.person().get("/"), ".banner.bad")
    assert f"not on the list: GOLD {gold['contract']} on 2024-06-13" in banner and "100" in banner


def test_a_double_click_records_once_and_a_colleague_is_told(site):
    ana, ben, form = site.person(), site.person("ben"), form_of(site.item("exposure"))
    her_page, his_page = ana.get("/"), ben.get("/")
    assert [submit(ana, her_page, form, action="confirm").status_code for _ in "12"] == [200, 200]
    late = submit(ben, his_page, form, action="confirm")
    assert (late.status_code, "ana confirmed" in text_of(late, "#problem")) == (409, True)
    assert site.trail() == [("ana", "confirmed")]


def test_a_price_that_changed_after_the_page_was_loaded_is_not_confirmed(site):
    ana, item = site.person(), site.item("exposure")
    page = ana.get("/")
    site.office.load(f"{item['market']},{item['contract']},{item['date']},123.5")
    answer = submit(ana, page, form_of(item), action="confirm")
    assert "changed this price to 123.5" in text_of(answer, "#problem")
    assert (answer.status_code, site.trail()) == (409, [])


def test_bad_forms_and_addresses_record_nothing_and_say_why(site):
    ana, form = site.person(), form_of(site.item("exposure"))
    page = ana.get("/")
    faults = [
        {"action": "confirm", "price": "5"}, {"action": "correct"}, {"action": "erase"},
        {"action": "correct", "price": "1,234"}, {"action": "confirm", "seen": "nan"},
        {"action": "confirm", "note": "x" * 2001}, {"action": "confirm", "item": "9" * 30},
        {"action": "confirm", "date": "soon"}, {"action": "confirm", "market": "\0"},
    ]  # fmt: skip
    answers = [submit(ana, page, form, **fault) for fault in faults]
    addresses = [
        "/market", "/market?name=GLOD", "/market?name=GOLD&span=2", "/markets?status=fine",
        "/markets?sort=x", "/markets?page=0", "/price?market=GOLD&date=0001-01-01", "/nothing",
        "/price?market=GOLD&date=2024-06-12&contract=x", "/list?date=x", "/static/nothing",
    ]  # fmt: skip
    for answer in answers + [ana.get(address) for address in addresses]:
        assert 400 <= answer.status_code < 500 and text_of(answer, "#problem"), answer.url
    assert site.trail() == []


def test_a_proposal_is_approved_by_a_colleague_and_undone_by_a_new_entry(site):
    site.configure("checks: {second_approval: true, far_moves: 1000000000}")
    ana, ben, item = site.person(), site.person("ben"), site.item("exposure")
    page = submit(ana, ana.get("/"), form_of(item), action="correct", price="1 234,5")
    assert "to 1234.5" in text_of(page, "[id^=proposal]")
    assert not soup(page).select("[value=approve]")
    page = submit(ben, ben.get("/"), "[id^=proposal] form", action="approve")
    price = ben.get(soup(page).select_one(".outcome a")["href"])
    assert text_of(price, ".big") == "1234.5"
    price = submit(ben, price, "[id^=check] form", action="withdraw")
    assert float(text_of(price, ".big")) == item["settle"]
    assert site.trail() == [("ana", "proposed"), ("ben", "approved"), ("ben", "withdrawn")]


def test_markets_sort_search_and_page_with_unknown_last(empty_site):
    held = {f"M{number:06d}": number for number in range(1, 58)}
    empty_site.configure(f"positions: {held}\npoint_values: {dict.fromkeys(held, 10)}")
    empty_site.office.assess(simulated(60, 25))
    ana = empty_site.person()
    known = [row["series"] for row in empty_site.office.exposures()][:57]
    unknown = ["M000000", "M000058", "M000059"]
    for order, wanted in (("desc", known), ("asc", known[::-1])):
        first, second = (ana.get(f"/markets?order={order}&page={page}") for page in (1, 2))
        assert names_on(first) + names_on(second) == wanted + unknown
    assert text_of(second, "[colspan] .unknown") == "unknown: no position"
    assert names_on(ana.get("/markets?status=left-out")) == unknown
    assert names_on(ana.get("/markets?q=m00005&sort=name&order=asc"))[0] == "M000050"
    assert "3 markets are not in these totals" in text_of(ana.get("/"), ".summary")


def test_a_market_page_marks_prices_and_agrees_with_the_stored_figures(site):
    site.office.verify("COCOA", date(2024, 6, 11))
    page, figures = site.person().get("/market?name=cocoa"), site.office.exposure("COCOA")
    marks = {kind: text_of(page, f".point.{kind}")[:10] for kind in ("verified", "suspect")}
    assert marks == {"verified": "2024-06-11", "suspect": "2024-06-12"}
    assert text_of(page, "#residual") == figure_text(figures["residual_exposure"])
    assert text_of(page, ".window tr:has(.tag.info)").startswith("2024-06-12")
    best = text_of(page, f".window tr:-soup-contains('{figures['best_date']}')")
    site.office.verify("COCOA", figures["best_date"], figures["best_contract"])
    left = site.office.exposure("COCOA")["residual_exposure"]
    cut = 1 - left / figures["residual_exposure"]
    assert best.endswith(f"{figure_text(left)} {cut:.1%}")


def test_markets_without_figures_and_followed_contracts_have_pages(empty_site):
    empty_site.configure("markets: {CURVE: {follow: all}}")
    parts = [
        changed(simulated(["FLAT"]), 5.0, market="FLAT"),
        simulated(["SHORT"], 3),
        simulated(["STOPPED"], last_date=date(2024, 3, 1)),
        simulated(["CURVE"]),
        simulated(["PLAIN"], contracts=1).with_columns(contract=pl.lit(None, pl.String)),
    ]
    empty_site.office.cycle(pl.concat(parts), once=True)
    ana = empty_site.person()
    names = names_on(ana.get("/markets")) + names_on(ana.get("/markets?status=retired"))
    assert {"FLAT", "SHORT", "STOPPED", "PLAIN", "CURVE 2024-09", "CURVE 2024-03"} <= set(names)
    for name in names:
        page = ana.get("/market", params={"name": name, "span": "all"})
        assert text_of(page, "h1").startswith(name) and "nan" not in str(soup(page).select("svg"))
        assert ana.get(soup(page).select_one(".window a")["href"]).status_code == 200


@pytest.mark.parametrize("path", ["/", "/markets", "/list", "/audit?from=2030-01-01&to="])
def test_an_empty_store_says_so(empty_site, path):
    empty_site.office.cycle()
    assert text_of(empty_site.person().get(path), ".empty h2").startswith("No ")


def test_names_and_notes_stay_text(empty_site):
    name, note = '=1+<b x="y">&/é', "@SUM(A1)</td><script>alert(1)</script>"
    empty_site.office.cycle(simulated([name]), once=True)
    ana = empty_site.person("<i>ana</i>")
    today = submit(ana, ana.get("/"), ".item form", action="confirm", note=note)
    market = ana.get(soup(today).select_one("[data-opens]")["href"])
    price = ana.get(soup(today).select_one(".outcome a")["href"])
    for page in (today, market, price, ana.get("/markets"), ana.get("/audit"), ana.get("/list")):
        assert name in soup(page).get_text() and not soup(page).select("b[x], i, body script")
        assert "default-src 'none'" in page.headers["content-security-policy"]
    for listing in ("audit", "plan"):
        row = next(csv.DictReader(io.StringIO(ana.get(f"/api/v1/{listing}?format=csv").text)))
        assert (row["market"], row["note"]) == (f"'{name}", f"'{note}")


def test_the_watchlist_that_pages_share_equals_a_fresh_one_after_any_change(site):
    office, generator = site.office, np.random.default_rng(4)
    for step in range(24):
        before, market = current_watchlist(office.context), generator.choice(MARKETS)
        day = np.busday_offset(LAST_DATE, -generator.integers(5)).item()
        if step % 4 == 0:
            office.verify(market, day)
        elif step % 4 == 1:
            office.verify(market, day, price=float(step), insists=True)
        elif step % 4 == 2:
            office.load(f"{market if step % 8 == 2 else f'NEW{step}'},2024-09,2024-06-13,{step}")
        else:
            office.assess()
        kept, fresh = current_watchlist(office.context), current_watchlist(replace(office.context))
        np.testing.assert_equal(kept.figures.by_name(), fresh.figures.by_name())
        assert (kept.names, kept.totals) == (fresh.names, fresh.totals)
        assert (kept.series_names is before.series_names) == (len(kept) == len(before))


def test_today_names_what_is_broken(site):
    (site.office.folder / "held.csv").write_text("market,position\nGOLD,many\n")
    site.configure("positions: held.csv\nsources: [{name: vendor, folder: nowhere}]")
    site.office.wait(days=6)
    site.office.cycle()
    page = site.person().get("/")
    assert "held.csv" in text_of(page, ".banner.bad")
    assert "nowhere" in text_of(page, "#sources")
    assert (text_of(page, ".verdict"), text_of(page, "#residual")) == (
        "6 of 6 markets late",
        "unknown",
    )


def test_a_missing_settle_beyond_the_budget_can_be_supplied(empty_site):
    empty_site.configure("plan: {budget: 0}")
    prices = simulated(["GOLD"], contracts=3)
    gap = {"date": date(2024, 6, 10), "contract": "2024-06"}
    lost = prices.filter(**gap)["settle"].item()
    empty_site.office.cycle(prices.remove(**gap), once=True)
    ana = empty_site.person()
    page = ana.get(soup(ana.get("/")).select_one("footer a")["href"])
    page = submit(ana, page, "form:has([name=seen][value=missing])", action="correct", price=lost)
    assert f"from none to {lost:.12g}" in text_of(page, "#notice")


def test_a_broken_store_is_a_503_that_does_not_say_where_it_is(empty_site):
    ana = empty_site.script()
    with empty_site.office.context.store.write() as connection:
        connection.exec_driver_sql("DROP TABLE tokens")
    for answer in (ana.get("/"), ana.get("/api/v1/plan")):
        assert (answer.status_code, "settlewatch.db" in answer.text) == (503, False)


@pytest.mark.parametrize("is_deferred", [False, True])
def test_a_revised_item_can_be_confirmed_before_the_next_cycle(site, is_deferred):
    ana, item = site.person(), site.item("exposure")
    row = f"#item-{item['id']}"
    if is_deferred:
        submit(ana, ana.get("/"), form_of(item), action="defer", note="asked the vendor")
    site.office.load(f"{item['market']},{item['contract']},{item['date']},123.5")
    for path in ("/list", f"/market?name={item['market']}", "/"):
        page = ana.get(path)
        assert float(text_of(page, f"{row} [data-label=Price]")) == 123.5
        assert f"listed at {item['settle']:.12g}" in text_of(page, row)
    page = submit(ana, page, form_of(item), action="confirm")
    assert text_of(page, f"{row} .outcome").startswith("confirmed by ana")
    assert float(text_of(page, f"{row} [data-label=Price]")) == 123.5


def test_the_page_of_a_suspect_price_says_why_until_it_is_checked(site):
    ana, item = site.person(), site.item("suspect")
    page = ana.get("/price", params={key: item[key] for key in ("market", "contract", "date")})
    assert text_of(page, ".banner") == item["detail"]
    assert not soup(submit(ana, page, "#price form", action="confirm")).select(".banner")


def test_exports_tell_excel_that_they_are_utf_8(site):
    ana = site.person()
    site.office.check(site.item("exposure"), note="café")
    for path in ("/", "/list", "/audit"):
        address = soup(ana.get(path)).find("a", string="CSV")["href"]
        plain = ana.get(address.replace("csv-excel", "csv")).content
        assert "café".encode() in plain and ana.get(address).content == codecs.BOM_UTF8 + plain


def test_every_kind_of_price_has_a_page_with_its_evidence(site):
    site.office.load("NEW,,2024-06-12,5")
    ana, first = site.person(), site.office.prices("GOLD")[0]
    for query in (first, {"market": "NEW", "date": LAST_DATE}, first | {"date": "2024-02-01"}):
        page = ana.get("/price", params={key: query[key] for key in ("market", "date")})
        assert text_of(page, ".evidence") and "nan" not in str(soup(page).select(".evidence"))
    assert text_of(page, ".evidence .values").split()[2] != "unknown"


def test_the_rouble_and_the_schatz_of_february_2022(shared, empty_site):
    prices = pl.read_csv(shared / "data/futures/prices.csv", infer_schema=False)
    is_wanted = pl.col("market").is_in(["RUR", "SHATZ"]) & (pl.col("date") > "2021-08")
    empty_site.office.assess(prices.filter(is_wanted))
    ana = empty_site.person()
    assert "(22.7%) on 2022-02-28" in text_of(ana.get("/market?name=RUR"), "#spike")
    page = ana.get("/market?name=SHATZ")
    shown = text_of(page, ".window tr:-soup-contains('2022-02-11') .strong")
    assert shown == text_of(ana.get("/price?market=SHATZ&date=2022-02-11"), ".big") == "111.145"


def test_a_price_that_shares_a_listed_fault_is_marked_on_its_own_pages(empty_site):
    prices = simulated(["GOLD"], contracts=3)
    empty_site.office.cycle(changed(prices, -pl.col("settle"), date=LAST_DATE), once=True)
    ana, query = empty_site.person(), {"market": "GOLD", "date": LAST_DATE}
    for contract in prices.filter(date=LAST_DATE)["contract"]:
        assert "in doubt" in text_of(ana.get("/price", params=query | {"contract": contract}), "dt")


def test_witnesses_move_over_the_same_days_as_a_price_that_follows_a_pause(empty_site):
    start, prices = date(2024, 6, 4), simulated(["GOLD"], contracts=2)
    own, other = prices.filter(date=LAST_DATE).sort("contract")["contract"]
    is_between = pl.col("date").is_between(start, LAST_DATE, closed="none")
    empty_site.office.cycle(prices.remove(is_between, contract=own), once=True)
    query = {"market": "GOLD", "date": LAST_DATE, "contract": own}
    page = empty_site.person().get("/price", params=query)
    assert text_of(page, ".witnesses thead") == f"Move from {start} to {LAST_DATE}"
    first, last = (prices.filter(contract=other, date=on)["settle"][0] for on in (start, LAST_DATE))
    shown = text_of(page, ".witnesses tr:has(a) .number").replace("−", "-")
    assert float(shown) == pytest.approx(last - first)


def test_a_small_fall_is_not_shown_as_a_rise(empty_site):
    empty_site.office.assess("RATE,,2024-06-11,99.5\nRATE,,2024-06-12,99.47")
    page = empty_site.person().get("/price?market=RATE&date=2024-06-12")
    assert text_of(page, ".witnesses .strong") == "This price −0.03 −0.03%"


def test_a_stale_price_is_given_no_chance_of_error_that_nothing_has_weighed(empty_site):
    prices = simulated(["OATS"], contracts=1)
    repeated = prices.filter(date=date(2024, 6, 6))["settle"].item()
    stale = pl.when(pl.col("date") > date(2024, 6, 6)).then(repeated).otherwise("settle")
    empty_site.office.cycle(prices.with_columns(settle=stale), once=True)
    ana = empty_site.person()
    row = soup(ana.get("/")).select_one(".item.suspect")
    assert "stale" in row.text and "Chance" not in row.text
    assert "Chance" not in text_of(ana.get(row.select_one("[data-explains]")["href"]), ".values")

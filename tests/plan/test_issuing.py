"""The daily list as the day goes by."""

from collections import Counter
from datetime import UTC, date, datetime, timedelta

import numpy as np
import polars as pl
import pytest

from settlewatch.checks.decisions import defer
from settlewatch.checks.deliveries import decide_on_delivery
from settlewatch.checks.signing import sign_off
from settlewatch.portfolio.reading import current_watchlist
from settlewatch.reports.daylist import read_list, recent_list_days
from settlewatch.reports.overview import read_overview
from settlewatch.reports.prices import price_rows
from settlewatch.signatures import Signature
from settlewatch.store.plans import find_plan
from settlewatch.store.suspects import flagged_now
from tests.desks import LAST_DATE, changed, simulated

NEXT_DATE = LAST_DATE + timedelta(days=1)


def tenfold(prices, markets, day=LAST_DATE, front="2024-06"):
    is_wrong = pl.col("market").is_in(markets) & (pl.col("date") == day)
    is_wrong &= pl.col("contract") == front
    return prices.with_columns(settle=pl.col("settle") * pl.when(is_wrong).then(10).otherwise(1))


def calm(office, more=""):
    """Only gross faults are flagged, so that a test knows every suspect."""
    office.configure(f"plan: {{flag_rate: 1e-9, {more}}}")


def key(item):
    return item["market"], item["contract"], item["date"]


def flagged(office, moment=None):
    if moment:
        rows = price_rows(office.context, as_of=moment)
        return {row["market"] for row in rows if row["state"] == "suspect"}
    with office.context.store.read() as connection:
        return {price.market for price in flagged_now(connection)}


def with_reason(office, reason):
    return [item for item in office.items() if item["reason"] == reason]


def test_the_list_spends_the_budget_and_keeps_its_promise(office):
    office.configure("plan: {flag_rate: 1e-9}\nattack: {evidence: false}")
    office.cycle(simulated(40, contracts=1))
    assert Counter(item["reason"] for item in office.items()) == {
        "unusual": 7,
        "exposure": 2,
        "spot": 1,
    }
    assert [item["rank"] for item in office.items()] == list(range(1, 11))
    before, promised = (
        current_watchlist(office.context).totals,
        read_overview(office.context).once_done,
    )
    for item in office.items():
        office.check(item)
    left = current_watchlist(office.context).totals.residual_exposure
    assert abs(left - promised) < 1e-9
    assert abs(before.exposure - left - sum(item["removes"] for item in office.items())) < 1e-9
    office.cycle(once=True)
    assert [item["state"] for item in office.items()] == ["confirmed"] * 10


def test_rows_keep_their_numbers_while_prices_arrive_and_an_analyst_works(office):
    calm(office)
    regions = {name: [f"{name}{n}" for n in range(6)] for name in ("SEOUL", "FRANKFURT", "CHICAGO")}
    prices = simulated([m for markets in regions.values() for m in markets], last_date=NEXT_DATE)
    prices = tenfold(prices, ["SEOUL1", "CHICAGO2"], NEXT_DATE)
    office.now = datetime(2024, 6, 13, 7, tzinfo=UTC)
    office.cycle(prices.filter(pl.col("date") < NEXT_DATE))
    morning = office.items()
    office.check(morning[7])
    defer(office.context, morning[0]["id"], Signature("ana", "waiting for the broker"))
    numbers = {item["id"]: item["rank"] for item in morning}

    for region, hour in zip(regions, (8, 17, 21), strict=True):
        office.now = datetime(2024, 6, 13, hour, tzinfo=UTC)
        office.cycle(prices.filter(pl.col("market").is_in(regions[region]), date=NEXT_DATE))
        for item in office.items():
            assert item["rank"] == numbers.setdefault(item["id"], len(numbers) + 1)

    assert [item["market"] for item in office.items()[:2]] == ["CHICAGO2", "SEOUL1"]
    assert Counter(i["state"] for i in office.items()) == {"open": 8, "confirmed": 1, "deferred": 1}
    assert key(office.items()[-1]) == key(morning[-1])


def test_suspects_beyond_the_budget_are_counted_and_exposure_keeps_its_share(office):
    calm(office)
    office.cycle(tenfold(simulated(30), [f"M{number:06d}" for number in range(12)]))
    found = read_list(office.context)
    assert Counter(item["reason"] for item in found.items)["exposure"] == 2
    faulty = [item["market"] for item in found.items + found.overflow if item["fault"]]
    assert len(faulty) == 12 and set(faulty) == flagged(office)
    assert found.overflow_count == len(found.overflow) > 0


def test_a_fault_across_a_feed_is_one_item_until_all_its_prices_are_settled(office):
    calm(office)
    prices = simulated(6, contracts=1)
    office.cycle(changed(prices, pl.col("settle") * 100, date=LAST_DATE))
    for left in range(6, 0, -1):
        waiting = [item for item in with_reason(office, "suspect") if item["state"] == "open"]
        assert len(flagged(office)) == left and len(waiting) == (1 if left > 2 else left)
        right = prices.filter(market=waiting[0]["market"], date=LAST_DATE)["settle"].item()
        office.check(waiting[0], price=right, insists=True)
        office.cycle()
    assert flagged(office) == set()


def test_markets_in_a_feeds_wrong_unit_get_no_check_but_that_one(second_office):
    office, wrong = second_office, list("ABCD")
    prices, ones = simulated(list("ABCDEF"), contracts=1), dict.fromkeys("ABCDEF", 1)
    office.configure(f"plan: {{flag_rate: 1e-9}}\npositions: {ones}\npoint_values: {ones}")
    office.cycle(tenfold(prices, wrong))
    own = [item["reason"] for item in office.items() if item["market"] in wrong]
    assert own == ["suspect"] and len(office.items()) == 10


def test_an_old_suspect_with_little_money_ranks_between_likely_errors_and_long_shots(second_office):
    office, names = second_office, list("ABCDEFGHIJKL")
    calm(office)
    prices = simulated(names, 300, contracts=1, sectors=np.zeros(12, int))
    gap = pl.col("date").is_between(date(2024, 5, 28), date(2024, 6, 4))
    error = 6 * prices.filter(market="C")["settle"].diff().abs().mean()
    prices = changed(prices, pl.col("settle") + error, market="C", date=LAST_DATE)
    office.cycle(prices.remove(gap, market="A"))
    first, second, third = ((item["market"], item["reason"]) for item in office.items()[:3])
    assert (first, second, third[1]) == (("C", "unusual"), ("A", "suspect"), "unusual")


def test_confirming_one_contract_of_a_curve_that_leapt_settles_the_others(second_office):
    office = second_office
    office.configure("market_defaults: {follow: all}")
    prices = simulated(3, contracts=3)
    office.cycle(changed(prices, pl.col("settle") * 1.25, market="M000001", date=LAST_DATE))
    (item,) = [each for each in with_reason(office, "suspect") if each["market"] == "M000001"]
    assert item["stake"] > item["mark_error"] and "the sum over 3 held prices" in item["detail"]
    office.check(item)
    for days in (0, 1):
        office.wait(days=days)
        office.cycle()
        doubted = [i for i in read_list(office.context).open_items if i["chance_wrong"] is not None]
        assert ("M000001", LAST_DATE) not in [(each["market"], each["date"]) for each in doubted]


def test_flags_are_kept_with_their_times_even_on_a_day_off(office):
    calm(office)
    prices = simulated(5)
    office.cycle(prices)
    saturday = office.now = datetime(2024, 6, 15, 3, tzinfo=UTC)
    office.cycle(tenfold(prices, ["M000002"]).filter(market="M000002", date=LAST_DATE))
    office.wait(hours=2)
    office.verify("M000002", LAST_DATE, "2024-06")
    office.cycle()
    seen = [flagged(office, saturday + timedelta(hours=hours)) for hours in (-1, 0, 1, 2)]
    assert seen == [set(), {"M000002"}, {"M000002"}, set()] and flagged(office) == set()


def test_a_wrong_curve_is_found_through_related_markets_and_priced_at_its_mark(second_office):
    office, names = second_office, list("ABCDEFGH")
    prices = simulated(names, 300, sectors=np.zeros(8, int), levels=np.full(8, 100.0))
    office.configure(
        f"positions: {dict.fromkeys(names, 3)}\npoint_values: {dict.fromkeys(names, 50)}"
    )
    own = prices.filter(market="C", contract="2024-06")["settle"]
    error = 10 * own.diff().abs().mean()
    office.cycle(changed(prices, pl.col("settle") + error, market="C", date=LAST_DATE))
    item = office.items()[0]
    assert key(item) == ("C", "2024-06", LAST_DATE) and item["chance_wrong"] > 0.1
    assert item["expected"] == pytest.approx(own[-1], abs=error / 3)
    assert item["stake"] == pytest.approx(150 * abs(item["settle"] - item["expected"]))
    assert item["mark_error"] == item["stake"]
    assert set(item["witnesses"]) & set(names) and item["witnesses"][0] in item["detail"]


@pytest.mark.parametrize(
    "held, absent",
    [
        ("{'2024-09': 1}", (pl.col("contract") == "2024-09") & (pl.col("date") == LAST_DATE)),
        ("{'2024-09': 1}", pl.col("contract") == "2024-09"),
        ("1", pl.col("date") > date(2024, 6, 7)),
    ],
)
def test_a_held_contract_with_no_price_leads_until_it_is_answered(second_office, held, absent):
    office = second_office
    office.configure(f"positions: {{A: {held}, B: 900}}\npoint_values: {{A: 1, B: 1}}")
    office.cycle(tenfold(simulated(list("ABCD")), ["B"]).remove(absent, market="A"))
    first, second = office.items()[:2]
    assert (first["market"], first["date"], first["fault"]) == ("A", LAST_DATE, "missing")
    assert (first["settle"], first["stake"], second["fault"]) == (None, None, "factor")
    office.check(first)
    office.cycle()
    assert flagged(office) == {"B"}


def test_untouched_items_that_the_reference_settles_give_way(office):
    office.configure("sources: [{name: exchange, folder: exchange, verifies: true}]")
    prices = simulated(30, contracts=1)
    office.cycle(prices)
    done, *rest = office.items()
    office.check(done)
    covered = {item["market"] for item in (done, *rest[::2])}
    office.load(prices.filter(pl.col("market").is_in(covered)), "exchange")
    office.cycle()
    after = office.items()
    assert [item["id"] for item in after if item["market"] in covered] == [done["id"]]
    assert {i["id"] for i in rest if i["market"] not in covered} < {i["id"] for i in after}
    assert len(after) == 10 and len(with_reason(office, "spot")) == 1


def test_only_a_suspect_reopens_a_finished_list(second_office):
    office = second_office
    calm(office, "budget: 60")
    office.cycle(simulated(1))
    for item in office.items():
        office.check(item)
    sign_off(office.context, None, Signature("ana"))
    office.cycle(simulated(["NEW"], seed=3))
    assert read_list(office.context).signed_by == "ana"
    office.cycle(tenfold(simulated(["WRONG"], seed=4), ["WRONG"]))
    assert [item["market"] for item in read_list(office.context).open_items] == ["WRONG"]


def test_no_list_is_issued_on_the_desks_holidays(second_office):
    office, seen = second_office, []
    office.configure("plan: {holidays: [2024-06-14, 2024-06-17]}")
    office.cycle(simulated(3))
    for day in (14, 17, 18):
        office.now = datetime(2024, 6, day, 9, tzinfo=UTC)
        office.cycle()
        seen.append(read_list(office.context).day.day)
    assert seen == [13, 13, 18]


@pytest.mark.parametrize("days", [364, -364])
def test_one_cycle_with_a_wrong_clock_blocks_no_list(office, days):
    calm(office)
    office.cycle(simulated(12))
    office.check(office.items()[0])
    before = [(key(item), item["state"]) for item in office.items()]
    for step in (days, -days):
        office.wait(days=step)
        office.cycle()
    after = [(key(item), item["state"]) for item in office.items()]
    assert read_list(office.context).day == date(2024, 6, 13)
    assert (after[0], after[-1], len(after)) == (before[0], before[-1], 10)
    office.wait(days=1)
    office.cycle()
    assert recent_list_days(office.context) == [date(2024, 6, 14), date(2024, 6, 13)]


def test_a_suspect_that_the_vendor_puts_right_leaves_the_list(office):
    calm(office)
    prices = simulated(5)
    office.cycle(tenfold(prices, ["M000002"]))
    assert [item["fault"] for item in with_reason(office, "suspect")] == ["factor"]
    office.cycle(prices)
    assert "factor" not in [item["fault"] for item in office.items()]
    assert len(office.items()) == 10


def test_rejecting_the_only_delivery_leaves_just_the_work_that_was_done(office):
    calm(office)
    office.cycle(tenfold(simulated(5), ["M000002"]))
    done = office.items()[3]
    office.check(done)
    decide_on_delivery(office.context, 1, "reject", Signature("ana", "the wrong file"))
    office.cycle()
    assert [item["id"] for item in office.items()] == [done["id"]] and flagged(office) == set()


def test_an_open_item_shows_the_value_now_in_force(office):
    calm(office)
    office.cycle(simulated(5))
    item = office.items()[0]
    office.cycle(f"{item['market']},{item['contract']},{item['date']},{item['settle'] * 10}")
    now = next(each for each in office.items() if each["id"] == item["id"])
    assert (now["settle"], now["reason"]) == (item["settle"] * 10, "suspect")


def test_a_third_value_after_a_correction_comes_back_as_a_conflict(office):
    calm(office)
    office.cycle(simulated(5))
    item = office.items()[0]
    office.check(item, price=item["settle"] * 1.0001)
    office.cycle(f"{item['market']},{item['contract']},{item['date']},{item['settle'] * 1.01}")
    (conflict,) = [each for each in office.items() if each["fault"] == "conflict"]
    assert (key(conflict), conflict["state"]) == (key(item), "open")
    office.check(conflict)
    office.wait(days=1)
    office.cycle()
    assert key(item) not in map(key, office.items())


def test_unfinished_items_carry_over_and_confirmed_ones_do_not_return(office):
    calm(office)
    office.cycle(tenfold(simulated(12), ["M000001", "M000002"]))
    first, (real, waiting) = office.now.date(), with_reason(office, "suspect")
    draws = [key(item) for item in with_reason(office, "spot")]
    office.check(real)
    office.wait(days=1)
    office.cycle()
    assert [(key(i), i["first_listed"]) for i in with_reason(office, "suspect")] == [
        (key(waiting), first)
    ]
    assert [key(item) for item in with_reason(office, "spot")] == draws
    assert {item["state"] for item in office.items(first)} <= {"confirmed", "carried", "lapsed"}


def test_a_list_is_issued_at_its_hour_on_working_days(office):
    office.cycle(simulated(3))
    seen = []
    for day, hour in ((14, 6), (14, 7), (15, 12), (17, 6), (17, 9)):
        office.now = datetime(2024, 6, day, hour, tzinfo=UTC)
        office.cycle()
        seen.append(read_list(office.context).day.day)
    assert seen == [13, 14, 14, 14, 17]


def test_a_list_issued_early_is_rebuilt_at_the_hour_with_what_came_since(office):
    prices = simulated(12)
    office.now = datetime(2024, 6, 13, 3, tzinfo=UTC)
    office.cycle(prices.filter(pl.col("date") < LAST_DATE))
    office.check(office.items()[0])
    office.cycle(prices)
    assert LAST_DATE not in [item["date"] for item in with_reason(office, "exposure")]
    office.wait(hours=4)
    office.cycle()
    assert read_list(office.context).day == date(2024, 6, 13)
    assert LAST_DATE in [item["date"] for item in with_reason(office, "exposure")]


def test_one_cycle_with_new_prices_rebuilds_only_the_untouched_items(office):
    prices = simulated(12)
    office.cycle(prices.filter(pl.col("date") < LAST_DATE), once=True)
    done = office.items()[3]
    office.check(done)
    office.cycle(prices, once=True)
    assert len(office.items()) == 10
    assert done["id"] in [item["id"] for item in office.items()]
    assert LAST_DATE in [item["date"] for item in with_reason(office, "exposure")]


def test_loading_prices_does_not_redraw_the_spot_checks(office):
    calm(office, "spot_share: 0.2")
    office.cycle(simulated(12), once=True)
    drawn = with_reason(office, "spot")
    office.check(drawn[0])
    for seed in range(3):
        office.cycle(simulated([f"NEW{seed}"], seed=seed), once=True)
        assert [item["id"] for item in with_reason(office, "spot")] == [i["id"] for i in drawn]


def test_spot_checks_whose_prices_have_left_the_window_are_drawn_again(office):
    prices, long_ago = simulated(12), LAST_DATE - timedelta(days=40)
    office.cycle(prices.filter(pl.col("date") < long_ago), once=True)
    office.cycle(prices, once=True)
    assert [item["date"] > long_ago for item in with_reason(office, "spot")] == [True]


def test_a_confirmed_change_of_unit_does_not_flood_the_next_lists(office):
    calm(office)
    prices, first = simulated(12), LAST_DATE - timedelta(days=2)
    is_scaled = (pl.col("market") == "M000003") & (pl.col("date") >= first)
    prices = prices.with_columns(pl.col("settle") * pl.when(is_scaled).then(100).otherwise(1))
    for day in range(3):
        office.cycle(prices.filter(pl.col("date") <= first + timedelta(days=day)), once=True)
        own = Counter(item["reason"] for item in office.items() if item["market"] == "M000003")
        assert own["suspect"] == (day == 0) and own.total() <= 3
        for item in office.items():
            office.check(item)
        office.wait(days=1)


def test_the_note_of_a_deferred_item_returns_with_it(office):
    calm(office)
    office.cycle(tenfold(simulated(12), ["M000001"]))
    defer(office.context, office.items()[0]["id"], Signature("ana", "asked the vendor"))
    for _ in range(2):
        office.wait(days=1)
        office.cycle(once=True)
        item = office.items()[0]
        assert (item["state"], item["done_by"]) == ("open", None)
        assert item["note"] == "Deferred by ana on 2024-06-13: asked the vendor"


def test_a_second_item_in_a_market_says_what_the_first_leaves(office):
    calm(office, "spot_share: 0, exposure_share: 1")
    office.cycle(simulated(1))
    first, second = with_reason(office, "exposure")[:2]
    assert f"residual exposure of {first['residual_exposure']:#.3g}" in first["detail"]
    office.check(first)
    left = office.exposure("M000000")["residual_exposure"]
    assert f"takes {second['removes']:#.3g} off the {left:#.3g} daily moves" in second["detail"]


def test_a_new_budget_takes_effect_and_going_back_does_not_redraw(office):
    calm(office)
    office.cycle(simulated(12))
    before = [key(item) for item in office.items()]
    calm(office, "budget: 4")
    office.cycle()
    assert len(office.items()) == 4
    calm(office)
    office.cycle()
    assert [key(item) for item in office.items()] == before


def test_draws_differ_between_stores_with_the_same_prices(office, second_office):
    for each in (office, second_office):
        calm(each, "budget: 40")
        each.cycle(simulated(30))
    draws = [{key(item) for item in with_reason(each, "spot")} for each in (office, second_office)]
    assert draws[0] != draws[1]


def test_an_item_shows_the_previous_settle_and_a_second_source(office):
    prices = simulated(1)
    office.load(prices)
    office.load(prices.with_columns(pl.col("settle") + 1e-6), "backup")
    office.cycle()
    for item in office.items():
        own = prices.filter(pl.col("date") <= item["date"], contract=item["contract"])["settle"]
        assert (item["settle"], item["previous_settle"]) == (own[-1], own[-2])
        assert (item["second_source"], item["second_settle"]) == ("backup", own[-1] + 1e-6)


def test_where_nothing_is_held_only_gross_faults_are_listed(office):
    is_nudged = (pl.col("date") == LAST_DATE) & (pl.col("contract") == "2024-06")
    prices = simulated(["HELD", "NUDGED", "GROSS", *"ABCDEF"])
    factor = pl.when(is_nudged & pl.col("market").is_in(["HELD", "NUDGED"])).then(1.1).otherwise(1)
    office.configure("positions: {HELD: 1}\npoint_values: {HELD: 10}")
    office.cycle(tenfold(prices.with_columns(pl.col("settle") * factor), ["GROSS"]))
    assert {item["market"] for item in with_reason(office, "suspect")} == {"HELD", "GROSS"}


@pytest.mark.parametrize("days", [0, 1])
def test_stakes_in_daily_moves_are_not_shown_as_money_once_positions_are_set(office, days):
    calm(office)
    office.cycle(simulated(2))
    kept = with_reason(office, "spot")[0]
    assert kept["stake"] > 0
    if not days:
        office.check(kept)
    office.wait(days=days)
    office.configure("positions: {M000000: 5, M000001: 5}\npoint_values: {M000000: 9, M000001: 9}")
    office.cycle()
    (after,) = [item for item in office.items() if key(item) == key(kept)]
    assert (after["unit"], after["stake"], after["exposure"]) == ("USD", None, None)
    assert all(item["stake"] > 0 for item in with_reason(office, "exposure"))


def test_the_band_is_kept_from_day_to_day_and_placed_anew_once_the_store_has_grown(office):
    def band_after(prices):
        office.wait(days=1)
        office.cycle(prices, once=True)
        with office.context.store.read() as connection:
            return find_plan(connection).band

    prices = simulated(3)
    first = band_after(prices.filter(pl.col("date") < LAST_DATE))
    assert band_after(prices) == first
    assert band_after(simulated(["NEW"], seed=2)) != first

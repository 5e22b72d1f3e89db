"""The daily list as the day goes by."""

from collections import Counter
from datetime import UTC, date, datetime, timedelta

import polars as pl
import pytest

from settlewatch.checks.decisions import defer
from settlewatch.portfolio.reading import current_watchlist
from settlewatch.reports.daylist import read_list, residual_once_done
from settlewatch.signatures import Signature
from settlewatch.store.plans import find_plan
from tests.desks import LAST_DATE, simulated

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


def with_reason(office, reason):
    return [item for item in office.items() if item["reason"] == reason]


def test_the_list_spends_the_budget_and_keeps_its_promise(office):
    calm(office)
    office.cycle(simulated(12))
    assert Counter(item["reason"] for item in office.items()) == {"exposure": 8, "spot": 2}
    assert [item["rank"] for item in office.items()] == list(range(1, 11))
    before, promised = current_watchlist(office.context).totals, residual_once_done(office.context)
    for item in office.items():
        office.check(item)
    left = current_watchlist(office.context).totals.residual_exposure
    assert abs(left - promised) < 1e-9
    assert abs(before.exposure - left - sum(item["removes"] for item in office.items())) < 1e-9
    office.cycle(once=True)
    assert [item["state"] for item in office.items()] == ["confirmed"] * 10


def test_seoul_frankfurt_and_chicago_arrive_while_an_analyst_works(office):
    calm(office)
    regions = {name: [f"{name}{n}" for n in range(4)] for name in ("SEOUL", "FRANKFURT", "CHICAGO")}
    prices = simulated([m for markets in regions.values() for m in markets], last_date=NEXT_DATE)
    prices = tenfold(prices, ["SEOUL1", "CHICAGO2"], NEXT_DATE)

    def arrive(region, hour):
        office.now = datetime(2024, 6, 13, hour, tzinfo=UTC)
        office.cycle(prices.filter(pl.col("market").is_in(regions[region]), date=NEXT_DATE))

    office.now = datetime(2024, 6, 13, 7, tzinfo=UTC)
    office.cycle(prices.filter(pl.col("date") < NEXT_DATE))
    morning = office.items()
    office.check(morning[7])
    defer(office.context, morning[0]["id"], Signature("ana", "waiting for the broker"))

    arrive("SEOUL", 8)
    assert key(office.items()[0]) == ("SEOUL1", "2024-06", NEXT_DATE)
    assert {i["id"] for i in morning} - {i["id"] for i in office.items()} == {morning[6]["id"]}
    office.check(morning[1], seen=morning[1]["settle"], item_id=morning[1]["id"])

    before = office.items()
    arrive("FRANKFURT", 17)
    assert [(i["id"], i["state"]) for i in office.items()] == [
        (i["id"], i["state"]) for i in before
    ]

    arrive("CHICAGO", 21)
    assert {item["market"] for item in with_reason(office, "suspect")} == {"SEOUL1", "CHICAGO2"}
    states = Counter(item["state"] for item in office.items())
    assert states == {"open": 7, "confirmed": 2, "deferred": 1}
    assert [key(i) for i in with_reason(office, "spot")] == [key(i) for i in morning[8:]]


def test_suspects_beyond_the_budget_are_counted_and_exposure_keeps_its_share(office):
    calm(office)
    office.cycle(tenfold(simulated(30), [f"M{number:06d}" for number in range(9)]))
    found = read_list(office.context)
    assert Counter(item["reason"] for item in found.items)["exposure"] == 3
    flagged = [item for item in found.items + found.overflow if item["fault"]]
    assert len(flagged) == len({item["market"] for item in flagged}) == 9
    assert found.overflow_count == len(found.overflow) > 0


def test_a_fault_across_a_feed_is_one_item_and_stays_answered(office):
    calm(office)
    prices = simulated(12)
    factor = pl.when(pl.col("date") == LAST_DATE).then(100).otherwise(1)
    office.cycle(prices.with_columns(settle=pl.col("settle") * factor))
    (item,) = with_reason(office, "suspect")
    assert "12 markets" in item["detail"]
    office.check(item)
    office.cycle()
    assert [item["state"] for item in with_reason(office, "suspect")] == ["confirmed"]
    office.wait(days=1)
    office.cycle()
    assert with_reason(office, "suspect") == []


def test_a_suspect_that_the_vendor_puts_right_leaves_the_list(office):
    calm(office)
    prices = simulated(5)
    office.cycle(tenfold(prices, ["M000002"]))
    assert [item["fault"] for item in with_reason(office, "suspect")] == ["factor"]
    office.cycle(prices)
    assert "factor" not in [item["fault"] for item in office.items()]
    assert len(office.items()) == 10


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
    assert [item["date"] > long_ago for item in with_reason(office, "spot")] == [True, True]


def test_a_confirmed_change_of_unit_does_not_flood_the_next_lists(office):
    calm(office)
    prices, first = simulated(12), LAST_DATE - timedelta(days=2)
    is_scaled = (pl.col("market") == "M000003") & (pl.col("date") >= first)
    prices = prices.with_columns(pl.col("settle") * pl.when(is_scaled).then(100).otherwise(1))
    for day in range(3):
        office.cycle(prices.filter(pl.col("date") <= first + timedelta(days=day)), once=True)
        own = Counter(item["reason"] for item in office.items() if item["market"] == "M000003")
        assert own["suspect"] == (day == 0) and own["exposure"] <= 1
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
    calm(office, "spot_share: 0")
    office.cycle(simulated(1))
    first, second = office.items()[:2]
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

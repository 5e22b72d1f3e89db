"""Figures and episodes depend on the prices, not on how or when they arrived."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from sqlalchemy import text

from settlewatch.assessment.assess import assess_waiting
from settlewatch.portfolio.reading import current_watchlist
from settlewatch.reports.daylist import read_list
from tests.desks import LAST_DATE, changed, simulated


def shocked(prices, market, since, factor=0.7):
    hit = (pl.col("market") == market) & (pl.col("date") >= since)
    return prices.with_columns(
        settle=pl.when(hit).then(pl.col("settle") * factor).otherwise("settle")
    )


def rough_prices(dates=340):
    """With shocks, holes that force splices and fill-ins, and a flat spell."""
    prices = simulated(3, dates, contracts=3)
    days = prices["date"].unique().sort()
    prices = shocked(shocked(prices, "M000000", days[-45]), "M000001", days[-12])
    flat = (pl.col("market") == "M000002") & pl.col("date").is_between(days[-70], days[-40])
    prices = prices.with_columns(settle=pl.when(flat).then(5.0).otherwise("settle"))
    return prices.filter(np.random.default_rng(0).random(prices.height) > 0.2)


def state(office):
    episodes = [row for row in office.alerts(history=True) if not row["retracted"]]
    # Whether a closed spike still alerts depends on when it was seen, and a revision is a doubt.
    timed = dict.fromkeys(
        ("spike_active", "next_check_date", "next_check_contract", "next_check_reason")
    )
    return (
        [row | timed for row in office.exposures(history=True)],
        [(row["series"], row["opened"], row["closed"]) for row in episodes],
    )


def assert_same_state(office, other):
    for rows, others in zip(state(office), state(other), strict=True):
        for row, same in zip(rows, others, strict=True):
            assert row == near(same)


def near(row):
    """The evidence is summed in batches, so the residual may differ in its last bits."""
    if not isinstance(row, dict):
        return row
    return row | {
        key: pytest.approx(row[key], rel=1e-12) for key in row if "residual" in key and row[key]
    }


@pytest.mark.parametrize("follow", ["front", "all"])
def test_day_by_day_gives_exactly_what_one_backfill_gives(office, second_office, follow):
    prices = rough_prices()
    for each in (office, second_office):
        each.configure(f"market_defaults: {{follow: {follow}}}")
    days = prices["date"].unique().sort()
    office.assess(prices.filter(pl.col("date") < days[-50]))
    for day in days[-50:]:
        office.assess(prices.filter(date=day))
    second_office.assess(prices)
    assert len(state(office)[1]) >= 2
    assert office.exposures() == list(map(near, second_office.exposures()))
    assert_same_state(office, second_office)


@pytest.mark.parametrize("follow", ["front", "all"])
def test_revisions_and_late_rows_in_any_order_end_in_the_same_state(office, second_office, follow):
    prices, random = rough_prices(), np.random.default_rng(3)
    for each in (office, second_office):
        each.configure(f"market_defaults: {{follow: {follow}}}")
    age = (LAST_DATE - prices["date"]).dt.total_days().to_numpy()
    turn = np.where(
        random.random(prices.height) < 0.01 + (age < 9) * 0.3,
        random.integers(1, 9, prices.height),
        0,
    )
    wrong = prices.filter(turn % 2 == 1).with_columns(pl.col("settle") * 1.5)
    office.assess(pl.concat([prices.filter(turn == 0), wrong]))
    for number in range(1, 9):
        for is_recent in (True, False):
            late = prices.filter((turn == number) & ((age < 4) == is_recent))
            if late.height:
                office.assess(late)
    second_office.assess(prices)
    assert any(row["retracted"] for row in office.alerts(history=True))
    assert_same_state(office, second_office)


def test_disputes_and_feeds_are_remembered_from_day_to_day(office, second_office):
    prices = simulated(3, 300, contracts=1).drop("contract")
    days = prices["date"].unique().sort()
    is_wrong = pl.col("date").is_in([days[-18], days[-3]]) & (pl.col("market") == "M000002")
    right = prices.filter(is_wrong)
    prices = prices.with_columns(pl.col("settle") * (1 + 0.2 * is_wrong))
    for each, steps in ((office, days[-30:]), (second_office, days[-1:])):
        each.load(prices.filter(pl.col("date") <= steps[0]), "main")
        for day in steps:
            each.load(prices.filter(date=day), "main")
            if day >= days[-18]:
                each.load(right.filter(pl.col("date") <= day), "backup")
            each.assess()
        each.verify(
            "M000001", LAST_DATE, price=prices.filter(market="M000001")["settle"][-1] * 1.001
        )
        each.configure("plan: {flag_rate: 1e-9}")
        each.cycle()

    def doubts(each):
        found = read_list(each.context)
        return {
            (i["market"], i["date"], i["detail"])
            for i in found.items + found.overflow
            if i["fault"]
        }

    assert {days[-18], days[-3]} <= {day for _, day, _ in doubts(office)}
    assert doubts(office) == doubts(second_office)
    assert len(set(current_watchlist(office.context).figures.source_id)) == 1


def test_repeating_a_load_or_a_cycle_changes_nothing(office):
    prices = simulated()
    office.cycle(prices, once=True)
    before = state(office), office.items()
    assert office.load(prices).unchanged == prices.height
    assert office.cycle(once=True).windows == 0
    assert (state(office), office.items()) == before


def test_a_new_day_assesses_one_window_a_market_and_needs_no_old_rows(office, second_office):
    prices = simulated(4, 400)
    office.assess(prices.filter(pl.col("date") < LAST_DATE))
    with office.context.store.write() as connection:
        connection.execute(text("DELETE FROM assessments WHERE day < 19870"))
    assert office.assess(prices.filter(date=LAST_DATE)) == 4
    second_office.assess(prices)
    assert office.exposures() == list(map(near, second_office.exposures()))


def test_a_model_change_redoes_the_history_of_that_market_alone(office, second_office):
    prices = rough_prices(150)
    office.assess(prices)
    for each in (office, second_office):
        each.configure("markets: {m000001: {model: {order: 2, window: 30}}}")
    assert office.assess() == prices.filter(market="M000001")["date"].n_unique()
    second_office.assess(prices)
    assert_same_state(office, second_office)


def test_a_stopped_backfill_resumes_where_it_was(office, second_office):
    prices = simulated(3, 60)
    for each in (office, second_office):
        each.configure("markets: {M000001: {model: {order: 2}}}")
    office.load(prices)
    steps = iter([True, False])
    assert assess_waiting(office.context, keep_going=lambda: next(steps)) == 120
    assert office.assess() == 60
    second_office.assess(prices)
    assert_same_state(office, second_office)


def test_short_flat_stopped_and_failing_markets_get_a_status_and_spare_the_rest(office):
    prices = simulated(["GOOD", "SHORT", "FLAT", "STOPPED", "HUGE", "UNFOLLOWED"], 60)
    market, age = pl.col("market"), (LAST_DATE - pl.col("date")).dt.total_days()
    prices = prices.filter((market != "SHORT") | (age < 10), (market != "STOPPED") | (age > 10))
    prices = changed(prices, 7.0, market="FLAT")
    office.configure(
        "markets: {UNFOLLOWED: {follow: [1999-01]}, HUGE: {model: {estimator: fixed,"
        " coefficients: [1e200]}}}"
    )
    office.cycle(prices)
    assert office.statuses() == {
        "GOOD": "ok", "SHORT": "short", "FLAT": "flat", "STOPPED": "stopped", "HUGE": "failed",
        "UNFOLLOWED": "failed",
    }  # fmt: skip
    assert all(office.exposure(name)["exposure"] is None for name in ("SHORT", "FLAT", "HUGE"))
    assert "contracts" in office.exposure("UNFOLLOWED")["unknown_because"]
    assert {
        item["market"] for item in office.items() if item["reason"] in ("exposure", "spot")
    } == {"GOOD"}
    office.configure("")
    office.cycle()
    assert office.statuses()["UNFOLLOWED"] == "ok"


def test_a_correction_retracts_the_spike_that_its_price_caused(office):
    prices = simulated(1)
    row = prices.filter(date=LAST_DATE).row(0, named=True)
    office.assess(changed(prices, row["settle"] * 10, date=LAST_DATE, contract=row["contract"]))
    assert [(alert["opened"], alert["state"]) for alert in office.alerts()] == [(LAST_DATE, "open")]
    office.check(row, price=row["settle"], insists=True)
    assert office.alerts() == []
    assert office.alerts(history=True)[0]["state"] == "retracted"


def test_a_confirmation_or_a_position_leaves_a_spike_open(office):
    office.assess(shocked(simulated(1), "M000000", LAST_DATE))
    office.verify("M000000", LAST_DATE)
    office.configure("positions: {M000000: 0}")
    office.cycle()
    assert [alert["state"] for alert in office.alerts()] == ["open"]


def test_a_spike_missed_during_downtime_alerts_for_a_day_but_not_on_a_first_load(
    office, second_office
):
    prices = shocked(simulated(1, 200), "M000000", LAST_DATE - timedelta(days=42))
    office.assess(prices.filter(pl.col("date") < LAST_DATE - timedelta(days=50)))
    office.assess(prices)
    assert [alert["state"] for alert in office.alerts()] == ["missed"]
    assert office.exposure("M000000")["spike_active"]
    office.wait(hours=25)
    assert office.alerts() == []
    second_office.assess(prices)
    assert second_office.alerts() == []


def test_a_spike_ends_when_its_market_stops(office):
    last = LAST_DATE - timedelta(days=14)
    prices = shocked(simulated(3), "M000000", last)
    office.assess(prices.filter((pl.col("market") != "M000000") | (pl.col("date") <= last)))
    assert office.alerts() == []
    assert (office.alerts(history=True)[0]["opened"], office.alerts(True)[0]["closed"]) == (
        last,
        last,
    )


def test_a_move_over_several_sessions_is_not_one_days_move(office, second_office):
    days = np.busday_offset(LAST_DATE, np.arange(-100, 1)).tolist()
    lines = [f"X,,{day},{100 + at % 2}" for at, day in enumerate(days[:-4])]
    for each, day in ((office, days[-4]), (second_office, days[-1])):
        each.configure("spikes: {open_ratio: 100}")
        each.assess("\n".join([*lines, f"X,,{day},108"]))
    assert office.exposure("X")["spike_active"]
    assert not second_office.exposure("X")["spike_active"]


def test_a_change_that_no_contract_spans_is_shown_as_filled_in(office):
    days = np.busday_offset(LAST_DATE, np.arange(-29, 1)).tolist()
    contracts = ["2024-06"] * 25 + ["2024-09"] * 5
    office.assess(
        "\n".join(f"X,{contracts[at]},{day},{50 + at % 3}" for at, day in enumerate(days))
    )
    assert office.exposure("X")["filled_changes"] == 1


def test_a_window_with_fewer_prices_than_dates_takes_a_check(second_office):
    days = np.busday_offset(LAST_DATE, np.arange(-29, 1)).tolist()
    contracts = ["2024-06"] * 25 + ["2024-07"] + ["2024-09"] * 4
    second_office.assess(
        "\n".join(f"X,{contracts[at]},{day},{50 + at % 3}" for at, day in enumerate(days))
    )
    second_office.verify("X", LAST_DATE)
    row = second_office.exposure("X")
    assert (row["status"], row["filled_changes"]) == ("ok", 2)
    assert row["residual_loss"] < row["loss"]


@pytest.mark.parametrize(("factor", "age"), [(10, 100), (0.1, 200), (100, 330)])
def test_an_old_change_of_unit_does_not_distort_the_unit_of_equal_risk(second_office, factor, age):
    prices = simulated(["A"], 300, contracts=1).drop("contract")
    is_old = pl.col("date") < LAST_DATE - timedelta(age)
    broken = prices.with_columns(
        market=pl.lit("B"), settle=pl.col("settle") / pl.when(is_old).then(factor).otherwise(1)
    )
    second_office.assess(pl.concat([prices, broken]))
    since_break = prices.filter(~is_old)["settle"].diff().abs().mean()
    assert second_office.exposure("B")["value_per_point"] == pytest.approx(1 / since_break)


def test_the_next_check_cuts_the_residual_most(second_office):
    second_office.assess(simulated(6, 300, sectors=np.zeros(6, int)))
    rows = [row for row in second_office.exposures() if row["next_check_reason"] == "exposure"]
    assert any(row["next_check_date"] != row["best_date"] for row in rows)
    figures = current_watchlist(second_office.context).figures
    promised = dict(
        zip(
            current_watchlist(second_office.context).names, figures.residual_after_best, strict=True
        )
    )
    for row in rows:
        second_office.verify(row["market"], row["next_check_date"], row["next_check_contract"])
        assert (
            second_office.exposure(row["market"])["residual_loss"] <= promised[row["market"]] * 1.05
        )


def test_before_a_known_expiry_a_missing_front_settle_is_a_gap_and_not_a_roll(office):
    prices = simulated(["X"], 60)
    day = date(2024, 6, 11)
    office.assess(prices.filter((pl.col("date") != day) | (pl.col("contract") != "2024-06")))
    assert office.exposure("X", day)["contract"] == "2024-09"
    office.configure("markets: {X: {expiries: {2024-06: 2024-06-14}}}")
    office.cycle()
    assert office.exposure("X", day)["date"] == date(2024, 6, 10)
    missing = [item for item in office.items() if item["reason"] == "suspect"]
    assert [(item["date"], item["contract"], item["settle"]) for item in missing] == [
        (day, "2024-06", None)
    ]
    office.check(missing[0], price=prices.filter(date=day)["settle"][0])
    assert office.exposure("X", day)["date"] == day


def test_changes_made_by_other_processes_reach_the_prices_in_memory(office, second_office):
    seed = int(office.context.store.is_sqlite)  # each database gets another run of changes
    prices, random = rough_prices(420), np.random.default_rng(seed)
    days = prices["date"].unique().sort()
    office.assess(prices.filter(pl.col("date") < days[-12]))
    checked = []
    for day in days[-12:]:
        office.load(prices.filter(date=day))
        for _ in range(2):
            age = random.choice([3, 30, 400])
            recent = prices.filter(pl.col("date").is_between(day - timedelta(int(age)), day))
            row = recent.row(int(random.integers(recent.height)), named=True)
            price = row["settle"] * 1.01 if random.random() < 0.5 else None
            who = office.colleague() if random.random() < 0.7 else office
            who.check(row, price=price, insists=True)
            checked.append((row, price))
        if random.random() < 0.5:
            office.assess()
    office.assess()
    second_office.assess(prices)
    for row, price in checked:
        second_office.colleague().check(row, price=price, insists=True)
    assert_same_state(office, second_office)
    assert office.exposures() == list(map(near, second_office.exposures()))


def test_a_sparse_series_is_given_more_history_than_memory_holds(office, second_office):
    prices = simulated(["WEEKLY"], 1500, contracts=1).drop("contract")
    prices = prices.filter(pl.col("date").dt.weekday() == 3)
    office.assess(prices.filter(pl.col("date") < LAST_DATE))
    assert office.assess(prices.filter(date=LAST_DATE)) == 1
    second_office.assess(prices)
    assert_same_state(office, second_office)


def test_a_slow_model_gives_the_newest_date_first_and_then_what_spikes_need(office):
    source = office.folder / "own.py"
    source.write_text("def last(prices, horizon):\n    return [prices[-1]] * horizon\n")
    office.configure("model: {python: own.py:last}")
    assert office.assess(simulated(2, 200)) == 2
    assert office.exposure("M000000")["spike_ratio"] is None
    office.cycle(once=True)
    before = office.exposure("M000000")
    assert before["spike_ratio"] > 0
    assert 60 < len(office.exposures("M000000", history=True)) < 80

    source.write_text("def last(prices, horizon):\n    return [2 * prices[-1]] * horizon\n")
    office.cycle(once=True)
    assert office.exposure("M000000")["loss"] == pytest.approx(4 * before["loss"])

    office.configure("model: {python: own.py:last, full_history: true}")
    office.cycle(once=True)
    assert len(office.exposures("M000000", history=True)) == 200


def test_a_model_that_fails_says_why_and_spares_the_other_markets(office):
    (office.folder / "own.py").write_text("def bad(prices, horizon):\n    raise ValueError('no')\n")
    office.configure("markets: {M000001: {model: {python: own.py:bad}}}")
    office.cycle(simulated(2), once=True)
    assert office.statuses() == {"M000000": "ok", "M000001": "failed"}
    assert "ValueError: no" in office.exposure("M000001")["unknown_because"]


def test_each_contract_has_its_own_position_and_an_expired_one_retires_quietly(office):
    office.configure(
        "markets: {X: {follow: all, point_value: 10}}\npositions: {X: {2024-06: 2, 2024-09: -5}}"
    )
    office.cycle(simulated(["X"], 200))
    found = {row["series"]: (row["status"], row["value_per_point"]) for row in office.exposures()}
    assert found == {"X 2024-06": ("ok", 20), "X 2024-09": ("ok", 50)}
    assert office.exposure("X 2024-03")["status"] == "retired"

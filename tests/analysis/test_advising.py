from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

from settlewatch.analysis.advice.sources import advise_sources
from settlewatch.analysis.backtest.checked import CheckedMorning
from settlewatch.analysis.backtest.live_planner import LivePlanner
from settlewatch.analysis.backtest.run import Period, backtest_rows, read_past, run_backtest
from settlewatch.analysis.backtest.weighing import PastEvidence
from settlewatch.plan.choice.worklist import Budget
from tests.desks import LAST_DATE, changed, simulated

FEW_MARKETS = """
positions: {M000000: 3, M000001: -1, M000002: 2, M000003: 5}
point_values: {M000000: 10, M000001: 50, M000002: 1, M000004: 7}
markets:
  M000001: {follow: all}
  M000002: {model: {order: 2, window: 12}, attack: {norm: linf}}
"""


@pytest.mark.parametrize("settings", ["", FEW_MARKETS])
def test_the_backtest_lists_what_the_daemon_lists(second_office, settings):
    office = second_office
    prices = simulated(8, 200, contracts=1 + bool(settings), sectors=np.arange(8) // 4)
    office.configure(f"plan: {{spot_share: 0}}\n{settings}")
    prices = changed(prices, pl.col("settle") * 1.3, market="M000000", date=LAST_DATE)
    office.cycle(prices.remove(pl.col("date") > date(2024, 5, 1), market="M000005"))

    past, _ = read_past(office.context, Period(LAST_DATE))
    evidence = PastEvidence(past, office.context.settings.plan.flag_rate, b"")
    verified, panel = evidence.verified_by_source(), past.panel
    morning = CheckedMorning(evidence.counted_in(next(past.mornings())), panel, verified)
    LivePlanner(Budget(10, 0), evidence, np.random.default_rng(0))(morning)
    live = office.items()
    assert {item["reason"] for item in live} == {"suspect", "unusual", "exposure"}
    assert sorted(panel.settle[verified]) == sorted(item["settle"] for item in live)


def test_with_no_checks_the_backtest_has_the_total_that_exposure_shows(second_office):
    second_office.configure(FEW_MARKETS + "attack: {evidence: false}")
    second_office.assess(simulated(5, 200))
    day = date(2024, 3, 20)  # just after a roll, so one contract has expired
    found = run_backtest(
        second_office.context, Period(day, day), 1, True, np.random.default_rng(0), lambda *_: None
    )
    (none,) = (row for row in backtest_rows(found) if row["policy"] == "none")
    shown = [row for row in second_office.exposures(on=day) if row["status"] == "ok"]
    known = [row["exposure"] for row in shown if row["exposure"] is not None]
    assert (none["residual_exposure"], none["markets"]) == pytest.approx((sum(known), len(known)))
    assert none["unknown_money"] == len(shown) - len(known) == 2


def by_source(advice):
    return {row["source"]: row for row in advice.rows}


def test_a_feed_with_a_known_error_rate_is_found_out(office):
    office.configure("plan: {budget: 60, spot_share: 1, exposure_share: 0}")
    office.seed_draws(0)  # an interval misses one draw in twenty
    truth = simulated(60, 30, contracts=1)
    is_wrong = pl.Series(np.random.default_rng(3).random(truth.height) < 0.4)
    lemon = truth.with_columns(settle=pl.col("settle") * pl.when(is_wrong).then(1.001).otherwise(1))
    office.load(truth, "exchange")
    office.cycle(once=True)
    office.load(lemon, "cheap")
    for item in office.items():
        office.check(item)

    advice = advise_sources(office.context, Period(), price=10)
    good, bad, unknown = (by_source(advice)[name] for name in ("exchange", "cheap", None))
    assert good["spot_checks"] == bad["spot_checks"] >= 59 and good["error_rate"] == 0
    assert bad["error_rate_low"] < 0.4 < bad["error_rate_high"] < bad["error_rate_low"] + 0.45
    assert good["worth"] > bad["worth"] > unknown["worth"] > 0
    assert advice.conclusion.startswith("The lemon is cheap")


def test_chosen_checks_and_revisions_are_kept_apart_from_the_error_rate(office):
    truth = simulated(2, 80, contracts=1)
    market, before = "M000000", LAST_DATE - timedelta(days=1)
    office.load(changed(truth, 1.0, market=market, date=LAST_DATE), "first")
    office.load(truth, "second")
    office.load(changed(truth, 2.0, market=market, date=before).filter(date=before), "second")
    office.assess()
    right = truth.filter(market=market, date=LAST_DATE)
    office.verify(market, LAST_DATE, price=right["settle"][0], insists=True)
    office.wait(hours=1)
    office.load(right, "first")  # too late to clear its name

    advice = advise_sources(office.context, Period(), None)
    keys = ("prices", "other_checks", "other_errors", "revisions", "spot_checks", "error_rate")
    assert [tuple(row[key] for key in keys) for row in advice.rows] == [
        (160, 1, 1, 1, 0, None),
        (160, 1, 0, 1, 0, None),
    ]
    assert "spot checks" in advice.conclusion and "second source" not in advice.conclusion
    assert [row["worth"] for row in advice.rows] == [None, None]

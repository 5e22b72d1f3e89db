"""Money, lateness and limits."""

import math
from datetime import UTC, date, datetime

import numpy as np
import pytest

from settlewatch.portfolio.reading import current_watchlist
from tests.desks import LAST_DATE, simulated


def test_money_is_position_times_point_value_times_rate_and_unknown_if_one_is_missing(office):
    office.configure(
        """
positions: {A: -3, B: 1, C: 1, E: 0}
point_values: {A: 50, C: 10, D: 10, E: 10}
exchange_rates: {eur: 1.1}
markets: {A: {currency: EUR}, C: {currency: JPY}}
"""
    )
    office.assess(simulated(list("ABCDE")))
    rows = {row["market"]: row for row in office.exposures()}
    assert rows["A"]["exposure"] == pytest.approx(3 * 50 * 1.1 * math.sqrt(rows["A"]["loss"] / 7))
    assert rows["E"]["exposure"] == 0
    unknown = {
        name: row["unknown_because"] for name, row in rows.items() if row["exposure"] is None
    }
    assert unknown == {"B": "no point value", "C": "no rate for JPY", "D": "no position"}
    totals = current_watchlist(office.context).totals
    assert (totals.exposure, totals.counted, totals.left_out) == (rows["A"]["exposure"], 2, 3)


def test_without_positions_the_unit_is_the_mean_daily_move_of_250_dates(office):
    prices = simulated(["A"], 300, contracts=1)
    office.assess(prices.drop("contract"))
    row = office.exposure("A")
    assert row["unit"] == "daily moves"
    assert row["value_per_point"] == pytest.approx(
        1 / np.abs(np.diff(prices["settle"])[-250:]).mean()
    )


def test_an_unreadable_positions_file_keeps_the_last_good_one_and_shows_as_a_fault(office):
    file = office.folder / "positions.csv"
    file.write_text("market,position,point value\nA,2,10\n")
    office.configure("positions: positions.csv")
    office.cycle(simulated(["A"]))
    for damage in (lambda: file.write_text("market,position\nA,two\n"), file.unlink):
        damage()
        office.configure("positions: positions.csv")  # as after a restart
        office.cycle()
        assert office.exposure("A")["value_per_point"] == 20
        assert "positions.csv" in current_watchlist(office.context).holdings.faults[0]
    file.write_text("market,position,point value\nA,3,10\n")
    assert office.exposure("A")["value_per_point"] == 30
    assert current_watchlist(office.context).holdings.faults == []


CME = "market_defaults: {calendar: CME, published_at: '18:00', timezone: America/Chicago}"


@pytest.mark.parametrize(
    ("settings", "last_date", "now", "status"),
    [
        (CME, date(2024, 6, 12), (2024, 6, 13, 22), "ok"),
        (CME, date(2024, 6, 12), (2024, 6, 13, 23), "stale"),
        (CME, date(2024, 6, 7), (2024, 6, 10, 12), "ok"),  # a weekend
        (CME, date(2024, 7, 3), (2024, 7, 5, 12), "ok"),  # a holiday
        ("", date(2024, 7, 3), (2024, 7, 5, 12), "ok"),
        ("", date(2024, 3, 28), (2024, 4, 2, 12), "ok"),  # Good Friday and Easter Monday
        ("", date(2024, 6, 11), (2024, 6, 14, 8), "stale"),
    ],
)
def test_lateness_follows_the_calendar_and_the_clock(
    second_office, settings, last_date, now, status
):
    second_office.now = datetime(*now, tzinfo=UTC)
    second_office.configure(settings)
    second_office.assess(simulated(["A"], 30, last_date=last_date))
    assert second_office.statuses() == {"A": status}
    assert second_office.exposure("A", last_date)["status"] == "ok"


def test_time_alone_makes_a_market_stale_and_its_figures_stay(office):
    office.assess(simulated(["A"]))
    before = office.exposure("A")
    office.wait(days=7)
    assert office.exposures() == [before | {"status": "stale"}]


def test_a_retired_market_leaves_the_listing(office):
    office.assess(simulated(["A", "B"]))
    office.configure("markets: {a: {retired: yes}}")
    assert office.statuses() == {"B": "ok"}


def test_residual_exposure_over_its_limit_is_an_episode_that_a_check_can_close(office):
    office.assess(simulated(["A"]))
    row = office.exposure("A")
    office.configure(f"markets: {{A: {{residual_limit: {row['exposure'] * 0.999}}}}}")
    office.cycle()
    assert [(alert["kind"], alert["market"]) for alert in office.alerts()] == [("residual", "A")]
    office.verify("A", row["best_date"], row["best_contract"])
    office.cycle()
    assert office.alerts() == []
    assert office.exposure("A", LAST_DATE) == office.exposure("A")


@pytest.mark.parametrize("other", ["model: {horizon: 1}", "attack: {norm: linf, loss_norm: l1}"])
def test_settings_that_no_cycle_has_used_yet_do_not_touch_the_figures(office, second_office, other):
    for each in (office, second_office):
        each.assess(simulated(["A"]))
    before = office.exposure("A")
    office.configure(other)
    assert office.exposure("A") == before
    for each in (office, second_office):
        each.verify("A", LAST_DATE)
    office.configure("")
    office.assess()
    assert office.exposure("A")["residual_exposure"] == pytest.approx(
        second_office.exposure("A")["residual_exposure"]
    )


def test_a_position_in_a_market_with_no_prices_counts_as_left_out(office):
    office.configure("positions: {A: 1, AA: 5, AB: 0}\npoint_values: {A: 1}")
    office.assess(simulated(["A"]))
    assert current_watchlist(office.context).totals.left_out == 1


def test_pence_are_not_pounds(office):
    (office.folder / "p.csv").write_text("market,position,point_value,currency\nA,1,1000,GBp\n")
    office.configure("positions: p.csv\nexchange_rates: {gbp: 1.25}")
    office.assess(simulated(["A"]))
    assert office.exposure("A")["unknown_because"] == "no rate for GBX"
    office.configure("positions: p.csv\nexchange_rates: {GBp: 0.0125}")
    assert office.exposure("A")["value_per_point"] == 12.5


def test_a_retired_market_does_not_make_the_others_look_stopped(office):
    office.load(simulated(["A"], last_date=date(2024, 5, 1)))
    office.assess(simulated(["B", "C"]))
    assert office.statuses()["A"] == "stopped"
    office.configure("markets: {B: {retired: true}, C: {retired: true}}")
    assert office.statuses() == {"A": "stale"}


def test_past_figures_survive_settings_that_follow_no_contract(office):
    office.assess(simulated(["A"]))
    office.verify("A", LAST_DATE)
    office.configure("markets: {A: {follow: [2031-01]}}")
    assert len(office.exposures(on=LAST_DATE)) == 1
    office.assess()
    assert office.exposures(on=LAST_DATE) == []

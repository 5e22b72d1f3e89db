from dataclasses import replace

import numpy as np
import pytest

from settlewatch.evidence.doubts import CERTAIN, Fault
from settlewatch.series.panel import Panel
from settlewatch.series.track import build_track
from tests.evidence.markets import (
    DAYS,
    FRONT,
    SECOND,
    THIRD,
    checked,
    curve,
    every_contract,
    found,
    marks,
    newest,
    panel_of,
    real_panel,
    suspects,
)


@pytest.mark.parametrize(
    ("factor", "words"),
    [
        (10, "factor of 10 too high"),
        (100, "factor of 100 too high"),
        (0.1, "factor of 10 too low"),
        (0.01, "factor of 100 too low"),
        (-1, "sign flipped"),
    ],
)
@pytest.mark.parametrize("level", [200, -200])
def test_a_factor_is_named_with_the_right_price(factor, words, level):
    prices = curve(level=level)
    prices[-1, 0] = round(prices[-1, 0], 2)
    right = prices[-1, 0]
    prices[-1, 0] *= factor
    [item] = suspects(panel_of(prices))
    assert item.score == CERTAIN
    assert item.expected == pytest.approx(right)
    assert words in item.text
    assert "2030-03" in item.text
    assert f"{right:g} was expected" in item.text


@pytest.mark.parametrize("factor", [10, 0.01, -1, 0, 5000])
@pytest.mark.parametrize("dates", [1, 2, 6, 15])
@pytest.mark.parametrize("legs", [slice(0, 1), slice(1, 2), slice(None)])
def test_a_wrong_level_is_one_item_however_long_it_lasts(factor, dates, legs):
    prices = curve()
    prices[105 : 105 + (dates if factor else 1), legs] *= factor
    [(_, date, contract)] = found(panel_of(prices))
    assert (date, contract) == (105, SECOND if legs.start else FRONT)


def test_each_of_several_slips_is_found():
    prices = curve()
    prices[[104, 106, 112], 0] *= 100
    assert found(panel_of(prices)) == [(Fault.FACTOR, at, FRONT) for at in (104, 106, 112)]


def test_small_errors_are_found_again_soon_after_a_change_of_unit():
    prices = curve()
    prices[115, 0] += 4
    prices[105:] /= 100
    assert found(panel_of(prices)) == [(Fault.FACTOR, 105, FRONT), (Fault.CONTRACT, 115, FRONT)]


def test_a_factor_needs_only_one_earlier_or_neighbouring_price():
    assert found(panel_of(np.array([[50.0], [5010.0]]))) == [(Fault.FACTOR, 1, FRONT)]
    assert found(panel_of(np.array([[5010.0, 51]]))) == [(Fault.FACTOR, 0, FRONT)]
    assert found(panel_of(np.array([[5010.0, 51], [50, 51.5]]))) == [(Fault.FACTOR, 0, FRONT)]
    assert found(panel_of(np.array([[50.0, 5.1, 52]]))) == [(Fault.FACTOR, 0, SECOND)]
    assert found(panel_of(np.array([[50.0, np.nan], [np.nan, 5.1]]))) == [(Fault.FACTOR, 1, SECOND)]
    assert found(panel_of(np.array([[50.0]]))) == []


def test_a_far_contract_is_checked_for_factors():
    prices = curve(legs=3)
    prices[-1, 2] *= 10
    assert found(panel_of(prices)) == [(Fault.FACTOR, 119, THIRD)]


def test_a_change_of_unit_along_a_curve_is_one_item_and_one_answer():
    prices = curve(legs=6)
    prices[110:] *= 100
    panel = panel_of(prices)
    [item] = suspects(panel, every_contract(panel))
    assert (len(item.members), item.markets) == (6, 1)
    assert suspects(checked(panel, marks(panel, 110, THIRD)), every_contract(panel)) == []


def test_a_price_that_hovers_around_zero_has_no_factors_or_flips():
    generator = np.random.default_rng(0)
    walks = np.zeros((100, 300, 1))
    for date in range(1, 100):
        walks[date] = 0.9 * walks[date - 1] + generator.normal(size=(300, 1))
    flagged = suspects(panel_of(*walks.transpose(1, 0, 2)))
    assert len(flagged) <= 0.001 * 300 * 21


@pytest.mark.parametrize("legs", [1, 2])
@pytest.mark.parametrize("repeats", [3, 5, 12])
def test_a_stale_run_is_one_item_on_its_first_repeat(legs, repeats):
    prices = curve(legs=legs)
    prices[104 : 104 + repeats, 0] = prices[103, 0]
    [item] = suspects(panel_of(prices))
    assert (item.kind, item.day) == (Fault.STALE, DAYS[104])
    assert f"repeated for {repeats} dates" in item.text


def test_a_run_that_outlasts_the_window_stays_on_the_list():
    prices = curve(legs=1)
    prices[60:] = prices[59]
    for end in range(65, 120):
        assert [kind for kind, *_ in found(panel_of(prices[:end]))] == [Fault.STALE]


def test_repeats_are_judged_by_the_markets_habit():
    prices = curve(legs=1)
    for date in np.flatnonzero(np.random.default_rng(1).random(119) < 0.3):
        prices[date + 1] = prices[date]
    prices[-3:] = prices[-4]
    assert found(panel_of(prices)) == []


def test_one_repeat_is_blamed_where_the_neighbour_moved():
    prices = curve()
    prices[-1] = prices[-2] + (0, 2.5)
    [item] = suspects(panel_of(prices))
    assert item.text.startswith("Did not move while 2030-06 points to a rise of 2.")
    assert item.expected == pytest.approx(prices[-2, 0] + 2.5, abs=0.1)


def test_a_settle_is_missing_at_once_before_a_known_expiry():
    prices = curve()
    prices[-2:, 0] = np.nan
    panel = panel_of(prices)
    assert found(panel) == []
    [item] = suspects(replace(panel, expiry=np.full_like(panel.expiry, DAYS[200])))
    assert (item.kind, item.day, item.contract) == (Fault.MISSING, DAYS[118], FRONT)
    assert np.isnan(item.settle)
    assert item.expected == pytest.approx(curve()[118, 0], abs=0.2)
    assert "2030-03 settle is missing" in item.text


def test_an_expired_contract_is_not_missing():
    prices = curve()
    prices[-2:, 0] = np.nan
    panel = panel_of(prices)
    panel = replace(panel, expiry=np.where(panel.contract == FRONT, DAYS[117], DAYS[200]))
    assert found(panel) == found(panel, track=every_contract(panel)) == []


@pytest.mark.parametrize("track_of", [build_track, every_contract])
def test_without_an_expiry_a_settle_is_missing_once_its_contract_is_back(track_of):
    prices = curve()
    prices[110:112, 0] = np.nan
    panel = panel_of(prices)
    assert found(panel, track=track_of(panel)) == [(Fault.MISSING, 110, FRONT)]


def test_a_contract_that_often_misses_a_day_is_left_alone():
    prices = curve()
    prices[5::7, 0] = np.nan
    assert found(panel_of(prices)) == []


def test_a_tenfold_break_is_named_long_after_it_has_left_the_window():
    prices = curve(legs=1)
    prices[40:] /= 10
    panel = panel_of(prices)
    assert found(panel) == [(Fault.FACTOR, 40, FRONT)]
    assert found(checked(panel, marks(panel, 40))) == []


def test_the_return_from_a_long_spell_in_a_wrong_unit_is_no_second_fault():
    prices = curve(legs=1, dates=200)
    prices[60:104] *= 100
    assert found(panel_of(prices)) == [(Fault.FACTOR, 60, FRONT)]
    prices[-1] /= 100
    assert found(panel_of(prices)) == [(Fault.FACTOR, at, FRONT) for at in (60, 199)]


def test_later_dates_in_a_wrong_unit_are_no_ordinary_doubts_until_the_unit_is_confirmed():
    prices = curve(legs=1)
    prices[110:] *= 100
    panel = panel_of(prices)
    assert len(newest(panel)) == 0
    assert len(newest(checked(panel, marks(panel, 110)))) == 1


def test_dates_that_were_missed_months_ago_are_not_named():
    prices = curve(legs=1, dates=200)
    prices[110:115] = np.nan
    assert found(panel_of(prices[:120])) == [(Fault.GAP, 115, FRONT)]
    prices[120:][np.arange(80) % 5 > 0] = np.nan
    assert (Fault.GAP, 115, FRONT) not in found(panel_of(prices[:160]))


def test_the_reference_source_is_still_screened_for_gross_faults():
    prices = curve()
    prices[-1, 0] *= 100
    panel = panel_of(prices)
    assert found(replace(panel, verified=panel.day > 0)) == [(Fault.FACTOR, 119, FRONT)]


def test_correcting_one_contract_of_a_wrong_curve_hides_no_other():
    prices = curve(legs=3)
    prices[-1, 1:] *= 100
    panel = panel_of(prices)
    [item] = suspects(checked(panel, marks(panel, 119)))
    assert sorted(item.members.contract) == [SECOND, THIRD]


@pytest.mark.parametrize(("contract", "expected"), [(SECOND, []), (20301200, [Fault.SKIP])])
def test_a_leap_to_a_far_contract_is_no_roll(contract, expected):
    contracts = np.append(np.full(119, FRONT), contract)
    panel = Panel.of(np.zeros(120, int), DAYS[:120], contracts, curve(legs=1).ravel())
    assert [item.kind for item in suspects(panel)] == expected


def test_three_weekdays_with_no_price_are_named_unless_the_market_takes_such_holidays():
    prices = curve(legs=1)
    prices[112:114] = np.nan
    assert found(panel_of(prices)) == []
    prices[114] = np.nan
    [item] = suspects(panel_of(prices))
    assert (item.day, item.figure) == (DAYS[115], 3)
    assert "follows 3 weekdays with no price" in item.text
    prices[30:35] = np.nan
    assert found(panel_of(prices)) == []


def test_a_series_that_collapses_towards_zero_is_not_a_break_every_day():
    prices = np.random.default_rng(0).choice([-9, -4, -2, 1, 2, 3, 7], (120, 1)) * 1e-4
    prices[:60] = 0.01 + prices[:60] / 10
    assert found(panel_of(prices)) == []


@pytest.mark.parametrize(
    ("name", "fault"), [("old_scale_break", Fault.FACTOR), ("skips_to_far_month", Fault.SKIP)]
)
def test_the_sample_files_are_named(shared, name, fault):
    panel, _ = real_panel(shared / "data" / "cases" / f"{name}.csv")
    assert [item.kind for item in suspects(panel)] == [fault]

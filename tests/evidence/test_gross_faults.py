from dataclasses import replace

import numpy as np
import pytest

from settlewatch.evidence.records import CERTAIN, Kind
from settlewatch.series.panel import DISPUTE, Dispute
from settlewatch.series.track import build_track
from tests.evidence.markets import (
    DAYS,
    FRONT,
    SECOND,
    THIRD,
    curve,
    every_contract,
    found,
    marks,
    panel_of,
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
    [(price, item)] = suspects(panel_of(prices))
    assert price["score"] == CERTAIN
    assert price["expected"] == pytest.approx(right)
    assert words in item.detail
    assert "2030-03" in item.detail
    assert f"{right:g} was expected" in item.detail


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
    assert sorted(found(panel_of(prices))) == [(Kind.FACTOR, at, FRONT) for at in (104, 106, 112)]


def test_small_errors_are_found_again_soon_after_a_change_of_unit():
    prices = curve()
    prices[115, 0] += 4
    prices[105:] /= 100
    assert sorted(found(panel_of(prices))) == [(Kind.FACTOR, 105, FRONT), (Kind.SPREAD, 115, FRONT)]


def test_a_factor_needs_only_one_earlier_or_neighbouring_price():
    assert found(panel_of(np.array([[50.0], [5010.0]]))) == [(Kind.FACTOR, 1, FRONT)]
    assert found(panel_of(np.array([[5010.0, 51]]))) == [(Kind.FACTOR, 0, FRONT)]
    assert found(panel_of(np.array([[5010.0, 51], [50, 51.5]]))) == [(Kind.FACTOR, 0, FRONT)]
    assert found(panel_of(np.array([[50.0, 5.1, 52]]))) == [(Kind.FACTOR, 0, SECOND)]
    assert found(panel_of(np.array([[50.0, np.nan], [np.nan, 5.1]]))) == [(Kind.FACTOR, 1, SECOND)]
    assert found(panel_of(np.array([[50.0]]))) == []


def test_a_far_contract_is_checked_for_factors():
    prices = curve(legs=3)
    prices[-1, 2] *= 10
    assert found(panel_of(prices)) == [(Kind.FACTOR, 119, THIRD)]


def test_a_change_of_unit_along_a_curve_is_one_item_and_one_answer():
    prices = curve(legs=6)
    prices[110:] *= 100
    panel = panel_of(prices)
    [(_, item)] = suspects(panel, every_contract(panel))
    assert (len(item.members), item.markets) == (6, 1)
    assert suspects(panel, every_contract(panel), marks(panel, 110, THIRD)) == []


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
    [(price, item)] = suspects(panel_of(prices))
    assert (price["kind"], price["day"]) == (Kind.STALE, DAYS[104])
    assert f"repeated for {repeats} dates" in item.detail


def test_a_run_that_outlasts_the_window_stays_on_the_list():
    prices = curve(legs=1)
    prices[60:] = prices[59]
    for end in range(65, 120):
        assert [kind for kind, *_ in found(panel_of(prices[:end]))] == [Kind.STALE]


def test_repeats_are_judged_by_the_markets_habit():
    prices = curve(legs=1)
    for date in np.flatnonzero(np.random.default_rng(1).random(119) < 0.3):
        prices[date + 1] = prices[date]
    prices[-3:] = prices[-4]
    assert found(panel_of(prices)) == []


def test_one_repeat_is_stale_where_the_neighbour_moved():
    prices = curve()
    prices[-1] = prices[-2] + (0, 2.5)
    [(price, _)] = suspects(panel_of(prices))
    assert (price["kind"], price["contract"]) == (Kind.STALE, FRONT)
    assert price["expected"] == pytest.approx(prices[-2, 0] + 2.5)


def test_a_settle_is_missing_at_once_before_a_known_expiry():
    prices = curve()
    prices[-2:, 0] = np.nan
    panel = panel_of(prices)
    assert found(panel) == []
    [(price, item)] = suspects(replace(panel, expiry=np.full_like(panel.expiry, DAYS[200])))
    assert (price["kind"], price["day"], price["contract"]) == (Kind.MISSING, DAYS[118], FRONT)
    assert np.isnan(price["settle"])
    assert price["expected"] == pytest.approx(curve()[118, 0], abs=0.2)
    assert "2030-03 settle is missing" in item.detail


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
    assert found(panel, track=track_of(panel)) == [(Kind.MISSING, 110, FRONT)]


def test_a_contract_that_often_misses_a_day_is_left_alone():
    prices = curve()
    prices[5::7, 0] = np.nan
    assert found(panel_of(prices)) == []


def disputed(kind, difference, dates=(119,)):
    panel = panel_of(curve())
    rows = [np.flatnonzero(marks(panel, date))[0] for date in dates]
    disputes = [(row, kind, panel.settle[row] + difference) for row in rows]
    return replace(panel, disputes=np.array(disputes, DISPUTE))


@pytest.mark.parametrize(
    ("dispute", "small", "large", "kind"),
    [(Dispute.REPLACED, 0.4, 2, Kind.REVISION), (Dispute.RIVAL, 0.01, 0.6, Kind.RIVAL)],
)
def test_a_second_value_counts_when_it_is_far_off(dispute, small, large, kind):
    assert found(disputed(dispute, small)) == []
    panel = disputed(dispute, large)
    [(price, _)] = suspects(panel)
    assert (price["kind"], price["expected"]) == (kind, panel.disputes["value"][0])
    assert found(panel, verified=marks(panel, 119)) == []


def test_sources_that_always_differ_a_little_are_not_reported_daily():
    assert found(disputed(Dispute.RIVAL, 0.6, range(120))) == []


def test_a_conflict_with_a_correction_is_reported_whatever_its_size():
    panel = disputed(Dispute.CONFLICT, 0.01)
    assert found(panel, verified=marks(panel, 119)) == [(Kind.CONFLICT, 119, FRONT)]

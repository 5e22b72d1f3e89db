import re
from dataclasses import replace

import numpy as np
import pytest
from scipy import integrate, stats

from settlewatch.evidence import odds
from settlewatch.evidence.doubts import FLOOR, Fault
from settlewatch.evidence.examine import examine, summarise
from settlewatch.evidence.planting import WHOLE_CURVE, Errors, plant
from settlewatch.evidence.regression import predict
from settlewatch.evidence.summaries import DATES, WITNESSES, Summaries
from settlewatch.evidence.suspects import flagged, is_doubtful
from settlewatch.evidence.weigh import weigh
from settlewatch.evidence.witnesses import choose_witnesses
from settlewatch.games import Band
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
    evidence_of,
    found,
    marks,
    morning,
    newest,
    panel_of,
    real_panel,
    sectors,
    suspects,
    words,
)


def assert_same(doubts, others, **tolerance):
    for name, column in doubts.by_name().items():
        np.testing.assert_allclose(column, getattr(others, name), err_msg=name, **tolerance)


def test_a_wrong_price_is_found_through_related_markets_and_only_it_is_blamed():
    prices = sectors().round(2)
    right = prices[1, -1, 0]
    prices[1, -1] += 4
    [item] = suspects(panel_of(*prices))
    assert (item.market, item.kind) == (1, Fault.MARKET)
    assert item.expected == pytest.approx(right, abs=0.6)
    assert set(item.related) <= {-1, 0, 2, 3}
    assert re.fullmatch(r"Rose [\d.]+ while M.* to a \w+ of [\d.]+; about .* expected\.", item.text)
    doubts = newest(panel_of(*prices))
    assert doubts.market[is_doubtful(doubts)].tolist() == [1]


def test_a_crash_that_a_whole_sector_shares_is_no_suspect():
    prices = sectors()
    prices[:4, -1] -= 12
    assert suspects(panel_of(*prices)) == []


def test_two_wrong_witnesses_of_each_other_are_both_found():
    prices = sectors(size=6)
    prices[0, -1] += 9
    prices[1, -1] -= 6
    assert [item.market for item in suspects(panel_of(*prices))] == [0, 1]


def test_room_is_narrow_only_while_witnesses_have_arrived():
    prices = sectors()
    vouched = newest(panel_of(*prices)).room[0]
    prices[1:, -1] = np.nan
    alone = newest(panel_of(*prices))
    assert alone.room[0] > 2.5 * vouched
    assert "no closely related market vouches for it" in words(alone)


def test_a_neighbour_leaves_room_for_the_whole_curve_to_move():
    panel = panel_of(curve(legs=3))
    evidence = evidence_of(checked(panel, marks(panel, 119, SECOND)))
    rows = np.array([0, len(panel.day) - 3, len(panel.day) - 2])
    too_old, open_price, verified = evidence.room_at(rows)
    assert (too_old, verified) == (np.inf, 0)
    assert 2 < open_price < 5


def test_a_twin_can_contradict_a_price_but_not_vouch_for_it():
    first, *others = sectors(own=0.5)
    single = newest(panel_of(first, *others))
    paired = newest(panel_of(first, first.round(3), *others))
    assert paired.room[0] == pytest.approx(single.room[0], rel=0.1)
    wrong = first.copy()
    wrong[-1] += 1.5
    doubts = newest(panel_of(wrong, first, *others))
    assert doubts.chance_wrong[:2].sum() > 0.7
    wrong[-1] += 9
    assert [item.market for item in suspects(panel_of(wrong, wrong, *others))] == [0, 1]


def test_a_market_that_closes_later_is_a_witness_a_date_later():
    leader = sectors(count=1, size=1)[0]
    follower = np.roll(leader, 1) + 0.05 * np.random.default_rng(1).normal(size=leader.shape)
    follower[0] = follower[1]
    follower[-1] += 4
    assert [(item.market, item.related[0]) for item in suspects(panel_of(leader, follower))] == [
        (1, 0)
    ]


def test_a_holiday_in_one_market_is_no_surprise():
    prices = sectors()
    prices[:4, -2:] += 9
    prices[0, -2] = np.nan
    assert suspects(panel_of(*prices)) == []


@pytest.mark.parametrize("legs", [3, 12])
@pytest.mark.parametrize("leg", [0, 1, 2])
def test_one_contract_out_of_line_is_one_item_with_the_right_price(legs, leg):
    prices = curve(legs=legs)
    right = prices[-1, leg]
    prices[-1, leg] += 3
    panel = panel_of(prices)
    [item] = suspects(panel, every_contract(panel))
    assert (item.contract, len(item.members)) == ((FRONT, SECOND, THIRD)[leg], 1)
    assert item.expected == pytest.approx(right, abs=0.2)


@pytest.mark.parametrize("dates", [1, 3])
def test_the_way_back_from_an_error_is_no_second_error(dates):
    prices = curve()
    prices[112 : 112 + dates, 0] += 6
    assert found(panel_of(prices)) == [(Fault.CONTRACT, 112, FRONT)]


def test_the_next_date_clears_a_large_move_that_stays_and_condemns_one_that_goes():
    prices = curve(legs=1)
    prices[-2:] += 9
    assert found(panel_of(prices)) == []
    prices[-1] -= 9
    [item] = suspects(panel_of(prices))
    assert item.day == DAYS[118]
    assert "on the next date" in item.text


@pytest.mark.parametrize("legs", [3, 6])
@pytest.mark.parametrize("confirmed", [FRONT, SECOND, THIRD])
def test_a_confirmed_move_of_three_contracts_leaves_no_sibling(legs, confirmed):
    prices = curve(legs=legs)
    prices[-1, :3] *= 1.25
    panel = panel_of(prices)
    assert len(suspects(panel, every_contract(panel))) == 1
    assert len(newest(checked(panel, marks(panel, 119, confirmed)), every_contract(panel))) == 0


@pytest.mark.parametrize("legs", [slice(0, 3), slice(5, 8), slice(3, 9), slice(9, 12)])
def test_adjacent_contracts_that_leap_together_are_one_item_with_the_right_prices(legs):
    prices = curve(legs=12)
    right = prices[-1, legs].copy()
    prices[-1, legs] += 15
    panel = panel_of(prices)
    [item] = suspects(panel, every_contract(panel))
    members = item.members[np.argsort(item.members.contract)]
    assert members.settle.tolist() == prices[-1, legs].tolist()
    assert members.expected == pytest.approx(right, abs=3)
    assert (newest(panel, every_contract(panel)).kind == Fault.MARKET).all()


def test_a_correction_of_one_contract_leaves_the_rest_of_a_wrong_curve_suspect():
    prices = curve(legs=3)
    right = prices[-1].copy()
    prices[-1, 1:] += 30
    panel = panel_of(prices)
    items = suspects(checked(panel, marks(panel, 119)), every_contract(panel))
    assert len(items) == 1
    assert items[0].expected == pytest.approx(right[1], abs=1.5)


def test_a_small_error_in_a_watched_contract_is_flagged_and_a_large_one_in_another_is_not():
    prices = curve()
    prices[-1, 0] += 1.3
    assert found(panel_of(prices)) == [(Fault.CONTRACT, 119, FRONT)]
    prices[-1] += (-1.3, 6)
    panel = panel_of(prices)
    doubts = newest(panel)
    assert (found(panel), doubts.contract[is_doubtful(doubts)].tolist()) == ([], [SECOND])
    assert found(panel, track=every_contract(panel)) == [(Fault.CONTRACT, 119, SECOND)]


def test_every_price_that_the_lowest_band_flags_is_doubtful():
    doubts = evidence_of(panel_of(*sectors(count=50, own=0.5))).doubts
    is_flagged = flagged(doubts, Band(FLOOR, 1e-3), b"secret")
    assert (doubts.chance_wrong[is_flagged] < 0.05).any()
    assert is_doubtful(doubts)[is_flagged].all()


def test_a_leap_is_less_likely_wrong_in_a_series_that_has_made_many():
    calm = curve(dates=300, legs=1)
    calm[-1] += 8
    leaping = calm.copy()
    for date in (45, 58, 76, 103, 111, 139, 150, 177):
        leaping[date:] += 9
    usual, habit = (newest(panel_of(prices)).chance_wrong[0] for prices in (calm, leaping))
    assert usual > 3 * habit > 3 * odds.PRIOR


def test_a_price_that_is_taken_at_a_random_hour_is_expected_to_come_back():
    true = sectors(count=1, own=0.05)
    noise = np.random.default_rng(3).normal(0, 0.5, 320)
    panel = panel_of(true[0] + noise[:, None], *true[1:])
    misses = [
        newest_expected(panel, date) - true[0, date, 0] - noise[date - 1] * np.array([0, 1])
        for date in range(280, 320)
    ]
    from_true, from_carried = np.abs(misses).mean(0)
    assert from_true < from_carried


def newest_expected(panel, date):
    doubts = evidence_of(panel, until=int(DAYS[date])).doubts
    return doubts.expected[(doubts.market == 0) & (doubts.age == 0)][0]


def test_the_holidays_of_a_witness_do_not_widen_the_room_on_other_dates():
    prices = sectors(count=1, size=2, own=0.1)
    always_open = newest(panel_of(*prices)).room[0]
    prices[1, 20:230:15] = np.nan
    assert newest(panel_of(*prices)).room[0] == pytest.approx(always_open, rel=0.1)


def test_one_tick_in_a_still_series_is_no_surprise():
    moves = np.random.default_rng(0).choice([-1, 0, 1], (300, 1), p=[0.03, 0.94, 0.03])
    moves[-1] = 1
    assert not is_doubtful(newest(panel_of(99 + 0.005 * moves.cumsum(axis=0)))).any()


def test_the_unit_of_a_price_changes_no_chance():
    prices = sectors()
    prices[2, -1] += 2
    doubts = newest(panel_of(*prices))
    scaled = newest(panel_of(*(prices * 1e3 * np.arange(1, 9)[:, None, None])))
    np.testing.assert_allclose(scaled.chance_wrong, doubts.chance_wrong, rtol=1e-3)


def test_later_prices_and_older_history_change_nothing():
    prices = sectors(dates=500)
    prices[3, 430] += 5
    whole = evidence_of(panel_of(*prices), until=int(DAYS[440])).doubts
    prices[:, 441:] = prices[:, :140] = np.nan
    assert_same(evidence_of(panel_of(*prices)).doubts, whole, rtol=0)


def test_a_batch_gives_what_the_whole_store_does():
    prices = sectors(count=3)
    prices[[1, 2], -1] += 3
    examined, summaries, witnesses = morning(panel_of(*prices))
    whole = weigh(examined, summaries, witnesses).doubts
    part, rest = panel_of(prices[2], prices[5]), np.delete(np.arange(12), [2, 5])
    batch = examine(part, build_track(part), np.array([2, 5]), 21)
    joined = Summaries.joined([batch.summaries, summarise(panel_of(*prices[rest]), rest)])
    assert_same(weigh(batch, joined, witnesses).doubts, whole[np.isin(whole.market, [2, 5])])


def test_planting_an_error_gives_what_changing_the_price_does():
    prices = sectors() + np.random.default_rng(2).normal(0, 0.05, (8, 320, 3)) + np.arange(3)
    errors = Errors(
        np.array([4, 9, 9]), np.array([0, 1, 6]), np.array([SECOND, WHOLE_CURVE, FRONT]),
        np.array([0.7, -3, 2]),
    )  # fmt: skip
    trial, planted = plant(*morning(panel_of(*prices)), errors)
    prices[1, -1] -= 3
    prices[6, -1, 0] += 2
    assert_same(planted[trial == 9], newest(panel_of(*prices)), rtol=1e-3)


def test_chances_are_calibrated_on_planted_errors():
    generator, chances = np.random.default_rng(5), []
    for seed in range(6):
        prices = sectors(seed, count=25, own=0.5)
        market = generator.integers(100, size=150)
        size = 0.5 * 32 ** generator.random(150) * generator.choice([-1, 1], 150)
        errors = Errors(np.arange(150), market, np.full(150, FRONT), size)
        trial, doubts = plant(*morning(panel_of(*prices)), errors)
        chances.append(doubts.chance_wrong[doubts.market == market[trial]])
    # If the odds are right, the prior odds over them average one among wrong prices.
    chance = np.concatenate(chances)
    assert 0.6 < np.mean(odds.PRIOR * (1 - chance) / chance) < 1.5


@pytest.mark.parametrize("scale", [0.1, 0.4, 1.0])
@pytest.mark.parametrize("residual", [1.0, 2.0, 4.0, 8.0])
def test_the_closed_form_is_near_the_integral_of_scipy(scale, residual):
    def both_signs(error):
        return stats.t.pdf([residual - error, residual + error], 4, scale=scale).sum() / error

    exact = integrate.quad(both_signs, 0.5, 16, points=[residual], epsrel=1e-3)[0] / np.log(32) / 2
    exact /= stats.t.pdf(residual, 4, scale=scale)
    assert odds.ratio(*np.array([residual, scale, 1.0])) == pytest.approx(exact, rel=0.3)


def test_the_regression_on_the_witnesses_present_is_near_least_squares():
    generator = np.random.default_rng(0)
    table = generator.normal(size=(DATES, WITNESSES + 1))
    table[:, -1] = table[:, :-1] @ generator.normal(0, 0.25, WITNESSES)
    seen = generator.normal(size=(1, 5, WITNESSES)).astype(np.float32)
    seen[0, [1, 2, 4], [3, 3, 8]] = np.nan
    result = np.empty((1, 5, 4))
    first, dates = np.zeros(1, int), np.full(1, float(DATES))
    predict((table.T @ table)[None], first, dates, first, np.zeros((1, 5)), seen, result)
    for moves, prediction in zip(seen[0], -result[0, :, 0], strict=True):
        used = np.flatnonzero(~np.isnan(moves))
        slopes = np.linalg.lstsq(table[:, used], table[:, -1])[0]
        assert prediction == pytest.approx(moves[used] @ slopes, abs=0.03)


def test_among_thousands_of_markets_witnesses_come_from_the_sector():
    prices = sectors(dates=200, count=300, size=5)
    panel = Panel.of(
        np.arange(1_500).repeat(200), np.tile(DAYS[:200], 1_500), np.zeros(300_000), prices.ravel()
    )
    summaries = summarise(panel, np.arange(1_500))
    chosen = choose_witnesses(summaries)
    assert np.mean(chosen.witness[:, 0] // 5 == chosen.market // 5) > 0.9
    some = choose_witnesses(summaries[::-1], np.array([700, 3]))
    assert (some.witness == chosen.witness[[700, 3]]).all()


@pytest.mark.parametrize("seed", range(20))
def test_ragged_and_degenerate_markets_give_finite_verdicts(seed):
    generator = np.random.default_rng(seed)
    curves = [
        curve(seed + at, generator.integers(1, 90), generator.integers(1, 5)) for at in range(5)
    ]
    for prices in curves:
        prices *= generator.choice([1, 1, 1e-8, -1e9, 0])
        prices *= generator.choice([1, 0, 100, np.nan], prices.shape, p=[0.8, 0.02, 0.02, 0.16])
    curves[-1][0, 0] = 1.0
    panel = panel_of(*curves)
    panel = replace(panel, verified=generator.random(len(panel.day)) < 0.1)
    evidence = evidence_of(panel)
    doubts = evidence.doubts
    assert (evidence.room >= 0).all()
    assert (
        (doubts.chance_wrong >= 0) & (doubts.chance_wrong <= 1) & np.isfinite(doubts.score)
    ).all()
    assert not any(re.search(r"\b(nan|inf)\b", words(doubts, at)) for at in range(len(doubts)))


def test_the_rouble_is_doubtful_on_the_day_it_fell(shared):
    panel, names = real_panel(shared / "data" / "futures" / "prices.csv")
    doubts = newest(panel)
    assert names.index("RUR") in doubts.market[is_doubtful(doubts)]


def test_a_wrong_price_on_a_roll_with_no_overlap_outranks_a_right_one_but_is_no_suspect():
    contracts, money = np.append(np.full(119, FRONT), SECOND), []
    for error in (0, 8):
        prices = curve(legs=1).ravel()
        prices[-1] += error
        panel = Panel.of(np.zeros(120, int), DAYS[:120], contracts, prices)
        doubts = newest(panel)
        money.append(doubts.chance_wrong[0] * doubts.error[0])
        assert suspects(panel) == []
    assert money[1] > 10 * money[0]

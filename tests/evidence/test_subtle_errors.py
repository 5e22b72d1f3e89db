from dataclasses import replace

import numpy as np
import pytest

from settlewatch.evidence.candidates import find_candidates
from settlewatch.evidence.history import History
from settlewatch.evidence.impact import impact
from settlewatch.evidence.records import CANDIDATE, Kind
from settlewatch.evidence.sentences import sentence
from settlewatch.risk import Model, forecast
from settlewatch.series.panel import HISTORY
from settlewatch.series.track import build_track
from settlewatch.series.windows import build_windows
from tests.evidence.markets import (
    DAYS,
    FRONT,
    SECOND,
    curve,
    every_contract,
    found,
    keep_rows,
    marks,
    panel_of,
    suspects,
)


def test_an_error_that_hides_in_a_normal_day_is_found_by_the_neighbour():
    prices = curve()
    prices[-1] = prices[-2] + (2.0, 0.2)
    [(price, item)] = suspects(panel_of(prices))
    assert price["expected"] == pytest.approx(prices[-2, 0] + 0.2, abs=0.01)
    assert "2030-03 settle" in item.detail
    assert "it rose by 2, while 2030-06 rose by 0.2" in item.detail
    assert found(panel_of(prices[:, :1])) == []


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("dates", [1, 2, 3, 15])
@pytest.mark.parametrize(("legs", "wrong", "size"), [(2, 0, 6), (2, 1, -10), (1, 0, 20)])
def test_one_error_is_one_item_on_every_later_day(seed, dates, legs, wrong, size):
    prices = curve(seed, legs=legs)
    prices[105 : 105 + dates, wrong] += size
    for end in (106, 107, 110, 120):
        [(_, date, contract)] = found(panel_of(prices[:end]))
        assert (date, contract) == (105, (FRONT, SECOND)[wrong])


def test_an_error_leaves_with_the_window():
    prices = curve()
    prices[99, 0] += 5
    panel = panel_of(prices, prices)
    candidates = find_candidates(panel, build_track(panel), [21, 20])
    assert candidates["series"][candidates["score"] > 7].tolist() == [0]


def test_an_error_on_the_eve_of_a_roll_is_not_found_again_after_it():
    prices = curve(legs=3)
    prices[111:, 0] = prices[:110, 2] = np.nan
    prices[110, 1] += 12
    assert found(panel_of(prices)) == [(Kind.SPREAD, 110, SECOND)]


def test_a_roll_is_no_move():
    prices = curve() + np.array([0, 30])
    prices[111:, 0] = prices[:110, 1] = np.nan
    assert found(panel_of(prices)) == []
    prices[110, 1] = np.nan
    assert found(panel_of(prices)) == []


@pytest.mark.parametrize("leg", range(5))
def test_a_third_contract_names_the_leg_even_where_it_moved_least(leg):
    prices = curve(legs=5)
    prices[110:] += 3 - (prices[110, 0] - prices[109, 0])
    prices[110, leg] -= 2.5
    panel = panel_of(prices)
    contract = np.unique(panel.contract)[leg]
    assert found(panel, track=every_contract(panel)) == [(Kind.SPREAD, 110, contract)]


def test_a_spike_becomes_more_suspect_when_it_comes_straight_back():
    prices = curve(legs=1)
    prices[110:112] = prices[109] + [[5.5], [0.01]]
    assert found(panel_of(prices[:111])) == []
    assert found(panel_of(prices[:112])) == [(Kind.JUMP, 110, FRONT)]


def test_a_change_over_several_sessions_is_judged_as_such():
    prices = curve(legs=1)
    prices[-1] = prices[-2] + 10
    assert found(panel_of(prices)) == [(Kind.JUMP, 119, FRONT)]
    after_a_break = np.vstack((prices[:-1], np.full((8, 1), np.nan), prices[-1:]))
    assert found(panel_of(after_a_break)) == []


@pytest.mark.parametrize("move", [(6, 0), (25, 25), (25, 15), (-240, -60)])
@pytest.mark.parametrize("dates", [1, 10])
@pytest.mark.parametrize("track_of", [build_track, every_contract])
def test_a_confirmed_move_is_not_asked_about_again(move, dates, track_of):
    prices = curve()
    prices[110 : 110 + dates] += move
    panel = panel_of(prices)
    [(_, date, contract)] = found(panel, track=track_of(panel))
    assert found(panel, track=track_of(panel), verified=marks(panel, date, contract)) == []


def rough_panel(seed, dates=400):
    """Three rolling markets with every sort of fault, and holes."""
    generator = np.random.default_rng(seed)
    curves = [
        curve(seed + number, dates, 8, level).round(1) for number, level in enumerate((200, 0, -90))
    ]
    for prices in curves:
        for date in generator.integers(1, dates, 30):
            legs = slice(date // 60, date // 60 + generator.integers(1, 3))
            span = slice(date, date + generator.integers(1, 6))
            old = prices[span, legs]
            faults = (old * 100, -old, old + 5, old * np.nan, prices[date - 1, legs])
            prices[span, legs] = faults[generator.integers(5)]
        ahead = np.arange(8) - np.arange(dates)[:, None] // 60
        prices[(ahead < 0) | (ahead > 1)] = np.nan
    panel = panel_of(*curves)
    return replace(
        panel, expiry=np.where(panel.contract == FRONT + 10_000, DAYS[299], panel.expiry)
    )


def assert_same(candidates, others):
    for name in CANDIDATE.names:
        np.testing.assert_allclose(
            candidates[name], others[name], rtol=1e-9, atol=1e-9, err_msg=name
        )


@pytest.mark.parametrize("seed", range(5))
def test_a_tail_and_the_replay_agree_with_the_history_up_to_each_day(seed):
    whole = rough_panel(seed)
    history = History.of(whole, build_track(whole), 21)
    for date in range(400):
        panel = keep_rows(whole, whole.day <= DAYS[date])
        candidates = find_candidates(panel, build_track(panel), 21)
        tail = keep_rows(panel, panel.day > DAYS[date - HISTORY]) if date > HISTORY else panel
        assert_same(candidates, find_candidates(tail, build_track(tail), 21))
        assert_same(candidates, history.candidates(DAYS[date]))


def test_every_candidate_has_a_plain_sentence():
    panel = rough_panel(0)
    candidates = find_candidates(panel, build_track(panel), 400)
    assert len(set(candidates["kind"])) == 6
    for text in map(sentence, candidates):
        assert text.startswith("The 20")
        assert not any(word in text for word in ("nan", "inf", "None", "manipul", ". "))


@pytest.mark.parametrize("values", [[], [5.0] * 3, [0.0] * 40, [1e300, -1e300, 1e-300, 0, 5] * 9])
def test_odd_series_give_finite_scores(values):
    panel = panel_of(np.array(values).reshape(-1, 1), curve())
    candidates = find_candidates(panel, build_track(panel), 21)
    assert np.isfinite(candidates["score"]).all()
    assert all(map(sentence, candidates))


def test_impact_equals_a_refit_on_the_repaired_prices():
    prices = curve(legs=3)
    prices[112:, 0] = prices[:108, 1] = prices[:110, 2] = np.nan
    prices[[104, 108], 0] += 15
    prices[119, 1] -= 12
    panel, model = panel_of(prices), Model()

    def windows_of(panel):
        return build_windows(panel, build_track(panel), np.array([119]), 21)

    candidates = find_candidates(panel, build_track(panel), 21, floor=7)
    assert candidates["day"].tolist() == DAYS[[104, 108, 119]].tolist()
    impacts = impact(candidates, panel, build_track(panel), windows_of(panel), model)
    for price, size in zip(candidates, impacts, strict=True):
        is_price = (panel.day == price["day"]) & (panel.contract == price["contract"])
        repaired = replace(panel, settle=np.where(is_price, price["expected"], panel.settle))
        change = forecast(windows_of(repaired).values) - forecast(windows_of(panel).values)
        assert size == pytest.approx(np.sqrt(np.mean(change**2)))


def test_impact_outside_a_window_follows_the_size_of_the_error():
    short, long = np.array([[50.0], [500.0]]), curve()
    long[-1] = long[-2] + (0.1, 10)
    impacts = {price["series"]: price["impact"] for price, _ in suspects(panel_of(short, long))}
    assert impacts == {0: 450, 1: pytest.approx(1, rel=0.05)}


@pytest.mark.parametrize("seed", range(10))
def test_a_very_large_error_is_found_with_no_neighbour(seed):
    prices = curve(seed, legs=1)
    prices[-1] = prices[-2] + 12
    assert found(panel_of(prices)) == [(Kind.JUMP, 119, FRONT)]


def test_a_large_move_is_less_surprising_in_a_spell_of_them():
    def last_score(steps):
        prices = np.concatenate((curve(legs=1)[:, 0], curve(legs=1)[-1] + np.cumsum(steps)))
        panel = panel_of(prices[:, None])
        return find_candidates(panel, build_track(panel), 1)["score"].item()

    spell, calm = [4.0] * 4, [1.0, -1.0] * 3
    assert last_score([*calm, *spell, 15]) < 0.8 * last_score([*spell, *calm, *calm, 15])

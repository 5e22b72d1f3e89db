from dataclasses import replace

import numpy as np
import pytest

from benchmarks.planner import read_panel
from settlewatch.analysis.backtest import past as past_module
from settlewatch.analysis.backtest.attacker import attacker_gain
from settlewatch.analysis.backtest.checked import CheckedMorning
from settlewatch.analysis.backtest.live_planner import LivePlanner
from settlewatch.analysis.backtest.policies import MOVE_RULES, OURS, rules_of_thumb
from settlewatch.analysis.backtest.replay import replay
from settlewatch.analysis.backtest.wrong_money import PlantedErrors, largest_unlisted
from settlewatch.errors import TooLittleEvidence
from settlewatch.plan.choice.worklist import Budget, plan_day
from settlewatch.risk import Model, Threat
from settlewatch.series.panel import Panel
from tests.plan.walks import evidence_of, exposures_of, past_of, related_walks, walks


def run(past, budget, *, doubts=True, seeks_largest=False):
    evidence, (draws, errors) = evidence_of(past), np.random.default_rng(0).spawn(2)
    policies = rules_of_thumb(budget.checks, len(past.method_of))
    policies[OURS] = LivePlanner(budget, evidence if doubts else None, draws)
    return replay(evidence, policies, errors, seeks_largest=seeks_largest)


def only(panel, keep):
    market = np.repeat(np.arange(len(panel.offsets) - 1), np.diff(panel.offsets))
    keep = keep(market, panel.day)
    return Panel.of(market[keep], panel.day[keep], panel.contract[keep], panel.settle[keep])


def last_morning(panel, values):
    past = past_of(panel, int(panel.day.max()), values)
    morning = next(past.mornings())
    return CheckedMorning(morning, panel, np.zeros(len(panel.day), bool)), evidence_of(past)


def assert_same_start(short, long):
    for name, figures in short.policies.items():
        for part, whole in zip(figures, long.policies[name], strict=True):
            assert part == pytest.approx(whole[: len(part)], nan_ok=True)


def test_later_prices_change_nothing_about_earlier_days():
    panel = walks(8, 100, roll_every=30)
    panel.settle[np.random.default_rng(1).choice(len(panel.day), 12)] += 15
    first, middle = np.unique(panel.day)[[92, 95]].tolist()
    whole, early = (
        run(past_of(prices, first, counts_evidence=True), Budget(5), seeks_largest=True)
        for prices in (panel, only(panel, lambda _, day: day <= middle))
    )
    assert (len(early.days), len(whole.days)) == (4, 8)
    assert_same_start(early, whole)


def test_the_size_of_a_chunk_changes_nothing(monkeypatch):
    methods = [(Model(), Threat()), (Model(2, 9, 3), Threat("linf", "l1"))]
    past = past_of(walks(6, 30, roll_every=20), methods=methods)
    whole = run(past, Budget(3), doubts=False)
    monkeypatch.setattr(past_module, "_VALUES_AT_ONCE", 3000)
    assert_same_start(run(past, Budget(3), doubts=False), whole)
    assert whole.series[[0, -1]].tolist() == [3, 6]


def test_biggest_move_matches_a_replay_by_hand():
    panel, values = walks(5, 30), np.array([1.0, 2, 3, 4, 5])
    found = run(past_of(panel, values=values), Budget(2), doubts=False)
    prices, verified = panel.settle.reshape(5, 30), np.zeros((5, 30), bool)
    for step, day in enumerate(found.days):
        moves = np.abs(np.diff(prices[:, : 21 + step]))
        verified[np.argsort(moves[:, -1] / moves.mean(axis=1))[-2:], 20 + step] = True
        so_far = only(panel, lambda _, days: days <= day)  # noqa: B023
        left = values * exposures_of(so_far, values, verified[:, : 21 + step].ravel()).residual
        figures = found.policies["biggest-move"]
        assert found.exposure[step] == pytest.approx(values @ exposures_of(so_far).residual)
        assert figures.residual[step] == pytest.approx(left.sum())
        assert figures.largest_residual[step] == pytest.approx(left.max())
    assert (found.cut("none"), found.money_left("none")) == (0, pytest.approx(1))


def test_money_left_agrees_with_planting_every_error_by_hand():
    panel, values = walks(12, 140), np.random.default_rng(2).lognormal(size=12)
    found = run(past_of(panel, values=values), Budget(2, 0, 1), doubts=False)
    changes, sizes = np.diff(panel.settle.reshape(12, 140)), np.geomspace(0.5, 16, 201)[1::2]
    missed = planted = 0
    for date in range(19, 139):
        moves, mean = changes[:, date], np.abs(changes[:, : date + 1]).mean(axis=1)
        for series in range(12):
            error = np.append(sizes, -sizes) * mean[series]
            second = np.sort(np.delete(np.abs(moves) * values, series))[-2]
            money = np.abs(error) * values[series]
            missed += money[np.abs(moves[series] + error) * values[series] < second].sum()
            planted += money.sum()
    assert found.money_left(MOVE_RULES[1]) == pytest.approx(missed / planted, rel=0.08)


def test_the_largest_unlisted_error_is_the_one_that_just_stays_below_the_cut():
    values = np.random.default_rng(3).lognormal(sigma=0.3, size=12)
    morning, _ = last_morning(walks(12, 40), values)
    turn, moves = rules_of_thumb(3, 12)[MOVE_RULES[1]](morning), abs(morning.live.change) * values
    # The largest move can be reversed, and then be as large as the third of the others.
    expected = moves.max() + np.sort(moves)[-4]
    found = largest_unlisted(morning.live, np.arange(12), turn.surprise, turn.is_foreseen)
    assert expected / 1.025 < found <= expected


def test_a_planted_error_is_listed_just_when_a_wrong_price_would_be():
    panel, rng, budget = related_walks(16, 150), np.random.default_rng(4), Budget(3, 0, 0)
    values, series = rng.lognormal(sigma=0.5, size=16), np.arange(16)
    morning, evidence = last_morning(panel, values)
    sizes = rng.choice((-1, 1), 16) * np.geomspace(0.1, 3, 16) * morning.live.mean_move
    turn = LivePlanner(budget, evidence, rng)(morning)
    really_listed = []
    for row, size in zip(panel.offsets[1:] - 1, sizes, strict=True):
        wrong = replace(panel, settle=panel.settle + size * (np.arange(len(panel.day)) == row))
        morning, evidence = last_morning(wrong, values)
        LivePlanner(budget, evidence, rng)(morning)
        really_listed.append(morning.verified[row])
    assert turn.is_listed(PlantedErrors.alone(series, sizes)).tolist() == really_listed
    assert 3 < sum(really_listed) < 14


def test_with_related_markets_the_list_leaves_less_wrong_money_than_the_rules():
    panel = related_walks(40, 200)
    past = past_of(panel, int(np.unique(panel.day)[-10]), counts_evidence=True)
    found = run(past, Budget(10), seeks_largest=True)
    assert found.money_left(OURS) < 0.5 * min(map(found.money_left, MOVE_RULES))
    ours, *rules = (found.largest_unlisted(name) for name in (OURS, *MOVE_RULES))
    assert ours < 0.7 * min(rules)


def test_every_rule_spends_its_budget_as_its_name_says():
    past = past_of(walks(4, 24), values=[1, 5000, 2, 3])
    checked = {}
    for name, rule in rules_of_thumb(1, 4).items():
        verified = np.zeros((4, 24), bool)
        for morning in past.mornings():
            rule(CheckedMorning(morning, past.panel, verified.reshape(-1)))
        checked[name] = verified.sum(axis=1).tolist()
    assert checked["none"] == [0, 0, 0, 0] and checked["rotation"] == [1, 1, 1, 1]
    assert checked["largest-position"] == checked["largest-exposure"] == [0, 4, 0, 0]
    assert sum(checked[MOVE_RULES[0]]) == 4 and checked[MOVE_RULES[1]] == [0, 4, 0, 0]


def test_a_market_leaves_the_totals_five_sessions_after_its_last_price():
    panel = walks(3, 40)
    stop = np.unique(panel.day)[25]
    past = past_of(only(panel, lambda market, day: (market > 0) | (day <= stop)))
    assert run(past, Budget(1), doubts=False).series.tolist() == [3] * 11 + [2] * 9


def test_an_attacker_gains_what_escapes_a_draw_on_average():
    values, budget, rng = np.array([3.0, 2]), Budget(1, 1, 0), np.random.default_rng(0)
    exposures = exposures_of(walks(2, 4), values, methods=[(Model(1, 4, 1), Threat())])
    escapes, runs = np.ones((2, 4)), 1500
    for _ in range(runs):
        worklist = plan_day(exposures, [], {}, budget, rng)
        (price,) = worklist.reasons
        escapes[price.market, price.day - 18_001] -= 1 / runs
    windows = exposures.load(np.arange(2))[0].windows
    shifts = np.linalg.norm(windows.sensitivity[:, 0] * escapes, axis=1)
    expected = max(values * windows.attack_size * shifts)
    assert attacker_gain(exposures, worklist, budget) == pytest.approx(expected, rel=0.03)
    assert expected < 0.9 * max(values * exposures.residual)


@pytest.mark.parametrize("dates, value", [(15, 1.0), (30, np.nan), (30, 0.0)])
def test_no_exposure_gives_no_number(dates, value):
    with pytest.raises(TooLittleEvidence, match="No market has an exposure"):
        run(past_of(walks(2, dates), values=np.full(2, value)), Budget(2))


def test_on_real_prices_the_list_halves_the_wrong_money_that_the_rules_leave(shared):
    panel = read_panel(shared / "data/futures/generics.csv")
    first, last = np.array(["2013-01-01", "2013-02-15"], "datetime64[D]").astype(int).tolist()
    found = run(replace(past_of(panel, first, counts_evidence=True), last_day=last), Budget(10))
    assert found.money_left(OURS) <= 0.5 * min(map(found.money_left, MOVE_RULES))

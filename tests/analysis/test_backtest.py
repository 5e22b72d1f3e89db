from dataclasses import replace

import numpy as np
import pytest

from settlewatch.analysis.backtest import past as past_module
from settlewatch.analysis.backtest.attacker import attacker_gain
from settlewatch.analysis.backtest.policies import OURS, LivePlanner, rules_of_thumb
from settlewatch.analysis.backtest.replay import compare, replay
from settlewatch.analysis.backtest.suspects import PastSuspects
from settlewatch.analysis.backtest.view import View
from settlewatch.errors import TooLittleEvidence
from settlewatch.plan.choice.book import Price
from settlewatch.plan.choice.worklist import Budget, plan_day
from settlewatch.risk import Model, Threat
from settlewatch.series.panel import Panel
from tests.evidence.markets import real_panel
from tests.plan.books import book_of, past_of, walks


def run(past, budget, screens=True):
    suspects = PastSuspects(past, 0.002, b"secret") if screens else None
    return compare(past, LivePlanner(budget, suspects, np.random.default_rng(0)))


def only(panel, keep):
    market = np.repeat(np.arange(len(panel.offsets) - 1), np.diff(panel.offsets))
    keep = keep(market, panel.day)
    return Panel.of(market[keep], panel.day[keep], panel.contract[keep], panel.settle[keep])


def assert_same_start(short, long):
    for name, outcome in short.outcomes.items():
        for figure, values in vars(outcome).items():
            assert values == pytest.approx(getattr(long.outcomes[name], figure)[: len(values)])


def test_later_prices_change_nothing_about_earlier_days():
    panel = walks(8, 110, roll_every=30)
    panel.settle[np.random.default_rng(1).choice(len(panel.day), 12)] += 15
    first, middle = np.unique(panel.day)[[70, 90]].tolist()
    whole = run(past_of(panel, first), Budget(4))
    early = run(past_of(only(panel, lambda _, day: day <= middle), first), Budget(4))
    assert (len(early.days), len(whole.days)) == (21, 40)
    assert_same_start(early, whole)


def test_the_size_of_a_chunk_changes_nothing(monkeypatch):
    methods = [(Model(), Threat()), (Model(2, 9, 3), Threat("linf", "l1"))]
    panel = walks(6, 40, roll_every=30)
    whole = run(past_of(panel, methods=methods), Budget(3))
    monkeypatch.setattr(past_module, "_VALUES_AT_ONCE", 3000)
    monkeypatch.setattr(past_module, "_FIGURES_AT_ONCE", 50)
    assert_same_start(run(past_of(panel, methods=methods), Budget(3)), whole)
    assert whole.series[[0, -1]].tolist() == [3, 6]


def test_biggest_move_matches_a_replay_by_hand():
    panel, values = walks(5, 30), np.array([1.0, 2, 3, 4, 5])
    found = run(past_of(panel, values=values), Budget(2), screens=False)
    prices, verified = panel.settle.reshape(5, 30), np.zeros((5, 30), bool)
    for step, day in enumerate(found.days):
        moves = np.abs(np.diff(prices[:, : 21 + step]))
        verified[np.argsort(moves[:, -1] / moves.mean(axis=1))[-2:], 20 + step] = True
        so_far = only(panel, lambda _, days: days <= day)  # noqa: B023
        book, _ = book_of(so_far, values, verified[:, : 21 + step].ravel())
        outcome = found.outcomes["biggest-move"]
        assert found.exposure[step] == pytest.approx(values @ book.move)
        assert outcome.residual[step] == pytest.approx(values @ book.residual)
        assert outcome.largest[step] == pytest.approx(max(values * book.residual))
    assert found.cut("none") == 0


def test_every_rule_spends_its_budget_as_its_name_says():
    past = past_of(walks(4, 24), values=np.array([1.0, 50, 2, 3]))
    checked = {}
    for name, rule in rules_of_thumb(1, 4).items():
        verified = np.zeros((4, 24), bool)
        for morning in past.mornings():
            rule(View(morning, verified.reshape(-1)))
        checked[name] = verified.sum(axis=1).tolist()
    assert checked["none"] == [0, 0, 0, 0] and checked["rotation"] == [1, 1, 1, 1]
    assert checked["largest-position"] == checked["largest-exposure"] == [0, 4, 0, 0]
    assert sum(checked["biggest-move"]) == 4


def test_enough_checks_leave_nothing_under_any_policy():
    found = run(past_of(walks(3, 24, roll_every=10)), Budget(100))
    assert {name for name in found.outcomes if found.cut(name) < 1} == {"none"}


def test_a_market_leaves_the_totals_five_sessions_after_its_last_price():
    panel = walks(3, 40)
    stop = np.unique(panel.day)[25]
    found = run(past_of(only(panel, lambda market, day: (market > 0) | (day <= stop))), Budget(1))
    assert found.series.tolist() == [3] * 11 + [2] * 9


def test_a_wrong_price_is_suspect_from_its_day_until_it_is_answered():
    panel = walks(3, 80)
    panel.settle[70] *= 10
    suspects, day = PastSuspects(past_of(panel), 0.002, b""), int(panel.day[70])
    wrong = Price(0, int(panel.contract[70]), day)
    assert suspects.on(int(panel.day[69]), set()) == []
    assert suspects.on(day, set())[0][0] == wrong
    assert suspects.on(day, {wrong}) == []


def test_where_nothing_is_held_only_gross_faults_are_suspect():
    panel = walks(3, 80)
    panel.settle[[79, 159]] += 20
    panel.settle[239] *= 10
    past = replace(past_of(panel), is_held=np.array([True, False, False]))
    faults = PastSuspects(past, 0.002, b"").on(int(panel.day[79]), set())
    assert {fault[0].market for fault in faults} == {0, 2}


def test_an_attacker_gains_what_escapes_a_draw_on_average():
    past = past_of(walks(2, 4), values=np.array([3.0, 2]), methods=[(Model(1, 4, 1), Threat())])
    view, rng = View(next(past.mornings()), np.zeros(8, bool)), np.random.default_rng(0)
    escapes, runs = np.ones((2, 4)), 1500
    for _ in range(runs):
        worklist = plan_day(view.book, view.load, [], {}, Budget(1, 1, 0), rng)
        (pick,) = worklist.picks
        escapes[pick.price.market, pick.price.day - 18_001] -= 1 / runs
    windows = view.stacks[0].windows
    shifts = np.linalg.norm(windows["sensitivity"][:, 0] * escapes, axis=1)
    expected = max(past.values * windows["attack_size"] * shifts)
    assert attacker_gain(view, worklist) == pytest.approx(expected, rel=0.03)
    assert expected < 0.9 * max(past.values * view.book.residual)


@pytest.mark.parametrize("dates, value", [(15, 1.0), (30, np.nan), (30, 0.0)])
def test_no_exposure_gives_no_number(dates, value):
    with pytest.raises(TooLittleEvidence, match="No market has an exposure"):
        run(past_of(walks(2, dates), values=np.full(2, value)), Budget(2))


@pytest.mark.parametrize("sigma, times, budgets", [(0, 2.5, (4, 8, 21)), (1, 5, (4, 8))])
def test_on_real_prices_the_planner_meets_its_aims(shared, sigma, times, budgets):
    """Checks for 5%, 10% and 25% of the markets. The last misses with positions: see the manual."""
    panel = real_panel(shared / "data/futures/prices.csv")
    first, last = np.array(["2019-01-01", "2019-12-31"], "datetime64[D]").astype(int).tolist()
    past = replace(past_of(panel, first), last_day=last)
    if sigma:
        opening = next(past.mornings())
        values = np.full(len(past.method_of), np.nan)
        values[opening.series] = opening.value
        past = replace(past, values=values * np.random.default_rng(0).lognormal(size=len(values)))
    rules, rng = rules_of_thumb(8, len(past.method_of)), np.random.default_rng(0)
    policies = dict(rules)
    for checks in budgets:
        policies[OURS, checks] = LivePlanner(Budget(checks, 0, 1), None, rng, is_attacked=False)
        policies["move", checks] = rules_of_thumb(checks, 0)["biggest-move"]
    found = replay(past, policies)
    for checks in budgets:
        assert found.cut((OURS, checks)) >= times * found.cut(("move", checks))
    assert found.cut((OURS, 8)) >= 1.1 * max(map(found.cut, rules))

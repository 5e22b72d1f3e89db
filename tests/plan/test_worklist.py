"""How a day's checks are shared, and how exposure items and spot checks are chosen."""

from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np
import pytest

from settlewatch.plan.choice.effects import effects_in_turn
from settlewatch.plan.choice.exposures import Price
from settlewatch.plan.choice.reasons import EXPOSURE, SPOT, SUSPECT, UNUSUAL
from settlewatch.plan.choice.spot_checks import draw_spot_checks
from settlewatch.plan.choice.worklist import Budget, Candidate, plan_day
from settlewatch.risk import Model, Threat, forecast
from settlewatch.series.panel import FRONT
from settlewatch.series.track import build_track
from tests.plan.walks import exposures_of, walks

MIXED = [
    (Model(), Threat()),
    (Model(2, 9, 3), Threat("linf", "l1")),
    (Model(3, 30, 2), Threat("l1", "linf")),
    (Model(), Threat(correlation=0.5, horizon_weights=(7, 6, 5, 4, 3, 2, 1))),
]


def plan(exposures, budget, candidates=(), kept=None, seed=0):
    return plan_day(exposures, candidates, kept or {}, budget, np.random.default_rng(seed)).reasons


def prices_of(panel):
    market = np.repeat(np.arange(len(panel.offsets) - 1), np.diff(panel.offsets))
    return [Price(*each) for each in np.c_[market, panel.contract, panel.day].tolist()]


def doubted(panel, suspects=0):
    """Every market's newest price, of which the first few are suspect."""
    prices = prices_of(panel)
    return [
        Candidate(prices[end - 1], SUSPECT if market < suspects else UNUSUAL)
        for market, end in enumerate(panel.offsets[1:])
    ]


def with_checked(panel, listed, *arguments, **options):
    verified = np.array([price in listed for price in prices_of(panel)])
    return exposures_of(panel, *arguments, verified=verified, **options)


@pytest.fixture(scope="module")
def panel():
    return walks(30, 40, roll_every=25)


@pytest.fixture(scope="module")
def exposures(panel):
    return exposures_of(panel, np.random.default_rng(0).lognormal(size=30))


@pytest.mark.parametrize(
    "suspects, candidates, expected",
    [
        (2, 30, [SUSPECT] * 2 + [UNUSUAL] * 5 + [EXPOSURE] * 2),
        (9, 30, [SUSPECT] * 7 + [EXPOSURE] * 2),
        (1, 3, [SUSPECT] + [UNUSUAL] * 2 + [EXPOSURE] * 6),
        (0, 0, [EXPOSURE] * 9),
    ],
)
def test_ten_checks_are_shared_seven_two_and_one(panel, exposures, suspects, candidates, expected):
    ranked = doubted(panel, suspects)[:candidates]
    found = plan(exposures, Budget(10), ranked)
    assert list(found.values()) == [*expected, SPOT]
    assert list(found.items())[: min(7, candidates)] == [each[:2] for each in ranked[:7]]


@pytest.mark.parametrize("checks, items", [(0, 0), (1, 0), (3, 0), (5, 1), (14, 2)])
def test_small_budgets_list_the_worst_doubt_first(panel, exposures, checks, items):
    spots = []
    for seed in range(40):
        found = plan(exposures, Budget(checks), doubted(panel, 1), seed=seed)
        reasons = Counter(found.values())
        assert (len(found), reasons[SUSPECT], reasons[EXPOSURE]) == (checks, min(1, checks), items)
        spots.append(reasons[SPOT])
    assert np.mean(spots) == pytest.approx(checks / 10 * (checks > 1), abs=0.2)


def test_a_long_shot_that_is_the_best_exposure_item_frees_its_place(panel, exposures):
    best = list(plan(exposures, Budget(2, 0, 1)))
    others = [each.price for each in doubted(panel) if each.price not in best]
    ranked = [Candidate(price, UNUSUAL, is_long_shot=True) for price in best + others]
    found = plan(exposures, Budget(10), ranked)
    assert list(found)[:9] == others[:7] + best
    assert list(found.values()) == [UNUSUAL] * 7 + [EXPOSURE] * 2 + [SPOT]
    likely = [Candidate(best[0], UNUSUAL), *ranked[1:]]
    assert plan(exposures, Budget(10), likely)[best[0]] == UNUSUAL


def test_a_long_shot_wins_an_exposure_place_only_if_it_is_nearly_the_best():
    panel = walks(2, 21)
    unit = exposures_of(panel)
    gains = unit.residual - unit.after_best
    for share, winner in ((0.7, 1), (0.6, 0)):
        exposures = exposures_of(panel, np.array([1, share]) / gains)
        (own,) = plan(exposures.without([0]), Budget(1, 0, 1))
        found = plan(exposures, Budget(2, 0, 0.5), [Candidate(own, UNUSUAL, is_long_shot=True)])
        assert next(price.market for price in found if found[price] == EXPOSURE) == winner
        assert (found[own] == EXPOSURE) == bool(winner)


def test_only_suspects_may_take_more_than_three_places_in_a_market(panel):
    exposures = exposures_of(panel, [30.0] + [1] * 29)
    own = prices_of(panel)[30:36]
    for reason, most in ((UNUSUAL, 3), (SUSPECT, 6)):
        found = plan(exposures, Budget(10), [Candidate(price, reason) for price in own])
        assert (len(found), sum(price.market == 0 for price in found)) == (10, most)
    assert sum(price.market == 0 for price in plan(exposures, Budget(10))) == 3


def test_with_few_markets_each_may_take_more():
    found = plan(exposures_of(walks(2, 21)), Budget(10))
    assert Counter(price.market for price in found) == {0: 5, 1: 5}


def test_the_budget_is_a_cap_and_nothing_slight_or_unheld_is_checked(panel):
    exposures = exposures_of(panel, [1e4, 1e4, 1, 1, 1] + [0] * 25)
    for seed in range(20):
        found = plan(exposures, Budget(10), seed=seed)
        assert {price.market for price, reason in found.items() if reason == EXPOSURE} == {0, 1}
        assert len(found) == 6 and max(price.market for price in found) == 1


def test_a_position_far_smaller_than_the_only_other_is_slight():
    found = plan(exposures_of(walks(2, 21), [1e4, 1]), Budget(10))
    assert {price.market for price in found} == {0}


def test_kept_items_use_the_budget_and_are_not_listed_again(exposures):
    first = list(plan(exposures, Budget(10)).items())
    kept = dict(first[:3] + first[-1:])
    again = plan(exposures, Budget(10), [Candidate(price, SUSPECT) for price in kept], kept, seed=1)
    assert len(again) == 6 and not again.keys() & kept and set(again.values()) == {EXPOSURE}
    assert plan(exposures, Budget(3), kept=kept) == {}


def test_what_items_remove_adds_up_under_mixed_models_and_norms():
    panel, values = walks(12, 45, roll_every=25), np.random.default_rng(1).lognormal(size=12)
    before = exposures_of(panel, values, methods=MIXED)
    listed = list(plan(before, Budget(30), doubted(panel)[:3]))
    effects = effects_in_turn(before, listed).values()
    after = with_checked(panel, listed, values, methods=MIXED)
    removed = np.bincount([e.series for e in effects], [e.removes for e in effects], minlength=12)
    assert len(effects) > 20
    assert removed == pytest.approx(values * (before.residual - after.residual), abs=1e-7)


def test_batches_choose_what_one_best_check_at_a_time_would(exposures):
    (stack,), rows, expected = exposures.load(np.arange(30)), np.arange(30), []
    verified = stack.verified.copy()
    for _ in range(25):
        gains = exposures.value[:, None] * stack.gains(rows, verified)[1]
        gains[np.bincount([price.market for price in expected], minlength=30) == 3] = 0
        row, column = np.unravel_index(np.nanargmax(gains), gains.shape)
        verified[row, column] = True
        expected.append(stack.price(row, column))
    assert list(plan(exposures, Budget(25, 0))) == expected


def test_checks_go_where_the_evidence_leaves_room():
    exposures = exposures_of(walks(2, 21), [5, 1])
    (stack,) = exposures.load(np.arange(2))
    assert next(iter(plan(exposures, Budget(1, 0)))).market == 0
    room = np.array([[0.01], [np.inf]]) * np.ones(stack.verified.shape)
    limited = replace(stack, windows=stack.windows.within(room))
    exposures = replace(exposures, load=lambda series: [limited.rows(series)])
    assert next(iter(plan(exposures, Budget(1, 0)))).market == 1


def test_each_item_says_what_the_earlier_ones_leave_and_whether_it_is_at_a_roll(panel, exposures):
    left = exposures.money(exposures.residual)
    listed = list(plan(exposures, Budget(60)))
    effects, prices_a_day = (
        effects_in_turn(exposures, listed),
        Counter(p[::2] for p in prices_of(panel)),
    )
    for effect in map(effects.get, listed):
        assert effect.removes_from == pytest.approx(left[effect.series])
        left[effect.series] -= effect.removes
    first, last = np.unique(panel.day)[[-21, -1]]
    inside = [price for price in listed if first < price.day < last]
    at_roll = [effects[price].links_contracts for price in inside]
    assert any(at_roll) and at_roll == [prices_a_day[price[::2]] == 2 for price in inside]


def test_the_shift_that_an_item_quotes_is_that_of_a_refit():
    panel = walks(1, 21)
    price = prices_of(panel)[-1]
    effect = effects_in_turn(exposures_of(panel), [price])[price]
    nudged = panel.settle + 1e-4 * effect.hidden_error * (np.arange(21) == 20)
    moved = 1e4 * (forecast([nudged], Model()) - forecast([panel.settle], Model()))
    assert effect.shift == pytest.approx(np.sqrt(np.mean(moved**2)), rel=1e-3)


def test_with_nothing_else_to_check_suspects_take_every_place():
    exposures = exposures_of(walks(1, 21), verified=np.ones(21, bool))
    suspects = [Candidate(Price(7, 0, day), SUSPECT) for day in (1, 1, 2, 3, 4, 5, 6)]
    assert plan(exposures, Budget(10)) == {}
    assert [price.day for price in plan(exposures, Budget(5), suspects)] == [1, 2, 3, 4, 5]


def test_a_position_of_unknown_worth_gets_spot_checks_alone_and_no_zero():
    exposures = exposures_of(walks(2, 21), [np.nan, 1])
    found = plan(exposures, Budget(40, 0.5))
    (unknown,) = [price for price in found if price.market == 0]
    assert found[unknown] == SPOT and np.isnan(
        effects_in_turn(exposures, [unknown])[unknown].removes
    )


def test_a_price_that_two_series_share_is_listed_once_and_credited_for_both():
    panel = walks(1, 21)
    track = build_track(panel, np.zeros(2, np.int64), np.array([FRONT, 20_300_100], np.int32))
    both, one = exposures_of(panel, track=track), exposures_of(panel)
    listed = list(plan(both, Budget(4, 0)))
    assert listed == list(plan(one, Budget(4, 0)))
    twice, once = (effects_in_turn(each, listed)[listed[0]].removes for each in (both, one))
    assert twice == pytest.approx(2 * once)


def test_only_a_few_windows_of_many_series_are_loaded():
    exposures, asked = exposures_of(walks(2000, 21)), []
    counting = replace(
        exposures, load=lambda series: asked.extend(series) or exposures.load(series)
    )
    assert len(plan(counting, Budget(10))) == 10 and len(set(asked)) < 60


def test_every_free_price_is_drawn_as_often_as_its_stated_probability():
    panel = walks(3, 5)
    exposures = exposures_of(panel, [5, 3, 1], methods=[(Model(1, 4, 2), Threat())])
    listed, rng, runs = prices_of(panel)[4:5], np.random.default_rng(5), 2000
    stated = defaultdict(list)
    for _ in range(runs):
        for price, probability in draw_spot_checks(exposures, 1.6, listed, 3, rng).items():
            stated[price].append(probability)
    assert len(stated) >= 9 and listed[0] not in stated
    for (chance, *_), times in ((each, len(each)) for each in stated.values()):
        assert abs(times / runs - chance) < 4 * np.sqrt(chance * (1 - chance) / runs)
    assert sum(each[0] for each in stated.values()) == pytest.approx(1.6)


def test_the_other_items_give_nothing_of_the_draw_away(panel, exposures):
    lists = [list(plan(exposures, Budget(10), doubted(panel)[:4], seed=seed)) for seed in range(20)]
    assert len({tuple(each[:9]) for each in lists}) == 1
    assert len({each[9] for each in lists}) > 10

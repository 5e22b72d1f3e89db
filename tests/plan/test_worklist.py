from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np
import pytest

from settlewatch.plan.choice.book import Book, Price
from settlewatch.plan.choice.outlook import look_ahead
from settlewatch.plan.choice.spot_checks import draw_spot_checks
from settlewatch.plan.choice.worklist import EXPOSURE, SPOT, SUSPECT, Budget, plan_day
from settlewatch.risk import Model, Threat
from settlewatch.series.panel import FRONT
from settlewatch.series.track import build_track
from tests.plan.books import book_of, walks

MIXED = [
    (Model(), Threat()),
    (Model(2, 9, 3), Threat("linf", "l1")),
    (Model(3, 30, 2), Threat("l1", "linf")),
    (Model(), Threat(correlation=0.5, horizon_weights=(7, 6, 5, 4, 3, 2, 1))),
]


def plan(book, load, budget, suspects=(), standing=None, seed=0):
    return plan_day(book, load, suspects, standing or {}, budget, np.random.default_rng(seed))


def prices_of(panel):
    market = np.repeat(np.arange(len(panel.offsets) - 1), np.diff(panel.offsets))
    return [Price(*each) for each in np.c_[market, panel.contract, panel.day].tolist()]


def latest_prices(panel):
    prices = prices_of(panel)
    return [prices[end - 1] for end in panel.offsets[1:]]


def reasons(worklist):
    return Counter(pick.reason for pick in worklist.picks)


@pytest.fixture(scope="module")
def context():
    panel = walks(30, 40, roll_every=25)
    return panel, *book_of(panel, np.random.default_rng(0).lognormal(size=30))


def test_the_budget_is_shared_and_suspects_overflow_in_order(context):
    _, book, load = context
    assert reasons(plan(book, load, Budget(10))) == {EXPOSURE: 8, SPOT: 2}
    assert reasons(plan(book, load, Budget(10, 0))) == {EXPOSURE: 10}
    suspects = [Price(market, 0, 17_000) for market in range(9)]
    found = plan(book, load, Budget(10), suspects)
    assert [pick.reason for pick in found.picks] == [SUSPECT] * 5 + [EXPOSURE] * 3 + [SPOT] * 2
    assert [pick.suspect for pick in found.picks[:5]] == [0, 1, 2, 3, 4]
    assert found.overflow == [5, 6, 7, 8]
    assert found.picks[0].removes is None and found.picks[0].series is None


@pytest.mark.parametrize("checks, least", [(0, 0), (1, 0), (2, 1), (3, 1), (5, 2), (7, 3)])
def test_small_budgets_list_the_worst_suspect_and_keep_exposure_items(context, checks, least):
    panel, book, load = context
    for seed in range(10):
        found = plan(book, load, Budget(checks), latest_prices(panel), seed=seed)
        assert len(found.picks) == checks and reasons(found)[EXPOSURE] >= least
        assert not checks or (found.picks[0].reason, found.picks[0].suspect) == (SUSPECT, 0)
        listed = [pick.suspect for pick in found.picks if pick.suspect is not None]
        assert sorted(listed + found.overflow) == list(range(30))


def test_standing_items_use_the_budget_and_are_not_listed_again(context):
    _, book, load = context
    first = plan(book, load, Budget(10)).picks
    standing = {pick.price: pick.reason for pick in first[:3] + first[-2:]}
    again = plan(book, load, Budget(10), list(standing), standing, seed=1)
    assert again.picks == first[3:8] and again.overflow == []
    assert plan(book, load, Budget(3), standing=standing).picks == []


def test_a_standing_spot_check_counts_after_the_items_listed_above_it():
    book, load = book_of(walks(1, 21))
    first = plan(book, load, Budget(10)).picks
    standing = {pick.price: SPOT for pick in first[-2:]}
    assert plan(book, load, Budget(10), standing=standing).picks == first[:-2]


def test_what_items_remove_adds_up_under_mixed_models_and_norms():
    panel = walks(12, 45, roll_every=25)
    values = np.random.default_rng(1).lognormal(size=12)
    book, load = book_of(panel, values, methods=MIXED)
    picks = plan(book, load, Budget(40), latest_prices(panel)[:3]).picks
    listed = {pick.price for pick in picks}
    assert len(listed) == 40
    after, _ = book_of(panel, values, np.array([p in listed for p in prices_of(panel)]), MIXED)
    removed = np.bincount([p.series for p in picks], [p.removes for p in picks], minlength=12)
    assert removed == pytest.approx(values * (book.residual - after.residual), abs=1e-7)


def test_batches_choose_what_one_best_check_at_a_time_would(context):
    _, book, load = context
    (stack,), rows, expected = load(np.arange(30)), np.arange(30), []
    outlook, verified = look_ahead(book, stack), stack.verified.copy()
    for _ in range(60):
        residual, today = stack.gains(rows, verified)
        worth = book.value[:, None] * (today + outlook.gains(rows, verified, residual))
        row, column = np.unravel_index(np.nanargmax(worth), worth.shape)
        verified[row, column] = True
        expected.append(stack.price(book, row, column))
    assert [pick.price for pick in plan(book, load, Budget(60, 0)).picks] == expected


def test_of_two_equal_windows_that_of_the_market_that_usually_moves_more_comes_first():
    panel = walks(2, 21)
    panel.settle[21:] = panel.settle[:21]
    book, load = book_of(panel)
    for scales in ([1, 2], [2, 1]):
        (pick,) = plan(replace(book, mean_move=book.mean_move * scales), load, Budget(1, 0)).picks
        assert pick.series == np.argmax(scales)


@pytest.mark.parametrize("factor", [10, 0.01, -1])
@pytest.mark.parametrize("wrong", [slice(29, 30), slice(24, 25), slice(20, 30)])
@pytest.mark.parametrize("has_history", [False, True])
def test_a_change_of_unit_takes_only_its_share_but_shows_its_money(factor, wrong, has_history):
    panel = walks(6, 30)
    usual = book_of(panel)[0]
    panel.settle[wrong] *= factor
    book, load = book_of(panel)
    book = replace(book, usual=usual.move) if has_history else book
    picks = plan(book, load, Budget(110, 0)).picks
    assert sum(pick.series == 0 for pick in picks[:12]) <= 12 / 6
    listed = {pick.price for pick in picks}
    after, _ = book_of(panel, verified=np.array([price in listed for price in prices_of(panel)]))
    assert after.residual[0] < book.residual[0]
    assert sum(pick.removes for pick in picks) == pytest.approx(sum(book.residual - after.residual))


def test_a_real_shock_draws_the_checks():
    panel = walks(6, 30)
    usual = book_of(panel)[0]
    panel.settle[25:30] -= 40
    book, load = book_of(panel)
    picks = plan(replace(book, usual=usual.move), load, Budget(6, 0)).picks
    assert {pick.series for pick in picks} == {0}


def test_each_item_says_what_the_earlier_ones_leave_and_whether_it_is_at_a_roll(context):
    panel, book, load = context
    left, doubled = book.money(book.residual), Counter(price[::2] for price in prices_of(panel))
    picks = plan(book, load, Budget(60)).picks
    for pick in picks:
        assert pick.removes_from == pytest.approx(left[pick.series])
        left[pick.series] -= pick.removes
    first, last = np.unique(panel.day)[[-21, -1]]
    inside = [pick for pick in picks if first < pick.price.day < last]
    assert [p.is_joint for p in inside] == [doubled[p.price[::2]] == 2 for p in inside]
    assert any(pick.is_joint for pick in inside)


def test_with_no_money_known_the_spot_checks_are_all_drawn():
    book, load = book_of(walks(8, 21), np.full(8, np.nan))
    picks = plan(book, load, Budget(10)).picks
    assert [pick.probability for pick in picks] == pytest.approx([2 / 8 / 21] * 2)


def test_one_market_with_few_unverified_prices_leaves_the_rest_to_suspects():
    panel = walks(1, 21)
    book, load = book_of(panel, verified=np.arange(21) < 17)
    assert {pick.price for pick in plan(book, load, Budget(10)).picks} == set(prices_of(panel)[17:])
    found = plan(book, load, Budget(10), [Price(7, 0, day) for day in range(8)])
    assert reasons(found) == {SUSPECT: 6, EXPOSURE: 3, SPOT: 1} and found.overflow == [6, 7]
    assert plan(*book_of(panel, verified=np.ones(21, bool)), Budget(10)).picks == []


def test_an_empty_book_lists_suspects_only():
    book = Book(np.zeros(0, np.int64), *np.zeros((6, 0)))
    found = plan(book, None, Budget(4), [Price(1, 0, day) for day in (1, 1, 2, 3, 4, 5)])
    assert reasons(found) == {SUSPECT: 4} and found.overflow == [5]


def test_unknown_money_is_never_a_reason_and_never_zero():
    book, load = book_of(walks(2, 21), [np.nan, 1])
    picks = plan(book, load, Budget(40, 0.5)).picks
    (unknown,) = [pick for pick in picks if pick.price.market == 0]
    assert (unknown.reason, unknown.removes, unknown.series) == (SPOT, None, 0)


def test_a_price_that_two_series_share_is_listed_once_and_credited_for_both():
    panel = walks(1, 21)
    track = build_track(panel, np.zeros(2, np.int64), np.array([FRONT, 20_300_100], np.int32))
    book, load = book_of(panel, track=track)
    picks = plan(book, load, Budget(30)).picks
    assert sorted(pick.price for pick in picks) == prices_of(panel)
    assert sum(pick.removes for pick in picks) == pytest.approx(book.residual.sum())


def test_only_a_few_windows_of_a_large_book_are_loaded():
    book, load = book_of(walks(2000, 21))
    asked = []
    picks = plan(book, lambda series: asked.extend(series) or load(series), Budget(10)).picks
    assert len(picks) == 10 and len(set(asked)) < 120


def test_every_free_price_is_drawn_as_often_as_its_stated_probability():
    panel = walks(3, 5)
    book, load = book_of(panel, [5, 3, 0.01], methods=[(Model(1, 4, 2), Threat())])
    listed, rng, runs = latest_prices(panel)[:1], np.random.default_rng(5), 3000
    stated = defaultdict(list)
    for _ in range(runs):
        for price, probability in draw_spot_checks(book, load, 1.6, listed, rng).items():
            stated[price].append(probability)
    assert len(stated) == 11 and listed[0] not in stated
    for (chance, *_), times in ((each, len(each)) for each in stated.values()):
        assert abs(times / runs - chance) < 4 * np.sqrt(chance * (1 - chance) / runs)
    assert sum(each[0] for each in stated.values()) == pytest.approx(1.6)


def test_the_draw_follows_the_generator(context):
    _, book, load = context
    lists = [plan(book, load, Budget(10), seed=seed) for seed in (1, 1, 2)]
    assert lists[0] == lists[1] != lists[2]

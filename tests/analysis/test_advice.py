import numpy as np
import pytest
from scipy.stats import binomtest

from settlewatch.analysis.advice.budget import BudgetCurve
from settlewatch.analysis.advice.models import ModelComparison, Score, candidates, compare_models
from settlewatch.analysis.advice.rates import plain_rate, weighted_rate
from settlewatch.analysis.advice.second_feed import FeedGame
from settlewatch.analysis.backtest.live_planner import LivePlanner
from settlewatch.errors import TooLittleEvidence
from settlewatch.plan.choice.spot_checks import draw_spot_checks
from settlewatch.plan.choice.worklist import Budget
from settlewatch.risk import Model, Threat, assess, forecast
from tests.plan.walks import evidence_of, exposures_of, past_of, walks


@pytest.mark.parametrize("errors, size", [(0, 12), (3, 40), (7, 7)])
def test_intervals_agree_with_scipy(errors, size):
    rate, interval = plain_rate(errors, size), binomtest(errors, size).proportion_ci()
    assert (rate.low, rate.high) == pytest.approx(tuple(interval))
    equal = weighted_rate(np.arange(size) < errors, np.full(size, 0.01))
    assert (equal.share, equal.high) == pytest.approx((errors / size, interval.high))


def test_spot_checks_recover_an_error_rate_that_a_plain_count_would_miss():
    rng = np.random.default_rng(0)
    values = np.repeat([20.0, 1], [4, 16])
    exposures = exposures_of(walks(20, 5), values, methods=[(Model(1, 4, 2), Threat())])
    drawn = [draw_spot_checks(exposures, 4, [], 3, rng) for _ in range(150)]
    market, chance = np.array([(p.market, q) for day in drawn for p, q in day.items()]).T
    # The feed is careful in the large markets, which the draw favours.
    rates = np.where(values > 1, 0.01, 0.2)
    wrong = rng.random((300, len(market))) < rates[market.astype(int)]
    found = [weighted_rate(each, chance) for each in wrong]
    assert np.mean([rate.low <= rates.mean() <= rate.high for rate in found]) >= 0.93
    assert np.mean([rate.high - rate.low for rate in found]) < 0.25
    assert wrong.mean() < rates.mean() / 2


def test_a_second_feed_is_worth_more_hidden_than_known_and_less_as_it_gets_worse():
    game = FeedGame.of(past_of(walks(20, 300), values=np.full(20, 1000.0)), 0.002)
    assert game.money_per_move == pytest.approx(1000 * np.sqrt(2 / np.pi), rel=0.05)
    cases = [game.payoffs(rate) for rate in (0, 0.001, 0.01, 0.1, 0.5, 1)]
    for case in cases:
        assert case.one_feed - 1e-6 <= case.second_known <= case.second_hidden + 1e-6
    assert (np.diff([case.worth for case in cases]) < 0).all()
    assert cases[0].second_known == pytest.approx(0) and cases[-1].worth == pytest.approx(0)
    # The attacker gets the 3.09 deviations that 0.2% of moves exceed. False alarms add a little.
    assert -3500 < cases[0].one_feed < -3000


def test_the_least_budget_meets_the_limit_and_one_fewer_does_not():
    def planner(checks):
        return LivePlanner(Budget(checks, 0), None, np.random.default_rng(0), is_attacked=False)

    curve = BudgetCurve(evidence_of(past_of(walks(12, 36))), planner, 0, lambda done, total: None)
    curve.survey(2)
    assert {0, 2, 3} <= curve.tried.keys() and not curve.is_settled
    for share in (0.6, 0.2):
        limit = share * curve.residual(0)
        needed = curve.least_budget(limit)
        assert curve.residual(needed) <= limit < curve.residual(needed - 1)
    assert curve.least_budget(curve.residual(0)) == 0


def test_models_are_scored_on_the_prices_that_followed():
    panel = walks(2, 100)
    found = compare_models(past_of(panel, values=np.full(2, 3.0)))
    spans = np.lib.stride_tricks.sliding_window_view(panel.settle.reshape(2, 100), 70, axis=1)
    spans = spans.reshape(-1, 70)
    assert (found.forecasts, found.series) == (len(spans), 2)
    for score in (found.current, *found.others):
        windows = spans[:, 63 - score.model.window : 63]
        errors = np.sqrt(((forecast(windows, score.model) - spans[:, 63:]) ** 2).mean(axis=1))
        left = np.sqrt(assess(windows, score.model).loss_after_best / 7)
        assert (score.error, score.after_best) == pytest.approx(3 * np.mean([errors, left], axis=1))


def test_a_model_that_forecasts_worse_is_never_recommended():
    today, constant = Score(Model(), 9, 5, 10), Score(Model(1), 0, 0, 11)
    similar, harder = Score(Model(2), 9, 4.99, 9), Score(Model(3), 9, 4, 10.1)
    assert ModelComparison(today, [constant, similar, harder], 99, 1).recommended(0.02) is harder
    assert ModelComparison(today, [constant, similar], 99, 1).recommended(0.02) is today
    assert ModelComparison(today, [harder], 99, 1).recommended(0.5) is harder


@pytest.mark.parametrize(
    "model", [Model(1, 3, 1), Model(2, 9, estimator="fixed", coefficients=(0.5, 0.1))]
)
def test_unusual_models_have_candidates_too(model):
    assert len(candidates(model)) >= 5 and model not in candidates(model)


def test_a_short_history_gives_no_number():
    with pytest.raises(TooLittleEvidence, match="63 dates of prices"):
        compare_models(past_of(walks(2, 60)))
    with pytest.raises(TooLittleEvidence, match="100 daily moves"):
        FeedGame.of(past_of(walks(1, 60)), 0.002)

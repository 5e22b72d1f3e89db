import numpy as np
import pytest

from settlewatch.plan.choice import outlook
from settlewatch.plan.choice.outlook import look_ahead
from settlewatch.plan.choice.worklist import Budget, plan_day
from settlewatch.risk import Model, Threat, forecast
from settlewatch.series.panel import Panel
from settlewatch.series.residuals import window_points
from settlewatch.series.track import build_track
from settlewatch.series.windows import build_windows
from tests.plan.books import book_of, walks


def patchy(seed, markets=8, dates=30):
    """Three contracts a market with prices missing at random, for splices of every kind."""
    rng = np.random.default_rng(seed)
    market, date, contract = np.nonzero(rng.random((markets, dates, 3)) < 0.6)
    settle = 100 + rng.normal(size=(markets, dates)).cumsum(axis=1)[market, date] + contract
    return Panel.of(market, 18_001 + date, 20_300_100 + 100 * contract, settle)


@pytest.mark.parametrize("seed", range(5))
def test_a_stored_window_gives_back_its_points(seed):
    panel = patchy(seed)
    track, (_, load) = build_track(panel), book_of(panel)
    expected = build_windows(panel, track, track.offsets[1:] - 1, 21).values
    assert window_points(load(np.arange(8))[0].windows, 21) == pytest.approx(expected)


@pytest.mark.parametrize(
    "model, threat",
    [
        (Model(2, 8, 3), Threat()),
        (Model(2, 8, 3, "changes"), Threat(size=3, horizon_weights=(3, 2, 1))),
    ],
)
def test_shares_match_finite_differences_of_the_refitted_forecast(model, threat):
    panel = patchy(0, markets=3)
    track, (book, load) = build_track(panel), book_of(panel, methods=[(model, threat)])
    (stack,), windows = load(np.arange(3)), build_windows(panel, track, track.offsets[1:] - 1, 8)
    stack.windows["roll_overlap"] = 0
    found, weights = look_ahead(book, stack), np.array(threat.horizon_weights or (1, 1, 1))
    for row, date in np.ndindex(3, 7):
        splice, points = windows.splice.matrix(row), windows.values[row]
        volatility = (np.sqrt(np.mean(np.diff(points) ** 2)) + 1.2533 * book.mean_move[row]) / 2
        nudges = np.zeros((splice.shape[1] + date + 1, 8))
        nudges[: splice.shape[1], : 7 - date] = splice[date + 1 :].T
        nudges[splice.shape[1] :, 7 - date :] = np.eye(date + 1)
        expected = 0
        for walk in outlook._shocks(8)[:, date]:
            x = np.append(points[date + 1 :], [points[-1]] * (date + 1)) + volatility * walk
            slopes = (
                forecast(x + 1e-5 * nudges, model) - forecast(x - 1e-5 * nudges, model)
            ) / 2e-5
            size = threat.size**2 * np.mean(np.diff(x) ** 2)
            expected += size * np.average(slopes**2, axis=1, weights=weights) / 2
        old, new = np.split(expected, [splice.shape[1]])
        assert found.ahead[row, date, : len(old)] == pytest.approx(old, rel=1e-3, abs=1e-6)
        assert not found.ahead[row, date, len(old) :].any()
        assert found.newcomers[row, date] == pytest.approx(new.sum(), rel=1e-3)


def test_an_outlook_does_not_depend_on_the_other_series_or_on_earlier_calls():
    book, load = book_of(walks(250, 40, roll_every=25))
    (whole,), (few,) = load(np.arange(250)), load(np.array([3, 240]))
    first, again = look_ahead(book, whole), look_ahead(book, whole)
    assert (first.ahead == again.ahead).all()
    assert (look_ahead(book, few).ahead == first.ahead[[3, 240]]).all()


@pytest.mark.parametrize("overlap, kept", [(0, 21), (1, 21), (6, 16), (21, 1)])
def test_a_roll_ends_the_shares_of_the_prices_that_it_replaces(overlap, kept):
    book, load = book_of(walks(1, 21))
    (stack,) = load(np.arange(1))
    before = look_ahead(book, stack)
    stack.windows["roll_wait"], stack.windows["roll_overlap"] = 3, overlap
    after = look_ahead(book, stack)
    assert (after.ahead[:, :2] == before.ahead[:, :2]).all()
    assert (after.ahead[..., :kept] == before.ahead[..., :kept]).all()
    assert not after.ahead[:, 2:, kept:].any()
    assert after.ahead.sum(2) + after.newcomers == pytest.approx(
        before.ahead.sum(2) + before.newcomers
    )


@pytest.mark.parametrize("rolling", [0, 1])
def test_of_two_equal_markets_the_one_about_to_roll_is_left(rolling):
    days = np.arange("2024-01-01", "2024-03-15", dtype="datetime64[D]")
    days = days[np.is_busday(days)].astype(int)
    settle = 100 + np.random.default_rng(0).normal(size=len(days)).cumsum()
    market, contract, date = np.indices((2, 2, len(days))).reshape(3, -1)
    panel = Panel.of(market, days[date], 20_240_300 + 300 * contract, settle[date] + contract)
    is_ending = (market == rolling)[np.lexsort((contract, date, market))] & (
        panel.contract == 20_240_300
    )
    panel.expiry[is_ending] = days[-1] + 1
    (pick,) = plan_day(*book_of(panel), [], {}, Budget(1, 0), None).picks
    assert pick.series == 1 - rolling

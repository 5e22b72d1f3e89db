from dataclasses import replace

import numpy as np
import pytest

from settlewatch.days import FIRST_DAY, LAST_DAY
from settlewatch.errors import TooLittleEvidence
from settlewatch.evidence.calibration import calibrate
from settlewatch.evidence.candidates import find_candidates
from settlewatch.evidence.history import History
from settlewatch.evidence.trial import run_trial
from settlewatch.series.panel import DISPUTE, Dispute
from settlewatch.series.track import build_track
from tests.evidence.markets import DAYS, curve, keep_rows, panel_of, real_panel


def heavy_tailed(seed, dates=1_000):
    """Student's t moves whose size drifts, and in two markets of three a noisy neighbour."""
    generator = np.random.default_rng(seed)
    size = np.exp(np.convolve(generator.normal(0, 0.05, dates), 0.98 ** np.arange(200))[:dates])
    front = 1_000 + np.cumsum(size * generator.standard_t(4, dates))
    spread = np.cumsum(generator.uniform(0.02, 0.2) * size * generator.standard_t(3, dates))
    return np.column_stack((front, front + spread)[: 2 if seed % 3 else 1]).round(2)


@pytest.fixture(scope="module")
def simulated():
    return panel_of(*map(heavy_tailed, range(60)))


def trial(panel, first=FIRST_DAY, last=LAST_DAY, **options):
    rows = run_trial(panel, build_track(panel), first, last, np.random.default_rng(0), **options)
    return {(row.place, row.error): row for row in rows}


def assert_meets_the_targets(rows):
    assert rows["neighbour", "2 moves"].clean_flagged <= 0.002
    assert rows["neighbour", "2 moves"].caught >= 0.6
    assert rows["neighbour", "4 moves"].caught >= 0.8
    assert 0 < rows["neighbour", "4 moves"].move_caught < 0.3
    for (_, error), row in rows.items():
        if row.injected:
            assert row.caught >= max(row.named, row.listed)
            assert row.caught == 1 or error.endswith("moves")


def test_targets_on_simulated_prices(simulated):
    rows = trial(simulated, errors=1_000)
    assert_meets_the_targets(rows)
    assert rows["both-legs", "2 moves"].caught < 0.02


@pytest.mark.parametrize("name", ["prices.csv", "henry_hub_curve.csv"])
def test_targets_on_real_prices(shared, name):
    assert_meets_the_targets(trial(real_panel(shared / "data" / "futures" / name), errors=2_000))


def test_one_wild_month_raises_the_band_less_than_as_many_wild_days_all_year():
    def start(dates):
        curves = [heavy_tailed(seed, 260) for seed in range(60)]
        for prices, date in zip(curves, dates, strict=True):
            prices[date:] += 15 * np.abs(np.diff(prices[:, 0])).mean() * np.sign(date)
        panel = panel_of(*curves)
        return calibrate(panel, build_track(panel)).start

    calm, burst = start([0] * 60), start(150 + np.arange(60) % 10)
    assert burst < 1.15 * calm < start(15 + 4 * np.arange(60))


@pytest.mark.parametrize("rate", [0.001, 0.01, 0.05])
def test_the_tolerated_rate_is_used_but_not_passed(simulated, rate):
    rows = trial(simulated, DAYS[260], flag_rate=rate, errors=1)
    assert rate / 2 < rows["neighbour", "2 moves"].clean_flagged <= rate


def test_nothing_reaches_a_list_with_no_places(simulated):
    row = trial(simulated, DAYS[900], places=0, errors=50)["neighbour", "factor 10"]
    assert (row.caught, row.listed) == (1, 0)


def test_a_trial_reports_what_it_cannot_measure():
    panel = panel_of(curve(legs=1))
    row = trial(panel, errors=10)["neighbour", "2 moves"]
    assert (row.injected, row.caught) == (0, None)
    with pytest.raises(TooLittleEvidence):
        trial(panel, DAYS[500])


def test_a_band_does_not_see_its_own_day_or_later(simulated):
    def band(panel):
        return History.of(panel, build_track(panel), 21).band(DAYS[500])

    assert band(simulated) == band(keep_rows(simulated, simulated.day < DAYS[500]))
    curves = [heavy_tailed(seed, 260) for seed in range(20)]
    calm = panel_of(*curves)
    for prices in curves:
        prices[-1, 0] += 50
    wild = panel_of(*curves)
    assert calibrate(calm, build_track(calm)) == calibrate(wild, build_track(wild))


@pytest.mark.parametrize("dates", [1, 2, 10, 60, 260])
def test_one_market_gets_a_usable_band_despite_faults_in_its_history(dates):
    prices = curve(dates=dates)
    prices[5::50, 0] *= 100
    prices[30::200, 0] += 6
    panel = panel_of(prices)
    band = calibrate(panel, build_track(panel))
    assert band.probability([4, 12]).tolist() == [0, 1]


def with_errors(share, size):
    """Twenty markets with errors in this share of their history, and one on the last date."""
    curves, generator = [curve(seed, 260) for seed in range(20)], np.random.default_rng(0)
    right = panel_of(*curves)
    for prices in curves:
        prices[:-9, 0] += size * (generator.random(251) < share)
    curves[0][-1, 0] += 4
    return panel_of(*curves), right


def test_uncorrected_errors_in_the_history_do_not_hide_the_next_one():
    panel, _ = with_errors(0.01, 8)
    track = build_track(panel)
    (score,) = find_candidates(panel, track, 1, floor=5)["score"]
    assert calibrate(panel, track).probability(score) == 1


@pytest.mark.parametrize("kind", [Dispute.RIVAL, Dispute.REPLACED])
def test_prices_that_a_source_disputes_do_not_move_the_band(kind):
    wrong, right = with_errors(0.01, 1.5)
    rows = np.flatnonzero(wrong.settle != right.settle)
    in_force, other = (wrong, right) if kind == Dispute.RIVAL else (right, wrong)
    disputes = np.array([(row, kind, other.settle[row]) for row in rows], DISPUTE)
    disputed = replace(in_force, disputes=disputes)
    start = calibrate(disputed, build_track(disputed)).start
    assert start == pytest.approx(calibrate(right, build_track(right)).start, rel=0.05)
    assert trial(disputed, errors=1)["neighbour", "2 moves"].clean_flagged <= 0.002

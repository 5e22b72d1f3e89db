import numpy as np
import pytest

from settlewatch.series.habits import find_habitual_jumps
from settlewatch.series.panel import Panel
from settlewatch.series.track import build_track
from tests.evidence.markets import DAYS, newest, suspects, words

MONTHS = DAYS[:400].astype("datetime64[D]").astype("datetime64[M]")
FIRSTS = np.flatnonzero(MONTHS[1:] != MONTHS[:-1]) + 1


def chained(jumps, dates, contract=0):
    """A series that jumps by 12 to 25 usual moves on these dates."""
    generator = np.random.default_rng(0)
    moves = generator.normal(0, 1.25, 400)
    moves[jumps] = generator.uniform(12, 25, len(jumps)) * generator.choice([-1, 1], len(jumps))
    prices = 500 + moves.cumsum()[:dates]
    return Panel.of(np.zeros(dates, int), DAYS[:dates], np.full(dates, contract), prices)


def jumps_of(panel):
    track = build_track(panel)
    return find_habitual_jumps(panel, track, np.arange(len(track.day)), 21)


@pytest.mark.parametrize("rolls", [FIRSTS, FIRSTS[2::3]])
def test_a_monthly_or_quarterly_roll_is_a_habit_and_no_suspect(rolls):
    panel = chained(rolls, rolls[-1] + 1)
    assert jumps_of(panel).is_latest[rolls[3:]].all()
    assert suspects(panel) == []
    assert "when it rolls" in words(newest(panel))


def test_a_jump_at_another_time_is_a_suspect_since_rolls_do_not_set_the_usual_move():
    odd = FIRSTS[-2] + 10
    panel = chained([*FIRSTS, odd], odd + 1)
    assert not jumps_of(panel).is_latest[odd]
    [item] = suspects(panel)
    assert item.usual_move == pytest.approx(1, abs=0.3)


def test_a_roll_stays_in_the_window_as_long_as_its_change_does():
    roll = FIRSTS[14]
    found = jumps_of(chained(FIRSTS[2::3], 400))
    assert found.is_in_window[roll - 1 : roll + 21].tolist() == [False] + [True] * 20 + [False]


def test_a_series_with_contracts_has_no_habits():
    assert not jumps_of(chained(FIRSTS, 400, 20300300)).is_latest.any()


def test_jumps_at_random_times_are_seldom_taken_for_a_habit():
    generator = np.random.default_rng(1)
    draws = (np.append(generator.choice(299, 8), 299) for _ in range(100))
    assert sum(jumps_of(chained(jumps, 300)).is_latest[-1] for jumps in draws) < 10

"""Tracks, windows and spikes against plain versions written from their definitions."""

from datetime import date
from itertools import pairwise

import numpy as np
import pytest

from settlewatch.days import to_day
from settlewatch.series.panel import Panel
from settlewatch.series.spikes import find_spikes
from settlewatch.series.track import build_track
from settlewatch.series.windows import build_windows
from settlewatch.settings.attack import SpikeSettings


def panel_of(prices):
    """From {(day, contract): settle} of one market."""
    day, contract = np.array(list(prices)).T
    return Panel.of(np.zeros(len(day), int), day, contract, np.array(list(prices.values())))


def plain_window(prices, days):
    front = min(contract for day, contract in prices if day == days[-1])
    values = [prices[days[-1], front]]
    for earlier, later in reversed(list(pairwise(days))):
        both = sorted(c for day, c in prices if day == earlier and (later, c) in prices)
        used = front if front in both else both[0] if both else None
        values.append(values[-1] - (prices[later, used] - prices[earlier, used] if used else 0))
    return values[::-1]


@pytest.mark.parametrize("seed", range(25))
def test_windows_follow_the_definition_however_contracts_come_and_go(seed):
    random = np.random.default_rng(seed)
    prices = {
        (day, 20240000 + 100 * month): random.normal(0, 50)
        for day in range(19_000, 19_040)
        for month in range(1, 5)
        if random.random() < 0.3 + seed / 40
    }
    panel, width = panel_of(prices), 6
    track = build_track(panel)
    windows = build_windows(panel, track, np.arange(width - 1, len(track.day)), width)
    for at, entry in enumerate(windows.entries):
        days = track.day[entry - width + 1 : entry + 1].tolist()
        assert windows.values[at] == pytest.approx(plain_window(prices, days), abs=1e-9)
        rows = windows.rows[at, : windows.splice.columns[at]]
        assert (np.diff(rows) > 0).all()
        assert windows.splice.matrix(at) @ panel.settle[rows] == pytest.approx(windows.values[at])
        assert [days[place] for place in windows.positions[at, : len(rows)]] == list(
            panel.day[rows]
        )
        assert track.change[entry] == pytest.approx(np.diff(windows.values[at])[-1], abs=1e-9)


@pytest.mark.parametrize("month", [date(2024, 1, 1), date(2024, 3, 1), date(2100, 3, 1)])
def test_an_early_roll_with_no_expiry_counts_back_from_the_delivery_month(month):
    near, first = month.year * 10_000 + month.month * 100, to_day(month)
    days = [day for day in range(first - 15, first) if np.is_busday(np.datetime64(day, "D"))]
    panel = panel_of({(day, contract): 1.0 for day in days for contract in (near, near + 100)})
    track = build_track(panel, roll_days=np.array([3], np.int32))
    assert panel.contract[track.row].tolist() == [near] * (len(days) - 3) + [near + 100] * 3


def test_a_weekend_is_one_session_and_a_missed_day_makes_two():
    days = [to_day(date(2024, 6, day)) for day in (6, 7, 10, 12)]
    track = build_track(panel_of({(day, 0): 1.0 for day in days}))
    assert track.sessions.tolist() == [1, 1, 1, 2]


@pytest.mark.parametrize("seed", range(5))
def test_spikes_follow_the_definition(seed):
    random = np.random.default_rng(seed)
    root_loss, rms, move = np.round(random.lognormal(0, 0.8, (3, 400)), 1) + 0.1
    root_loss[random.random(400) < 0.05] = np.nan
    expected, is_open = [], False
    for at in range(400):
        before = np.flatnonzero(~np.isnan(root_loss[:at]))[-60:]
        if len(before) < 20 or np.isnan(root_loss[at]):
            is_open = False
        else:
            usual = np.median(root_loss[before])
            triggered = root_loss[at] >= 3 * usual or move[at] >= 6 * np.median(rms[before])
            is_open = triggered or (is_open and root_loss[at] >= 1.5 * usual)
        expected.append(is_open)
    start = np.array([0, 400]), np.array([0])
    found = find_spikes(
        *start, root_loss, rms, move, np.zeros(len(move), bool), np.array([False]), SpikeSettings()
    )
    assert any(expected)
    assert found.is_open.tolist() == expected

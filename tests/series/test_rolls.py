import numpy as np
import pytest

from settlewatch.contracts import NO_CONTRACT, contract_code
from settlewatch.series.panel import Panel
from settlewatch.series.rolls import foresee_rolls
from settlewatch.series.track import build_track


def day(text):
    return int(np.datetime64(text).astype(int))


def foreseen(lives, today, expiries=None, missing=(), roll_days=0):
    """Each contract has a price on the weekdays from its first date to its last."""
    rows = [
        (int(date), contract_code(label) if label else NO_CONTRACT)
        for label, (first, last) in lives.items()
        for date in range(day(first), day(last) + 1)
        if np.is_busday(np.datetime64(date, "D")) and (label, date) not in missing
    ]
    days, contracts = np.array(rows).T
    panel = Panel.of(np.zeros(len(rows), int), days, contracts, np.ones(len(rows)))
    for label, expiry in (expiries or {}).items():
        panel.expiry[panel.contract == contract_code(label)] = day(expiry)
    track = build_track(panel, roll_days=np.array([roll_days], np.int32))
    waits, overlaps = foresee_rolls(panel, track, np.flatnonzero(track.day == day(today)), 21)
    return waits.item(), overlaps.item()


# The first contract's last price is five weekdays before its month.
QUARTERLY = {
    "2024-02": ("2024-01-01", "2024-01-25"),
    "2024-05": ("2024-01-01", "2024-05-31"),
    "2024-08": ("2024-04-10", "2024-06-28"),
}


@pytest.mark.parametrize(
    "today, expected",
    [
        ("2024-01-25", (0, 0)),  # no roll has been seen
        ("2024-04-08", (13, 0)),  # the next contract has no price yet
        ("2024-04-12", (9, 3)),
        ("2024-04-24", (1, 11)),
        ("2024-05-01", (1, 16)),  # overdue
        ("2024-05-02", (0, 0)),  # no longer expected
    ],
)
def test_a_series_rolls_as_long_before_delivery_as_last_time(today, expected):
    assert foreseen(QUARTERLY, today) == expected


def test_a_missing_settle_is_no_roll_but_ends_the_overlap():
    missing = {("2024-05", day("2024-04-15")), ("2024-08", day("2024-04-16"))}
    assert foreseen(QUARTERLY, "2024-04-19", missing=missing) == (4, 3)


def test_a_known_expiry_serves_before_any_roll():
    assert foreseen(QUARTERLY, "2024-01-23", {"2024-02": "2024-01-25"}) == (3, 17)


@pytest.mark.parametrize("roll_days", [0, 4])
def test_with_known_expiries_the_roll_comes_when_foreseen(roll_days):
    expiries = {"2024-02": "2024-01-25", "2024-05": "2024-05-31", "2024-08": "2024-08-15"}
    assert foreseen(QUARTERLY, "2024-05-17", expiries, roll_days=roll_days) == (11 - roll_days, 21)


def test_weekly_contracts_roll_weekly():
    lives = {
        "2024-02-W1": ("2024-01-01", "2024-02-02"),
        "2024-02-W2": ("2024-01-01", "2024-02-09"),
        "2024-02-W3": ("2024-01-01", "2024-02-16"),
    }
    assert foreseen(lives, "2024-02-06") == (4, 21)


def test_a_series_with_no_contract_never_rolls():
    lives = {"": ("2024-01-01", "2024-02-15"), "2024-03": ("2024-02-16", "2024-02-29")}
    assert foreseen(lives, "2024-02-15") == foreseen(lives, "2024-02-20") == (0, 0)

import math
import subprocess
import sys

import numpy as np
import pytest

from settlewatch.evidence.records import CANDIDATE, Kind
from settlewatch.evidence.selection import flagged, select
from tests.evidence.markets import BAND, DAYS, curve, marks, panel_of, suspects


def scored(score, count=4_000):
    candidates = np.zeros(count, CANDIDATE)
    candidates["score"], candidates["day"] = score, np.arange(count)
    return candidates, ["M"] * count


@pytest.mark.parametrize("chance", [0, 0.1, 0.5, 0.9, 1])
def test_the_share_flagged_follows_the_ramp(chance):
    candidates, markets = scored(BAND.start + chance * BAND.width)
    error = math.sqrt(chance * (1 - chance) / len(markets))
    assert flagged(candidates, BAND, b"s", markets).mean() == pytest.approx(chance, abs=4 * error)


def test_a_draw_depends_on_the_secret_and_the_price_alone():
    candidates, markets = scored(BAND.start + BAND.width / 2)
    draws = flagged(candidates, BAND, b"s", markets)
    moved = candidates[::-1].copy()
    moved["series"] = 7
    assert (flagged(moved, BAND, b"s", np.array(markets))[::-1] == draws).all()
    revised = candidates.copy()
    revised["settle"] += 0.01
    for others in (
        flagged(candidates, BAND, b"another" * 20, markets),
        flagged(candidates, BAND, b"s", ["N"] * len(markets)),
        flagged(revised, BAND, b"s", markets),
    ):
        assert (others == draws).mean() == pytest.approx(0.5, abs=0.04)


def test_no_candidates_give_no_suspects():
    assert select(np.zeros(0, CANDIDATE), BAND, b"s", [], [], [], []) == []


def test_a_fault_across_a_feed_is_one_item():
    curves = [curve(seed) for seed in range(8)]
    for prices in curves[:7]:
        prices[115:] *= 100
    curves[7][115, 0] += 6
    (_, feed), (other, _) = suspects(panel_of(*curves))
    assert feed.markets == 7
    assert "vendor" in feed.detail
    assert "7 markets" in feed.detail
    assert "factor of 100" in feed.detail
    assert other["series"] == 7


def test_a_few_like_faults_in_a_large_feed_stay_apart():
    curves = [curve(seed) for seed in range(4)]
    for prices in curves:
        prices[-1, 0] *= 100
    assert [item.markets for _, item in suspects(panel_of(*curves), source_size=40)] == [1] * 4


def test_yesterdays_file_sent_again_is_one_item_and_one_answer():
    curves = [curve(seed) for seed in range(8)]
    for prices in curves:
        prices[-1] = prices[-2]
    assert suspects(panel_of(*curves), source_size=300) == []
    panel = panel_of(*curves)
    [(price, item)] = suspects(panel)
    assert (price["kind"], price["day"], item.markets) == (Kind.STALE, DAYS[119], 8)
    verified = marks(panel, 119) & (panel.settle == price["settle"])
    assert suspects(panel, verified=verified) == []


def test_suspects_are_ranked_by_money_and_unknown_money_is_not_zero():
    curves = [curve() for _ in range(5)]
    for prices in curves[:4]:
        prices[-1, 0] += 6
    curves[4][110, 0] *= 10
    ranked = suspects(
        panel_of(*curves), value_per_point=[1, 1000, np.nan, 30, np.nan], source_size=100
    )
    assert [price["series"] for price, _ in ranked] in ([4, 1, 3, 2, 0], [4, 1, 2, 3, 0])
    assert math.isnan(ranked[0][1].money)
    assert ranked[1][1].money == pytest.approx(1000 * ranked[1][0]["impact"])


def test_selection_does_not_load_numba():
    code = "import sys, settlewatch.evidence.selection; sys.exit('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0

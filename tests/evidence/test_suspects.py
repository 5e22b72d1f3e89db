import math
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from settlewatch.evidence.doubts import Doubts, Fault
from settlewatch.evidence.flag_rate import place_band
from settlewatch.evidence.planting_report import measure_flags
from settlewatch.evidence.suspects import flagged, group_faults
from settlewatch.series.track import build_track
from tests.evidence.markets import BAND, DAYS, checked, curve, marks, panel_of, sectors, suspects


def scored(score, count=4_000):
    return Doubts.of(count, score=score, day=np.arange(count), settle=1.0, kind=Fault.CONTRACT)


@pytest.mark.parametrize("chance", [0, 0.1, 0.5, 0.9, 1])
def test_the_share_flagged_follows_the_ramp(chance):
    doubts = scored(BAND.start + chance * BAND.width)
    error = math.sqrt(chance * (1 - chance) / len(doubts))
    assert flagged(doubts, BAND, b"s").mean() == pytest.approx(chance, abs=4 * error)


def test_a_draw_depends_on_the_secret_and_the_price_alone():
    doubts = scored(BAND.start + BAND.width / 2)
    draws = flagged(doubts, BAND, b"s")
    assert (flagged(doubts[::-1], BAND, b"s")[::-1] == draws).all()
    for others in (
        flagged(doubts, BAND, b"another" * 20),
        flagged(replace(doubts, market=doubts.market + 7), BAND, b"s"),
        flagged(replace(doubts, settle=doubts.settle + 0.01), BAND, b"s"),
    ):
        assert (others == draws).mean() == pytest.approx(0.5, abs=0.04)


def test_no_doubts_give_no_faults():
    assert group_faults(Doubts.of(0), np.zeros(0, bool), {}).group.size == 0


def test_a_fault_across_a_feed_is_one_item_and_a_correction_hides_none_of_it():
    curves = [curve(seed) for seed in range(8)]
    for prices in curves[:7]:
        prices[115:] *= 100
    [feed] = suspects(panel_of(*curves))
    assert feed.text.startswith("Source vendor is off by the same factor in 7 markets")
    curves[0][115:, 0] /= 100
    panel = panel_of(*curves)
    [feed] = suspects(checked(panel, marks(panel, 115) & (panel.settle < 1_000)))
    assert len(feed.members) == 13


def test_a_few_like_faults_in_a_large_feed_stay_apart():
    curves = [curve(seed) for seed in range(4)]
    for prices in curves:
        prices[-1, 0] *= 100
    assert [item.markets for item in suspects(panel_of(*curves), source_size=40)] == [1] * 4


def test_yesterdays_file_sent_again_is_one_item_and_one_answer():
    curves = [curve(seed) for seed in range(8)]
    for prices in curves:
        prices[-1] = prices[-2]
    panel = panel_of(*curves)
    assert suspects(panel, source_size=300) == []
    [item] = suspects(panel)
    assert (item.kind, item.day, item.markets) == (Fault.STALE, DAYS[119], 8)
    assert suspects(checked(panel, marks(panel, 119) & (panel.settle == item.settle))) == []


def test_the_flag_rate_is_kept_and_related_markets_beat_a_threshold_on_the_move():
    panel = panel_of(*sectors(dates=640, count=12, own=0.3))
    rows = measure_flags(
        panel, build_track(panel), DAYS[600], DAYS[610], np.random.default_rng(0), 0.005, errors=200
    )
    rows = {row.error: row for row in rows if row.injected}
    assert 0 < rows["2 moves"].clean_flagged < 0.01
    assert rows["2 moves"].caught > 0.5 > 0.1 > rows["2 moves"].move_caught
    assert rows["4 moves"].caught > 0.9
    assert rows["factor 10"].named == 1


def test_errors_left_in_the_history_cannot_raise_the_band_far():
    prices = sectors(count=5)
    ids, clean = np.arange(len(prices)), panel_of(*prices)
    prices[:, 50::9] += 40 * np.random.default_rng(0).choice([0, 0, 0, 1], prices[:, 50::9].shape)
    spoiled = panel_of(*prices)
    bands = [place_band(panel, build_track(panel), ids) for panel in (clean, spoiled)]
    assert bands[0].start < bands[1].start < 3 * bands[0].start


def test_reading_doubts_does_not_load_numba():
    modules = "settlewatch.evidence.suspects, settlewatch.evidence.reasons"
    code = f"import sys, {modules}; sys.exit('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0

import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from settlewatch.feeds.parsing.numbers import parse_price
from settlewatch.service.web.charts import Plot
from settlewatch.wording import price_text

PRICES = st.floats(-1e15, 1e15).map(lambda price: round(price, 8))


@settings(derandomize=True)
@given(PRICES)
def test_a_price_can_be_typed_as_it_is_shown(price):
    assert parse_price(price_text(price)) == pytest.approx(price, rel=1e-11, abs=0)


@settings(derandomize=True)
@given(st.lists(PRICES, min_size=1, max_size=5))
def test_an_axis_holds_every_value_under_distinct_labels(values):
    plot = Plot.around(len(values), values)
    labels = [level.label for level in plot.levels]
    assert all(0 <= plot.y(value) <= 100 for value in values)
    assert 2 <= len(set(labels)) == len(labels) <= 8


def test_a_long_line_is_thinned_but_keeps_its_peak_and_its_gap():
    values = np.ones(20_000)
    values[12_345], values[5_000:6_000] = 10, np.nan
    line = Plot.around(len(values), values, 0).line(values)
    heights = re.findall(r",([\d.]+)", line)
    assert (len(heights) < 1300, min(map(float, heights)), line.count("M")) == (True, 0, 2)

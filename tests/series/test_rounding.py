import numpy as np
import pytest

from settlewatch.series.rounding import agree


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        (2.902, 2.90204, True),
        (117.640625, 117.6406, True),
        (1800.1, float(np.float32(1800.1)), True),
        (-37.63, -37.6301, True),
        (2.902, 2.903, False),
        (3.0, 3.4, False),
        (99.9, 99.94, False),
        (1800.1, 1800.2, False),
        (0.0, 0.001, False),
        (5.0, np.nan, False),
    ],
)
def test_only_a_rounded_copy_agrees(first, second, expected):
    assert agree(np.array([first, second]), np.array([second, first])).tolist() == [expected] * 2

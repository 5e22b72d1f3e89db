"""Whether two quotes of a price differ only by rounding."""

import numpy as np

from settlewatch.columns import Flags, Floats

# Fewer digits would pass a real error whenever a price happens to end in zeros.
_FEWEST_DIGITS = 4
_MOST_DIGITS = 8


def agree(first: Floats, second: Floats) -> Flags:
    """Is one the other rounded to four or more digits, or stored in single precision?"""
    size = np.maximum(np.abs(first), np.abs(second))
    difference = np.abs(first - second)
    agrees = difference <= size * np.finfo(np.float32).eps
    leading = np.floor(np.log10(np.where(size > 0, size, 1)))
    for digits in range(_FEWEST_DIGITS, _MOST_DIGITS):
        unit = 10.0 ** (leading + 1 - digits)
        is_round = _is_whole(first / unit) | _is_whole(second / unit)
        agrees |= is_round & (difference <= unit * 0.500001)
    return np.asarray(agrees)


def _is_whole(values: Floats) -> Flags:
    return np.asarray(np.abs(values - np.rint(values)) < 1e-6)

"""Error rates with intervals, from a census or from a sample drawn with unequal chances."""

from dataclasses import dataclass

import numpy as np
from scipy.special import betaincinv

from settlewatch.series.panel import Flags, Floats

CONFIDENCE = 0.95


@dataclass(frozen=True)
class Rate:
    share: float
    low: float
    high: float
    size: float
    """The size of a plain random sample that would say as much."""

    @property
    def expected(self) -> float:
        """The mean under Jeffreys' prior: unlike `share`, not zero after a clean record."""
        return (self.share * self.size + 0.5) / (self.size + 1)


def plain_rate(errors: float, size: float) -> Rate:
    """With Clopper and Pearson's interval."""
    tail, correct = (1 - CONFIDENCE) / 2, size - errors
    low = betaincinv(errors, correct + 1, tail) if errors > 0 else 0.0
    high = betaincinv(errors + 1, correct, 1 - tail) if correct > 0 else 1.0
    return Rate(errors / size, float(low), float(high), size)


def weighted_rate(is_wrong: Flags, probability: Floats) -> Rate:
    """Each check stands for `1 / probability` prices. The interval is at Kish's effective size."""
    weight = 1 / probability
    size = float(weight.sum() ** 2 / (weight**2).sum())
    return plain_rate(float(np.average(is_wrong, weights=weight)) * size, size)

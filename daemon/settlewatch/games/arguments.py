"""The checks that every game makes on its input."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from settlewatch.errors import InvalidInput

Floats = NDArray[np.float64]


def vector(name: str, values: ArrayLike, least: float = 0.0, size: int | None = None) -> Floats:
    """A row of finite numbers, none below `least`."""
    try:
        array = np.asarray(values, np.float64)
    except (TypeError, ValueError):
        raise InvalidInput(f"{name} must be a list of numbers") from None
    if array.ndim != 1 or size not in (None, array.size):
        wanted = "numbers" if size is None else f"{size} numbers"
        raise InvalidInput(f"{name} must be a list of {wanted}, not of shape {array.shape}")
    if not np.isfinite(array).all():
        raise InvalidInput(f"{name} must be finite")
    if (array < least).any():
        raise InvalidInput(f"{name} must be at least {least:g}")
    return array


def within(name: str, value: float, least: float = 0.0, most: float = math.inf) -> None:
    if not (math.isfinite(value) and least <= value <= most):
        limits = f"at least {least:g}" if most == math.inf else f"from {least:g} to {most:g}"
        raise InvalidInput(f"{name} must be a finite number {limits}, not {value}")


def positive(name: str, value: float, most: float = math.inf) -> None:
    within(name, value, most=most)
    if value == 0:
        raise InvalidInput(f"{name} must be above 0")


def distribution(name: str, weights: ArrayLike | None, size: int) -> Floats:
    """Weights scaled to sum to one; equal where there are none."""
    array = np.ones(size) if weights is None else vector(name, weights, size=size)
    if not array.any():
        raise InvalidInput(f"{name} must give some weight to at least one value")
    return np.asarray(array / array.sum())

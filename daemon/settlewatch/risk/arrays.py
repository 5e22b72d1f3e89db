"""Array types, and the checks that turn a caller's values into them."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from settlewatch.errors import InvalidInput

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Indexes = NDArray[np.intp]


def as_floats(name: str, values: ArrayLike, *dimensions: int) -> Floats:
    """A contiguous array with one of the given numbers of dimensions."""
    try:
        array = np.asarray(values).astype(np.float64, order="C", casting="same_kind", copy=False)
    except (TypeError, ValueError):
        raise InvalidInput(f"{name} must be a rectangular array of real numbers") from None
    if array.ndim not in dimensions:
        wanted = " or ".join(map(str, dimensions))
        raise InvalidInput(f"{name} must have {wanted} dimensions, but has shape {array.shape}")
    return array


def as_finite(name: str, values: ArrayLike, *dimensions: int) -> Floats:
    array = as_floats(name, values, *dimensions)
    if not np.isfinite(array).all():
        at = np.argwhere(~np.isfinite(array))[0].tolist()
        fault = "NaN" if np.isnan(array[tuple(at)]) else "infinite"
        raise InvalidInput(f"{name}{at or ''} is {fault}")
    return array


def require_shape(name: str, array: NDArray[np.generic], *shape: int) -> None:
    if array.shape != shape:
        raise InvalidInput(f"{name} must have shape {shape}, but has shape {array.shape}")


def require_choice(name: str, value: str, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise InvalidInput(f"{name} must be one of {', '.join(choices)}, not {value!r}")


def require_count(name: str, value: int, least: int, most: int) -> None:
    whole = isinstance(value, int | np.integer) and not isinstance(value, bool)
    if not whole or not least <= value <= most:
        raise InvalidInput(f"{name} must be a whole number from {least} to {most}, not {value!r}")


def require_within(name: str, value: float, least: float, most: float) -> None:
    if not least <= as_finite(name, value, 0) <= most:
        raise InvalidInput(f"{name} must be from {least:g} to {most:g}, not {value:g}")


def require_size(size: float) -> None:
    if as_finite("size", size, 0) <= 0:
        raise InvalidInput(f"size must be above zero, not {size}")
    # A loss is a square, and far beyond these it would overflow, or round to a false zero.
    require_within("size", size, 1e-30, 1e30)


def rms_changes(windows: Floats) -> Floats:
    """The daily move of each window: the root mean square of its changes."""
    return np.asarray(np.sqrt((np.diff(windows) ** 2).mean(axis=1)))

"""The layout that the compiled kernels share: `[tile, row, column, lane]`.

One window's matrices are too small to fill a vector register, so the kernels work on a tile of
windows at once, with the window (the lane) as the last axis and the innermost loop. Lanes never
mix and nothing is reordered, so a window's result does not depend on its neighbours.

No kernel calls another or allocates: Numba would optimise the callee again inside each caller,
which doubles the wait at a first start.
"""

from math import ceil

import numpy as np

from settlewatch.compiled import compiled
from settlewatch.risk.arrays import Floats

_MOST_LANES = 160
_VECTOR = 16
"""Lanes come in whole vectors. With just one, NumPy would also sum in a different order."""


def tiled(stack: Floats) -> Floats:
    """Lay out `stack[n, rows, columns]` as tiles. Spare lanes repeat the last matrix."""
    even_share = ceil(len(stack) / max(1, ceil(len(stack) / _MOST_LANES)))
    lanes = _VECTOR * max(1, ceil(even_share / _VECTOR))
    whole, rest = divmod(len(stack), lanes)
    tiles = np.empty((whole + bool(rest), *stack.shape[1:], lanes))
    by_lane = tiles.transpose(0, 3, 1, 2)
    by_lane[:whole] = stack[: whole * lanes].reshape(whole, lanes, *stack.shape[1:])
    if rest:
        by_lane[whole, :rest], by_lane[whole, rest:] = stack[-rest:], stack[-1]
    return tiles


def stacked(tiles: Floats, count: int) -> Floats:
    """Undo `tiled`, for a stack of `count` matrices."""
    by_lane = tiles.transpose(0, 3, 1, 2).copy()
    return by_lane.reshape(len(tiles) * tiles.shape[3], *tiles.shape[1:3])[:count]


def blank(like: Floats, rows: int, columns: int) -> Floats:
    """Matrices of zeros, in as many tiles and lanes as `like` has."""
    return np.zeros((len(like), rows, columns, like.shape[3]))


def product(left: Floats, right: Floats) -> Floats:
    """The matrix product in each lane."""
    result = np.empty((*left.shape[:2], *right.shape[2:]))
    _multiply(result, np.ascontiguousarray(left), np.ascontiguousarray(right))
    return result


@compiled
def _multiply(result: Floats, left: Floats, right: Floats) -> None:
    tiles, rows, columns, lanes = result.shape
    terms = left.shape[2]
    for tile in range(tiles):
        for column in range(columns):
            for row in range(rows):
                for lane in range(lanes):
                    first = left[tile, row, 0, lane] * right[tile, 0, column, lane]
                    result[tile, row, column, lane] = first if terms % 2 else 0.0
                # Two terms a pass halve the stores, which are what limits the speed.
                for term in range(terms % 2, terms, 2):
                    for lane in range(lanes):
                        result[tile, row, column, lane] = (
                            result[tile, row, column, lane]
                            + left[tile, row, term, lane] * right[tile, term, column, lane]
                            + left[tile, row, term + 1, lane] * right[tile, term + 1, column, lane]
                        )

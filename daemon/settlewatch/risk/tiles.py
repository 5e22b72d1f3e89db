"""The layout that the compiled kernels share.

One window's matrices are too small to fill a vector register, so the kernels work on a tile of
windows at once, with the window (the lane) as the last axis and the innermost loop. Lanes never
mix and nothing is reordered, so a window's result does not depend on its neighbours.
"""

from settlewatch.compiled import compiled
from settlewatch.risk.arrays import Floats

LANES = 64


@compiled
def load(tile: Floats, stack: Floats, first: int) -> None:
    """Fill `tile[row, column, lane]` from `stack[first + lane]`, and spare lanes with a copy."""
    rest = stack[first:]
    used = min(tile.shape[2], len(rest))
    for row in range(tile.shape[0]):
        for column in range(tile.shape[1]):
            for lane in range(used):
                tile[row, column, lane] = rest[lane, row, column]
            for lane in range(used, tile.shape[2]):
                tile[row, column, lane] = rest[0, row, column]


@compiled
def store(tile: Floats, stack: Floats, first: int) -> None:
    rest = stack[first:]
    for row in range(tile.shape[0]):
        for column in range(tile.shape[1]):
            for lane in range(min(tile.shape[2], len(rest))):
                rest[lane, row, column] = tile[row, column, lane]


@compiled
def clear(tile: Floats) -> None:
    for row in range(tile.shape[0]):
        for column in range(tile.shape[1]):
            for lane in range(tile.shape[2]):
                tile[row, column, lane] = 0.0


@compiled
def multiply(product: Floats, left: Floats, right: Floats) -> None:
    """The matrix product in each lane."""
    terms = left.shape[1]
    for column in range(product.shape[1]):
        for row in range(product.shape[0]):
            for lane in range(product.shape[2]):
                product[row, column, lane] = left[row, 0, lane] * right[0, column, lane]
            for term in range(1, terms):
                for lane in range(product.shape[2]):
                    product[row, column, lane] += left[row, term, lane] * right[term, column, lane]

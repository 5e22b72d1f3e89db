"""Drawing without replacement, each item with exactly its stated probability."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from settlewatch.errors import InvalidInput
from settlewatch.games.arguments import vector

_ROUNDING = 1e-9


def draw(probabilities: ArrayLike, rng: np.random.Generator) -> NDArray[np.int64]:
    """The indexes drawn, in rising order. Their number is the sum of the probabilities.

    A sum that is not whole is rounded up or down at random. This is Madow's systematic
    sampling, on a shuffled order so that one item's draw says little about its neighbour's.
    """
    chance = vector("probabilities", probabilities)
    if (chance > 1 + _ROUNDING).any():
        raise InvalidInput("probabilities must be at most 1")
    order = rng.permutation(np.flatnonzero(chance))
    edges = np.cumsum(chance[order])
    if not edges.size:
        return order
    if abs(edges[-1] - round(edges[-1])) < _ROUNDING:
        edges[-1] = round(edges[-1])
    points = np.arange(rng.random(), edges[-1])
    return np.unique(order[np.searchsorted(edges, points, side="right")])

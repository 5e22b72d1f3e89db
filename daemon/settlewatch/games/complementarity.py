"""Lemke's method for the linear complementarity problem."""

import numpy as np
from numpy.typing import NDArray

from settlewatch.games.arguments import Floats

_TOLERANCE = 1e-11


def least_cover(matrix: Floats, targets: Floats) -> Floats:
    """An `x ≥ 0` with `matrix @ x ≥ targets`, and equality wherever `x` is positive.

    The matrix is non-negative with a unit diagonal. That makes it strictly copositive, for
    which the method always ends on a solution. Taking best responses in turn can cycle.
    """
    size, scale = len(targets), targets.max()
    if scale <= 0:
        return np.zeros(size)
    # Columns: the right-hand side, each row's slack, x, and the artificial variable.
    table = np.column_stack((-targets / scale, np.eye(size), -matrix, -np.ones(size)))
    basis = np.arange(1, size + 1)
    artificial = entering = 2 * size + 1
    row = _first_row(table[:, : size + 1], np.arange(size))
    while True:
        pivot_row = table[row] / table[row, entering]
        table -= np.outer(table[:, entering], pivot_row)
        table[row] = pivot_row
        leaving, basis[row] = int(basis[row]), entering
        if leaving == artificial:
            break
        entering = leaving + size if leaving <= size else leaving - size
        rows = np.flatnonzero(table[:, entering] > _TOLERANCE)
        row = _first_row(table[rows, : size + 1] / table[rows, entering, None], rows)
    solution = np.zeros(2 * size + 1)
    solution[basis] = table[:, 0]
    return np.asarray(np.maximum(solution[size + 1 :], 0) * scale)


def _first_row(ratios: Floats, rows: NDArray[np.int64]) -> int:
    """The lexicographically least row, so that ties between equal desks cannot cycle."""
    tied = np.arange(len(rows))
    for column in ratios.T:
        tied = tied[column[tied] <= column[tied].min() + _TOLERANCE]
        if len(tied) == 1:
            break
    return int(rows[tied[0]])

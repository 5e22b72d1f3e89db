"""The largest eigenvalue of `B Bᵀ`, and of `B Bᵀ - u uᵀ` for many vectors `u`.

Verifying a price is such a rank-one downdate, so one eigendecomposition serves every price, and
each costs only the root of a secular equation. Arrays are tiles: see `tiles`. A lane that has
converged is left exactly as it is while the others finish.
"""

import numpy as np

from settlewatch.compiled import compiled
from settlewatch.risk.arrays import Floats
from settlewatch.risk.tiles import blank, product, stacked, tiled

_TOLERANCE = 1e-14
"""As a share of the trace."""
_MOST_ROUNDS = 100


def downdate(factors: Floats, vectors: Floats) -> tuple[Floats, Floats]:
    """The eigenvalues before, `[n]`, and after, `[n, m]`, for `B[n, h, k]` and `u[n, h, m]`."""
    count, rows, columns = factors.shape
    if vectors is factors and columns < rows:
        # BᵀB is smaller and has the same eigenvalues. Its vectors give B's own columns, rotated.
        values, basis = _eigensystem(tiled(factors.mT))
        rotated = basis * np.sqrt(np.abs(values[:, :-1]))
    else:
        factor = tiled(factors)
        values, basis = _eigensystem(factor)
        rotated = product(basis, factor if vectors is factors else tiled(vectors))
    top, drops, lanes = values[:, :1], blank(basis, 1, vectors.shape[2]), basis.shape[3]
    _solve_secular(rotated, values, 1 - values / top, drops, np.ones(lanes), np.zeros(lanes))
    return stacked(top, count)[:, 0, 0], stacked(top * (1 - drops), count)[:, 0]


def _eigensystem(factor: Floats) -> tuple[Floats, Floats]:
    """A column of the eigenvalues of `B Bᵀ`, the two largest first, and their vectors as rows."""
    _, size, _, lanes = factor.shape
    gram, basis, at = blank(factor, size, size), blank(factor, size, size), np.arange(size)
    _add_gram(gram, factor)
    basis[:, at, at] = 1
    _diagonalise(gram, basis, _TOLERANCE * gram.trace(0, 1, 2), np.empty(lanes), np.empty(lanes))
    # A spare eigenvalue of zero stands in for the second where there is only one.
    values = blank(factor, size + 1, 1)
    values[:, :size, 0] = gram[:, at, at]
    _rank(values, basis)
    return values, basis


@compiled
def _add_gram(gram: Floats, factor: Floats) -> None:
    """Only the upper triangle is filled, here and in the rotations."""
    tiles, size, columns, lanes = factor.shape
    for tile in range(tiles):
        for column in range(columns):
            for i in range(size):
                for j in range(i, size):
                    for lane in range(lanes):
                        gram[tile, i, j, lane] += (
                            factor[tile, i, column, lane] * factor[tile, j, column, lane]
                        )


@compiled
def _diagonalise(gram: Floats, basis: Floats, small: Floats, cos: Floats, sin: Floats) -> None:
    """Cyclic Jacobi rotations. The rows of `basis` become the eigenvectors."""
    tiles, size, _, lanes = gram.shape
    pairs = size * (size - 1) // 2
    for tile in range(tiles):
        p, q, settled, turns = 0, 0, 0, 0
        while settled < pairs and turns < _MOST_ROUNDS * pairs:
            q, turns = q + 1, turns + 1
            if q == size:
                p = (p + 1) % (size - 1)
                q = p + 1
            unfinished = 0
            for lane in range(lanes):
                unfinished += abs(gram[tile, p, q, lane]) > small[tile, lane]
            settled = 0 if unfinished else settled + 1
            if not unfinished:
                continue
            for lane in range(lanes):
                off = gram[tile, p, q, lane]
                ratio = (gram[tile, q, q, lane] - gram[tile, p, p, lane]) / (2.0 * off)
                tan = np.copysign(1.0, ratio) / (abs(ratio) + np.sqrt(ratio * ratio + 1.0))
                sin[lane] = tan if abs(off) > small[tile, lane] else 0.0
            for lane in range(lanes):
                shift = sin[lane] * gram[tile, p, q, lane]
                gram[tile, p, p, lane] -= shift
                gram[tile, q, q, lane] += shift
                gram[tile, p, q, lane] *= sin[lane] == 0.0
            for lane in range(lanes):
                cos[lane] = 1.0 / np.sqrt(sin[lane] * sin[lane] + 1.0)
                sin[lane] *= cos[lane]
            for i in range(size):
                for lane in range(lanes):
                    a, b = basis[tile, p, i, lane], basis[tile, q, i, lane]
                    basis[tile, p, i, lane] = cos[lane] * a - sin[lane] * b
                    basis[tile, q, i, lane] = sin[lane] * a + cos[lane] * b
                if i in (p, q):
                    continue
                p0, p1 = (i, p) if i < p else (p, i)
                q0, q1 = (i, q) if i < q else (q, i)
                for lane in range(lanes):
                    a, b = gram[tile, p0, p1, lane], gram[tile, q0, q1, lane]
                    gram[tile, p0, p1, lane] = cos[lane] * a - sin[lane] * b
                    gram[tile, q0, q1, lane] = sin[lane] * a + cos[lane] * b


@compiled
def _rank(values: Floats, basis: Floats) -> None:
    """Bring the two largest eigenvalues first, with their vectors."""
    tiles, size, _, lanes = basis.shape
    for tile in range(tiles):
        for place in range(2 if size > 1 else 0):
            for lane in range(lanes):
                best = place
                for i in range(place + 1, size):
                    if values[tile, i, 0, lane] > values[tile, best, 0, lane]:
                        best = i
                value = values[tile, best, 0, lane]
                values[tile, best, 0, lane] = values[tile, place, 0, lane]
                values[tile, place, 0, lane] = value
                for j in range(size):
                    value = basis[tile, best, j, lane]
                    basis[tile, best, j, lane] = basis[tile, place, j, lane]
                    basis[tile, place, j, lane] = value


@compiled
def _solve_secular(
    z: Floats, values: Floats, gaps: Floats, drops: Floats, value: Floats, slope: Floats
) -> None:
    """The largest eigenvalue drops by the share δ at which `z₀²/δ = 1 + Σ zᵢ²/(gapᵢ - δ)`.

    Each round replaces the sum by one pole at the nearest gap with the same value and slope, and
    solves the quadratic that results. From zero, δ then rises to the root, or to that gap.
    """
    tiles, size, columns, lanes = z.shape
    for tile in range(tiles):
        for column in range(columns):
            drop = drops[tile, 0, column]
            for i in range(size):
                for lane in range(lanes):
                    z[tile, i, column, lane] *= z[tile, i, column, lane] / values[tile, 0, 0, lane]
            for _ in range(_MOST_ROUNDS):
                for i in range(1, size):
                    for lane in range(lanes):
                        nearness = 1.0 / (gaps[tile, i, 0, lane] - drop[lane])
                        value[lane] += z[tile, i, column, lane] * nearness
                        slope[lane] += z[tile, i, column, lane] * nearness * nearness
                unfinished = 0
                for lane in range(lanes):
                    gap, pull = gaps[tile, 1, 0, lane], z[tile, 0, column, lane]
                    room = gap - drop[lane]
                    level = (value[lane] - slope[lane] * room) * gap
                    pole, excess = slope[lane] * room * room, level - pull
                    root = np.sqrt(excess * excess + pole * (pole + 2.0 * (level + pull)))
                    better = 2.0 * pull * gap / (level + pole + pull + root)
                    moves = (better - drop[lane] > _TOLERANCE) & (room > _TOLERANCE)
                    drop[lane] = better if moves else drop[lane]
                    value[lane], slope[lane] = 1.0, 0.0
                    unfinished += moves
                if not unfinished:
                    break

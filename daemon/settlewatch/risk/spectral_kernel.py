"""Compiled: the largest eigenvalue of `B Bᵀ`, and of `B Bᵀ - u uᵀ` for many vectors `u`.

Verifying a price is such a rank-one downdate, so one eigendecomposition serves every price, and
each costs only the root of a secular equation. Arrays are tiles: see `tiles`. A lane that has
converged is left exactly as it is while the others finish.
"""

import numpy as np

from settlewatch.compiled import compiled
from settlewatch.risk.arrays import Floats
from settlewatch.risk.tiles import LANES, clear, load, multiply, store

_TOLERANCE = 1e-14
"""As a share of the trace."""
_MOST_ROUNDS = 100


@compiled
def downdate(factors: Floats, vectors: Floats, largest: Floats, after: Floats) -> None:
    """Fill `largest[n, 1, 1]` and `after[n, 1, m]` from `B[n, h, k]` and `u[n, h, m]`."""
    count, size, columns = factors.shape
    lanes, wanted = min(LANES, count), vectors.shape[2]
    factor, gram = np.empty((size, columns, lanes)), np.empty((size, size, lanes))
    basis, trace = np.empty((size, size, lanes)), np.empty((1, 1, lanes))
    same = vectors is factors
    vector = factor if same else np.empty((size, wanted, lanes))
    rotated = np.empty((size, wanted, lanes))
    top, gaps = np.empty((1, 1, lanes)), np.empty((1, max(size, 2), lanes))
    left = np.empty((1, wanted, lanes))
    for first in range(0, count, LANES):
        load(factor, factors, first)
        if not same:
            load(vector, vectors, first)
        _gram(factor, gram, trace)
        _diagonalise(gram, basis, trace)
        _rank(gram, basis, top, gaps)
        multiply(rotated, basis, vector)
        _solve_secular(rotated, top, gaps, left)
        store(top, largest, first)
        store(left, after, first)


@compiled
def _gram(factor: Floats, gram: Floats, trace: Floats) -> None:
    """Only the upper triangle is filled, here and in the rotations."""
    size, columns, lanes = factor.shape
    clear(gram)
    clear(trace)
    for column in range(columns):
        for i in range(size):
            for j in range(i, size):
                for lane in range(lanes):
                    gram[i, j, lane] += factor[i, column, lane] * factor[j, column, lane]
    for i in range(size):
        for lane in range(lanes):
            trace[0, 0, lane] += gram[i, i, lane]


@compiled
def _diagonalise(gram: Floats, basis: Floats, trace: Floats) -> None:
    """Cyclic Jacobi rotations. The rows of `basis` become the eigenvectors."""
    size, _, lanes = gram.shape
    cos, sin = np.empty(lanes), np.empty(lanes)
    clear(basis)
    for i in range(size):
        for lane in range(lanes):
            basis[i, i, lane] = 1.0
    for _ in range(_MOST_ROUNDS):
        finished = True
        for p in range(size - 1):
            for q in range(p + 1, size):
                unfinished = 0
                for lane in range(lanes):
                    unfinished += abs(gram[p, q, lane]) > _TOLERANCE * trace[0, 0, lane]
                if unfinished:
                    finished = False
                    _rotate(gram, basis, trace, p, q, cos, sin)
        if finished:
            return


@compiled
def _rotate(
    gram: Floats, basis: Floats, trace: Floats, p: int, q: int, cos: Floats, sin: Floats
) -> None:
    size, _, lanes = gram.shape
    for lane in range(lanes):
        off = gram[p, q, lane]
        ratio = (gram[q, q, lane] - gram[p, p, lane]) / (2.0 * off)
        tan = np.copysign(1.0, ratio) / (abs(ratio) + np.sqrt(ratio * ratio + 1.0))
        sin[lane] = tan if abs(off) > _TOLERANCE * trace[0, 0, lane] else 0.0
    for lane in range(lanes):
        shift = sin[lane] * gram[p, q, lane]
        gram[p, p, lane] -= shift
        gram[q, q, lane] += shift
        gram[p, q, lane] *= sin[lane] == 0.0
    for lane in range(lanes):
        cos[lane] = 1.0 / np.sqrt(sin[lane] * sin[lane] + 1.0)
        sin[lane] *= cos[lane]
    for i in range(size):
        for lane in range(lanes):
            a, b = basis[p, i, lane], basis[q, i, lane]
            basis[p, i, lane] = cos[lane] * a - sin[lane] * b
            basis[q, i, lane] = sin[lane] * a + cos[lane] * b
        if i in (p, q):
            continue
        p0, p1, q0, q1 = min(i, p), max(i, p), min(i, q), max(i, q)
        for lane in range(lanes):
            a, b = gram[p0, p1, lane], gram[q0, q1, lane]
            gram[p0, p1, lane] = cos[lane] * a - sin[lane] * b
            gram[q0, q1, lane] = sin[lane] * a + cos[lane] * b


@compiled
def _rank(gram: Floats, basis: Floats, top: Floats, gaps: Floats) -> None:
    """Bring the two largest eigenvalues first; `gaps` are shares of the largest below it."""
    size, _, lanes = gram.shape
    for lane in range(lanes):
        for place in range(min(2, size)):
            best = place
            for i in range(place + 1, size):
                if gram[i, i, lane] > gram[best, best, lane]:
                    best = i
            value = gram[best, best, lane]
            gram[best, best, lane] = gram[place, place, lane]
            gram[place, place, lane] = value
            for j in range(size):
                value = basis[best, j, lane]
                basis[best, j, lane] = basis[place, j, lane]
                basis[place, j, lane] = value
        top[0, 0, lane] = gram[0, 0, lane]
        gaps[0, 1, lane] = 1.0
        for i in range(1, size):
            gaps[0, i, lane] = 1.0 - gram[i, i, lane] / gram[0, 0, lane]


@compiled
def _solve_secular(z: Floats, top: Floats, gaps: Floats, left: Floats) -> None:
    """The largest eigenvalue drops by the share δ at which `z₀²/δ = 1 + Σ zᵢ²/(gapᵢ - δ)`.

    Each round replaces the sum by one pole at the nearest gap with the same value and slope, and
    solves the quadratic that results. From zero, δ then rises to the root, or to that gap.
    """
    size, columns, lanes = z.shape
    drop, value, slope = np.empty(lanes), np.empty(lanes), np.empty(lanes)
    for column in range(columns):
        for i in range(size):
            for lane in range(lanes):
                z[i, column, lane] *= z[i, column, lane] / top[0, 0, lane]
        for lane in range(lanes):
            drop[lane], value[lane], slope[lane] = 0.0, 1.0, 0.0
        for _ in range(_MOST_ROUNDS):
            for i in range(1, size):
                for lane in range(lanes):
                    nearness = 1.0 / (gaps[0, i, lane] - drop[lane])
                    value[lane] += z[i, column, lane] * nearness
                    slope[lane] += z[i, column, lane] * nearness * nearness
            unfinished = 0
            for lane in range(lanes):
                gap, pull = gaps[0, 1, lane], z[0, column, lane]
                room = gap - drop[lane]
                level, pole = (value[lane] - slope[lane] * room) * gap, slope[lane] * room * room
                root = np.sqrt((level - pull) ** 2 + pole * (pole + 2.0 * (level + pull)))
                better = 2.0 * pull * gap / (level + pole + pull + root)
                moves = (better - drop[lane] > _TOLERANCE) & (room > _TOLERANCE)
                drop[lane] = better if moves else drop[lane]
                value[lane], slope[lane] = 1.0, 0.0
                unfinished += moves
            if not unfinished:
                break
        for lane in range(lanes):
            left[0, column, lane] = top[0, 0, lane] * (1.0 - drop[lane])

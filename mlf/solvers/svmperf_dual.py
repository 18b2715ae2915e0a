"""The dual over SVM-perf's planes: minimise C/2 a'Ga - losses'a with `a` on the unit simplex.

An active-set method. The planes in use are `active[:size]`, and `factor` holds the lower Cholesky
factor of C G + 11' on them. The ones change nothing on the simplex, and make the matrix definite
for affinely independent planes; a tiny ridge covers the rest. A new plane costs O(size²).
"""

import numpy as np

from mlf.core.arrays import Floats, Ints
from mlf.solvers.rows import add_multiple, dot
from mlf.system.kernels import compiled

_RIDGE = 1e-10
_RELATIVE_RIDGE = 1e-14


@compiled(error_model="numpy")
def activate(gram: Floats, C: float, factor: Floats, active: Ints, size: int, plane: int) -> int:
    """Add a plane to the active set, and return the new size."""
    row = factor[size]
    for i in range(size):
        row[i] = (C * gram[plane, active[i]] + 1 - dot(factor[i, :i], row)) / factor[i, i]
    diagonal = C * gram[plane, plane] + 1
    ridge = _RIDGE + _RELATIVE_RIDGE * diagonal
    row[size] = np.sqrt(max(diagonal - dot(row[:size], row), 0.0) + ridge)
    active[size] = plane
    return size + 1


@compiled(error_model="numpy")
def optimise(
    gram: Floats,
    losses: Floats,
    C: float,
    shares: Floats,
    factor: Floats,
    active: Ints,
    size: int,
    tolerance: float,
) -> tuple[int, float]:
    """Move `shares` to the optimum. Return the active set's size and the dual value over C."""
    n_planes = len(losses)
    violations = np.empty(n_planes)
    for rounds_left in range(3 * n_planes + 10, -1, -1):
        size = _settle(losses, shares, factor, active, size)
        for j in range(n_planes):
            violations[j] = losses[j]
        for j in active[:size]:
            add_multiple(violations, -C * shares[j], gram[j])
        slack = dot(violations, shares)
        worst, level = -1, slack + tolerance
        for j in range(n_planes):
            if violations[j] > level and shares[j] == 0:
                worst, level = j, violations[j]
        if worst < 0 or rounds_left == 0:
            break
        size = activate(gram, C, factor, active, size, worst)
    return size, (dot(losses, shares) + slack) / 2


@compiled(error_model="numpy")
def _settle(losses: Floats, shares: Floats, factor: Floats, active: Ints, size: int) -> int:
    """Go to the optimum over the active planes, dropping each whose share reaches 0 on the way."""
    while True:
        target, ones = np.empty(size), np.empty(size)
        for i in range(size):
            target[i] = (losses[active[i]] - dot(factor[i, :i], target)) / factor[i, i]
            ones[i] = (1 - dot(factor[i, :i], ones)) / factor[i, i]
        add_multiple(target, (1 - dot(ones, target)) / dot(ones, ones), ones)  # to sum to 1
        for i in range(size - 1, -1, -1):
            target[i] /= factor[i, i]
            add_multiple(target[:i], -target[i], factor[i])

        step, blocking = 1.0, -1
        for i in range(size):
            if target[i] <= 0:
                share = shares[active[i]]
                reach = share / (share - target[i]) if share > 0 else 0.0
                if reach <= step:
                    step, blocking = reach, i
        for i in range(size):
            shares[active[i]] = max((1 - step) * shares[active[i]] + step * target[i], 0.0)
        if blocking < 0:
            return size
        shares[active[blocking]] = 0.0
        size = _deactivate(factor, active, size, blocking)


@compiled(error_model="numpy")
def _deactivate(factor: Floats, active: Ints, size: int, place: int) -> int:
    """Take out one row of the factor, and restore its triangle by Givens rotations."""
    cosines, sines = np.empty(size), np.empty(size)
    for i in range(place, size - 1):
        active[i] = active[i + 1]
        old, new = factor[i + 1], factor[i]
        for j in range(place):
            new[j] = old[j]
        carried = old[place]
        for j in range(place, i):
            new[j] = cosines[j] * carried + sines[j] * old[j + 1]
            carried = cosines[j] * old[j + 1] - sines[j] * carried
        new[i] = np.sqrt(carried**2 + old[i + 1] ** 2)
        cosines[i], sines[i] = carried / new[i], old[i + 1] / new[i]
    return size - 1

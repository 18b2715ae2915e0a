"""Coordinate descent on the subproblem of a proximal Newton step, one label a lane.

With u = X (v - w) + c the change in the rows' scores, it minimises over weights v and a change of
intercept c

    sum_i (g_i u_i + h_i u_i^2 / 2) + l1 |v|_1 + l2 |v|^2 / 2.

c is eliminated exactly, as if each column had its h-weighted mean taken out. That removes the
strongest correlation between the columns of text data and keeps them sparse.
"""

from typing import NamedTuple

import numpy as np

from mlf.core.arrays import Floats, Ints
from mlf.solvers.allocation import unfilled
from mlf.solvers.columns import Columns
from mlf.solvers.lanes import (
    LANES,
    Lanes,
    any_less,
    at,
    if_less,
    inline,
    kernel,
    larger,
    load,
    magnitude,
    smaller,
    sparse_dot,
    spread,
    store,
)

MAX_SWEEPS = 200
LEFT_OVER = 0.1  # a step may leave this share of its gain to the next


class Step(NamedTuple):
    """A step's inputs, outputs and working space, allocated once for a block.

    The caller fills `gradient` and `curvature` (g and h, rows by lanes; h above 0). `descend`
    leaves the columns that it moved at the start of `active`, their weights in the same rows of
    `proposal`, and u in `change`. `pairs` is its own: two blocks of lanes for each row.
    """

    gradient: Floats
    curvature: Floats
    change: Floats
    pairs: Floats
    active: Ints
    proposal: Floats
    means: Floats
    variances: Floats


def new_step(n_rows: int, n_columns: int) -> Step:
    """Allocate with NumPy, which asks for huge pages where numba does not."""
    space = np.zeros((5 * n_rows + 2) * LANES, np.float32)
    space = space[-space.ctypes.data % 64 // 4 :][: 5 * n_rows * LANES]  # from a cache line's start
    pairs, by_row = space[: 2 * n_rows * LANES], space[2 * n_rows * LANES :].reshape(3, -1, LANES)
    by_column = np.empty((3, n_columns, LANES), np.float32)
    active = np.empty(n_columns, np.int32)
    return Step(
        by_row[0], by_row[1], by_row[2], pairs, active, by_column[0], by_column[1], by_column[2]
    )


@kernel
def block_scores(X: Columns, weights: Floats, intercept: Floats) -> Floats:
    """Return X w + b, rows by lanes."""
    scores = unfilled((X.n_rows, LANES), np.float32)
    for i in range(X.n_rows):
        store(scores, i, load(intercept, 0))
    for j in range(len(weights)):
        w = load(weights, j)
        if any_less(0.0, magnitude(w)):
            for k in range(at(X.starts, j), at(X.starts, j + 1)):
                store(scores, at(X.rows, k), load(scores, at(X.rows, k)) + at(X.values, k) * w)
    return scores


@inline
def _moments(X: Columns, j: int, pairs: Floats, total: Lanes) -> tuple[Lanes, Lanes]:
    """Return column j's h-weighted mean, and its weighted sum of squares about that mean."""
    first = second = spread(0.0)
    for k in range(at(X.starts, j), at(X.starts, j + 1)):
        weighted = at(X.values, k) * load(pairs, 2 * at(X.rows, k) + 1)
        first += weighted
        second += at(X.values, k) * weighted
    mean = first / total
    return mean, larger(second - mean * first, 1e-5 * second) + 1e-30


@inline
def descend(
    X: Columns,
    weights: Floats,
    limits: Lanes,
    l1: float,
    l2: float,
    step: Step,
    negligible: Lanes,
    max_sweeps: int,
) -> tuple[int, Lanes, Lanes]:
    """Return the number of active columns, c, and an estimate of the subproblem's full gain.

    A lane moves only the features below its entry of `limits`. The first sweep visits every column
    and finds the working set; later sweeps visit that set, until in each lane the gain still to
    come is `negligible` or a small share of the gain so far.
    """
    # Each row's residual, g + h X (v - w), shares a cache line with its h.
    pairs, curvature = step.pairs, step.curvature
    residual_sum = total = spread(0.0)
    for i in range(X.n_rows):
        store(pairs, 2 * i, load(step.gradient, i))
        store(pairs, 2 * i + 1, load(curvature, i))
        residual_sum += load(step.gradient, i)
        total += load(curvature, i)
    gain = 0.5 * residual_sum * residual_sum / total
    previous = to_come = spread(0.0)
    n_active = 0

    for sweep in range(max_sweeps):
        progress = spread(0.0)
        for visit in range(n_active if sweep else len(weights)):
            j = np.int64(at(step.active, visit)) if sweep else visit
            place = visit if sweep else n_active
            w = load(step.proposal, place) if sweep else load(weights, j)
            start, end = at(X.starts, j), at(X.starts, j + 1)
            slope = sparse_dot(X.rows, X.values, start, end, pairs, 2)
            feature = spread(at(X.features, j))
            if sweep == 0:
                # The test leaves out the intercept's part of the slope, which is 0 at the optimum.
                pull = larger(magnitude(w), magnitude(slope) - l1)
                if not any_less(0.0, if_less(feature, limits, pull, 0.0)):
                    continue
                mean, variance = _moments(X, j, pairs, total)
                step.active[place] = j
                store(step.means, place, mean)
                store(step.variances, place, variance)
                n_active += 1
            mean, variance = load(step.means, place), load(step.variances, place)
            free = variance * w - (slope - mean * residual_sum)
            shrunk = (free - larger(smaller(free, l1), -l1)) / (variance + l2)
            moved = if_less(feature, limits, shrunk, w)
            store(step.proposal, place, moved)
            delta = moved - w
            if any_less(0.0, magnitude(delta)):
                progress += 0.5 * (variance + l2) * delta * delta
                residual_sum += delta * mean * total
                for k in range(start, end):
                    i = 2 * at(X.rows, k)
                    push = at(X.values, k) * delta
                    store(pairs, i, load(pairs, i) + push * load(pairs, i + 1))

        # Sweeps gain less and less; the rest of a geometric series estimates what is to come.
        gain += progress
        rate = smaller(progress / (previous + 1e-30), 0.99) if sweep else spread(0.5)
        previous, to_come = progress, progress * rate / (1 - rate)
        if not any_less(larger(LEFT_OVER * gain, negligible), to_come):
            break

    shift = 0.0 - residual_sum / total
    for i in range(X.n_rows):
        # Undoing the residual's definition saves a pass over X.
        u = (load(pairs, 2 * i) - load(step.gradient, i)) / load(curvature, i)
        store(step.change, i, u + shift)
    return n_active, shift, gain + to_come

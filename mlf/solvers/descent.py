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
from mlf.solvers.extrapolation import Trail, begin, extrapolate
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
# The share of its gain that a step may leave to the next, and that a sweep is taken to repeat at
# most; and the same for a hastened descent, which seldom creeps.
LEFT_OVER, SLOWEST = 0.1, 0.99
HASTY_LEFT_OVER, HASTY_SLOWEST = 0.2, 0.85
# A column that takes its full step also takes what its like would have, which later sweeps must
# hand back. So its variance is overstated: in the first sweep, and later by the share of L2.
FIRST_CAUTION, LATER_CAUTION = 2.4, 1.6
ZEROS_EVERY = 4  # sweeps, for the active columns whose weights have all become 0
WORTHWHILE = 4  # active entries to a row, above which extrapolating costs less than a sweep


class Step(NamedTuple):
    """A step's inputs, outputs and working space, allocated once for a block.

    The caller fills `gradient` and `curvature` (g and h, rows by lanes; h above 0). `descend`
    leaves the columns that it moved at the start of `active`, their weights in the same rows of
    `proposal`, and u in `change`. The rest is its own; `pairs` has two blocks for each row.
    """

    gradient: Floats
    curvature: Floats
    change: Floats
    pairs: Floats
    active: Ints
    proposal: Floats
    means: Floats
    variances: Floats
    trail: Trail


def new_step(n_rows: int, n_columns: int) -> Step:
    """Allocate with NumPy, which asks for huge pages where numba does not."""
    by_row, by_column = aligned(5 * n_rows).reshape(5, n_rows, LANES), aligned(3 * n_columns)
    pairs, active = by_row[:2].reshape(-1), np.empty(n_columns, np.int32)
    trail = Trail(aligned(2 * n_rows), aligned(2 * n_columns))
    return Step._make((*by_row[2:], pairs, active, *by_column.reshape(3, n_columns, LANES), trail))


def aligned(n_rows: int) -> Floats:
    """Return zeros, rows by lanes, that start where a cache line does."""
    space = np.zeros((n_rows + 2) * LANES, np.float32)
    return space[-space.ctypes.data % 64 // 4 :][: n_rows * LANES].reshape(n_rows, LANES)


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
def _moments(
    rows: Ints, values: Floats, start: int, end: int, pairs: Floats, total: Lanes
) -> tuple[Lanes, Lanes, Lanes]:
    """Return a column's slope, its h-weighted mean, and its weighted squares about that mean."""
    slope = first = second = spread(0.0)
    for k in range(start, end):
        i, value = 2 * at(rows, k), spread(at(values, k))
        weighted = value * load(pairs, i + 1)
        slope += value * load(pairs, i)
        first += weighted
        second += value * weighted
    mean = first / total
    return slope, mean, larger(second - mean * first, 1e-5 * second) + 1e-30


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
    hastened: bool,
) -> tuple[int, Lanes, Lanes, int]:
    """Return the number of active columns, c, an estimate of the full gain, and the sweeps made.

    A lane moves only the features below its entry of `limits`. The first sweep visits every column
    and finds the working set; later sweeps visit that set, until in each lane the gain still to
    come is `negligible` or a small share of the gain so far.

    A `hastened` descent needs about half the work where a plain one creeps: it moves each column
    with caution, extrapolates between sweeps, and mostly skips the weights that have become 0.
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
    previous = to_come = blur = spread(0.0)
    n_active = n_entries = 0
    left_over, slowest = (HASTY_LEFT_OVER, HASTY_SLOWEST) if hastened else (LEFT_OVER, SLOWEST)
    later_caution = 1 + (LATER_CAUTION - 1) * l2 / (l1 + l2 + 1e-300)

    for sweep in range(max_sweeps):
        progress = spread(0.0)
        if hastened and sweep and n_entries > WORTHWHILE * X.n_rows:
            if sweep == 1:
                begin(step.trail.rows, pairs, 2, X.n_rows)
                begin(step.trail.columns, step.proposal, 1, n_active)
            else:
                progress, residual_sum, blur = extrapolate(
                    step.trail,
                    pairs,
                    X.n_rows,
                    step.proposal,
                    n_active,
                    l1,
                    l2,
                    total,
                    residual_sum,
                    blur,
                )
        caution = (later_caution if sweep else FIRST_CAUTION) if hastened else 1.0
        skips_zeros = hastened and l1 > 0 and sweep > 1 and sweep % ZEROS_EVERY != 0
        for visit in range(n_active if sweep else len(weights)):
            j = np.int64(at(step.active, visit)) if sweep else visit
            place = visit if sweep else n_active
            w = load(step.proposal, place) if sweep else load(weights, j)
            start, end = at(X.starts, j), at(X.starts, j + 1)
            feature = spread(at(X.features, j))
            is_held = l1 == 0 or any_less(0.0, if_less(feature, limits, magnitude(w), 0.0))
            if skips_zeros and not is_held:
                continue
            slope = spread(0.0)
            if sweep or not is_held:
                slope = sparse_dot(X.rows, X.values, start, end, pairs, 2)
            if sweep == 0:
                # The test leaves out the intercept's part of the slope, which is 0 at the optimum.
                pull = spread(1.0) if is_held else magnitude(slope) - l1
                if not any_less(0.0, if_less(feature, limits, pull, 0.0)):
                    continue
                slope, mean, variance = _moments(X.rows, X.values, start, end, pairs, total)
                step.active[place] = j
                store(step.means, place, mean)
                store(step.variances, place, variance)
                n_active, n_entries = n_active + 1, n_entries + end - start
            mean, variance = load(step.means, place), load(step.variances, place)
            stiffness = caution * variance
            free = (stiffness * w - slope) + mean * residual_sum
            # The division does not wait for the slope.
            shrunk = (free - larger(smaller(free, l1), -l1)) * (1 / (stiffness + l2))
            moved = if_less(feature, limits, shrunk, w)
            store(step.proposal, place, moved)
            delta = moved - w
            if any_less(0.0, magnitude(delta)):
                progress += (stiffness + 0.5 * (l2 - variance)) * delta * delta
                residual_sum += delta * (mean * total)
                for k in range(start, end):
                    i = 2 * at(X.rows, k)
                    push = at(X.values, k) * delta
                    store(pairs, i, load(pairs, i) + push * load(pairs, i + 1))

        # Sweeps gain less and less; the rest of a geometric series estimates what is to come.
        gain += progress
        rate = smaller(progress / (previous + 1e-30), slowest) if sweep else spread(0.5)
        previous, to_come = progress, progress * rate / (1 - rate)
        if not any_less(larger(left_over * gain, negligible), to_come):
            break

    shift = 0.0 - residual_sum / total
    for i in range(X.n_rows):
        # Undoing the residual's definition saves a pass over X.
        u = (load(pairs, 2 * i) - load(step.gradient, i)) / load(curvature, i)
        store(step.change, i, u + shift)
    return n_active, shift, gain + to_come, sweep + 1

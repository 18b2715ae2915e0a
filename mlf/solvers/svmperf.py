"""SVM-perf (Joachims, 2005): a linear SVM for a loss on all rows at once, by cutting planes.

Minimise |w|²/2 + C ξ subject to w·g(S) >= loss(S) - ξ for every set S of rows to mislabel, where
g(S) = sum(y_i x_i for i in S) / n. C is 100 times the `-c` of the SVM-perf program, which counts
its losses in percent.

The work is done in the space of rows. A plane is its set S and the scores X g(S), and a point is a
factor for each row and its scores. So an iteration passes over X once, for the new plane, and no
other step depends on the number of features.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mlf.core.arrays import Floats, Ints, Labels
from mlf.solvers.rows import Rows, add_multiple, dot, score_rows, sum_rows
from mlf.solvers.svmperf_dual import activate, optimise
from mlf.solvers.svmperf_oracle import Loss, loss_of, most_violated
from mlf.system.kernels import compiled

TOLERANCE = 1e-3
MAX_ITERATIONS = 5000
_PLAIN_ITERATIONS = 10
_MAX_IDLE = 20
_STEP = 0.1
_GAVE_UP = 2**31
_MOST_CURVATURE = 1e14  # beyond, the dual rounds away a hundredth of the loss, and cycles
_BURST = 200  # iterations between returns to Python, which is when Ctrl-C is seen


class Planes(NamedTuple):
    """Constraints, one a row. None of it depends on the loss or on C."""

    flipped: Labels
    scores: Floats
    errors: Ints  # misses and false alarms, which give the loss
    shares: Floats  # dual variables over C
    idle: Ints  # iterations since the share was last above 0; -1 marks a free place
    gram: Floats

    def take(self, places: Ints, capacity: int) -> "Planes":
        """Return a copy of the given planes, with free places up to `capacity`."""
        taken = _free_planes(capacity, self.scores.shape[1])
        for source, copy in zip(self[:-1], taken[:-1], strict=True):
            np.take(source, places, axis=0, out=copy[: len(places)], mode="clip")  # unbuffered
        taken.gram[: len(places), : len(places)] = self.gram[np.ix_(places, places)]
        taken.shares[0] += max(0.0, 1 - taken.shares.sum())
        return taken


@dataclass(frozen=True)
class Solution:
    """A classifier, and what a warm start needs."""

    point: Floats  # (2, n_rows): w = X' point[0], and point[1] = X w
    planes: Planes
    cost: float
    loss: Loss
    n_iterations: int
    converged: bool

    @property
    def scores(self) -> Floats:
        return self.point[1]

    def weights(self, rows: Rows) -> Floats:
        weights = np.empty(len(rows.features))
        sum_rows(rows, self.point[0], weights)
        return weights


def solve(
    rows: Rows,
    truth: Labels,
    loss: Loss,
    cost: float,
    start: Solution | None = None,
    *,
    consume: bool = False,
    max_bytes: int = 2**27,
    tolerance: float = TOLERANCE,
) -> Solution:
    """Return a classifier whose objective is within C * `tolerance` of the least.

    `start` is a solution for the same rows and label, under any loss and cost. With `consume`,
    its planes are changed in place, since to copy them can take longer than to solve. The result
    keeps as many planes as fit in `max_bytes`.
    """
    best: Floats
    if start is None:
        planes, best = _free_planes(32, len(truth)), np.zeros((2, len(truth)))
        planes.idle[0], planes.shares[0] = 0, 1.0  # the empty set, which says ξ >= 0
        planes.flipped[0], planes.scores[0] = False, 0.0
    else:
        planes, best = start.planes, start.point.copy()
        if not consume:
            kept = np.flatnonzero(planes.idle >= 0)
            planes = planes.take(kept, len(kept) + 32)
    # Where only N_k and D_k have drifted, the old classifier stands if it meets the tolerance. One
    # from another problem may meet it too, for a rare label, by being close to 0 and no more.
    drifted = (
        start is not None
        and start.cost == cost
        and start.loss.error_rate == loss.error_rate
        and (start.loss.denominator > 0) == (loss.denominator > 0)
    )
    plain_until = 0 if drifted else _PLAIN_ITERATIONS
    done, converged = 0, False
    while not converged and done < MAX_ITERATIONS:
        if planes.idle.min() >= 0:
            planes = planes.take(np.arange(len(planes.idle)), len(planes.idle) * 3 // 2 + 8)
        limit = min(done + _BURST, MAX_ITERATIONS)
        done, converged = _cut(
            rows, truth, loss, 100.0 * cost, tolerance, planes, best, done, plain_until, limit
        )
    room = max_bytes // (planes.scores[0].nbytes + planes.flipped[0].nbytes)
    if len(planes.idle) > room + 1:
        used = np.flatnonzero(planes.idle >= 0)[1:]
        used = used[np.lexsort((-planes.shares[used], planes.idle[used]))]
        planes = planes.take(np.r_[0, used[:room]], room + 1)
    return Solution(best, planes, cost, loss, done, converged)


def _free_planes(capacity: int, n_rows: int) -> Planes:
    return Planes(
        np.empty((capacity, n_rows), dtype=bool),
        np.empty((capacity, n_rows)),
        np.zeros((capacity, 2), dtype=np.int64),
        np.zeros(capacity),
        np.full(capacity, -1),
        np.zeros((capacity, capacity)),
    )


@compiled()
def _cut(
    rows: Rows,
    truth: Labels,
    loss: Loss,
    C: float,
    tolerance: float,
    planes: Planes,
    best: Floats,
    done: int,
    plain_until: int,
    limit: int,
) -> tuple[int, bool]:
    """Add planes until `best` is optimal, no place is free, or `limit` iterations are done.

    The first iterations cut at the dual's solution, as SVM-perf does; easy problems end there.
    On hard ones that point zigzags, so later cuts are made a short step from the best point
    toward it (as in Franc and Sonnenburg's OCAS). Objectives are divided by C.
    """
    n_rows, capacity, n_positives = len(truth), len(planes.idle), int(np.count_nonzero(truth))
    signs = np.where(truth, 1.0, -1.0) / n_rows
    losses = np.full(capacity, -1e300)  # a free place is never violated
    factor, active, size = np.empty((capacity, capacity)), np.empty(capacity, dtype=np.int64), 0
    for j in range(capacity):
        if planes.idle[j] >= 0:
            losses[j] = loss_of(loss, n_rows, n_positives, planes.errors[j, 0], planes.errors[j, 1])
            if planes.shares[j] > 0:
                size = activate(planes.gram, C, factor, active, size, j)

    point, flipped = np.empty_like(best), np.empty(n_rows, dtype=np.bool_)
    upper = dot(best[0], best[1]) / (2 * C) + most_violated(loss, best[1], truth, flipped)[0]
    while done < limit:
        size, lower = optimise(
            planes.gram, losses, C, planes.shares, factor, active, size, tolerance / 100
        )
        if not -np.inf < lower < upper + tolerance:  # rounding has broken the dual
            return _GAVE_UP, False
        if done >= plain_until and upper - lower <= tolerance:
            return done, True
        place = _free_place(planes, losses)
        if place < 0:
            break
        step = 1.0 if done < plain_until else _STEP
        _move(planes, signs, best, step, C, point)
        slack, misses, false_alarms = most_violated(loss, point[1], truth, flipped)
        objective = dot(point[0], point[1]) / (2 * C) + slack
        done += 1
        if objective < upper or objective - lower <= tolerance:
            upper = objective
            for i in range(n_rows):
                best[0, i], best[1, i] = point[0, i], point[1, i]
            if upper - lower <= tolerance:
                return done, True
        _add_plane(rows, signs, flipped, planes, place)
        planes.errors[place, 0], planes.errors[place, 1] = misses, false_alarms
        if C * planes.gram[place, place] > _MOST_CURVATURE:
            return _GAVE_UP, False
        losses[place] = loss_of(loss, n_rows, n_positives, misses, false_alarms)
    return done, False


@compiled()
def _free_place(planes: Planes, losses: Floats) -> int:
    """Age the planes, free those long idle, and return the first free place or -1."""
    place = -1
    for j in range(len(losses) - 1, 0, -1):
        if planes.idle[j] >= 0:
            planes.idle[j] = 0 if planes.shares[j] > 0 else planes.idle[j] + 1
        if planes.idle[j] < 0 or planes.idle[j] > _MAX_IDLE:
            planes.idle[j], losses[j], place = -1, -1e300, j
    return place


@compiled(fastmath=True)
def _move(planes: Planes, signs: Floats, best: Floats, step: float, C: float, out: Floats) -> None:
    """Set `out` to the point that lies `step` of the way from `best` to the dual's solution."""
    out[:] = 0.0
    factors, scores = out[0], out[1]
    for j in range(1, len(planes.shares)):
        if planes.shares[j] > 0:
            add_multiple(factors, step * C * planes.shares[j], planes.flipped[j].view(np.uint8))
            add_multiple(scores, step * C * planes.shares[j], planes.scores[j])
    for i in range(len(signs)):
        factors[i] *= signs[i]
    add_multiple(factors, 1 - step, best[0])
    add_multiple(scores, 1 - step, best[1])


@compiled(fastmath=True)
def _add_plane(rows: Rows, signs: Floats, flipped: Labels, planes: Planes, place: int) -> None:
    factors, normal = np.empty(len(signs)), np.empty(len(rows.features))
    for i in range(len(signs)):
        planes.flipped[place, i] = flipped[i]
        factors[i] = signs[i] * flipped[i]
    sum_rows(rows, factors, normal)
    score_rows(rows, normal, planes.scores[place])
    for i in range(len(signs)):
        factors[i] = signs[i] * planes.scores[place, i]
    planes.idle[place] = 0
    for j in range(len(planes.idle)):
        if planes.idle[j] >= 0:
            product = dot(factors, planes.flipped[j].view(np.uint8))
            planes.gram[place, j] = planes.gram[j, place] = product

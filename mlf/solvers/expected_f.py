"""Logistic regression that maximises a smooth F (Jansche, 2005), by L-BFGS.

Sigmoids of the scores stand in for the decisions in F_k. The objective is

    |w|²/2 + C m (1 - F_k / max F_k),

where m is F_k's denominator when nothing is wrong. That counts the loss in errors, so one C serves
any N_k and D_k, and the logistic fit from which the climb starts.
The intercept is not penalised.
"""

from dataclasses import dataclass

import numpy as np

from mlf.core.arrays import Floats, Labels
from mlf.solvers.rows import Rows, add_multiple, dot, score_rows, sum_rows
from mlf.solvers.svmperf_oracle import Loss
from mlf.system.kernels import compiled

TOLERANCE = 1e-4
MAX_ITERATIONS = 1000
_MEMORY = 5


@dataclass(frozen=True)
class Solution:
    """A classifier, and what a warm start needs."""

    coef: Floats
    scores: Floats
    logistic: Floats  # the weights from which the climb started
    cost: float
    converged: bool

    def weights(self, rows: Rows) -> Floats:
        return self.coef


def solve(
    rows: Rows,
    truth: Labels,
    loss: Loss,
    cost: float,
    start: Solution | None = None,
    *,
    tolerance: float = TOLERANCE,
) -> Solution:
    """Return a local optimum. A `start` at the same cost is climbed from directly."""
    n_rows, n_positives = len(truth), np.count_nonzero(truth)
    scores = np.empty(n_rows)
    if start is not None and start.cost == cost:
        logistic, weights = start.logistic, start.coef.copy()
    else:
        if start is None:
            logistic = np.zeros(len(rows.features))
            logistic[-1] = np.log((n_positives + 0.5) / (n_rows - n_positives + 0.5))
        else:
            logistic = start.logistic.copy()
        _minimise(rows, truth, loss, False, cost, logistic, scores, 10 * tolerance, MAX_ITERATIONS)
        weights = logistic.copy()
    converged = _minimise(rows, truth, loss, True, cost, weights, scores, tolerance, MAX_ITERATIONS)
    return Solution(weights, scores, logistic, cost, converged)


@compiled(fastmath=True)
def data_term(scores: Floats, truth: Labels, loss: Loss, smooth_f: bool, slopes: Floats) -> float:
    """Return m (1 - F_k / max F_k), or else the log loss, and set its slope in each score."""
    log_loss = hits = n_predicted = n_positives = 0.0
    for i in range(len(scores)):
        e = np.exp(-abs(scores[i]))
        slopes[i] = (1.0 if scores[i] > 0 else e) / (1 + e)
        hits += slopes[i] * truth[i]
        n_predicted += slopes[i]
        n_positives += truth[i]
        if not smooth_f:
            log_loss += np.log(1 + e) + max(-scores[i] if truth[i] else scores[i], 0.0)
            slopes[i] -= truth[i]
    if not smooth_f:
        return log_loss
    weight = 1 + loss.beta**2
    below = loss.beta**2 * n_positives + n_predicted + loss.denominator
    f = (weight * hits + loss.numerator) / below
    m = weight * n_positives + loss.denominator
    scale = m * m / (weight * n_positives + loss.numerator)
    for i in range(len(scores)):
        slopes[i] *= (1 - slopes[i]) * (f - weight * truth[i]) * (scale / below)
    return m - scale * f


@compiled()
def _minimise(
    rows: Rows,
    truth: Labels,
    loss: Loss,
    smooth_f: bool,
    C: float,
    weights: Floats,
    scores: Floats,
    tolerance: float,
    max_iterations: int,
) -> bool:
    """Improve `weights` until three steps running each gain under `tolerance` of the objective."""
    n_rows, width = len(truth), len(weights)
    slopes, change, trial = np.empty(n_rows), np.empty(n_rows), np.empty(n_rows)
    gradient, direction = np.empty(width), np.empty(width)
    moves, turns, curvatures = (
        np.empty((_MEMORY, width)),
        np.empty((_MEMORY, width)),
        np.empty(_MEMORY),
    )
    score_rows(rows, weights, scores)
    value = dot(weights[:-1], weights) / 2 + C * data_term(scores, truth, loss, smooth_f, slopes)
    _gradient(rows, slopes, C, weights, gradient)
    n_pairs = n_small = 0
    for _ in range(max_iterations):
        _direction(gradient, moves, turns, curvatures, n_pairs, direction)
        descent = dot(gradient, direction)
        # Scores and penalty are known along the whole line, so the search does not touch X.
        score_rows(rows, direction, change)
        length = dot(weights[:-1], weights)
        along, reach = dot(weights[:-1], direction), dot(direction[:-1], direction)
        step = 1.0 if n_pairs else 1 / max(1.0, np.abs(change).max())
        for _ in range(40):
            for i in range(n_rows):
                trial[i] = scores[i] + step * change[i]
            reached = length / 2 + step * along + step * step * reach / 2
            reached += C * data_term(trial, truth, loss, smooth_f, slopes)
            if reached <= value + 1e-4 * step * descent:
                break
            step /= 2
        else:
            return True  # nothing to gain beyond rounding
        add_multiple(weights, step, direction)
        add_multiple(scores, step, change)
        n_small = n_small + 1 if value - reached <= tolerance * abs(reached) else 0
        if n_small == 3:
            return True
        value = reached

        slot = n_pairs % _MEMORY
        for j in range(width):
            moves[slot, j], turns[slot, j] = step * direction[j], -gradient[j]
        _gradient(rows, slopes, C, weights, gradient)
        add_multiple(turns[slot], 1.0, gradient)
        curvatures[slot] = dot(moves[slot], turns[slot])
        n_pairs = n_pairs + 1 if curvatures[slot] > 1e-100 else 0  # F is not concave everywhere
    return False


@compiled()
def _gradient(rows: Rows, slopes: Floats, C: float, weights: Floats, out: Floats) -> None:
    sum_rows(rows, C * slopes, out)
    add_multiple(out[:-1], 1.0, weights)


@compiled()
def _direction(
    gradient: Floats, moves: Floats, turns: Floats, curvatures: Floats, n_pairs: int, out: Floats
) -> None:
    """Set `out` to the L-BFGS direction, by the two-loop recursion."""
    for j in range(len(out)):
        out[j] = -gradient[j]
    if n_pairs == 0:
        return
    factors, oldest = np.empty(_MEMORY), max(0, n_pairs - _MEMORY)
    for pair in range(n_pairs - 1, oldest - 1, -1):
        slot = pair % _MEMORY
        factors[slot] = dot(moves[slot], out) / curvatures[slot]
        add_multiple(out, -factors[slot], turns[slot])
    slot = (n_pairs - 1) % _MEMORY
    out *= curvatures[slot] / dot(turns[slot], turns[slot])
    for pair in range(oldest, n_pairs):
        slot = pair % _MEMORY
        add_multiple(out, factors[slot] - dot(turns[slot], out) / curvatures[slot], moves[slot])

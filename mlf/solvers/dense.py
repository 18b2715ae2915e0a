"""Elastic-net logistic regression on wide dense rows, by proximal quasi-Newton steps.

A step costs two matrix products. Each label's Hessian is modelled as a multiple of the columns'
covariance, which all labels share, corrected by BFGS for the label's last few steps. Coordinate
descent minimises that model with the penalty, and never touches the rows.
"""

from typing import Any, NamedTuple

import numpy as np

from mlf.core.arrays import Floats, Ints, Matrix
from mlf.solvers.allocation import filled
from mlf.solvers.columns import Columns, check_size, to_columns
from mlf.solvers.lanes import LANES, any_less, at, kernel, larger, load, smaller, spread, store
from mlf.solvers.linear import Penalty

# With fewer columns, or few rows to each, coordinate descent on the rows is about as fast.
LEAST_COLUMNS, MOST_COLUMNS, ROWS_A_COLUMN = 300, 4096, 2
ROWS_FOR_COVARIANCE = 12  # for each column
WIDTH = 2 * LANES  # labels that share a pass over the rows
MEMORY, MAX_SWEEPS = 6, 30
CAUTION = 0.1  # such a model sees only a share of the gain that is left


class Dense(NamedTuple):
    """Rows less the columns' `centres`, and the mean of their outer products."""

    values: Floats
    centres: Floats
    covariance: Floats

    @property
    def n_rows(self) -> int:
        return len(self.values)


def arrange(X: Matrix, rows: Ints | None = None) -> Columns | Dense:
    """Return `X`, or the given rows of it, in the form that is quicker to solve."""
    n_rows, n_columns = X.shape[0] if rows is None else len(rows), X.shape[1]
    is_wide = LEAST_COLUMNS <= n_columns <= min(MOST_COLUMNS, n_rows / ROWS_A_COLUMN)
    if not (isinstance(X, np.ndarray) and is_wide):
        return to_columns(X, rows)
    X = X if rows is None else X[rows]
    centres = X.mean(axis=0, dtype=np.float64).astype(np.float32)
    values = np.subtract(X, centres, dtype=np.float32, order="C")
    check_size(values)
    n_sampled = ROWS_FOR_COVARIANCE * n_columns
    sample = values[np.random.default_rng(0).permutation(n_rows)[:n_sampled]]
    covariance = sample.T @ sample / np.float32(len(sample))
    # The sample can miss a column's few large values. The ridge outweighs rounding.
    variances = np.einsum("ij,ij->j", values, values, dtype=np.float64) / n_rows
    np.fill_diagonal(covariance, 1.001 * np.maximum(covariance.diagonal(), variances) + 1e-30)
    return Dense(values, centres, covariance)


def solve(
    X: Dense,
    targets: Floats,
    s: Floats,
    coef: Floats,
    intercept: Floats,
    penalty: Penalty,
    tol: float,
    max_steps: int,
) -> tuple[Floats, Floats, bool]:
    """Return better weights (labels by features) and intercepts, and whether all converged.

    `targets` and the row weights `s` are labels by rows, as is every table here.
    """
    w, b = coef.copy(), intercept + coef @ X.centres.astype(np.float64)
    z = w @ X.values.T + b[:, None].astype(np.float32)
    objective = _loss(z, targets, s) + _penalty(w, penalty)
    left: Ints = np.arange(len(w))
    history: list[tuple[Floats, Floats]] = []
    before = step = np.zeros_like(w)
    for number in range(max_steps):
        error, curvature = _derivatives(z, targets, s, number)
        total, pull = curvature.sum(axis=1), error.sum(axis=1)
        # The intercept is eliminated: this is the gradient once that has moved to its best.
        gradient = (error - curvature * (pull / total)[:, None]) @ X.values
        if number:
            history = [*history[1 - MEMORY :], (step, gradient - before)]
        step, gain = _propose(X, w[left], gradient, total, history, penalty, tol * objective)
        gain += pull**2 / total

        change = step @ X.values.T
        shift = -(pull + np.einsum("li,li->l", curvature, change)) / total
        change += shift[:, None]
        size = _line_search(z, change, targets, s, w[left], step, objective, gain, penalty)
        step *= size[:, None]
        z += size[:, None] * change
        w[left] += step
        b[left] += size * shift

        going, before = (gain > CAUTION * tol * objective) & (size > 0), gradient
        if not going.all():
            tables: tuple[Any, ...] = left, z, targets, s, objective, step, before
            left, z, targets, s, objective, step, before = (each[going] for each in tables)
            history = [(moved[going], turned[going]) for moved, turned in history]
        if not len(left):
            break
    return w, b - w @ X.centres.astype(np.float64), not len(left)


def _loss(z: Floats, targets: Floats, s: Floats) -> Floats:
    losses = np.log1p(np.exp(-np.minimum(np.abs(z), 30))) + z * ((z > 0) - targets)
    return (losses * s).sum(axis=1).astype(np.float64)


def _penalty(w: Floats, penalty: Penalty) -> Floats:
    w = w.astype(np.float64)
    return penalty.l1 * np.abs(w).sum(axis=1) + penalty.l2 / 2 * np.square(w).sum(axis=1)


def _derivatives(z: Floats, targets: Floats, s: Floats, number: int) -> tuple[Floats, Floats]:
    """The curvature has the same floor for badly wrong rows as on sparse columns."""
    proba = 1 / (1 + np.exp(-z.clip(-25, 25)))
    error = proba - targets
    floor = max(0.25 * 0.5**number, 0.01) * np.abs(error)
    return s * error, s * np.maximum(proba * (1 - proba), floor) + 1e-20


def _line_search(
    z: Floats,
    change: Floats,
    targets: Floats,
    s: Floats,
    w: Floats,
    step: Floats,
    objective: Floats,
    gain: Floats,
    penalty: Penalty,
) -> Floats:
    """Halve each label's step until its `objective`, which is updated, falls. Return the sizes."""
    sizes, left = np.zeros(len(z), np.float32), np.arange(len(z))
    for size in (0.5**halving for halving in range(22)):
        new = _loss(z[left] + size * change[left], targets[left], s[left])
        new += _penalty(w[left] + size * step[left], penalty)
        falls = new <= objective[left] * (1 + 1e-6) - 0.01 * size * gain[left]
        sizes[left[falls]], objective[left[falls]] = size, new[falls]
        if not len(left := left[~falls]):
            break
    return sizes


def _propose(
    X: Dense,
    w: Floats,
    gradient: Floats,
    scale: Floats,
    history: list[tuple[Floats, Floats]],
    penalty: Penalty,
    enough: Floats,
) -> tuple[Floats, Floats]:
    """Return the step that the model of the Hessian likes best, and the fall that it starts with.

    The model is `scale` times the covariance, plus the outer products of `terms`, of which the
    even ones count as negative.
    """
    terms = np.zeros((2 * len(history), *w.shape), np.float32)
    signs = np.tile(np.array([-1, 1], np.float32), len(history))
    for k, (moved, turned) in enumerate(history):
        expected = scale[:, None] * (moved @ X.covariance)
        expected += np.einsum("kl,klj->lj", signs[:, None] * _dot(terms, moved), terms)
        modelled, found = _dot(expected, moved), _dot(turned, moved)
        is_sound = (found > 1e-4 * modelled) & (modelled > 1e-20)
        terms[2 * k] = expected / np.sqrt(np.where(is_sound, modelled, np.inf))[:, None]
        terms[2 * k + 1] = turned / np.sqrt(np.where(is_sound, found, np.inf))[:, None]
    step = np.empty_like(w)
    for first in range(0, len(w), LANES):
        own = slice(first, first + LANES)
        tables = w[own], gradient[own], scale[own, None], CAUTION * enough[own, None]
        joined = _lanes(terms[:, own].transpose(1, 2, 0).reshape(len(w[own]), -1))
        found = _descend(X.covariance, joined, *map(_lanes, tables), *penalty)
        step[own] = found.T[: len(w[own])]
    return step, _penalty(w, penalty) - _penalty(w + step, penalty) - _dot(gradient, step)


def _dot(a: Floats, b: Floats) -> Floats:
    return np.einsum("...j,...j->...", a, b)


def _lanes(table: Floats) -> Floats:
    block = np.zeros((table.shape[1], LANES), np.float32)
    block[:, : len(table)] = table.T
    return block


@kernel
def _descend(
    covariance: Floats,
    terms: Floats,
    weights: Floats,
    gradient: Floats,
    scales: Floats,
    enough: Floats,
    l1: float,
    l2: float,
) -> Floats:
    """Minimise the model by coordinate descent, one label a lane, and return the step."""
    n_columns, n_terms = len(weights), len(terms) // len(weights)
    step, sums = np.zeros_like(weights), filled((n_terms + 1, LANES), 0, np.float32)
    scale, gain, n_whole = load(scales, 0), spread(0.0), n_columns - n_columns % 4
    for _ in range(MAX_SWEEPS):
        progress = spread(0.0)
        for j in range(n_columns):
            row = covariance[j]
            a = b = c = d = spread(0.0)  # four sums, so that none waits for the last
            for k in range(n_whole // 4):
                a += at(row, 4 * k) * load(step, 4 * k)
                b += at(row, 4 * k + 1) * load(step, 4 * k + 1)
                c += at(row, 4 * k + 2) * load(step, 4 * k + 2)
                d += at(row, 4 * k + 3) * load(step, 4 * k + 3)
            for k in range(n_whole, n_columns):
                a += row[k] * load(step, k)
            slope, diagonal = load(gradient, j) + scale * (a + b + c + d), scale * row[j]
            for k in range(n_terms):
                term, sign = load(terms, j * n_terms + k), np.float32(k % 2 * 2 - 1)
                slope += sign * term * load(sums, k)
                diagonal += sign * term * term
            diagonal = larger(diagonal, 1e-4 * scale * row[j]) + 1e-30
            w = load(weights, j) + load(step, j)
            free = diagonal * w - slope
            moved = (free - larger(smaller(free, l1), -l1)) / (diagonal + l2)
            delta = moved - w
            store(step, j, moved - load(weights, j))
            progress += (diagonal + l2) * delta * delta
            for k in range(n_terms):
                store(sums, k, load(sums, k) + delta * load(terms, j * n_terms + k))
        gain += progress
        if not any_less(larger(0.005 * gain, 0.01 * load(enough, 0)), progress):
            break
    return step

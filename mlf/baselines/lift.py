"""LIFT (Zhang and Wu, 2015): each label's SVM sees a row's distances to that label's clusters."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import ceil
from typing import Any

import numpy as np
from scipy import sparse

from mlf.baselines.base import Baseline, mean_row_square, row_squares
from mlf.core.arrays import Floats, Labels, Matrix
from mlf.solvers import svmperf
from mlf.solvers.rows import Rows
from mlf.solvers.svmperf_oracle import Loss
from mlf.splits.examples import Fold
from mlf.system.parallel import thread_map
from mlf.tuning.search import SettingsPath, tune_scores

COSTS = (10.0, 100.0, 1000.0, 10000.0)  # for rows of length 1
KMEANS_ITERATIONS = 20
TOLERANCE = 0.01  # of the SVM's objective, as a share of the best constant classifier's
_SHRINK = 0.1  # on the distances, which leaves the intercept a hundredth of a weight's penalty

logger = logging.getLogger("mlf")


@dataclass(frozen=True)
class LabelModel:
    """One label's centres, and an SVM for each cost."""

    centres: Matrix
    weights: Floats  # centres by costs
    intercepts: Floats

    def __call__(self, X: Matrix, squares: Floats) -> Floats:
        return distances(X, squares, self.centres) @ self.weights + self.intercepts


@dataclass(eq=False, repr=False, kw_only=True)
class Lift(Baseline):
    """Each class of a label gets `ratio` times as many centres as the smaller class has rows."""

    ratio: float = 0.1
    cost: Sequence[float] | None = None

    def _train(self, X: Matrix, Y: Labels, folds: Sequence[Fold]) -> dict[str, Any]:
        costs = sorted(self.cost or [float(f"{cost / mean_row_square(X):.2g}") for cost in COSTS])

        def walk(fold: Fold, path: SettingsPath, n_jobs: int) -> Iterator[Floats]:
            yield from _all_scores(
                self._fit_labels(fold.X_train, fold.Y_train, costs), fold.X_valid
            )

        chosen = {"cost": costs[0]}
        if len(costs) > 1:
            path = [{"cost": cost} for cost in costs]
            chosen = tune_scores(folds[:1], walk, lambda attempt: attempt(path, True), self.n_jobs)
        self.models_ = self._fit_labels(X, Y, [chosen["cost"]])
        return chosen

    def _fit_labels(self, X: Matrix, Y: Labels, costs: Sequence[float]) -> list[LabelModel]:
        X, squares = sparse.csr_array(X), row_squares(X)

        def fit(label: int) -> LabelModel:
            truth, rng = Y[:, label].copy(), np.random.default_rng([self.random_state, label])
            size = ceil(round(self.ratio * min(truth.sum(), (~truth).sum()), 9))
            if size == 0:
                constant = np.full(len(costs), 1.0 if truth[0] else -1.0)
                return LabelModel(X[:0], np.zeros((0, len(costs))), constant)
            centres = sparse.vstack([k_means(X[side], size, rng) for side in (truth, ~truth)])
            return LabelModel(centres, *hinge_svms(distances(X, squares, centres), truth, costs))

        return thread_map(fit, range(Y.shape[1]), self.n_jobs)

    def _scores(self, X: Matrix) -> Floats:
        return _all_scores(self.models_, X)[0]


def _all_scores(models: Sequence[LabelModel], X: Matrix) -> Floats:
    """Return the scores, costs by rows by labels."""
    squares = row_squares(X)
    return np.stack([model(X, squares).T for model in models], axis=2)


def distances(X: Matrix, squares: Floats, centres: Matrix) -> Floats:
    """Return the Euclidean distances, rows by centres, given the rows' squared lengths."""
    result = X @ centres.T.toarray(order="C")
    result *= -2
    result += row_squares(centres).astype(np.float32)
    result += squares[:, None].astype(np.float32)
    return np.sqrt(np.maximum(result, 0, out=result), out=result)


def k_means(X: Matrix, size: int, rng: np.random.Generator) -> Matrix:
    """Return centres by Lloyd's algorithm from random rows. One that loses its rows stays put.

    One pass over X serves all centres, where scikit-learn's makes a pass for each.
    """
    n_rows = X.shape[0]
    rows = np.repeat(np.arange(n_rows), np.diff(X.indptr))
    centres = X[rng.choice(n_rows, size, replace=False)].T.toarray(order="C")
    nearest = np.full(n_rows, -1)
    for _ in range(KMEANS_ITERATIONS):
        halves = np.einsum("fc,fc->c", centres, centres) / 2
        before, nearest = nearest, (X @ centres - halves).argmax(axis=1)
        if np.array_equal(before, nearest):
            break
        counts = np.bincount(nearest, minlength=size)
        sums = sparse.coo_array((X.data, (X.indices, nearest[rows])), centres.shape).toarray()
        np.divide(sums, counts.astype(np.float32), out=centres, where=counts > 0)
    return sparse.csr_array(centres.T)


def hinge_svms(
    Z: Floats, truth: Labels, costs: Sequence[float], tolerance: float = TOLERANCE
) -> tuple[Floats, Floats]:
    """Return the weights (columns by costs) and the all but unpenalised intercepts."""
    means = Z.mean(axis=0)
    rows, solution, solved = Rows.of((Z - means) * _SHRINK), None, []
    tolerance *= 2 * min(truth.mean(), 1 - truth.mean())
    for cost in costs:
        scaled = cost / _SHRINK**2 * len(truth) / 100
        solution = svmperf.solve(rows, truth, Loss(True), scaled, solution, tolerance=tolerance)
        if not solution.converged:
            logger.warning("LIFT: an SVM did not converge at the cost %g", cost)
        solved.append(rows.widen(solution.weights(rows)))
    weights = np.array(solved).T
    return weights[:-1] * _SHRINK, weights[-1] - means @ weights[:-1] * _SHRINK

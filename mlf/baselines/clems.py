"""CLEMS (Huang and Lin, 2017): regression into a space where distance between sets is their cost.

Each distinct training set i, seen f_i times, has a point a_i as a truth and b_i as a prediction.
They minimise the stress, sum_ij f_i (|a_i - b_j| - δ_ij)², with δ_ij² = 1 - F1(y_i, y_j).
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mlf.baselines.base import Baseline, mean_row_square
from mlf.core.arrays import Floats, Ints, Labels, Matrix, row_batches
from mlf.measures.sets import f_from_counts
from mlf.splits.examples import Fold
from mlf.tuning.search import LADDER_STEP, SettingsPath, ladder, tune_scores

MAX_ITERATIONS = 300
TOLERANCE = 1e-4  # the share of the stress that an iteration must remove
RIDGE_TOLERANCE = 1e-2


@dataclass(eq=False, repr=False, kw_only=True)
class Clems(Baseline):
    """Embeds in `dimensions`, by default one for each label, and regresses by ridge."""

    dimensions: int | None = None
    strength: Sequence[float] | None = None

    def _train(self, X: Matrix, Y: Labels, folds: Sequence[Fold]) -> dict[str, Any]:
        self.sets_, which, counts = np.unique(Y, axis=0, return_inverse=True, return_counts=True)
        a, self.points_ = embed(
            self.sets_, counts, self.dimensions or Y.shape[1], self.random_state
        )
        number = {labels.tobytes(): i for i, labels in enumerate(self.sets_)}

        def walk(fold: Fold, path: SettingsPath, n_jobs: int) -> Iterator[Floats]:
            # The folds share the embedding, but each predicts only sets of its own training rows.
            own = np.array([number[labels.tobytes()] for labels in fold.Y_train])
            seen = np.unique(own)
            for step in path:
                weights, intercept = ridge(fold.X_train, a[own], step["strength"])
                outputs = fold.X_valid @ weights + intercept
                yield _nearest(outputs, self.points_[seen], self.sets_[seen])

        plan = ladder("strength", self.strength, 3 * mean_row_square(X), 1 / LADDER_STEP)
        chosen = tune_scores(folds, walk, plan, self.n_jobs)
        self.weights_, self.intercept_ = ridge(X, a[which], chosen["strength"])
        return chosen

    def _scores(self, X: Matrix) -> Floats:
        return _nearest(X @ self.weights_ + self.intercept_, self.points_, self.sets_)


def _nearest(outputs: Floats, points: Floats, sets: Labels) -> Floats:
    nearest = (outputs @ points.T - np.square(points).sum(axis=1) / 2).argmax(axis=1)
    return sets[nearest].astype(np.float32)


def dissimilarities(sets: Labels) -> Floats:
    """Return δ for each pair of sets."""
    bits, sizes = sets.astype(np.float32), sets.sum(axis=1)
    result = np.empty((len(sets), len(sets)), dtype=np.float32)
    for rows in row_batches(len(sets), len(sets)):
        hits = (bits[rows] @ bits.T).astype(np.int32)
        result[rows] = np.sqrt(1 - f_from_counts(hits, sizes[rows, None], sizes))
    return result


def embed(sets: Labels, counts: Ints, dimensions: int, seed: int) -> tuple[Floats, Floats]:
    """Return the points a and b, by weighted SMACOF from random ones."""
    delta, before = dissimilarities(sets), np.inf
    a, b = np.random.default_rng(seed).random((2, len(sets), dimensions), dtype=np.float32)
    for _ in range(MAX_ITERATIONS):
        a, b, stress = smacof_step(a, b, delta, counts)
        if stress >= (1 - TOLERANCE) * before:
            break
        before = stress
    return a, b


def smacof_step(a: Floats, b: Floats, delta: Floats, counts: Ints) -> tuple[Floats, Floats, float]:
    """Return the Guttman transform of the points, and the stress before it."""
    f, stress = counts.astype(a.dtype), 0.0
    new_a, new_b = np.empty_like(a), np.zeros_like(b)
    for rows in row_batches(len(a), 8 * len(b)):
        gaps = -2 * a[rows] @ b.T
        gaps += np.square(a[rows]).sum(axis=1)[:, None]
        gaps += np.einsum("jm,jm->j", b, b)
        np.sqrt(np.maximum(gaps, 0, out=gaps), out=gaps)
        stress += float(f[rows] @ np.square(gaps - delta[rows]).sum(axis=1))
        ratios = np.divide(delta[rows], gaps, out=gaps, where=gaps > 0)
        new_a[rows] = (ratios.sum(axis=1)[:, None] * a[rows] - ratios @ b) / len(b)
        new_b += (f[rows] @ ratios)[:, None] * b - ratios.T @ (f[rows, None] * a[rows])
    return new_a, (new_b + f @ new_a) / f.sum(), stress


def ridge(
    X: Matrix, targets: Floats, strength: float, tolerance: float = RIDGE_TOLERANCE
) -> tuple[Floats, Floats]:
    """Return W and b that minimise |X W + b - targets|² + `strength` |W|².

    Conjugate gradients on the dual, for all outputs in one pass over X; scikit-learn's sparse
    solvers make a pass for each. Dual vectors sum to 0, which stands for centring X.
    """
    residual = targets - targets.mean(axis=0)
    dual, direction = np.zeros_like(residual), residual.copy()
    size = np.einsum("im,im->m", residual, residual)
    enough = tolerance**2 * size.sum()
    for _ in range(10 * len(targets)):
        if size.sum() <= enough:
            break
        product = X @ (X.T @ direction)
        product += strength * direction - product.mean(axis=0)
        step = size / (np.einsum("im,im->m", direction, product) + 1e-30)
        dual += step * direction
        residual -= step * product
        before, size = size, np.einsum("im,im->m", residual, residual)
        direction = residual + size / (before + 1e-30) * direction
    weights = X.T @ dual
    return weights, (targets - X @ weights).mean(axis=0)

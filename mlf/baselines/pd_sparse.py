"""PD-Sparse (Yen et al., 2016): a max-margin ranking of labels, sparse in both primal and dual.

With scores s = W'x, a row's true labels P and its others N, it minimises

    |W|²/2 + λ |W|_1 + C sum_i max(0, 1 + max(s_iN) - min(s_iP)).

The dual has one row of A for each row of X, with A_P >= 0, A_N <= 0 and sum(A_P) = -sum(A_N) <= C.
W is V = X'A, soft-thresholded by λ.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from mlf.baselines.base import Baseline, row_squares
from mlf.core.arrays import Floats, Ints, Labels, Matrix
from mlf.solvers.columns import csr_parts
from mlf.splits.examples import Fold
from mlf.system.kernels import compiled
from mlf.tuning.penalties import best_of
from mlf.tuning.search import Attempt, Outcome, SettingsPath, tune_scores

COST = 1.0
STRENGTHS = (0.001, 0.01, 0.03, 0.1, 0.3, 1.0)
PASSES = (1, 2, 4, 8, 15, 30, 50)


@dataclass(eq=False, repr=False, kw_only=True)
class PDSparse(Baseline):
    """Tunes λ (`strength`) together with the number of passes and the threshold."""

    strength: Sequence[float] | None = None

    def _train(self, X: Matrix, Y: Labels, folds: Sequence[Fold]) -> dict[str, Any]:
        def walk(fold: Fold, path: SettingsPath, n_jobs: int) -> Iterator[Floats]:
            dual = Dual(fold.X_train, fold.Y_train, COST, path[0]["strength"], self.random_state)
            for step in path:
                yield fold.X_valid @ dual.advance(step["passes"])

        def plan(attempt: Attempt) -> Outcome:
            strengths = self.strength or STRENGTHS
            paths = [[{"strength": s, "passes": n} for n in PASSES] for s in strengths]
            return best_of([attempt(path) for path in paths])

        chosen = tune_scores(folds, walk, plan, self.n_jobs, tune_threshold=True)
        dual = Dual(X, Y, COST, chosen["strength"], self.random_state)
        self.weights_ = dual.advance(chosen["passes"])
        return chosen

    def _scores(self, X: Matrix) -> Floats:
        return X @ self.weights_


class Dual:
    """Block coordinate ascent on the dual, one row at a time."""

    def __init__(self, X: Matrix, Y: Labels, cost: float, strength: float, seed: int) -> None:
        self.X, self.Y, self.squares = csr_parts(sparse.csr_array(X)), Y, row_squares(X)
        self.cost, self.strength = float(cost), np.float32(strength)
        self.rows = np.flatnonzero((self.squares > 0) & Y.any(axis=1) & ~Y.all(axis=1))
        self.A = np.zeros(Y.shape)
        self.V = np.zeros((X.shape[1], Y.shape[1]), dtype=np.float32)
        self.rng, self.passes = np.random.default_rng(seed), 0

    def advance(self, passes: int) -> Floats:
        """Return W, features by labels, after so many passes in all."""
        for _ in range(self.passes, passes):
            order = self.rng.permutation(self.rows)
            _visit(*self.X, self.squares, self.Y, order, self.cost, self.strength, self.A, self.V)
        self.passes = passes
        return self.V - np.clip(self.V, -self.strength, self.strength)


@compiled(fastmath=True)
def _visit(
    indptr: Ints,
    indices: Ints,
    data: Floats,
    squares: Floats,
    Y: Labels,
    order: Ints,
    cost: float,
    strength: np.float32,
    A: Floats,
    V: Floats,
) -> None:
    n_labels = Y.shape[1]
    scores, free = np.empty(n_labels, np.float32), np.empty(n_labels)
    for i in order:
        scores[:] = 0
        for at in range(indptr[i], indptr[i + 1]):
            v, value = V[indices[at]], data[at]
            for k in range(n_labels):
                scores[k] += value * (v[k] - max(min(v[k], strength), -strength))
        for k in range(n_labels):  # the best size of each A_ik, were there no constraints
            if Y[i, k]:
                free[k] = A[i, k] - scores[k] / squares[i]
            else:
                free[k] = (1 + scores[k]) / squares[i] - A[i, k]
        true_cut, other_cut = _cuts(free[Y[i]], free[~Y[i]], cost)
        for k in range(n_labels):
            new = max(free[k] - true_cut, 0.0) if Y[i, k] else min(other_cut - free[k], 0.0)
            if new != A[i, k]:
                change, A[i, k] = new - A[i, k], new
                for at in range(indptr[i], indptr[i + 1]):
                    V[indices[at], k] += change * data[at]


@compiled()
def _cuts(c: Floats, b: Floats, cost: float) -> tuple[float, float]:
    """Return what to subtract from `c` and `b` to project them on simplices of one best mass.

    The cuts fall as the mass grows. It is best where they sum to 0, or else at 0 or `cost`.
    """
    top_c, top_b = c.max(), b.max()
    if top_c + top_b <= 0:
        return top_c, top_b
    c, b = np.sort(c[c > -top_b])[::-1], np.sort(b[b > -top_c])[::-1]
    n_c, n_b, sum_c, sum_b = 1, 1, top_c, top_b
    while True:
        mass = min((n_b * sum_c + n_c * sum_b) / (n_c + n_b), cost)
        c_grows = sum_c - n_c * c[n_c] if n_c < len(c) else np.inf
        b_grows = sum_b - n_b * b[n_b] if n_b < len(b) else np.inf
        if mass <= min(c_grows, b_grows):
            return (sum_c - mass) / n_c, (sum_b - mass) / n_b
        if c_grows < b_grows:
            n_c, sum_c = n_c + 1, sum_c + c[n_c]
        else:
            n_b, sum_b = n_b + 1, sum_b + b[n_b]

"""Binary relevance through LIBLINEAR: an SVM or logistic regression, with an L1 or L2 penalty."""

import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from liblinear.liblinear import liblinear as library
from liblinear.liblinearutil import parameter, problem, train
from scipy import sparse

from mlf.arrays import Floats, Labels, Matrix
from mlf.baselines.base import LADDER_STEP, Baseline, ladder, mean_row_square, tune
from mlf.estimator import Fold
from mlf.solvers.linear import Linear
from mlf.tuning.search import Path

# LIBLINEAR's -s, and a C that is a little too small for rows of length 1.
SOLVERS = {
    ("svm", "l2"): (1, 3.0),
    ("svm", "l1"): (5, 1.0),
    ("logistic", "l2"): (0, 300.0),
    ("logistic", "l1"): (6, 10.0),
}

# The solvers shuffle with C's rand(), of which a process has one. So they run one at a time.
_RAND = threading.Lock()


@dataclass(eq=False, repr=False, kw_only=True)
class Liblinear(Baseline):
    """One C for all labels, and a threshold of 0 or one that is tuned together with C."""

    loss: str = "svm"
    penalty: str = "l2"
    tune_threshold: bool = False
    cost: Sequence[float] | None = None

    def _train(self, X: Matrix, Y: Labels, folds: Sequence[Fold]) -> dict[str, Any]:
        solver, first = SOLVERS[self.loss, self.penalty]
        first /= mean_row_square(X) ** (1 if self.penalty == "l2" else 0.5)
        if self.tune_threshold:  # the penalty need not be weak for scores to reach the threshold
            first /= LADDER_STEP**2

        def walk(fold: Fold, path: Path, n_jobs: int) -> Iterator[Floats]:
            for step in path:
                linear = fit_labels(
                    fold.X_train, fold.Y_train, solver, step["cost"], self.random_state
                )
                yield linear(fold.X_valid)

        plan = ladder("cost", self.cost, first, LADDER_STEP)
        chosen = tune(folds, walk, plan, 1, tune_threshold=self.tune_threshold)
        self.linear_ = fit_labels(X, Y, solver, chosen["cost"], self.random_state)
        return chosen

    def _scores(self, X: Matrix) -> Floats:
        return self.linear_(X)


def fit_labels(X: Matrix, Y: Labels, solver: int, cost: float, seed: int) -> Linear:
    """Return LIBLINEAR's classifier for each label, at its default tolerance, with `-B 1`."""
    X = sparse.csr_array(X)
    used = np.unique(X.indices)  # the solvers spend time on empty columns too
    data = problem(np.zeros(len(Y)), sparse.csr_matrix(X[:, used], dtype=np.float64))
    targets = np.ctypeslib.as_array(data.y, (len(Y),))
    coef, intercept = [], np.where(Y[0], 1e9, -1e9)  # a constant label is beyond any threshold
    for label, truth in enumerate(Y.T):
        weights = np.zeros(X.shape[1], dtype=np.float32)
        if truth.any() and not truth.all():
            targets[:] = np.where(truth, 1, -1)  # with these two values, +1 is the first class
            with _RAND:
                library.srand(seed)
                model = train(data, parameter(f"-s {solver} -c {cost} -B 1 -q"))
            solution = np.ctypeslib.as_array(model.w, (len(used) + 1,))
            weights[used], intercept[label] = solution[:-1], solution[-1]
        coef.append(sparse.csr_array(weights[None]))
    return Linear(sparse.vstack(coef, format="csr"), intercept)

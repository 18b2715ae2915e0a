"""Binary relevance through LIBLINEAR: an SVM or logistic regression, with an L1 or L2 penalty."""

import ctypes
import sys
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from liblinear.liblinear import liblinear as library
from liblinear.liblinearutil import parameter, problem, train
from scipy import sparse
from sklearn.preprocessing import normalize

from mlf.baselines.base import Baseline, mean_row_square, row_squares
from mlf.core.arrays import Floats, Labels, Matrix
from mlf.solvers.linear import Linear
from mlf.splits.examples import Fold
from mlf.tuning.penalties import best_of
from mlf.tuning.search import (
    LADDER_STEP,
    Attempt,
    Outcome,
    Plan,
    Settings,
    SettingsPath,
    ladder,
    tune_scores,
)

# LIBLINEAR's -s, and a C that is a little too small for rows of length 1.
SOLVERS = {
    ("svm", "l2"): (1, 3.0),
    ("svm", "l1"): (5, 1.0),
    ("logistic", "l2"): (0, 300.0),
    ("logistic", "l1"): (6, 10.0),
}
HINGE = 3  # the SVMs above square their loss

# The solvers shuffle with C's rand(), of which a process has one. So they run one at a time.
_RAND = threading.Lock()
# On Windows a library exports only its own functions, and not those that it links to.
_C_LIBRARY = ctypes.CDLL("ucrtbase") if sys.platform == "win32" else library


@dataclass(eq=False, repr=False, kw_only=True)
class Liblinear(Baseline):
    """One C for all labels, and a threshold of 0, as in the paper.

    `tune_threshold` asks for the strongest baseline instead. The threshold is tuned with C, on the
    rows as given and at unit length, and for an L2 SVM under both hinge losses.
    """

    loss: str = "svm"
    penalty: str = "l2"
    tune_threshold: bool = False
    cost: Sequence[float] | None = None

    def _train(self, X: Matrix, Y: Labels, folds: Sequence[Fold]) -> dict[str, Any]:
        def walk(fold: Fold, path: SettingsPath, n_jobs: int) -> Iterator[Floats]:
            for step in path:
                linear = self._fit_labels(fold.X_train, fold.Y_train, step)
                yield linear(_scaled(fold.X_valid, step))

        ladders = list(self._ladders(X))  # the search replays the plan for each path

        def plan(attempt: Attempt) -> Outcome:
            return best_of([climb(attempt) for climb in ladders])

        chosen = tune_scores(folds, walk, plan, 1, tune_threshold=self.tune_threshold)
        self.linear_ = self._fit_labels(X, Y, chosen)
        return chosen

    def _ladders(self, X: Matrix) -> Iterator[Plan]:
        solver, first = SOLVERS[self.loss, self.penalty]
        unit = mean_row_square(X) ** (1 if self.penalty == "l2" else 0.5)
        if not self.tune_threshold:
            yield ladder("cost", self.cost, first / unit, LADDER_STEP)
            return
        first /= 6  # the penalty need not be weak for scores to reach the threshold
        squares = row_squares(X)
        has_unit_rows = np.allclose(squares[squares > 0], 1, atol=0.01)
        for each in (solver, HINGE) if (self.loss, self.penalty) == ("svm", "l2") else (solver,):
            yield ladder("cost", self.cost, first / unit, 2, solver=each, unit_rows=False)
            if not has_unit_rows:
                yield ladder("cost", self.cost, first, 2, solver=each, unit_rows=True)

    def _fit_labels(self, X: Matrix, Y: Labels, settings: Settings) -> Linear:
        solver = settings.get("solver", SOLVERS[self.loss, self.penalty][0])
        return fit_labels(_scaled(X, settings), Y, solver, settings["cost"], self.random_state)

    def _scores(self, X: Matrix) -> Floats:
        return self.linear_(_scaled(X, self.chosen_))


def _scaled(X: Matrix, settings: Settings) -> Matrix:
    return normalize(sparse.csr_array(X)) if settings.get("unit_rows") else X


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
                _C_LIBRARY.srand(seed)
                model = train(data, parameter(f"-s {solver} -c {cost} -B 1 -q"))
            solution = np.ctypeslib.as_array(model.w, (len(used) + 1,))
            weights[used], intercept[label] = solution[:-1], solution[-1]
        coef.append(sparse.csr_array(weights[None]))
    return Linear(sparse.vstack(coef, format="csr"), intercept)

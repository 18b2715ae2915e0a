"""What the baselines share: folds to tune on, and prediction by a threshold on scores."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from mlf.core.arrays import Floats, Labels, Matrix, dense, row_batches
from mlf.core.decisions import Decisions
from mlf.errors import InputError
from mlf.estimator import Classifier
from mlf.splits.examples import Examples, Fold
from mlf.splits.split import N_FOLDS
from mlf.system.parallel import single_threaded_blas


@dataclass(eq=False, repr=False, kw_only=True)
class Baseline(Classifier):
    """A comparison method. A subclass writes `_train` and `_scores`; its fields are its options."""

    cv: int = N_FOLDS
    n_jobs: int | None = None
    random_state: int = 0

    def _train(self, X: Matrix, Y: Labels, folds: Sequence[Fold]) -> dict[str, Any]:
        """Tune and train. Return what was chosen, with a `threshold` unless it is 0."""
        raise NotImplementedError

    def _scores(self, X: Matrix) -> Floats:
        raise NotImplementedError

    def _fit(self, examples: Examples) -> None:
        folds = [fold.dense() for fold in examples.folds(self.cv, self.random_state)]
        whole = examples.whole()
        with single_threaded_blas():
            self.chosen_ = self._train(whole.X_train, dense(whole.Y_train), folds)

    def _decide(self, X: Matrix, rule: str, beta: float | None, scores: bool) -> Decisions:
        if beta not in (None, 1):
            raise InputError("the baselines are tuned for F1, and take no other beta")
        with single_threaded_blas():
            batches = row_batches(X.shape[0], len(self.classes_))
            values = np.concatenate([self._scores(X[rows]) for rows in batches])
        labels = values > np.float64(self.chosen_.get("threshold", 0))
        return Decisions(labels, scores=values if scores else None)

    def rules(self) -> tuple[str, ...]:
        return ("threshold",)

    def chosen(self) -> dict[str, Any]:
        return self.chosen_


def row_squares(X: Matrix) -> Floats:
    """Return each row's squared length."""
    return sparse.csr_array(X, dtype=np.float64).power(2).sum(axis=1)


def mean_row_square(X: Matrix) -> float:
    """Return the unit in which a useful L2 penalty is about the same for all data."""
    return float(row_squares(X).mean()) or 1.0

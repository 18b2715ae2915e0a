"""Choosing whether the first words of a text count for more, as they should after a title."""

import numpy as np

from mlf.arrays import LabelSets, Matrix
from mlf.estimator import Fold
from mlf.models.br import BinaryRelevance
from mlf.parallel import single_threaded_blas
from mlf.tuning.folds import N_FOLDS, audit_rows, make_folds
from mlf.tuning.goals import Goal, Judge

LEAD = 8.0
LEAST_ROWS, MOST_ROWS = 200, 12_000
ROWS_TO_JUDGE = 3000
LEAST_GAIN = 0.002


def lead_helps(plain: Matrix, weighted: Matrix, Y: LabelSets, n_jobs: int | None) -> bool:
    """Return whether BR with GFM cross-validates better on the `weighted` features.

    The seed is fixed, so that every model of a comparison gets the same features.
    """
    rows = np.random.default_rng(0).permutation(np.flatnonzero(~audit_rows(Y)))[:MOST_ROWS]
    n_folds = -(-N_FOLDS * ROWS_TO_JUDGE // len(rows))
    before, after = (
        _score(make_folds(X[rows], Y[rows])[:n_folds], n_jobs) for X in (plain, weighted)
    )
    return after > before + LEAST_GAIN


def _score(folds: list[Fold], n_jobs: int | None) -> float:
    goal, judge = Goal("gfm-support"), Judge(folds, 0, 0, n_jobs)
    with single_threaded_blas():
        outcomes = BinaryRelevance(l1_ratio=0.5).search(
            folds[0].X_train, folds, judge, [goal], n_jobs
        )
    return outcomes[goal].score

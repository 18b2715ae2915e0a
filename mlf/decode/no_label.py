"""Keeping "no label" a possible answer, where the rows are too few to rule it out."""

import numpy as np
from scipy import sparse

from mlf.core.arrays import Floats, Matrix
from mlf.core.decisions import Decisions
from mlf.measures.sets import row_f
from mlf.splits.split import Split

HIGHEST_FLOOR = 0.3
ENOUGH_GROUPS = 300  # so many without an empty one show that under 1% are empty
HALVING_GROUPS = 30  # without held-out rows, the floor halves at so many training groups


def score_floor(
    trained: Split, decided: Decisions | None, held: Split | None, beta: float
) -> float:
    """Return the score that a row's best label must reach, or else the row gets none.

    If a training row is empty, the model has learnt when to give no label, and this is 0. After n
    rows with labels, one in n + 2 may yet have none (Laplace's rule). The floor is the highest that
    costs the held-out rows no more F than those would gain.
    """
    n_groups = trained.n_groups
    if n_groups >= ENOUGH_GROUPS or (trained.guessed().sum(axis=1) == 0).any():
        return 0.0
    if decided is None or held is None:
        return HIGHEST_FLOOR * HALVING_GROUPS / (HALVING_GROUPS + n_groups)
    best = best_scores(decided.scores)
    order = np.argsort(best)
    losses = (held.row_weights * row_f(held.Y, decided.labels, beta))[order]
    is_too_much = np.cumsum(losses) / held.row_weights.sum() > 1 / (n_groups + 2)
    return float(min([HIGHEST_FLOOR, *best[order][is_too_much][:1]]))


def best_scores(scores: Matrix) -> Floats:
    return sparse.csr_array(scores).max(axis=1).toarray().ravel()

"""Deciding whether the labels' names and descriptions are worth training on as rows."""

from dataclasses import replace

import numpy as np

from mlf.core.named_inputs import matrix_of
from mlf.features.views import column_kinds, linear_views
from mlf.models.br import rough_walk
from mlf.splits.examples import Examples
from mlf.splits.split import N_FOLDS, Role
from mlf.system.parallel import n_threads, single_threaded_blas
from mlf.tuning.penalties import PenaltyGrid
from mlf.tuning.racing import enough_folds, race

IDLE_SHARE = 0.02  # fewer label rows than this share of the others change too little to try


def with_useful_label_rows(examples: Examples, n_jobs: int | None) -> Examples:
    """Keep the label rows if BR does better with them on held-out rows.

    Those of a label without any other row always stay, as it could not be learnt at all.
    """
    split, rowless = examples.split, examples.meanings.rowless
    if len(split.having(Role.EITHER)) < N_FOLDS:
        return examples
    is_optional = np.zeros(len(split), bool)
    if rowless is not None and split.roles is not None:
        is_optional = (split.roles == Role.TRAINING) & ~(split.Y @ rowless)
    without = examples.take(np.flatnonzero(~is_optional))
    if is_optional.sum() <= IDLE_SHARE * len(without.split):
        return without
    X = matrix_of(examples.X)
    view = next(iter(linear_views(X, column_kinds(X, examples.blocks)).values()))

    def loss(own: Examples) -> float:
        own = replace(own, X=view(matrix_of(own.X)))
        folds = enough_folds([*map(own.fold, own.split.folds_with_estimate(0)[1:])])
        first = PenaltyGrid.of(folds[0].X_train, None, None, ()).first_strength(0.2)
        with single_threaded_blas():
            start = {"strength": first, "l1_ratio": 0.2}
            return race(rough_walk, folds, start, n_threads(n_jobs)).loss

    return min(without, examples, key=loss)

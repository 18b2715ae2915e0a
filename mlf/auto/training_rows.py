"""Letting held-out rows decide which rows are trained on, and how much each counts."""

from dataclasses import replace

import numpy as np

from mlf.core.arrays import Floats
from mlf.core.named_inputs import matrix_of
from mlf.features.views import column_kinds, linear_views
from mlf.models.br import rough_walk
from mlf.splits.examples import Examples, Fold
from mlf.splits.split import N_FOLDS, Role, Split
from mlf.system.parallel import n_threads
from mlf.tuning.penalties import PenaltyGrid
from mlf.tuning.racing import Raced, enough_folds, race

IDLE_SHARE = 0.02  # fewer label rows than this share of the others change too little to try
HALF_LIVES = (0.4, 0.2, 0.1, 0.05)  # in shares of the rows, tried in turn while the loss falls
LEAST_GAIN = 0.01  # a share of the loss; less does not pay for the rows that weights waste
LEAST_WEIGHT = 0.01  # of the oldest row, beside the latest
LEAST_DATED, MOST_DATED, MOST_LABELS = 200, 10_000, 100  # on which half-lives are judged


def with_useful_label_rows(examples: Examples, n_jobs: int | None) -> Examples:
    """Keep the labels' names and descriptions as rows if BR does better with them.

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
    rescaled = _rescaled(examples)
    loss_without = _race(_judges(rescaled.take(np.flatnonzero(~is_optional))), n_jobs).loss
    loss_with = _race(_judges(rescaled), n_jobs).loss
    return examples if loss_with < loss_without else without


def best_half_life(examples: Examples, n_jobs: int | None) -> float | None:
    """Return the half-life under which BR best predicts later rows; None for equal weights."""
    split = examples.split
    if len(split.having(Role.EITHER)) < LEAST_DATED:
        return None
    split = split.with_commonest_labels(MOST_LABELS)
    folds = _judges(replace(_rescaled(examples), split=split))
    best, chosen = _race(folds, n_jobs), None
    for half_life in HALF_LIVES:
        # Only the training rows are weighted, so that all losses are of the same rows.
        weighted = [replace(f, splits=(by_recency(f.trained, half_life), f.held)) for f in folds]
        found = race(rough_walk, weighted, best.settings, n_threads(n_jobs), most_steps=1)
        if found.loss > best.loss - LEAST_GAIN:
            break
        best, chosen = found, half_life
    return chosen


def by_recency(split: Split, half_life: float) -> Split:
    """Halve a row's weight for each such share of the rows that is later."""
    assert split.times is not None
    dated = split.having(Role.EITHER)
    times = split.times[dated]
    later = 1 - np.searchsorted(np.sort(times), times, side="right") / len(times)
    recency = np.maximum(0.5 ** (later / half_life), LEAST_WEIGHT)
    factors: Floats = np.ones(len(split), np.float32)
    factors[dated] = recency / recency.mean()
    return replace(split, weights=split.row_weights * factors)


def _rescaled(examples: Examples) -> Examples:
    X = matrix_of(examples.X)
    view = next(iter(linear_views(X, column_kinds(X, examples.blocks)).values()))
    return replace(examples, X=view(X))


def _judges(examples: Examples) -> list[Fold]:
    """Return the folds that judge a choice. None holds out the rows of the estimate."""
    divisions = examples.split.folds_with_estimate(0)[1:]
    return list(enough_folds([*map(examples.fold, divisions)]))


def _race(folds: list[Fold], n_jobs: int | None) -> Raced:
    first = PenaltyGrid.of(folds[0].X_train, None, None, ()).first_strength(0.2)
    return race(rough_walk, folds, {"strength": first, "l1_ratio": 0.2}, n_threads(n_jobs))

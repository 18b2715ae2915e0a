"""Dividing the training rows for cross-validation."""

import numpy as np

from mlf.arrays import Ints, Labels, LabelSets, Matrix
from mlf.errors import InputError
from mlf.estimator import Fold

N_FOLDS = 5


def fold_numbers(Y: LabelSets, n_folds: int, seed: int | None) -> Ints:
    """Return each row's fold, dealing out the rows of each rare label in turn."""
    order = np.random.default_rng(seed).permutation(Y.shape[0])
    by_rarity = np.argsort(Y.sum(axis=0), kind="stable")
    (rows, labels), rarest = Y.nonzero(), np.full(Y.shape[0], Y.shape[1])
    np.minimum.at(rarest, rows, np.argsort(by_rarity)[labels])
    rarest[rarest == Y.shape[1]] = -1
    order = order[np.argsort(rarest[order], kind="stable")]
    numbers = np.empty(Y.shape[0], dtype=np.intp)
    numbers[order] = np.arange(Y.shape[0]) % n_folds
    return numbers


def audit_rows(Y: LabelSets) -> Labels:
    """Return a fixed fifth of the rows, which `auto` keeps from every choice, to score on them."""
    return np.random.default_rng(5).permutation(Y.shape[0]) % 5 == 0


def make_folds(X: Matrix, Y: LabelSets, n_folds: int = N_FOLDS, seed: int | None = 0) -> list[Fold]:
    """Return `n_folds` folds, or one for each row if there are fewer rows."""
    if not isinstance(n_folds, int | np.integer) or n_folds < 2:
        raise InputError(f"cross-validation needs at least 2 folds, not {n_folds!r}")
    if Y.shape[0] < 2:
        raise InputError("cross-validation needs at least 2 rows, but there is 1 sample")
    numbers = fold_numbers(Y, n_folds, seed)
    held_out = (numbers == fold for fold in range(min(n_folds, Y.shape[0])))
    return [Fold(X[~valid], Y[~valid], X[valid], Y[valid]) for valid in held_out]

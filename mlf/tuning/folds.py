"""Dividing the training rows for cross-validation."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone

from mlf.core.arrays import Ints, Labels, LabelSets, Matrix
from mlf.core.decisions import Decisions
from mlf.errors import InputError
from mlf.estimator import Classifier, Fold, as_seed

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


def stratified_fold_numbers(Y: LabelSets, n_folds: int, seed: int) -> Ints:
    """Return each row's fold, keeping every label's rows even, and not only its rarest label's.

    This is iterative stratification (Sechidis, Tsoumakas and Vlahavas, 2011): rare labels go first,
    and each row joins the fold that has the fewest of the label. Sizes differ by one row at most.
    """
    rng = np.random.RandomState(seed)  # whose stream, unlike a Generator's, NumPy never changes
    by_row, by_label = sparse.csr_array(Y), sparse.csc_array(Y)
    numbers, held = np.full(Y.shape[0], -1), np.zeros((Y.shape[1], n_folds))
    room = np.bincount(np.arange(Y.shape[0]) % n_folds, minlength=n_folds)
    weights = 1 / np.maximum(np.diff(by_label.indptr), 1)
    for label in np.argsort(-weights, kind="stable"):
        rows = by_label.indices[by_label.indptr[label] : by_label.indptr[label + 1]]
        for row in rng.permutation(rows[numbers[rows] < 0]):
            own = by_row.indices[by_row.indptr[row] : by_row.indptr[row + 1]]
            others = (weights[own, None] * held[own]).sum(axis=0).round(9)
            numbers[row] = fold = np.lexsort((-room, others, held[label], room == 0))[0]
            held[own, fold] += 1
            room[fold] -= 1
    numbers[numbers < 0] = rng.permutation(np.repeat(np.arange(n_folds), room))
    return numbers


def audit_rows(Y: LabelSets) -> Labels:
    """Return a fixed fifth of the rows, which `auto` keeps from every choice, to score on them."""
    return np.random.default_rng(5).permutation(Y.shape[0]) % 5 == 0


def make_folds(
    X: Matrix, Y: LabelSets, n_folds: int = N_FOLDS, seed: int | None = 0, most: int | None = None
) -> list[Fold]:
    """Return `n_folds` folds, or one for each row if there are fewer rows, or the `most` first."""
    if not isinstance(n_folds, int | np.integer) or n_folds < 2:
        raise InputError(f"cross-validation needs at least 2 folds, not {n_folds!r}")
    if Y.shape[0] < 2:
        raise InputError("cross-validation needs at least 2 rows, but there is 1 sample")
    numbers = fold_numbers(Y, n_folds, seed)
    held_out = (numbers == fold for fold in range(min(n_folds, Y.shape[0], most or n_folds)))
    return [_fold(X, Y, valid) for valid in held_out]


def cross_decide(classifier: Classifier, X: Matrix, Y: LabelSets, **more: Any) -> Decisions:
    """Return each row's prediction and scores by a copy trained on the other folds."""
    numbers, parts = fold_numbers(Y, N_FOLDS, as_seed(classifier.random_state)), []
    for held in (numbers == fold for fold in np.unique(numbers)):
        parts.append(clone(classifier).fit(X[~held], Y[~held], **more).decide(X[held], scores=True))
    return Decisions.join(parts).take(np.argsort(np.argsort(numbers, kind="stable")))


def holdout_fold(X: Matrix, Y: LabelSets, share: float, seed: int | None) -> Fold:
    """Return a fold that validates on a random `share` of the rows."""
    n_rows = Y.shape[0]
    if n_rows < 2:
        raise InputError("a holdout needs at least 2 rows, but there is 1 sample")
    n_valid = min(max(1, round(share * n_rows)), n_rows - 1)
    return _fold(X, Y, np.random.default_rng(seed).permutation(n_rows) < n_valid)


def _fold(X: Matrix, Y: LabelSets, valid: Labels) -> Fold:
    return Fold(X[~valid], Y[~valid], X[valid], Y[valid], np.flatnonzero(~valid))

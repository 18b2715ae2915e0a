"""Dealing out groups of rows so that each part gets its share of every label.

Only `Split` calls these. Their labels are those of whole groups, and a row alone is a group of one.
There are three ways, since stored results rest on each: the folds for tuning, the folds of an
experiment, and the two files of `mlf split`.
"""

import heapq

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from mlf.core.arrays import Ints, LabelSets, Matrix


def deal(order: Ints, sizes: Ints, n_parts: int) -> Ints:
    """Return each group's part. In this `order`, each joins the part with the fewest rows.

    Groups that are large enough to unbalance the parts go first.
    """
    numbers = np.empty(len(order), np.intp)
    if (sizes == 1).all():
        numbers[order] = np.arange(len(order)) % n_parts
        return numbers
    is_large = sizes[order] > max(1, sizes.sum() / (10 * n_parts))
    order = order[np.argsort(-sizes[order] * is_large, kind="stable")]
    parts = [(0, part) for part in range(n_parts)]
    for group, size in zip(order.tolist(), sizes[order].tolist(), strict=True):
        n_rows, numbers[group] = parts[0]
        heapq.heapreplace(parts, (n_rows + size, parts[0][1]))
    return numbers


def by_rarest_label(Y: LabelSets, seed: int | None) -> Ints:
    """Return a random order in which the groups of each rare label follow one another."""
    order = np.random.default_rng(seed).permutation(Y.shape[0])
    by_rarity = np.argsort(Y.sum(axis=0), kind="stable")
    (rows, labels), rarest = Y.nonzero(), np.full(Y.shape[0], Y.shape[1])
    np.minimum.at(rarest, rows, np.argsort(by_rarity)[labels])
    rarest[rarest == Y.shape[1]] = -1
    return order[np.argsort(rarest[order], kind="stable")]


def iterative_fold_numbers(Y: LabelSets, n_folds: int, seed: int) -> Ints:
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


def choose_test_rows(labels: Matrix, share: float, seed: int) -> NDArray[np.bool_]:
    """Return a mask of about `share` of the rows, and of each label's rows.

    Rare labels choose first, as they have the fewest rows to choose from. A label with one row
    goes to training, and one with more to both sides, as far as the other labels allow.
    """
    rng = np.random.default_rng(seed)
    n_rows = labels.shape[0]
    by_label = labels.tocsc()
    totals = np.diff(by_label.indptr)
    test, free = np.zeros(n_rows, dtype=bool), np.ones(n_rows, dtype=bool)
    for label in np.argsort(totals, kind="stable"):
        rows = by_label.indices[by_label.indptr[label] : by_label.indptr[label + 1]]
        wanted = _portion(len(rows), share) - test[rows].sum()
        test[rng.permutation(rows[free[rows]])[: max(0, wanted)]] = True
        free[rows] = False
    unlabelled = rng.permutation(np.flatnonzero(free))
    test[unlabelled[: round(share * len(unlabelled))]] = True

    # Settle the total by moving rows: at first only those whose labels all stay on their side.
    excess = int(test.sum()) - _portion(n_rows, share)
    crowded = excess > 0
    remaining = labels[test == crowded].sum(axis=0)
    for careful in (True, False):
        for row in rng.permutation(np.flatnonzero(test == crowded)):
            if excess == 0:
                return test
            held = labels.indices[labels.indptr[row] : labels.indptr[row + 1]]
            if not careful or (remaining[held] > 1).all():
                test[row] = not crowded
                remaining[held] -= 1
                excess += -1 if crowded else 1
    return test


def _portion(n_rows: int, share: float) -> int:
    return min(max(1, round(share * n_rows)), n_rows - 1)

"""The measures of label scores. docs/measures.md defines them, with ties and unlabelled rows.

Truth and scores are matrices, rows by labels, each dense or sparse; a sparse one is never made
dense. The scores may have fewer columns than the truth. A score that is not there counts as
`missing`. Every measure follows from where each true label stands among the other scores of its
row, of its label or of the whole matrix.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from mlf.core.arrays import Floats, Ints, Matrix

KS = (1, 3, 5)
PROPENSITY_A, PROPENSITY_B = 0.55, 1.5  # Jain, Prabhu and Varma (2016)


def summary(
    truth: Matrix, scores: Matrix, train: Matrix | None = None, *, missing: float = 0.0
) -> dict[str, float]:
    """Return each measure that is defined, by name. PSP@k needs the `train` labels."""
    ranked = _Ranked(truth, scores, missing)
    by_row = ranked.standing(axis=1)
    measures = {name: float(values.mean()) for name, values in _by_row(by_row).items()}
    if (auc := _auc(ranked.standing(axis=None))).size:
        measures["micro_auc"] = float(auc[0])
    by_label = ranked.standing(axis=0)
    if (auc := _auc(by_label)).size:
        measures["macro_auc"] = float(auc.mean())
    if by_label.n_true.any():
        measures["macro_ap"] = float(_average_precision(by_label)[by_label.n_true > 0].mean())
        if train is not None:
            weights = inverse_propensities(train, truth.shape[1])[ranked.true[1]]
            measures |= _propensity_scored(by_row, weights)
    return measures


def row_measures(truth: Matrix, scores: Matrix, *, missing: float = 0.0) -> dict[str, Floats]:
    """Return each row's value of the measures that are means over rows."""
    return _by_row(_Ranked(truth, scores, missing).standing(axis=1))


def floor_of(scores: Matrix) -> float:
    """Return what a missing score should count as: 0, but among signed scores less than any."""
    values = scores.data if sparse.issparse(scores) else scores
    return -np.inf if (values < 0).any() else 0.0


def inverse_propensities(train: Matrix, n_labels: int) -> Floats:
    """Return each label's weight in PSP@k. Labels past the columns of `train` never occurred."""
    frequency = np.bincount(sparse.csr_array(train).nonzero()[1], minlength=n_labels)
    factor = (np.log(train.shape[0]) - 1) * (PROPENSITY_B + 1) ** PROPENSITY_A
    return 1 + factor * (frequency + PROPENSITY_B) ** -PROPENSITY_A


class _Standing(NamedTuple):
    """For each true label: its group, and the group's scores above its own and not below it."""

    group: Ints
    above: Ints
    not_below: Ints  # its own among them
    true_above: Ints
    true_not_below: Ints
    n_true: Ints  # of each group
    size: int  # of any group

    def total(self, values: Floats | Ints) -> Floats:
        return np.bincount(self.group, values, len(self.n_true)).astype(np.float64)

    def gain(self, by_place: Floats) -> Floats:
        """Return what each true label earns, on average over the places that it ties for."""
        sums, k = np.r_[0, np.cumsum(by_place)], len(by_place)
        earned = sums[np.minimum(self.not_below, k)] - sums[np.minimum(self.above, k)]
        return earned / (self.not_below - self.above)


class _Ranked:
    """The scores as whole numbers that compare with each true label's score as they do."""

    def __init__(self, truth: Matrix, scores: Matrix, missing: float) -> None:
        self.shape, self.true = truth.shape, sparse.csr_array(truth, dtype=bool).nonzero()
        if sparse.issparse(scores):
            stored = sparse.csr_array(scores, copy=True)
            stored.sum_duplicates()
            self.stored, values = stored.tocoo().coords, stored.data
        else:
            self.stored, values = np.indices(scores.shape, np.int32).reshape(2, -1), scores.ravel()
        places, wanted = (np.ravel_multi_index(at, self.shape) for at in (self.stored, self.true))
        at = np.searchsorted(places, wanted)
        found = np.append(places, -1)[at] == wanted
        own = np.full(len(wanted), missing, np.float64)
        own[found] = values[at[found]]
        marks = np.unique(own)

        def level(values: Floats | float) -> Ints:
            return np.searchsorted(marks, values) + np.searchsorted(marks, values, "right")

        self.levels, self.own, self.missing = level(values), level(own), level(missing)
        self.n_levels = 2 * len(marks) + 1

    def standing(self, axis: int | None) -> _Standing:
        """Compare along `axis`: 1 within rows, 0 within labels, None within the whole."""
        n_rows, n_labels = self.shape
        n_groups = 1 if axis is None else self.shape[1 - axis]
        size = n_rows * n_labels // max(n_groups, 1)
        group, stored = (
            np.zeros(len(at[0]), np.int64) if axis is None else at[1 - axis].astype(np.int64)
            for at in (self.true, self.stored)
        )
        own = group * self.n_levels + self.own

        def count(groups: Ints, levels: Ints) -> tuple[Ints, Ints]:
            keys = np.sort(groups * self.n_levels + levels)
            end = np.searchsorted(keys, (group + 1) * self.n_levels)
            return end - np.searchsorted(keys, own, "right"), end - np.searchsorted(keys, own)

        above, not_below = count(stored, self.levels)
        n_missing = (size - np.bincount(stored, minlength=n_groups))[group]
        above += n_missing * (self.missing > self.own)
        not_below += n_missing * (self.missing >= self.own)
        n_true = np.bincount(group, minlength=n_groups)
        return _Standing(group, above, not_below, *count(group, self.own), n_true, size)


def _by_row(rows: _Standing) -> dict[str, Floats]:
    measures: dict[str, Floats] = {}
    for k in KS:
        measures[f"precision_at_{k}"] = rows.total(rows.gain(np.ones(k))) / k
    for k in KS:
        discounts = 1 / np.log2(np.arange(k) + 2)
        ideal = np.cumsum(discounts)[np.clip(rows.n_true, 1, k) - 1]
        measures[f"ndcg_at_{k}"] = rows.total(rows.gain(discounts)) / ideal
    n_pairs = np.maximum(rows.n_true * (rows.size - rows.n_true), 1)
    measures["ranking_loss"] = rows.total(rows.not_below - rows.true_not_below) / n_pairs
    measures["one_error"] = 1 - measures["precision_at_1"]
    measures["coverage"] = np.zeros(len(rows.n_true))
    np.maximum.at(measures["coverage"], rows.group, rows.not_below)
    measures["average_precision"] = _average_precision(rows)
    return measures


def _average_precision(groups: _Standing) -> Floats:
    total = groups.total(groups.true_not_below / groups.not_below)
    return np.where(groups.n_true > 0, total / np.maximum(groups.n_true, 1), 1.0)


def _auc(groups: _Standing) -> Floats:
    """Return the area under the ROC curve of each group that has both classes."""
    false = (groups.above - groups.true_above + groups.not_below - groups.true_not_below) / 2
    n_pairs = groups.n_true * (float(groups.size) - groups.n_true)
    return 1 - groups.total(false)[n_pairs > 0] / n_pairs[n_pairs > 0]


def _propensity_scored(rows: _Standing, weights: Floats) -> dict[str, float]:
    """Return PSP@k as a share of the most that any ranking gets."""
    order = np.lexsort((-weights, rows.group))
    place = np.arange(len(order)) - (np.cumsum(rows.n_true) - rows.n_true)[rows.group[order]]
    return {
        f"psp_at_{k}": float(weights @ rows.gain(np.ones(k)) / weights[order][place < k].sum())
        for k in KS
    }

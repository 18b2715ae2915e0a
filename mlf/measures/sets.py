"""The measures of label sets.

Truth and predictions are boolean matrices, rows by labels, each dense or sparse. A sparse one is
never made dense.
"""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from mlf.core.arrays import Floats, Ints, Matrix

METRICS = ("instance-f1", "micro-f1", "macro-f1")

Counts = Ints | Floats  # rows may have weights


def f_from_counts(hits: Counts, n_true: Counts, n_predicted: Counts, beta: float = 1.0) -> Floats:
    """Return F_beta of each entry. Predicting nothing where nothing is true scores 1."""
    return _ratio((1 + beta**2) * hits, beta**2 * n_true + n_predicted, 1.0)


def row_f(truth: Matrix, predicted: Matrix, beta: float = 1.0) -> Floats:
    """Return each row's F_beta."""
    return f_from_counts(*counts(truth, predicted, axis=1), beta)


def instance_f(truth: Matrix, predicted: Matrix, beta: float = 1.0) -> float:
    """Return the mean over rows of F_beta."""
    return float(row_f(truth, predicted, beta).mean())


def micro_f(truth: Matrix, predicted: Matrix, beta: float = 1.0) -> float:
    """Return F_beta of all decisions together."""
    return float(f_from_counts(*counts(truth, predicted, axis=None), beta))


def macro_f(truth: Matrix, predicted: Matrix, beta: float = 1.0) -> float:
    """Return the mean of F_beta over the labels that occur in the truth or the predictions."""
    hits, n_true, n_predicted = counts(truth, predicted, axis=0)
    occurs = n_true + n_predicted > 0
    if not occurs.any():
        return 1.0
    return float(f_from_counts(hits, n_true, n_predicted, beta)[occurs].mean())


def score(metric: str, truth: Matrix, predicted: Matrix, beta: float = 1.0) -> float:
    """Return the measure that `metric`, one of `METRICS`, names."""
    return (instance_f, micro_f, macro_f)[METRICS.index(metric)](truth, predicted, beta)


def weighted_score(
    metric: str, truth: Matrix, predicted: Matrix, beta: float = 1.0
) -> Callable[[Counts], float]:
    """Return `score` as a function of how many times each row counts."""
    if metric == "instance-f1":
        f = row_f(truth, predicted, beta)
        return lambda weights: float(np.average(f, weights=weights))
    true, chosen = sparse.csr_array(truth, dtype=bool), sparse.csr_array(predicted, dtype=bool)
    tables = true.multiply(chosen), true, chosen

    def by_label(weights: Counts) -> float:
        sums = np.array([weights.astype(float) @ table for table in tables])
        sums = sums.sum(axis=1, keepdims=True) if metric == "micro-f1" else sums
        hits, n_true, n_predicted = sums[:, sums.any(axis=0)]
        return float(f_from_counts(hits, n_true, n_predicted, beta).mean()) if len(hits) else 1.0

    return by_label


def summary(truth: Matrix, predicted: Matrix, beta: float = 1.0) -> dict[str, float]:
    """Return every measure by name: F1 always, and F_beta too if `beta` is not 1."""
    by_row = counts(truth, predicted, axis=1)
    hits, n_true, n_predicted = counts(truth, predicted, axis=0)
    occurs = n_true + n_predicted > 0
    averaged = {
        "instance": by_row,
        "micro": (hits.sum(), n_true.sum(), n_predicted.sum()),
        "macro": (hits[occurs], n_true[occurs], n_predicted[occurs]),
    }
    measures = {
        f"{average}_{name}": float(values.mean()) if values.size else 1.0
        for average, tallies in averaged.items()
        for name, values in rates(*tallies, beta).items()
    }
    wrong = by_row[1] + by_row[2] - 2 * by_row[0]
    n_decisions = len(wrong) * len(hits)
    measures["subset_accuracy"] = float((wrong == 0).mean())
    measures["hamming_loss"] = float(wrong.sum() / n_decisions) if n_decisions else 0.0
    return measures


def rates(hits: Ints, n_true: Ints, n_predicted: Ints, beta: float = 1.0) -> dict[str, Floats]:
    """Return precision, recall and F. 0/0 is 1 if nothing is true or predicted, and else 0."""
    nothing = n_true + n_predicted == 0
    found = {
        "precision": _ratio(hits, n_predicted, 0.0) + nothing,
        "recall": _ratio(hits, n_true, 0.0) + nothing,
        "f1": f_from_counts(hits, n_true, n_predicted),
    }
    if beta != 1:
        found["f_beta"] = f_from_counts(hits, n_true, n_predicted, beta)
    return found


def counts(truth: Matrix, predicted: Matrix, axis: int | None) -> tuple[Ints, Ints, Ints]:
    """Return the hits, the true labels and the predicted labels, summed along `axis`."""
    if sparse.issparse(truth) or sparse.issparse(predicted):
        true, chosen = sparse.csr_array(truth, dtype=bool), sparse.csr_array(predicted, dtype=bool)
        return true.multiply(chosen).sum(axis=axis), true.sum(axis=axis), chosen.sum(axis=axis)
    return (truth & predicted).sum(axis=axis), truth.sum(axis=axis), predicted.sum(axis=axis)


def _ratio(numerator: Floats | Ints, denominator: Floats | Ints, undefined: float) -> Floats:
    out = np.full(np.shape(denominator), undefined)
    return np.divide(numerator, denominator, out=out, where=denominator > 0)

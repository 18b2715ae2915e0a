"""95% intervals of F-measures, for rows that are a random sample.

Each standard error is that of the delta method, which takes one pass over the labels. The interval
is Wilson's, for as many trials as would have that error: so it stays between 0 and 1, and a perfect
score on a few rows is not taken for certain.
"""

import numpy as np
from scipy import sparse

from mlf.core.arrays import Floats, Ints, Matrix
from mlf.measures.sets import counts, f_from_counts

Z = 1.959964


def average_intervals(truth: Matrix, predicted: Matrix, beta: float) -> dict[str, list[float]]:
    """Return the interval of instance-, micro- and macro-F, by these first words."""
    truth, predicted = (sparse.csr_array(each, dtype=float) for each in (truth, predicted))
    n_rows = truth.shape[0]
    hits, n_true, n_predicted = counts(truth > 0, predicted > 0, axis=1)
    by_row = f_from_counts(hits, n_true, n_predicted, beta)
    sizes = beta**2 * n_true + n_predicted
    micro = f_from_counts(hits.sum(), n_true.sum(), n_predicted.sum(), beta)

    label_hits, label_true, label_predicted = counts(truth > 0, predicted > 0, axis=0)
    label_sizes = beta**2 * label_true + label_predicted
    occurs = label_sizes > 0
    by_label = f_from_counts(label_hits, label_true, label_predicted, beta)
    shares = occurs / np.where(occurs, label_sizes, 1) / max(occurs.sum(), 1)
    macro = by_label[occurs].mean() if occurs.any() else 1.0

    # How far each row moves the measure from its value.
    influences = {
        "instance": (by_row - by_row.mean()) / n_rows,
        "micro": ((1 + beta**2) * hits - micro * sizes) / (sizes.sum() or 1),
        "macro": (1 + beta**2) * truth.multiply(predicted) @ shares
        - (beta**2 * truth + predicted) @ (by_label * shares),
    }
    values = {"instance": by_row.mean(), "micro": micro, "macro": macro}
    return {
        name: _wilson(np.float64(values[name]), (moves**2).sum(), n_rows).tolist()
        for name, moves in influences.items()
    }


def label_intervals(hits: Ints, n_true: Ints, n_predicted: Ints, beta: float) -> Floats:
    """Return labels by the low and the high end of their F."""
    f = f_from_counts(hits, n_true, n_predicted, beta)
    missed, wrong = n_true - hits, n_predicted - hits
    squares = hits * ((1 + beta**2) * (1 - f)) ** 2 + (beta**4 * missed + wrong) * f**2
    sizes = beta**2 * n_true + n_predicted
    variance = squares / np.where(sizes > 0, sizes, 1) ** 2
    return _wilson(f, variance, np.maximum(hits + missed + wrong, 1)).T


def _wilson(value: Floats | np.float64, variance: Floats, n_cases: Ints | int) -> Floats:
    """Where no case varies, each of the `n_cases` counts as a trial."""
    spread = value * (1 - value)
    varies = (variance > 1e-18) & (spread > 0)
    n_trials = np.where(varies, spread / np.where(varies, variance, 1), n_cases)
    pull = Z**2 / n_trials
    centre = (value + pull / 2) / (1 + pull)
    half = np.sqrt(pull * spread + pull**2 / 4) / (1 + pull)
    return np.array([np.clip(centre - half, 0, value), np.clip(centre + half, value, 1)])

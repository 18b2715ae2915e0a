"""Comparing methods: paired bootstrap intervals and average ranks."""

from collections.abc import Mapping, Sequence

import numpy as np

from mlf.arrays import Floats, Ints, row_batches
from mlf.experiments.cells import Cell
from mlf.measures.sets import f_from_counts

N_RESAMPLES = 2000
BY_ROW = ("instance_f1", "micro_f1", "subset_accuracy")  # what a cell's rows are enough for


def paired_intervals(
    runs: Mapping[str, Sequence[Cell]], reference: str, measure: str
) -> dict[str, tuple[float, float]]:
    """Return the 95% interval of each method's mean over its runs, minus the reference's.

    All cells with the same test rows are scored on the same resamples of them. A method that has
    run on other subsets than the reference cannot be paired with it, and is left out.
    """
    digests = {cell.data_digest for cell in runs[reference]}
    paired = {m: cells for m, cells in runs.items() if {c.data_digest for c in cells} == digests}
    means = {method: np.zeros(N_RESAMPLES) for method in paired}
    for digest in sorted(digests):
        same = [
            (method, cell.rows.unpack())
            for method, cells in paired.items()
            for cell in cells
            if cell.data_digest == digest and cell.rows
        ]
        scores = resampled([rows for _, rows in same], measure, int(digest[:8], 16))
        for (method, _), values in zip(same, scores, strict=True):
            means[method] += values / len(paired[method])
    bounds = {m: np.quantile(v - means[reference], [0.025, 0.975]) for m, v in means.items()}
    return {method: (float(low), float(high)) for method, (low, high) in bounds.items()}


def resampled(counts: Sequence[Ints], measure: str, seed: int) -> Floats:
    """Return the measure for each of `counts` (rows by hits, true, predicted) on each resample."""
    hits, n_true, n_predicted = np.stack(counts).transpose(2, 1, 0)
    n_rows = len(hits)
    above: Floats | Ints = 2 * hits
    below = n_true + n_predicted
    if measure != "micro_f1":
        above = f_from_counts(hits, n_true, n_predicted)
        above = np.floor(above) if measure == "subset_accuracy" else above
        below = np.ones_like(below)
    terms = np.hstack([above, below], dtype=np.float64)
    rng = np.random.RandomState(seed)  # whose stream, unlike a Generator's, NumPy never changes
    sums = []
    for batch in row_batches(N_RESAMPLES, n_rows):
        draws = rng.randint(n_rows, size=(batch.stop - batch.start, n_rows), dtype=np.int32)
        sums.append(np.array([np.bincount(each, minlength=n_rows) for each in draws]) @ terms)
    numerator, denominator = np.hsplit(np.vstack(sums), 2)
    return np.divide(numerator, denominator, np.ones_like(numerator), where=denominator > 0).T


def average_ranks(scores: Mapping[str, Mapping[str, float]]) -> tuple[dict[str, float], list[str]]:
    """Return each method's mean rank, 1 for the highest score, and the data sets that count.

    `scores` is by method, then data set. Only a full block is ranked, the largest that the data
    sets of some method span. Ties share their ranks.
    """

    def having(datasets: Sequence[str]) -> list[str]:
        return [method for method, own in scores.items() if all(name in own for name in datasets)]

    blocks = [list(own) for own in scores.values() if own and len(having(list(own))) > 1]
    if not blocks:
        return {}, []
    datasets = max(blocks, key=lambda names: len(names) * len(having(names)))
    methods = having(datasets)
    table = np.array([[scores[method][name] for name in datasets] for method in methods])
    better, equal = (table > table[:, None]).sum(axis=1), (table == table[:, None]).sum(axis=1)
    ranks = (better + (equal + 1) / 2).mean(axis=1)
    return dict(zip(methods, ranks.tolist(), strict=True)), datasets

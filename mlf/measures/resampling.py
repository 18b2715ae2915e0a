"""Paired comparisons on the same rows: bootstrap intervals and randomisation tests.

Each measure is a function of sums over rows, so that a resample is one matrix product.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from mlf.core.arrays import Floats, Ints, Matrix, row_batches
from mlf.measures.sets import f_from_counts, rates, weighted_score

N_RESAMPLES = 2000

Draws = dict[str, Floats]  # each measure's value on each resample


@dataclass(frozen=True)
class Tally:
    """`terms` has a row for each data row. `measures` takes their sums, resamples by terms."""

    terms: Matrix
    measures: Callable[[Floats], Draws]


def mean_tally(values: Mapping[str, Floats]) -> Tally:
    """Return the tally of measures that are means of each row's `values`."""
    terms = np.column_stack(list(values.values())).astype(np.float64)
    return Tally(terms, lambda sums: dict(zip(values, sums.T / len(terms), strict=True)))


def row_tally(counts: Ints, n_labels: int, beta: float = 1.0) -> Tally:
    """Return the tally of all but the macro averages, from rows by (hits, true, predicted)."""
    hits, n_true, n_predicted = counts.T
    wrong = n_true + n_predicted - 2 * hits
    values = {f"instance_{k}": v for k, v in rates(hits, n_true, n_predicted, beta).items()}
    values |= {"subset_accuracy": 1.0 * (wrong == 0), "hamming_loss": wrong / max(n_labels, 1)}
    means = mean_tally(values)

    def measures(sums: Floats) -> Draws:
        hits, n_true, n_predicted = np.rint(sums[:, :3].T).astype(np.int64)
        micro = rates(hits, n_true, n_predicted, beta)
        return means.measures(sums[:, 3:]) | {f"micro_{k}": v for k, v in micro.items()}

    return Tally(np.hstack([counts, means.terms]), measures)


def label_tally(truth: Matrix, predicted: Matrix, beta: float = 1.0) -> Tally:
    """Return the tally of the macro averages, over the labels that occur in a resample."""
    true, chosen = (sparse.csr_array(each, dtype=bool) for each in (truth, predicted))

    def measures(sums: Floats) -> Draws:
        hits, n_true, n_predicted = np.hsplit(np.rint(sums).astype(np.int64), 3)
        occurs = n_true + n_predicted > 0
        n_labels = occurs.sum(axis=1)
        return {
            f"macro_{name}": np.where(n_labels, (values * occurs).sum(1) / n_labels.clip(1), 1.0)
            for name, values in rates(hits, n_true, n_predicted, beta).items()
        }

    return Tally(sparse.hstack([true.multiply(chosen), true, chosen], "csr", np.float64), measures)


def each_label_tally(truth: Matrix, predicted: Matrix, names: Sequence[str], beta: float) -> Tally:
    """Return the tally of each label's own F, by its name."""

    def measures(sums: Floats) -> Draws:
        hits, n_true, n_predicted = np.hsplit(np.rint(sums).astype(np.int64), 3)
        return dict(zip(names, f_from_counts(hits, n_true, n_predicted, beta).T, strict=True))

    return Tally(label_tally(truth, predicted).terms, measures)


def bootstrap(tallies: Sequence[Tally], seed: int) -> list[Draws]:
    """Return the measures of each tally on the same resamples of the rows."""
    n_rows, parts = tallies[0].terms.shape[0], []
    for draws in _draws(tallies, n_rows, seed):
        weights = np.array([np.bincount(each, minlength=n_rows) for each in draws], np.float64)
        parts.append([tally.measures(weights @ tally.terms) for tally in tallies])
    by_tally = zip(*parts, strict=True)
    return [{name: np.concatenate([p[name] for p in own]) for name in own[0]} for own in by_tally]


def interval(differences: Floats) -> tuple[float, float]:
    """Return the 95% percentile interval."""
    low, high = np.quantile(differences, [0.025, 0.975]).tolist()
    return low, high


def paired_test(a: Tally, b: Tally, seed: int = 0) -> dict[str, dict[str, float]]:
    """Return each measure of `a` and `b`, and b - a with its interval and two-sided p-value.

    The p-value is that of swapping each row's two predictions at random.
    """
    sum_a, sum_b = a.terms.sum(axis=0)[None], b.terms.sum(axis=0)[None]
    of_a, of_b, change = a.measures(sum_a), a.measures(sum_b), b.terms - a.terms
    as_far = dict.fromkeys(of_a, 1)  # the split that was seen counts too
    for swaps in _draws([a], 2, seed):
        moved = swaps.astype(np.float64) @ change
        first, second = a.measures(sum_a + moved), a.measures(sum_b - moved)
        for name in as_far:
            seen = abs(of_b[name] - of_a[name]) - 1e-12
            as_far[name] += int((abs(second[name] - first[name]) >= seen).sum())
    first, second = bootstrap([a, b], seed)
    results = {}
    for name, count in as_far.items():
        low, high = interval(second[name] - first[name])
        both = {"a": of_a[name].item(), "b": of_b[name].item()}
        both["difference"] = both["b"] - both["a"]
        results[name] = both | {"low": low, "high": high, "p": count / (N_RESAMPLES + 1)}
    return results


def _draws(tallies: Sequence[Tally], below: int, seed: int) -> Iterator[Ints]:
    """Yield batches of random whole numbers, resamples by rows."""
    rng = np.random.RandomState(seed)  # whose stream, unlike a Generator's, NumPy never changes
    n_rows = tallies[0].terms.shape[0]
    for batch in row_batches(N_RESAMPLES, max(max(tally.terms.shape) for tally in tallies)):
        yield rng.randint(below, size=(batch.stop - batch.start, n_rows), dtype=np.int32)


def estimate(
    metric: str,
    truth: Matrix,
    predicted: Matrix,
    beta: float,
    groups: Ints | None = None,
    weights: Floats | None = None,
) -> dict[str, float]:
    """Return the score by one of `METRICS`, and its standard error by resampling whole groups."""
    rng, n_rows = np.random.default_rng(0), truth.shape[0]
    members = np.arange(n_rows) if groups is None else np.unique(groups, return_inverse=True)[1]
    score, n_groups = weighted_score(metric, truth, predicted, beta), int(members.max()) + 1
    weights = np.ones(n_rows) if weights is None else weights
    draws = (np.bincount(rng.integers(n_groups, size=n_groups), None, n_groups) for _ in range(200))
    spread = np.std([score(weights * times[members]) for times in draws])
    # The bootstrap falls short by this factor, which matters with few groups.
    error = float(spread * np.sqrt(n_groups / max(n_groups - 1, 1)))
    return {"score": score(weights), "standard_error": error, "rows": n_rows}


def drift_variance(scores: Floats, variances: Floats) -> float:
    """Return how much the true score varies between periods, beyond each one's sampling variance.

    This is DerSimonian and Laird's estimate.
    """
    if len(scores) < 2:
        return 0.0
    weights = 1 / variances.clip(1e-12)
    excess = weights @ (scores - np.average(scores, weights=weights)) ** 2 - (len(scores) - 1)
    return max(0.0, float(excess / (weights.sum() - weights @ weights / weights.sum())))


def design_effect(values: Floats, groups: Ints, weights: Floats, periods: Ints | None) -> float:
    """Return how many times the variance of a mean grows if periods, and not groups, are drawn."""
    if periods is None or periods.max() == 0:
        return 1.0
    residuals = weights * (values - np.average(values, weights=weights))
    n_periods = int(periods.max()) + 1
    by_period = np.square(np.bincount(periods, residuals)).sum() * n_periods / (n_periods - 1)
    by_group = np.square(np.bincount(groups, residuals)).sum()
    return max(1.0, float(by_period / max(by_group, 1e-9)))

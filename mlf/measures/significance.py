"""Tests over data sets (Demšar, 2006). Scores are methods by data sets, and high is good."""

import numpy as np
from scipy import stats

from mlf.core.arrays import Floats

LEVEL = 0.05
_DECIMALS = 9  # what differs only past them is a tie


def mean_ranks(scores: Floats) -> Floats:
    """Return each method's mean rank, 1 for the best. Ties share their ranks."""
    return stats.rankdata(-scores.round(_DECIMALS), axis=0).mean(axis=1)


def wins_ties_losses(own: Floats, other: Floats) -> tuple[int, int, int]:
    signs = np.sign(own.round(_DECIMALS) - other.round(_DECIMALS))
    return int((signs > 0).sum()), int((signs == 0).sum()), int((signs < 0).sum())


def wilcoxon(own: Floats, other: Floats) -> float:
    """Return the two-sided p-value of the signed ranks, with ties between the two left out."""
    differences = (own - other).round(_DECIMALS)
    return float(stats.wilcoxon(differences).pvalue) if differences.any() else 1.0


def friedman(scores: Floats) -> tuple[float, float]:
    """Return the chi-square statistic, corrected for ties, and its p-value."""
    scores = scores.round(_DECIMALS)
    if (scores == scores[0]).all():
        return 0.0, 1.0
    statistic, p = stats.friedmanchisquare(*scores)
    return float(statistic), float(p)


def nemenyi(gap: float, n_methods: int, n_datasets: int) -> float:
    """Return the p-value of a gap between two mean ranks, allowing for all pairs of methods."""
    spread = abs(gap) / _rank_error(n_methods, n_datasets)
    return float(stats.studentized_range.sf(spread, n_methods, np.inf))


def critical_difference(n_methods: int, n_datasets: int) -> float:
    """Return the least gap between mean ranks that Nemenyi's test finds at `LEVEL`."""
    spread = stats.studentized_range.isf(LEVEL, n_methods, np.inf)
    return float(spread * _rank_error(n_methods, n_datasets))


def _rank_error(n_methods: int, n_datasets: int) -> float:
    return (n_methods * (n_methods + 1) / (12 * n_datasets)) ** 0.5

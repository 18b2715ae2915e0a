"""Micro precision and recall, as one threshold for all labels falls."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mlf.core.arrays import Floats, Ints, Labels
from mlf.core.stored import require, require_shape, stored
from mlf.errors import InputError

N_POINTS = 1000
LEAST_PREDICTED = 10  # a precision of fewer labels is no evidence


class OperatingPoint(NamedTuple):
    """A threshold, and what `n_predicted` labels above it came to on held-out rows."""

    threshold: float
    precision: float
    recall: float
    n_predicted: int


@stored("PrecisionCurve")
@dataclass(frozen=True)
class PrecisionCurve:
    """Falling `thresholds`; the scores above each, and how many of those were of true labels."""

    thresholds: Floats
    n_predicted: Ints
    hits: Ints
    n_true: int

    @classmethod
    def of(
        cls, scores: Floats, hit: Labels, n_true: float, weights: Floats | None = None
    ) -> "PrecisionCurve | None":
        """Take a score for each pair of a row and a label. `n_true` includes pairs left out.

        With `weights`, which are about 1 on average, the counts are their rounded sums.
        """
        if not hit.any():
            return None
        ranked, true = np.sort(scores), np.sort(scores[hit])
        # To go on past false labels alone only lowers precision, so cuts lie just below true ones.
        places = np.linspace(0, len(true) - 1, min(N_POINTS, len(true))).round().astype(np.intp)
        levels = np.unique(true[places])[::-1]
        n_below = np.searchsorted(ranked, levels)
        lower = np.where(n_below > 0, ranked[n_below - 1], levels - 1e-3 * np.abs(levels))
        thresholds = np.minimum((levels + lower) / 2, np.nextafter(levels, -np.inf))
        n_predicted, hits = len(ranked) - n_below, len(true) - np.searchsorted(true, levels)
        if weights is not None:
            order = np.argsort(-scores)
            sums = (np.cumsum(each[order], dtype=float) for each in (weights, weights * hit))
            n_predicted, hits = (each[n_predicted - 1].round().astype(np.intp) for each in sums)
        if not (found := hits > 0).any():
            return None
        counts = n_predicted[found], hits[found], max(round(n_true), int(hits.max()))
        return cls(thresholds[found].astype(np.float64), *counts)

    @property
    def precision(self) -> Floats:
        return self.hits / self.n_predicted

    @property
    def recall(self) -> Floats:
        return self.hits / self.n_true

    def at(self, precision: float) -> OperatingPoint:
        """Return the point of highest recall among those that reach `precision`."""
        if not 0 < precision <= 1:
            raise InputError(f"precision must be above 0 and at most 1, not {precision}")
        reached = self.precision * (self.n_predicted >= min(LEAST_PREDICTED, self.n_predicted[-1]))
        if reached.max() < precision:
            best = np.floor(1000 * reached.max()) / 1000
            raise InputError(f"held-out rows reached a precision of {best:g}, not {precision:g}")
        k = np.flatnonzero(reached >= precision)[-1]
        values = self.thresholds, self.precision, self.recall, self.n_predicted
        return OperatingPoint(*(each[k].item() for each in values))

    def check(self) -> None:
        require_shape("the curve's thresholds", self.thresholds, None)
        for counts in (self.n_predicted, self.hits):
            require_shape("the curve's counts", counts, len(self.thresholds))
        possible = (self.hits > 0) & (self.hits <= self.n_predicted)
        require(possible.all() and self.hits.max() <= self.n_true < 2**62, "a wrong curve")

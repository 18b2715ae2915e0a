"""Thresholds from held-out pairs with probabilities. Nothing here is rows by labels."""

from dataclasses import dataclass

import numpy as np

from mlf.core.arrays import Floats, Ints, Labels, LabelSets
from mlf.decode.candidates import Candidates
from mlf.measures.precision import PrecisionCurve
from mlf.measures.sets import f_from_counts

SHARED = np.r_[np.geomspace(0.01, 0.1, 10)[:-1], np.linspace(0.1, 0.8, 36)]
N_PARTS, N_ROUNDS = 5, 12
LEAST_PROBA = 0.002


@dataclass(frozen=True)
class ScoredPairs:
    """The pairs that may be predicted, and all true labels `Y` of their rows."""

    rows: Ints
    labels: Ints
    proba: Floats
    hit: Labels
    Y: LabelSets
    beta: float

    @classmethod
    def of(cls, candidates: Candidates, proba: Floats, Y: LabelSets, beta: float) -> "ScoredPairs":
        at = np.nonzero((proba > LEAST_PROBA) & (candidates.labels >= 0))
        return cls(at[0], candidates.labels[at], proba[at], candidates.gather(Y)[at], Y, beta)

    def curve(self) -> PrecisionCurve | None:
        return PrecisionCurve.of(self.proba, self.hit, self.Y.nnz)

    def score(self, metric: str, on: Labels) -> float:
        """Return the measure if the pairs marked `on` are predicted."""
        if metric == "micro-f1":
            return float(f_from_counts((on & self.hit).sum(), self.Y.nnz, on.sum(), self.beta))
        by_row = metric == "instance-f1"
        groups, n_true = self.rows if by_row else self.labels, self._n_true(by_row)
        hits, n_on = (np.bincount(groups[k], minlength=len(n_true)) for k in (on & self.hit, on))
        f = f_from_counts(hits, n_true, n_on, self.beta)[(n_true + n_on > 0) | by_row]
        return float(f.mean()) if len(f) else 1.0

    def cross_validate(self, metric: str, trust: float | None = None) -> float:
        """Return the measure, with each row judged by the `thresholds` of other rows."""
        on = np.zeros(len(self.rows), bool)
        for part in range(N_PARTS):
            others, held = np.arange(self.Y.shape[0]) % N_PARTS != part, self.rows % N_PARTS == part
            limits = self._take(others).thresholds(metric, trust)
            on[held] = (
                self.proba[held] > np.broadcast_to(limits, self.Y.shape[1])[self.labels[held]]
            )
        return self.score(metric, on)

    def thresholds(self, metric: str, trust: float | None = None) -> float | Floats:
        """Return one threshold for all labels or, given a `trust`, one for each, for macro-F."""
        if trust is not None:
            return self._own_thresholds(trust)
        scores = np.array([self.score(metric, self.proba > limit) for limit in SHARED])
        # The peak is flat, so a smoothed curve places it better than the best single point does.
        smooth = np.convolve(np.pad(scores, 2, "edge"), [1, 2, 3, 2, 1], "valid")
        best = np.flatnonzero(smooth >= smooth.max() - 1e-12)
        return float(SHARED[best[len(best) // 2]])

    def _own_thresholds(self, trust: float) -> Floats:
        """Under true probabilities, a label's best threshold is F / (1 + beta²) at that threshold.

        A rare label's F on held-out rows is mostly noise. So each pair counts as true by `trust`
        times what happened, and for the rest by its probability.
        """
        n_labels, weight = self.Y.shape[1], 1 + self.beta**2
        soft = trust * self.hit + (1 - trust) * self.proba
        n_true = self._n_true(False) + np.bincount(self.labels, soft - self.hit, n_labels)
        limits = np.full(n_labels, 0.3 / weight)
        for _ in range(N_ROUNDS):
            on = self.proba > limits[self.labels]
            hits = np.bincount(self.labels[on], soft[on], n_labels)
            below = self.beta**2 * n_true + np.bincount(self.labels[on], minlength=n_labels)
            limits = (hits + np.mean(hits / (below + 1))) / (below + 1)
        return limits.clip(LEAST_PROBA, 1)

    def _n_true(self, by_row: bool) -> Ints:
        if by_row:
            return np.diff(self.Y.indptr)
        return np.bincount(self.Y.indices, minlength=self.Y.shape[1])

    def _take(self, rows: Labels) -> "ScoredPairs":
        kept, numbers = rows[self.rows], np.cumsum(rows) - 1
        parts = self.labels[kept], self.proba[kept], self.hit[kept], self.Y[rows]
        return ScoredPairs(numbers[self.rows[kept]], *parts, self.beta)

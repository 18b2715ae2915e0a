"""Thresholds from held-out pairs with probabilities. Nothing here is rows by labels."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import expit, logit

from mlf.core.arrays import Floats, Ints, Labels, Sparse
from mlf.decode.candidates import Candidates
from mlf.decode.thresholds import ThresholdCurve
from mlf.measures.sets import weighted_score
from mlf.splits.split import N_FOLDS, Split

N_ROUNDS = 12
BLUR = 0.2  # of a threshold, in log-odds
LEAST_PROBA = 0.002


@dataclass(frozen=True)
class ScoredPairs:
    """The pairs that may be predicted, and their rows, `held`, with all their true labels."""

    rows: Ints
    labels: Ints
    proba: Floats
    hit: Labels
    held: Split
    beta: float

    @classmethod
    def of(cls, candidates: Candidates, proba: Floats, held: Split, beta: float) -> "ScoredPairs":
        at = np.nonzero((proba > LEAST_PROBA) & (candidates.labels >= 0))
        hit = candidates.gather(held.Y)[at]
        return cls(at[0], candidates.labels[at], proba[at], hit, held, beta)

    def spread(self, values: Floats | Labels) -> Sparse:
        """Return a value for each pair as a table of rows by all labels."""
        table = sparse.csr_array((values, (self.rows, self.labels)), shape=self.held.Y.shape)
        table.eliminate_zeros()
        return table

    def score(self, metric: str, on: Labels) -> float:
        """Return the measure if the pairs marked `on` are predicted."""
        measure = weighted_score(metric, self.held.Y, self.spread(on), self.beta)
        return measure(self.held.row_weights)

    def cross_validate(self, metric: str, trust: float | None = None) -> float:
        """Return the measure, with each row judged by the `thresholds` of other rows."""
        on, parts = np.zeros(len(self.rows), bool), self.held.parts(N_FOLDS)
        for part in np.unique(parts):
            limits, own = (
                self._take(parts != part).thresholds(metric, trust),
                parts[self.rows] == part,
            )
            on[own] = (
                self.proba[own] > np.broadcast_to(limits, self.held.Y.shape[1])[self.labels[own]]
            )
        return self.score(metric, on)

    def thresholds(self, metric: str, trust: float | None = None) -> float | Floats:
        """Return one threshold for all labels or, given a `trust`, one for each, for macro-F."""
        if trust is not None:
            return self._own_thresholds(trust)
        logits, weights = logit(self.proba.astype(float).clip(max=1 - 1e-9)), self.held.row_weights
        if metric == "instance-f1":
            sizes = np.diff(self.held.Y.indptr)
            curve = ThresholdCurve.of(logits, self.hit, self.rows, sizes, self.beta, None, weights)
        else:
            n_true, owners = self._n_true, self.labels
            if metric == "micro-f1":
                n_true, owners = n_true.sum(keepdims=True), np.zeros_like(owners)
            occurs, weights = 1.0 * (n_true > 0), weights[self.rows]
            curve = ThresholdCurve.of(logits, self.hit, owners, n_true, self.beta, weights, occurs)
        return float(expit(curve.best(BLUR)))

    def _own_thresholds(self, trust: float) -> Floats:
        """Under true probabilities, a label's best threshold is F / (1 + beta²) at that threshold.

        A rare label's F on held-out rows is mostly noise. So each pair counts as true by `trust`
        times what happened, and for the rest by its probability.
        """
        n_labels, weight = self.held.Y.shape[1], 1 + self.beta**2
        counts = self.held.row_weights[self.rows]
        soft = counts * (trust * self.hit + (1 - trust) * self.proba)
        n_true = self._n_true + np.bincount(self.labels, soft - counts * self.hit, n_labels)
        limits = np.full(n_labels, 0.3 / weight)
        for _ in range(N_ROUNDS):
            on = self.proba > limits[self.labels]
            hits = np.bincount(self.labels[on], soft[on], n_labels)
            below = self.beta**2 * n_true + np.bincount(self.labels[on], counts[on], n_labels)
            limits = (hits + np.mean(hits / (below + 1))) / (below + 1)
        return limits.clip(LEAST_PROBA, 1)

    @property
    def _n_true(self) -> Floats:
        """The weight of each label's rows."""
        return self.held.row_weights.astype(float) @ self.held.Y

    def _take(self, rows: Labels) -> "ScoredPairs":
        kept, numbers = rows[self.rows], np.cumsum(rows) - 1
        parts = (
            self.labels[kept],
            self.proba[kept],
            self.hit[kept],
            self.held.take(np.flatnonzero(rows)),
        )
        return ScoredPairs(numbers[self.rows[kept]], *parts, self.beta)

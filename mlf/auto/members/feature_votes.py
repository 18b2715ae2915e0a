"""Each of a row's features votes for the labels of the training rows that hold it.

A regression makes little of a feature that few rows hold, and the neighbours' prototypes drop it.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from mlf.auto.ensemble import Shortlist
from mlf.auto.facts import Facts
from mlf.auto.members.base import Member, Task, Trial
from mlf.auto.views import SUPERVISED
from mlf.core.arrays import Floats, Ints, Matrix, Sparse, log_odds
from mlf.core.stored import require, require_probabilities, require_shape, stored
from mlf.decode.candidates import Candidates
from mlf.decode.joints.independent import Independent, smoothed_frequencies
from mlf.features.selection import label_batches
from mlf.splits.split import Split

# A feature's vote weighs its value in the row and its number of training rows, to these powers.
VALUE_POWER, ROWS_POWER = 1.5, -0.25
PRIOR = 0.02  # the share of the vote that goes to the labels' overall frequencies
LEAST_SOURCES = 2  # of a feature with a label; a label of one row would else list that row's words
LEAST_SHARE = 0.01  # of a feature's rows, for a label to get its vote
MOST_ROWS = 100_000


@stored("FeatureVotes")
@dataclass(frozen=True)
class FeatureVotes:
    """`counts`, features by labels, has the rows that hold both, of each feature's `n_rows`."""

    counts: Sparse
    n_rows: Floats
    frequencies: Floats

    @classmethod
    def fit(cls, X: Matrix, split: Split) -> "FeatureVotes":
        held = sparse.csr_array(X != 0, dtype=np.float32)
        labelled = sparse.csr_array(split.Y.T, dtype=np.float32)
        n_rows = (split.row_weights @ held).astype(np.float32)
        unjudged = split.row_weights.sum() / split.n_judged.clip(1e-9)
        is_plain = split.n_groups == len(split) and split.weights is split.unknown is None

        def count(labels: slice) -> Sparse:
            own = labelled[labels]
            weighted = own.multiply(split.row_weights).multiply(unjudged[labels, None])
            counts = sparse.csr_array(weighted, dtype=np.float32) @ held
            n_sources = counts if is_plain else _n_sources(own, held, split.members)
            counts = counts.multiply(n_sources >= LEAST_SOURCES)
            most = n_rows[counts.indices]
            counts.data = np.minimum(counts.data, most) * (counts.data >= LEAST_SHARE * most)
            counts.eliminate_zeros()
            return counts

        counts = sparse.vstack([*map(count, label_batches(held, split.Y))])
        return cls(sparse.csr_array(counts.T), n_rows, smoothed_frequencies(split.Y))

    @property
    def width(self) -> int:
        return len(self.frequencies)

    @cached_property
    def _weights(self) -> Floats:
        return (self.n_rows > 0) * self.n_rows.clip(1) ** ROWS_POWER

    @cached_property
    def _votes(self) -> Sparse:
        factors = self._weights / self.n_rows.clip(1e-9)
        return sparse.csr_array(self.counts.multiply(factors[:, None]), dtype=np.float32)

    def _shares(self, X: Matrix) -> Sparse:
        X = sparse.csr_array(X)
        values = np.abs(X.data).clip(0, 1e6) ** VALUE_POWER
        voters = sparse.csr_array((values, X.indices, X.indptr), X.shape)
        shares = voters @ self._votes
        shares.data /= np.repeat(voters @ self._weights + 1e-3, np.diff(shares.indptr))
        return shares

    def given(self, X: Matrix) -> Independent:
        proba = (1 - PRIOR) * self._shares(X).toarray() + PRIOR * self.frequencies
        return Independent(log_odds(proba))

    def shortlist(self, X: Matrix, n_places: int) -> Shortlist:
        shares = self._shares(X)
        best = Candidates.best(shares, n_places)
        proba = (1 - PRIOR) * best.gather(shares)
        return Shortlist.of(best, proba, log_odds(proba))

    def check(self, n_features: int, n_labels: int) -> None:
        require_shape("the features' counts", self.counts, n_features, n_labels)
        require_shape("the features' rows", self.n_rows, n_features)
        require_probabilities("frequencies", self.frequencies, n_labels)
        most = np.repeat(self.n_rows, np.diff(self.counts.indptr))
        is_sound = ((self.counts.data >= 0) & (self.counts.data <= most)).all()
        require(is_sound and (self.n_rows >= 0).all(), "the features' counts do not fit")


def _n_sources(labelled: Sparse, held: Sparse, sources: Ints) -> Sparse:
    """Return labels by features: the number of sources with a row that holds both."""
    labels, rows = labelled.nonzero()
    keys = labels.astype(np.int64) * len(sources) + sources[rows]
    pairs, numbers = np.unique(keys, return_inverse=True)  # of a label and a source
    ones = np.ones(len(rows), np.float32)
    by_pair = sparse.csr_array((ones, (numbers, rows)), (len(pairs), len(sources))) @ held
    by_pair.data[:] = 1
    places = pairs // len(sources), np.arange(len(pairs))
    return sparse.csr_array((ones[: len(pairs)], places), (labelled.shape[0], len(pairs))) @ by_pair


class Voting(Member):
    name = "votes"
    cost = 0.5
    stands_alone = False

    def suits(self, facts: Facts) -> bool:
        return facts.has_folds

    def trials(self, facts: Facts) -> list[Trial]:
        return [Trial(self, SUPERVISED)] if SUPERVISED in facts.views else []

    def fit(self, task: Task, settings: Mapping[str, Any]) -> FeatureVotes:
        if len(task.split) <= MOST_ROWS:
            return FeatureVotes.fit(task.X, task.split)
        kept = task.split.sample(MOST_ROWS, task.seed)
        return FeatureVotes.fit(task.X[kept], task.split.take(kept))

"""Label probabilities from the votes of the most similar prototypes of the training rows."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import logit

from mlf.auto.ensemble import Shortlist
from mlf.auto.facts import Facts
from mlf.auto.members.base import Member, Task, Trial
from mlf.auto.views import EMBEDDINGS, SUPERVISED
from mlf.core.arrays import Floats, Matrix, Sparse, log_odds
from mlf.core.stored import require, require_probabilities, require_shape, stored
from mlf.decode.joints.independent import Independent, smoothed_frequencies
from mlf.solvers.nearest import EFFORT, index_rows, nearest
from mlf.solvers.prototypes import Prototypes

N_NEIGHBOURS = 24
MOST_ROWS = 100_000
PRIOR = 0.1  # the share of the vote that goes to the labels' overall frequencies


@stored("Neighbours")
@dataclass(frozen=True)
class Neighbours:
    """`rows` is features by prototypes of unit length; `labels` and `weights` are theirs.

    Before format 5, each was one training row.
    """

    rows: Sparse | Floats
    labels: Sparse
    frequencies: Floats
    n_neighbours: int
    effort: int | None = None
    weights: Floats | None = None

    @property
    def width(self) -> int:
        return self.labels.shape[1] if self.effort else max(self.labels.shape)

    def given(self, X: Matrix) -> Independent:
        votes, total = self._votes(X, self.effort)
        proba = (votes.toarray() + PRIOR * self.frequencies) / (total + PRIOR)
        return Independent(logit(proba).astype(np.float32))

    def shortlist(self, X: Matrix, n_places: int) -> Shortlist:
        votes = self._votes(X, self.effort)[0]
        proba = sparse.csr_array(votes / (1 + PRIOR), dtype=np.float32)
        proba.eliminate_zeros()
        proba.sort_indices()
        logits = proba.copy()
        logits.data = log_odds(proba.data)
        return Shortlist(proba, logits)

    def _votes(self, X: Matrix, effort: int | None) -> tuple[Sparse, Floats]:
        """Return each label's votes, and each row's total: 1, unless it has no neighbour."""
        rows, cosines = nearest(self.rows, X, self.n_neighbours, effort)
        weights = cosines.clip(0, 1e6).astype(float) ** 2
        if self.weights is not None:
            weights *= self.weights[rows]
        weights /= weights.sum(axis=1, keepdims=True) + 1e-12
        ends = np.arange(0, rows.size + 1, self.n_neighbours)
        shape = len(rows), self.labels.shape[0]
        voters = sparse.csr_array((weights.ravel(), rows.ravel().clip(0), ends), shape)
        return voters @ self.labels, weights.sum(axis=1, keepdims=True)

    def check(self, n_features: int, n_labels: int) -> None:
        require_shape("the neighbours' labels", self.labels, None, n_labels)
        require(((self.labels.data > 0) & (self.labels.data <= 1)).all(), "a vote is no share")
        require_shape("the neighbours", self.rows, n_features, self.labels.shape[0])
        require_probabilities("frequencies", self.frequencies, n_labels)
        require(0 < self.n_neighbours <= self.labels.shape[0], "a wrong number of neighbours")
        require(0 < (self.effort or 1) < 2**31, "a wrong effort of the search")
        if self.weights is not None:
            require_shape("the neighbours' weights", self.weights, self.labels.shape[0])
            require((self.weights > 0).all(), "a neighbour's weight is not above 0")


class NearestNeighbours(Member):
    name = "neighbours"
    cost = 3.0
    stands_alone = False

    def suits(self, facts: Facts) -> bool:
        return facts.has_folds and not facts.is_partial

    def trials(self, facts: Facts) -> list[Trial]:
        """Among very many labels, prototypes of words only blur what the tree proposes."""
        views = (EMBEDDINGS,) if facts.is_sparse else (SUPERVISED, EMBEDDINGS)
        return [Trial(self, view) for view in views if view in facts.views]

    def fit(self, task: Task, settings: Mapping[str, Any]) -> Neighbours:
        X, split = task.X, task.split
        if len(split) > MOST_ROWS:
            kept = split.sample(MOST_ROWS, task.seed)
            X, split = X[kept], split.take(kept)
        found = Prototypes.of(X, split.Y, split.members, split.weights)
        index, effort = index_rows(found.X), EFFORT if sparse.issparse(X) else None
        return Neighbours(
            index if effort else index.toarray(),
            found.labels,
            smoothed_frequencies(task.split.Y),
            min(N_NEIGHBOURS, index.shape[1]),
            effort,
            found.weights,
        )

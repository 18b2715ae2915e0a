"""Label probabilities from the votes of the most similar training rows."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import logit

from mlf.core.arrays import Floats, Matrix, Sparse
from mlf.core.stored import require, require_probabilities, require_shape, stored
from mlf.decode.joints.independent import Independent, smoothed_frequencies
from mlf.solvers.nearest import EFFORT, index_rows, nearest
from mlf.splits.split import Split

N_NEIGHBOURS = 30
MOST_ROWS = 20_000  # the model holds its rows
PRIOR = 0.1  # the share of the vote that goes to the labels' overall frequencies


@stored("Neighbours")
@dataclass(frozen=True)
class Neighbours:
    """`rows` is features by training rows of unit length; `labels` and `weights` are theirs."""

    rows: Sparse | Floats
    labels: Sparse
    frequencies: Floats
    n_neighbours: int
    effort: int | None = None
    weights: Floats | None = None

    @classmethod
    def fit(cls, X: Matrix, split: Split, seed: int) -> "Neighbours":
        kept, is_sparse = split.sample(MOST_ROWS, seed), sparse.issparse(X)
        rows, own = index_rows(X[kept]) if is_sparse else X[kept].T.copy(), split.take(kept)
        labels, k = sparse.csr_array(own.Y, dtype=np.float32), min(N_NEIGHBOURS, len(kept))
        effort = EFFORT if is_sparse else None
        return cls(rows, labels, smoothed_frequencies(split.Y), k, effort, own.weights)

    @property
    def width(self) -> int:
        return self.labels.shape[1] if self.effort else max(self.labels.shape)

    def given(self, X: Matrix) -> Independent:
        rows, cosines = nearest(self.rows, X, k := self.n_neighbours, self.effort)
        weights = cosines.clip(0, 1e6).astype(float) ** 2
        weights *= 1 if self.weights is None else self.weights[rows]
        weights /= weights.sum(axis=1, keepdims=True) + 1e-12
        parts = weights.ravel(), rows.ravel().clip(0), np.arange(0, rows.size + 1, k)
        votes = (sparse.csr_array(parts, (len(rows), self.labels.shape[0])) @ self.labels).toarray()
        total = weights.sum(axis=1, keepdims=True) + PRIOR
        return Independent(logit((votes + PRIOR * self.frequencies) / total).astype(np.float32))

    def check(self, n_features: int, n_labels: int) -> None:
        require_shape("the neighbours' labels", self.labels, None, n_labels)
        require((self.labels.data == 1).all(), "a neighbour's label is not 0 or 1")
        require_shape("the neighbours", self.rows, n_features, self.labels.shape[0])
        require_probabilities("frequencies", self.frequencies, n_labels)
        require(0 < self.n_neighbours <= self.labels.shape[0], "a wrong number of neighbours")
        require(0 < (self.effort or 1) < 2**31, "a wrong effort of the search")
        if self.weights is not None:
            require_shape("the neighbours' weights", self.weights, self.labels.shape[0])
            require((self.weights > 0).all(), "a neighbour's weight is not above 0")

"""Label probabilities from the votes of the most similar training rows."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import logit

from mlf.core.arrays import Floats, LabelSets, Matrix, Sparse, dense
from mlf.core.stored import require, require_probabilities, require_shape, stored
from mlf.decode.joints.independent import Independent, smoothed_frequencies

N_NEIGHBOURS = 30
MOST_ROWS = 20_000  # the model holds its rows, and every prediction passes over them
PRIOR = 0.1  # the share of the vote that goes to the labels' overall frequencies


@stored("Neighbours")
@dataclass(frozen=True)
class Neighbours:
    """`rows` is features by training rows, which should have unit length; `labels` is theirs."""

    rows: Sparse | Floats
    labels: Sparse
    frequencies: Floats
    n_neighbours: int

    @classmethod
    def fit(cls, X: Matrix, Y: LabelSets, seed: int) -> "Neighbours":
        kept = np.sort(np.random.default_rng(seed).permutation(Y.shape[0])[:MOST_ROWS])
        rows = sparse.csr_array(X[kept].T) if sparse.issparse(X) else X[kept].T.copy()
        labels = sparse.csr_array(Y[kept], dtype=np.float32)
        return cls(rows, labels, smoothed_frequencies(Y), min(N_NEIGHBOURS, len(kept)))

    @property
    def width(self) -> int:
        return max(self.labels.shape)

    def given(self, X: Matrix) -> Independent:
        X = sparse.csr_array(X) if sparse.issparse(self.rows) and not sparse.issparse(X) else X
        similarity, k = dense(X @ self.rows), self.n_neighbours
        nearest = np.argpartition(similarity, -k, axis=1)[:, -k:]
        weights = np.take_along_axis(similarity, nearest, axis=1).clip(0, 1e6).astype(float) ** 2
        weights /= weights.sum(axis=1, keepdims=True) + 1e-12
        parts = (weights.ravel(), nearest.ravel(), np.arange(0, nearest.size + 1, k))
        votes = (sparse.csr_array(parts, shape=similarity.shape) @ self.labels).toarray()
        total = weights.sum(axis=1, keepdims=True) + PRIOR
        return Independent(logit((votes + PRIOR * self.frequencies) / total).astype(np.float32))

    def check(self, n_features: int, n_labels: int) -> None:
        require_shape("the neighbours' labels", self.labels, None, n_labels)
        require((self.labels.data == 1).all(), "a neighbour's label is not 0 or 1")
        require_shape("the neighbours", self.rows, n_features, self.labels.shape[0])
        require_probabilities("frequencies", self.frequencies, n_labels)
        require(0 < self.n_neighbours <= self.labels.shape[0], "a wrong number of neighbours")

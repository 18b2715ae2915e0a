"""Support inference: a distribution over the label sets that were seen in training."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy import sparse

from mlf.core.arrays import Floats, Ints, Labels, LabelSets, Matrix, Sparse
from mlf.core.stored import require, require_shape, stored
from mlf.decode.marginals import Marginals, pairs_of


@stored("Support")
@dataclass(frozen=True)
class Support:
    """Distinct label sets, the rows of a float32 `csr_array`, and how often each occurred."""

    sets: Sparse
    counts: Ints

    @classmethod
    def of(cls, Y: LabelSets) -> "Support":
        Y = sparse.csr_array(Y, dtype=np.float32)
        keys = np.array(_keys(Y), object)
        _, first, counts = np.unique(keys, return_index=True, return_counts=True)
        return cls(Y[first].sorted_indices(), counts)

    @cached_property
    def sizes(self) -> Ints:
        return np.diff(self.sets.indptr)

    @cached_property
    def by_label(self) -> Matrix:
        return self.sets.T

    def find(self, sets: Matrix) -> Ints:
        """Return the number of each row of `sets` in the support, or -1."""
        own = self.sets
        if np.array_equal(sets.indptr, own.indptr) and np.array_equal(sets.indices, own.indices):
            return np.arange(len(self.counts))
        places = {key: place for place, key in enumerate(_keys(self.sets))}
        return np.array([places.get(key, -1) for key in _keys(sets)], np.intp)

    def best(self, log_proba: Floats) -> Labels:
        """Return each row's most probable set, from log p as rows by sets."""
        return self.sets[log_proba.argmax(axis=1)].toarray() > 0

    def marginals(self, log_proba: Floats) -> Marginals:
        """Return the marginals of log p, rows by sets, once it is renormalised over the sets."""
        proba = normalise(log_proba)
        labels, sizes, from_sets = self._pairs
        empty = proba[:, self.sizes == 0].sum(axis=1)
        mass = (np.exp(np.minimum(log_proba.max(axis=1), 0)) / proba.max(axis=1)).astype(np.float32)
        return Marginals((from_sets @ proba.T).T, labels, sizes, empty, self.sets.shape[1], mass)

    @cached_property
    def _pairs(self) -> tuple[Ints, Ints, Matrix]:
        """The labels and sizes of the pairs that occur, and a matrix of those by the sets."""
        labels, sizes, pair = pairs_of(self.sets.indices, np.repeat(self.sizes, self.sizes))
        shape = (len(self.counts), len(labels))
        return labels, sizes, sparse.csr_array((self.sets.data, pair, self.sets.indptr), shape).T

    def log_odds(self, log_proba: Floats, labels: Ints) -> Floats:
        """Return rows by these `labels`. Summing each side keeps odds that round to certainty."""
        proba = np.exp(log_proba - log_proba.max(axis=1, keepdims=True), dtype=np.float64)
        held = self.sets[:, labels].toarray()
        return np.log(proba @ held + 1e-300) - np.log(proba @ (1 - held) + 1e-300)

    def check(self, n_labels: int) -> None:
        require_shape("the label sets", self.sets, None, n_labels)
        require(self.sets.has_canonical_format and (self.sets.data == 1).all(), "a wrong label set")
        require_shape("the sets' counts", self.counts, self.sets.shape[0])
        require((self.counts > 0).all(), "a set's count is not above 0")


def _keys(sets: Matrix) -> list[bytes]:
    """Return a key for each row, such that keys sort as the rows' strings of 0 and 1 do."""
    sets = sets.sorted_indices()
    packed = (~sets.indices.astype(np.uint32)).astype(">u4").tobytes()
    return [packed[start:end] for start, end in pairwise((4 * sets.indptr.astype(int)).tolist())]


def normalise(log_proba: Floats) -> Floats:
    """Return the probabilities in each row, given their logarithms up to a constant."""
    proba = (log_proba - log_proba.max(axis=1, keepdims=True)).astype(np.float32, copy=False)
    np.maximum(proba, -60, out=proba)  # subnormal numbers are slow
    np.exp(proba, out=proba)
    proba /= proba.sum(axis=1, keepdims=True)
    return proba

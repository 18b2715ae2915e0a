"""Support inference: a distribution over the label sets that were seen in training."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from mlf.arrays import Floats, Ints, Labels, Matrix
from mlf.decode.marginals import Marginals, pairs_of


@dataclass(frozen=True)
class Support:
    """Distinct label sets, the rows of a float32 `csr_array`, and how often each occurred."""

    sets: Matrix
    counts: Ints

    @classmethod
    def of(cls, Y: Labels) -> "Support":
        _, first, counts = np.unique(_keys(Y), return_index=True, return_counts=True)
        return cls(sparse.csr_array(Y[first], dtype=np.float32), counts)

    @property
    def sizes(self) -> Ints:
        return np.diff(self.sets.indptr)

    def find(self, sets: Matrix) -> Ints:
        """Return the number of each row of `sets` in the support, or -1."""
        own, asked = _keys(self.sets.astype(bool).toarray()), _keys(sets.astype(bool).toarray())
        places = np.searchsorted(own, asked).clip(max=len(own) - 1)  # `of` leaves the keys sorted
        return np.where(own[places] == asked, places, -1)

    def best(self, log_proba: Floats) -> Labels:
        """Return each row's most probable set, from log p as rows by sets."""
        return self.sets[log_proba.argmax(axis=1)].toarray() > 0

    def marginals(self, log_proba: Floats) -> Marginals:
        """Return the marginals of log p, rows by sets, once it is renormalised over the sets."""
        proba = normalise(log_proba)
        labels, sizes, pair = pairs_of(self.sets.indices, np.repeat(self.sizes, self.sizes))
        shape = (len(self.counts), len(labels))
        to_pairs = sparse.csr_array((self.sets.data, pair, self.sets.indptr), shape=shape)
        empty = proba[:, self.sizes == 0].sum(axis=1)
        mass = (np.exp(np.minimum(log_proba.max(axis=1), 0)) / proba.max(axis=1)).astype(np.float32)
        return Marginals(proba @ to_pairs, labels, sizes, empty, self.sets.shape[1], mass)


def _keys(Y: Labels) -> NDArray[np.void]:
    packed = np.ascontiguousarray(np.packbits(Y, axis=1))
    return packed.view(f"V{packed.shape[1]}").ravel()


def normalise(log_proba: Floats) -> Floats:
    """Return the probabilities in each row, given their logarithms up to a constant."""
    proba = (log_proba - log_proba.max(axis=1, keepdims=True)).astype(np.float32, copy=False)
    np.maximum(proba, -60, out=proba)  # subnormal numbers are slow
    np.exp(proba, out=proba)
    proba /= proba.sum(axis=1, keepdims=True)
    return proba

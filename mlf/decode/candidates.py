"""Each row's likeliest labels. Deciding among those costs the same for any number of labels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from mlf.core.arrays import Floats, Ints, Labels, LabelSets, Matrix, Sparse
from mlf.core.stored import require, stored
from mlf.solvers.allocation import filled
from mlf.solvers.columns import csr_parts
from mlf.solvers.lanes import kernel
from mlf.solvers.nearest import highest
from mlf.system.kernels import takes


@stored("Window")
@dataclass(frozen=True)
class Window:
    """What stands in for a support: how many candidates a row gets, and the sizes of sets.

    A set of more than `largest` labels counts as one of that size.
    """

    n_labels: int
    n_candidates: int
    largest: int
    allows_empty: bool

    @classmethod
    def of(cls, Y: LabelSets) -> "Window":
        sizes = Y.sum(axis=1)
        large = int(np.quantile(sizes, 0.99))
        n_candidates, largest = min(Y.shape[1], 20 + 3 * large), min(sizes.max(), large + 2)
        return cls(Y.shape[1], n_candidates, max(1, int(largest)), bool(sizes.min() == 0))

    @classmethod
    def usual(cls, n_labels: int) -> "Window":
        """Without rows to tell, take it that a row has from one label to a handful."""
        return cls(n_labels, min(n_labels, 32), min(n_labels, 6), False)

    def widened(self, Y: LabelSets) -> "Window":
        """Return the same window, but allow the empty set if these rows have it."""
        return replace(self, allows_empty=self.allows_empty or bool((Y.sum(axis=1) == 0).any()))

    @property
    def width(self) -> int:
        return self.n_candidates * self.largest

    def check(self, n_labels: int) -> None:
        fits = 0 < self.largest <= self.n_candidates <= self.n_labels == n_labels
        require(fits, "the number of candidates does not fit")


@dataclass(frozen=True)
class Candidates:
    """`labels` is rows by places, the likeliest first; -1 marks a place that holds none.

    `scores`, rows by all labels, is what they were chosen by, if it is kept.
    """

    labels: Ints
    n_labels: int
    scores: Matrix | None = None

    @classmethod
    def best(cls, scores: Matrix, n_places: int) -> "Candidates":
        """Of equal scores the earlier label comes first. A sparse matrix offers its entries."""
        if sparse.issparse(scores):
            return cls(_best_entries(*csr_parts(scores), n_places), scores.shape[1], scores)
        return cls(
            _best(np.ascontiguousarray(scores, np.float32), n_places), scores.shape[1], scores
        )

    @classmethod
    def join(cls, parts: Sequence["Candidates"]) -> "Candidates":
        return cls(np.concatenate([part.labels for part in parts]), parts[0].n_labels)

    def take(self, rows: slice | Ints) -> "Candidates":
        return Candidates(self.labels[rows], self.n_labels)

    def with_suggested(self, labels: Ints, proba: Floats) -> "Candidates":
        """Give places of the last half to other labels that have a higher probability."""
        assert self.scores is not None
        is_new = (labels[:, :, None] != self.labels[:, None, :]).all(axis=2) & (labels >= 0)
        n_open, own = min(labels.shape[1], self.labels.shape[1] // 2), self.labels.copy()
        order = np.argsort(-proba * is_new, axis=1, kind="stable")[:, :n_open]
        last = slice(-1, -n_open - 1, -1)  # the best of them takes the last place
        wins = np.take_along_axis(proba * is_new, order, axis=1) > self.gather(self.scores)[:, last]
        own[:, last] = np.where(wins, np.take_along_axis(labels, order, axis=1), own[:, last])
        return replace(self, labels=own)

    def gather(self, table: Matrix) -> Any:
        """Return the candidates' entries of a table of rows by all labels; 0 for none."""
        if not sparse.issparse(table):
            return np.take_along_axis(table, self.labels, axis=1) * (self.labels >= 0)
        found = _entries(*csr_parts(table), self.labels, self.n_labels)
        return found.astype(table.dtype, copy=False)

    def spread(self, values: Floats | Labels) -> Sparse:
        """Undo `gather`: return rows by all labels."""
        rows, places = np.nonzero((values != 0) & (self.labels >= 0))
        ends = np.searchsorted(rows, np.arange(len(values) + 1))
        parts = values[rows, places], self.labels[rows, places], ends
        spread = sparse.csr_array(parts, shape=(len(values), self.n_labels))
        spread.sum_duplicates()
        return spread

    def with_others(self, values: Floats) -> Matrix:
        """Return `values` for the candidates, and `scores` for other labels, which stay below."""
        if self.scores is None:
            return self.spread(values)
        least, others = values.min(axis=1), self.scores.copy()
        if sparse.issparse(others):
            others.data = np.minimum(others.data, np.repeat(least, np.diff(others.indptr)))
            return others - self.spread(self.gather(others)) + self.spread(values)
        others = np.minimum(others, least[:, None])
        np.put_along_axis(others, self.labels, values, axis=1)
        return others


@takes("f4[][] i8")
@kernel
def _best(scores: Floats, n_places: int) -> Ints:
    labels = filled((len(scores), n_places), -1, np.int32)
    for i in range(len(scores)):
        highest(scores[i], labels[i])
    return labels


@kernel
def _best_entries(indptr: Ints, indices: Ints, data: Floats, n_places: int) -> Ints:
    labels = filled((len(indptr) - 1, n_places), -1, np.int32)
    for i in range(len(labels)):
        for place in range(highest(data[indptr[i] : indptr[i + 1]], labels[i])):
            labels[i, place] = indices[indptr[i] + labels[i, place]]
    return labels


@takes("i8[] i4[] f4[] i4[][] i8")
@kernel
def _entries(indptr: Ints, indices: Ints, data: Floats, labels: Ints, n_labels: int) -> Floats:
    found = filled(labels.shape, 0, np.float32)
    row = filled(n_labels + 1, 0, np.float32)  # the last entry answers for label -1
    for i in range(len(labels)):
        for k in range(indptr[i], indptr[i + 1]):
            row[indices[k]] = data[k]
        for place in range(labels.shape[1]):
            found[i, place] = row[labels[i, place]]
        for k in range(indptr[i], indptr[i + 1]):
            row[indices[k]] = 0
    return found

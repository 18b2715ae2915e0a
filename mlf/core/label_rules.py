"""Which labels imply which, and which exclude each other."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy import sparse

from mlf.core.arrays import Ints, Labels, LabelSets, Matrix, Sparse
from mlf.core.stored import require, require_shape, stored


@stored("LabelRules")
@dataclass(frozen=True)
class LabelRules:
    """`parents[l, m]` is 1 if label l implies m.

    Labels with the same number in `rivals` exclude each other, unless that is -1.
    """

    parents: Sparse
    rivals: Ints

    @cached_property
    def implied(self) -> LabelSets:
        """For each label, itself and all its ancestors."""
        reach = sparse.csr_array(self.parents + sparse.eye_array(len(self.rivals)), dtype=bool)
        while (further := reach @ reach).nnz > reach.nnz:
            reach = further
        return reach.sorted_indices()

    @cached_property
    def rival_sets(self) -> Sparse:
        """Labels by sets of rivals."""
        labels, n_labels = np.flatnonzero(self.rivals >= 0), len(self.rivals)
        cells = np.ones(len(labels), np.float32), (labels, self.rivals[labels])
        return sparse.csr_array(cells, (n_labels, n_labels))

    @cached_property
    def first_parents(self) -> Ints:
        """Each label's first parent, or -1."""
        starts = self.parents.indptr
        return np.where(np.diff(starts), np.r_[self.parents.indices, -1][starts[:-1]], -1)

    @cached_property
    def is_forest(self) -> bool:
        """Whether each label has one parent at most, and all rivals are siblings."""
        has_rivals = self.rivals >= 0
        families = np.unique(np.c_[self.rivals, self.first_parents][has_rivals], axis=0)
        are_siblings = len(families) == len(np.unique(self.rivals[has_rivals]))
        return are_siblings and bool((np.diff(self.parents.indptr) <= 1).all())

    @cached_property
    def _lineages(self) -> list[list[int]]:
        """For each label, itself and its ancestors; those with the fewest ancestors come first."""
        counts = np.diff(self.implied.indptr)
        rows = np.repeat(np.arange(len(counts)), counts)
        labels = self.implied.indices
        ordered = labels[np.lexsort((counts[labels], rows))].tolist()
        return [ordered[a:b] for a, b in pairwise(self.implied.indptr.tolist())]

    @cached_property
    def _rivals_of(self) -> dict[int, int]:
        return {label: own for label, own in enumerate(self.rivals.tolist()) if own >= 0}

    def closed(self, Y: LabelSets) -> LabelSets:
        """Return the label sets with every ancestor."""
        return (Y @ self.implied).sorted_indices()

    def has_rivals(self, Y: LabelSets) -> Labels:
        """Mark the rows that hold two labels that exclude each other."""
        return ((Y @ self.rival_sets) > 1).sum(axis=1) > 0

    def broken(self, Y: LabelSets) -> Labels:
        """Mark the rows that lack a parent, or hold rivals."""
        return (self.closed(Y).sum(axis=1) > Y.sum(axis=1)) | self.has_rivals(Y)

    def allowed(self, labels: Iterable[int], most: float = np.inf) -> list[int]:
        """Take labels in turn, each after its ancestors, as long as there are at `most` so many.

        One is passed over if it does not fit with its ancestors, or if a rival has been taken.
        """
        taken: dict[int, None] = {}
        rivals: set[int] = set()
        for label in labels:
            if label in taken:
                continue
            new = [each for each in self._lineages[label] if each not in taken]
            own = {self._rivals_of[each] for each in new if each in self._rivals_of}
            if len(taken) + len(new) <= most and rivals.isdisjoint(own):
                taken |= dict.fromkeys(new)
                rivals |= own
            if len(taken) == most:
                break
        return list(taken)

    def mended(self, Y: LabelSets, scores: Matrix) -> LabelSets:
        """Return sets that keep the rules: with all parents, and of rivals the higher scored."""
        if not (is_broken := self.broken(Y)).any():
            return Y
        sets = [Y.indices[a:b].tolist() for a, b in pairwise(Y.indptr)]
        for row in np.flatnonzero(is_broken):
            own = sparse.csr_array(scores[[row]][:, sets[row]]).toarray()[0]
            sets[row] = sorted(self.allowed(np.array(sets[row])[np.argsort(-own, kind="stable")]))
        return label_sets(sets, Y.shape[1])

    def best(self, ranked: LabelSets, k: int) -> LabelSets:
        """Return at most `k` allowed labels of each row. `ranked` holds them best first."""
        rows = (ranked.indices[a:b] for a, b in pairwise(ranked.indptr))
        return label_sets([self.allowed(labels, k) for labels in rows], ranked.shape[1])

    def check(self, n_labels: int) -> None:
        require_shape("the labels' parents", self.parents, n_labels, n_labels)
        require_shape("the labels' rivals", self.rivals, n_labels)
        require((self.parents.data == 1).all(), "a parent is not 0 or 1")
        require(((self.rivals >= -1) & (self.rivals < n_labels)).all(), "a wrong set of rivals")
        require(not self.parents.multiply(self.implied.T).nnz, "a label is its own ancestor")
        require(not self.has_rivals(self.implied).any(), "a label implies two rivals")


def label_sets(rows: list[list[int]], n_labels: int) -> LabelSets:
    """Return the matrix of these lists of labels, which keep their order."""
    labels = np.array([label for row in rows for label in row], np.int32)
    parts = np.ones(len(labels), bool), labels, np.cumsum([0, *map(len, rows)])
    return sparse.csr_array(parts, shape=(len(rows), n_labels))

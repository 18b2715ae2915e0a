"""What a row's most similar training rows say of its candidate labels."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from mlf.core.arrays import Floats, Ints, LabelSets, Matrix, Sparse
from mlf.core.stored import require, require_shape, stored
from mlf.decode.candidates import Candidates, highest
from mlf.solvers.columns import csr_parts
from mlf.solvers.lanes import kernel

FEW, MANY = 10, 50  # neighbours
MOST_ENTRIES = 4_000_000  # past this, the index keeps each row's largest values only
LEAST_KEPT = 24
EFFORT = 60_000  # entries of the index that one search visits, at most
N_VOTES = 5


@stored("Voters")
@dataclass(frozen=True)
class Voters:
    """An inverted `index`, features by training rows of unit length, and those rows' labels."""

    index: Sparse
    labels: Sparse

    @classmethod
    def of(cls, X: Matrix, Y: LabelSets) -> "Voters":
        indptr, indices, data = csr_parts(X)
        n_kept = X.shape[1] if len(data) <= MOST_ENTRIES else MOST_ENTRIES // X.shape[0]
        data = _unit_rows(indptr, data, max(n_kept, LEAST_KEPT))
        index = sparse.csr_array((data, indices, indptr.astype(np.int32)), X.shape).T.tocsr()
        index.eliminate_zeros()
        return cls(index, sparse.csr_array(Y, dtype=np.float32))

    def nearest(self, X: Matrix) -> tuple[Ints, Floats]:
        """Return each row's `MANY` neighbours, nearest first, and their cosines; -1 and 0 for none.

        A search passes over the commonest features once it has spent its `EFFORT`.
        """
        return _nearest(*csr_parts(X), *csr_parts(self.index), self.index.shape[1], EFFORT)

    def __call__(self, X: Matrix, candidates: Candidates) -> Floats:
        """Return rows by places by `N_VOTES`.

        They are the shares of the `FEW` and of the `MANY` neighbours that have the label, weighted
        by squared cosine; the cosine of the nearest that has it; that of the nearest of all; and
        the few's mean number of labels.
        """
        sets = csr_parts(self.labels)[:2]
        return _vote(*self.nearest(X), *sets, candidates.labels, candidates.n_labels)

    def check(self, n_features: int, n_labels: int) -> None:
        require_shape("the voters' labels", self.labels, None, n_labels)
        require_shape("the voters", self.index, n_features, self.labels.shape[0])
        require((np.abs(self.index.data) <= 1.001).all(), "a voter is not of unit length")


@kernel
def _unit_rows(indptr: Ints, data: Floats, n_kept: int) -> Floats:
    out = np.zeros_like(data)
    for i in range(len(indptr) - 1):
        row = data[indptr[i] : indptr[i + 1]].astype(np.float64)
        length = np.sqrt((row * row).sum()) + 1e-30
        least = np.sort(np.abs(row))[-n_kept] if len(row) > n_kept else 0.0
        for k, value in enumerate(row):
            out[indptr[i] + k] = value / length if abs(value) >= least else 0
    return out


@kernel
def _nearest(
    indptr: Ints,
    indices: Ints,
    data: Floats,
    starts: Ints,
    holders: Ints,
    values: Floats,
    n_voters: int,
    effort: int,
) -> tuple[Ints, Floats]:
    n_rows = len(indptr) - 1
    nearest, cosines = np.full((n_rows, MANY), -1, np.int32), np.zeros((n_rows, MANY), np.float32)
    sums = np.zeros(n_voters, np.float32)
    met, found = np.empty(n_voters + 1, np.int32), np.empty(n_voters, np.float32)
    for i in range(n_rows):
        features, own = indices[indptr[i] : indptr[i + 1]], data[indptr[i] : indptr[i + 1]]
        own = own / (np.sqrt((own.astype(np.float64) ** 2).sum()) + 1e-30)
        costs, left, n_met = starts[features + 1] - starts[features], effort, 0
        for k in np.argsort(costs / (np.abs(own) + 1e-30), kind="mergesort"):
            left -= costs[k]
            if left < 0 and n_met:
                break
            weight = np.float32(own[k])
            for entry in range(starts[features[k]], starts[features[k] + 1]):
                voter = np.uint32(holders[np.uint64(entry)])
                met[np.uint64(n_met)] = voter
                n_met += sums[voter] == 0 and n_met < n_voters
                sums[voter] += weight * values[np.uint64(entry)]
        for k in range(n_met):
            found[k], sums[met[k]] = sums[met[k]], 0
        for place in range(highest(found[:n_met], nearest[i])):
            k = nearest[i, place]
            nearest[i, place], cosines[i, place] = met[k], max(found[k], 0)
    return nearest, cosines


@kernel
def _vote(
    nearest: Ints, cosines: Floats, indptr: Ints, indices: Ints, labels: Ints, n_labels: int
) -> Floats:
    votes = np.zeros((*labels.shape, N_VOTES), np.float32)
    places = np.full(n_labels + 1, -1, np.int32)  # the last entry answers for label -1
    for i in range(len(labels)):
        for place, label in enumerate(labels[i]):
            places[label] = place
        few, many, size = (cosines[i, :FEW] ** 2).sum() + 1e-9, (cosines[i] ** 2).sum() + 1e-9, 0.0
        for rank, voter in enumerate(nearest[i]):
            if voter < 0:
                break
            weight = cosines[i, rank] ** 2
            size += (rank < FEW) * weight / few * (indptr[voter + 1] - indptr[voter])
            for label in indices[indptr[voter] : indptr[voter + 1]]:
                place = places[label]
                if place >= 0:
                    votes[i, place, 0] += (rank < FEW) * weight / few
                    votes[i, place, 1] += weight / many
                    votes[i, place, 2] = max(votes[i, place, 2], cosines[i, rank])
        for place, label in enumerate(labels[i]):
            places[label] = -1
            votes[i, place, 3], votes[i, place, 4] = cosines[i, 0], size
    return votes

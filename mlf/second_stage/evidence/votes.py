"""What a row's most similar training rows say of its candidate labels."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from mlf.core.arrays import Floats, Ints, Sparse
from mlf.core.stored import require, require_shape, stored
from mlf.second_stage.evidence.base import Evidence, Query, Sizes, TrainingRows
from mlf.solvers.allocation import filled
from mlf.solvers.columns import csr_parts
from mlf.solvers.lanes import kernel, sum_of
from mlf.solvers.nearest import check_index, index_rows, nearest

FEW, MANY = 10, 50  # neighbours


@stored("Votes")
@dataclass(frozen=True)
class Votes(Evidence):
    """An `index` of the training rows, their `labels`, and any `weights` of theirs.

    A row does not vote on a label that is `unknown` in it.
    """

    N_COLUMNS = 5

    index: Sparse
    labels: Sparse
    weights: Floats | None = None
    unknown: Sparse | None = None

    @classmethod
    def fit(cls, rows: TrainingRows) -> "Votes":
        split = rows.split
        unknown = None if split.unknown is None else sparse.csr_array(split.unknown, dtype="f")
        labels = sparse.csr_array(split.Y, dtype=np.float32)
        return cls(index_rows(rows.near), labels, split.weights, unknown)

    def describe(self, query: Query) -> list[Floats]:
        """Return five tables.

        They are the roots of the shares of the `FEW` and of the `MANY` neighbours that have the
        label, weighted by squared cosine; the cosine of the nearest that has it; that of the
        nearest of all; and the few's mean number of labels.
        """
        (rows, cosines), labels = nearest(self.index, query.near, MANY), query.candidates.labels
        weights = cosines**2 * (1 if self.weights is None else self.weights[rows].astype("f"))

        def vote(sets: Sparse) -> Floats:
            return _vote(rows, cosines, weights, *csr_parts(sets)[:2], labels, sets.shape[1])

        votes = vote(self.labels)
        if self.unknown is not None:
            votes[..., :2] /= (1 - vote(self.unknown)[..., :2]).clip(0.1)
        votes[..., :2] = np.sqrt(votes[..., :2])
        return [*np.moveaxis(votes, 2, 0)]

    def check(self, sizes: Sizes) -> None:
        require_shape("the voters' labels", self.labels, None, sizes.n_labels)
        check_index(self.index, sizes.n_near, self.labels.shape[0])
        if self.unknown is not None:
            require_shape("the voters' unknown labels", self.unknown, *self.labels.shape)
        if self.weights is not None:
            require_shape("the voters' weights", self.weights, self.labels.shape[0])
            require((self.weights > 0).all(), "a voter's weight is not above 0")


@kernel
def _vote(
    nearest: Ints,
    cosines: Floats,
    weights: Floats,
    indptr: Ints,
    indices: Ints,
    labels: Ints,
    n_labels: int,
) -> Floats:
    votes = filled((*labels.shape, 5), 0, np.float32)
    places = filled(n_labels + 1, -1, np.int32)  # the last entry answers for label -1
    for i in range(len(labels)):
        for place, label in enumerate(labels[i]):
            places[label] = place
        few, many, size = sum_of(weights[i, :FEW]) + 1e-9, sum_of(weights[i]) + 1e-9, 0.0
        for rank, voter in enumerate(nearest[i]):
            if voter < 0:
                break
            weight = weights[i, rank]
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

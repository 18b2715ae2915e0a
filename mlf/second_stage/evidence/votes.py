"""What a row's most similar prototypes of the training rows say of its candidate labels."""

from dataclasses import dataclass

import numpy as np

from mlf.core.arrays import Floats, Ints, Sparse
from mlf.core.stored import require, require_shape, stored
from mlf.second_stage.evidence.base import Evidence, Query, Sizes, TrainingRows
from mlf.solvers.allocation import filled
from mlf.solvers.columns import csr_parts
from mlf.solvers.lanes import kernel, sum_of
from mlf.solvers.nearest import EFFORT, check_index, index_rows, nearest
from mlf.solvers.prototypes import Prototypes, mean_labels
from mlf.system.kernels import takes

FEW, MANY = 5, 30  # neighbours


@stored("Votes")
@dataclass(frozen=True)
class Votes(Evidence):
    """An `index` of the prototypes, their shares of the `labels`, and any `weights` of theirs.

    A prototype does not vote on a label as far as that is `unknown` in it. Before format 5, each
    was one training row.
    """

    N_COLUMNS = 5

    index: Sparse
    labels: Sparse
    weights: Floats | None = None
    unknown: Sparse | None = None
    n_few: int = FEW
    n_many: int = MANY
    effort: int = EFFORT

    @classmethod
    def fit(cls, rows: TrainingRows) -> "Votes":
        split = rows.split
        found = Prototypes.of(rows.near, split.Y, split.members, split.weights)
        unknown = None if split.unknown is None else mean_labels(found.shares, split.unknown)
        return cls(index_rows(found.X), found.labels, found.weights, unknown)

    def describe(self, query: Query) -> list[Floats]:
        """Return five tables.

        They are the roots of the shares of the few and of the many neighbours that have the
        label, weighted by squared cosine; the highest cosine times share; that of the
        nearest of all; and the few's mean number of labels.
        """
        rows, cosines = nearest(self.index, query.near, self.n_many, self.effort)
        labels = query.candidates.labels
        weights = cosines**2 * (1 if self.weights is None else self.weights[rows].astype("f"))

        def vote(sets: Sparse) -> Floats:
            return _vote(
                rows, cosines, weights, *csr_parts(sets), labels, sets.shape[1], self.n_few
            )

        votes = vote(self.labels)
        if self.unknown is not None:
            votes[..., :2] /= (1 - vote(self.unknown)[..., :2]).clip(0.1)
        votes[..., :2] = np.sqrt(votes[..., :2])
        return [*np.moveaxis(votes, 2, 0)]

    def check(self, sizes: Sizes) -> None:
        require_shape("the voters' labels", self.labels, None, sizes.n_labels)
        require(0 < self.n_few <= self.n_many <= 1000, "a wrong number of voters")
        require(0 < self.effort < 2**31, "a wrong effort of the search")
        require((self.labels.data >= 0).all(), "a vote is below 0")
        check_index(self.index, sizes.n_near, self.labels.shape[0])
        if self.unknown is not None:
            require_shape("the voters' unknown labels", self.unknown, *self.labels.shape)
        if self.weights is not None:
            require_shape("the voters' weights", self.weights, self.labels.shape[0])
            require((self.weights > 0).all(), "a voter's weight is not above 0")


@takes("i4[][] f4[][] f4[][] i8[] i4[] f4[] i4[][] i8 i8")
@kernel
def _vote(
    nearest: Ints,
    cosines: Floats,
    weights: Floats,
    indptr: Ints,
    indices: Ints,
    shares: Floats,
    labels: Ints,
    n_labels: int,
    n_few: int,
) -> Floats:
    votes = filled((*labels.shape, 5), 0, np.float32)
    places = filled(n_labels + 1, -1, np.int32)  # the last entry answers for label -1
    for i in range(len(labels)):
        for place, label in enumerate(labels[i]):
            places[label] = place
        few, many, size = sum_of(weights[i, :n_few]) + 1e-9, sum_of(weights[i]) + 1e-9, 0.0
        for rank, voter in enumerate(nearest[i]):
            if voter < 0:
                break
            weight = weights[i, rank]
            among_few = weight / few if rank < n_few else 0.0
            for entry in range(indptr[voter], indptr[voter + 1]):
                place, share = places[indices[entry]], shares[entry]
                size += share * among_few
                if place >= 0:
                    votes[i, place, 0] += share * among_few
                    votes[i, place, 1] += share * weight / many
                    votes[i, place, 2] = max(votes[i, place, 2], share * cosines[i, rank])
        for place, label in enumerate(labels[i]):
            places[label] = -1
            votes[i, place, 3], votes[i, place, 4] = cosines[i, 0], size
    return votes

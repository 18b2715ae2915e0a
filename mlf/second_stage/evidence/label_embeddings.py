"""How near a row's embedding is to those of a label's texts, and to the mean of a label's rows.

Where labels are so many that most have few rows, this reaches those whose words a row lacks.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from mlf.core.arrays import MANY_LABELS, Floats, Ints, row_batches
from mlf.core.stored import require_indices, require_probabilities, require_shape, stored
from mlf.decode.candidates import Candidates
from mlf.encoders.pooling import unit
from mlf.features.sources import LEAST_SOURCES
from mlf.second_stage.evidence.base import Evidence, Query, Sizes, TrainingRows
from mlf.splits.split import Role, Split

N_SUGGESTED = 10  # labels of a row
MOST_JUDGED = 2000  # rows that tell how often a suggestion is right
LARGER_BATCHES = 8  # times the usual size, as a product of few rows with all labels is slow

Halves = NDArray[np.float16]


def are_many(n_labels: int) -> bool:
    return n_labels > MANY_LABELS


@stored("LabelEmbeddings")
@dataclass(frozen=True)
class LabelEmbeddings(Evidence):
    """Rows are compared less their `centre`, and label texts less theirs, all at length 1.

    Attributes
    ----------
    texts, text_places
        Vectors of the labels' texts, and each label's place among them. The first is 0, for none.
    means, mean_places
        The same for the means of the labels' rows.
    precisions
        How often the label of the nearest text is true, that of the second nearest, and so on.
    """

    N_COLUMNS = 6
    INPUT = "embeddings"

    centre: Floats
    texts: Halves
    text_places: Ints
    means: Halves
    mean_places: Ints
    precisions: Floats

    @classmethod
    def fit(cls, rows: TrainingRows) -> "LabelEmbeddings | None":
        n_labels, n_dimensions = rows.split.Y.shape[1], rows.X.shape[1]
        if not are_many(n_labels):
            return None
        real = rows.split.having(Role.EITHER)
        split, X = rows.split.take(real), rows.X[real]
        centre = np.zeros(n_dimensions, np.float32)
        firsts = np.unique(split.members, return_index=True)[1]
        if len(firsts) >= LEAST_SOURCES:
            centre = X[firsts].mean(axis=0)
        owners, described = np.zeros(0, int), X[:0]
        if told := rows.meanings.texts:
            owners, described = told.owners, told.X.embeddings - told.X.embeddings.mean(axis=0)
        texts = _sums(described, np.arange(len(owners)), owners, n_labels)
        means = _sums(X - centre, *_one_row_a_source(split), n_labels)
        blank = cls(centre, *texts, *means, np.zeros(min(N_SUGGESTED, n_labels), np.float32))
        judged = split.order()[:MOST_JUDGED]
        is_right = Candidates(blank._nearest(X[judged]), n_labels).gather(split.Y[judged])
        return replace(blank, precisions=is_right.sum(axis=0, dtype="f") / max(1, len(judged)))

    def suggest(self, X: Floats) -> tuple[Ints, Floats]:
        labels = self._nearest(X)
        return labels, self.precisions * (labels >= 0)

    def describe(self, query: Query) -> list[Floats]:
        """Return, for the texts and then for the means, three tables.

        They are the cosine, how far it is below the highest among the row's candidates, and
        whether the label has such a vector.
        """
        X, labels = unit(query.X - self.centre), query.candidates.labels
        columns: list[NDArray] = []
        for vectors, places in ((self.texts, self.text_places), (self.means, self.mean_places)):
            own = places[labels] * (labels >= 0)
            cosines = np.empty(own.shape, np.float32)
            for rows in row_batches(len(X), own.shape[1] * X.shape[1]):
                # Without BLAS, whose rounding would depend on the other rows of a batch.
                cosines[rows] = np.einsum("rpd,rd->rp", vectors[own[rows]].astype("f"), X[rows])
            below = cosines.max(axis=1, keepdims=True) - cosines
            columns += [cosines, below * (own > 0), own > 0]
        return columns

    def _nearest(self, X: Floats) -> Ints:
        """Return the labels whose texts are nearest, the nearest first; -1 for none."""
        labels = np.full((len(X), len(self.precisions)), -1, np.int32)
        described, vectors = self._described
        n_found = min(labels.shape[1], len(described))
        for rows in row_batches(len(X) if n_found else 0, len(described) // LARGER_BATCHES):
            best = Candidates.best((X[rows] - self.centre) @ vectors.T, n_found)
            labels[rows, :n_found] = described[best.labels]
        return labels

    @cached_property
    def _described(self) -> tuple[Ints, Floats]:
        """The labels that have a text, and their vectors."""
        labels = np.flatnonzero(self.text_places)
        return labels, self.texts[self.text_places[labels]].astype(np.float32)

    def check(self, sizes: Sizes) -> None:
        require_shape("the embeddings' centre", self.centre, sizes.n_dimensions or -1)
        for vectors, places in ((self.texts, self.text_places), (self.means, self.mean_places)):
            require_shape("the labels' embeddings", vectors, None, sizes.n_dimensions)
            require_indices("the embeddings' labels", places, len(vectors), sizes.n_labels)
        n_suggested = min(N_SUGGESTED, sizes.n_labels)
        require_probabilities("the suggestions' precisions", self.precisions, n_suggested)


def _one_row_a_source(split: Split) -> tuple[Ints, Ints]:
    """Return (row, label) pairs: one for each source of a label, if the label has enough."""
    rows, labels = split.Y.nonzero()
    firsts = np.unique(np.c_[labels, split.members[rows]], axis=0, return_index=True)[1]
    rows, labels = rows[firsts], labels[firsts]
    has_enough = np.bincount(labels)[labels] >= LEAST_SOURCES
    return rows[has_enough], labels[has_enough]


def _sums(X: Floats, rows: Ints, labels: Ints, n_labels: int) -> tuple[Halves, Ints]:
    """Return the sum of each label's rows at length 1, and each label's place among those."""
    present, numbers = np.unique(labels, return_inverse=True)
    entries = np.ones(len(rows), np.float32), (numbers + 1, rows)
    sums = sparse.csr_array(entries, shape=(len(present) + 1, len(X))) @ X
    places = np.zeros(n_labels, np.int32)
    places[present] = np.arange(len(present)) + 1
    return unit(sums).astype(np.float16), places

"""What a classifier answers for some rows."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from scipy import sparse

from mlf.core.arrays import Floats, Ints, Labels, LabelSets, Matrix


@dataclass
class Decisions:
    """Predicted label sets; from GFM their expected F; on request each label's score.

    A model that scores only some labels of each row gives sparse scores. Among out-of-fold
    predictions, `is_undecided` marks the rows that were never held out.
    """

    labels: LabelSets
    expected_f: Floats | None = None
    scores: Matrix | None = None
    is_undecided: Labels | None = None

    def __post_init__(self) -> None:
        self.labels = sparse.csr_array(self.labels, dtype=bool)

    def take(self, rows: Ints) -> "Decisions":
        parts = (getattr(self, field.name) for field in fields(self))
        return Decisions(*(None if part is None else part[rows] for part in parts))

    def placed(self, rows: Ints, n_rows: int) -> "Decisions":
        """Return `n_rows` rows, of which these `rows` have the decisions, and the others none."""
        cells = np.ones(len(rows), bool), (rows, np.arange(len(rows)))
        moves = sparse.csr_array(cells, shape=(n_rows, len(rows)))
        is_undecided = np.ones(n_rows, bool)
        is_undecided[rows] = False if self.is_undecided is None else self.is_undecided
        expected = None if self.expected_f is None else moves @ self.expected_f
        scores = None if self.scores is None else (moves @ self.scores).sorted_indices()
        return Decisions((moves @ self.labels).sorted_indices(), expected, scores, is_undecided)

    @classmethod
    def best(cls, scores: Matrix, k: int) -> "Decisions":
        """Give each row its `k` labels of highest score, best first; if sparse, of its entries."""
        if not sparse.issparse(scores):
            labels = np.argsort(-scores, axis=1, kind="stable")[:, :k]
            sizes = np.full(len(labels), labels.shape[1])
        else:
            sizes = np.diff(scores.indptr)
            rows = np.repeat(np.arange(len(sizes)), sizes)
            order = np.lexsort((scores.indices, -scores.data, rows))
            labels = scores.indices[order[np.arange(len(rows)) - scores.indptr[rows] < k]]
            sizes = np.minimum(sizes, k)
        parts = np.ones(labels.size, bool), labels.ravel(), np.r_[0, np.cumsum(sizes)]
        return cls(sparse.csr_array(parts, shape=scores.shape), None, scores)

    @classmethod
    def join(cls, parts: Sequence["Decisions"]) -> "Decisions":
        """Return the rows of all parts."""
        if len(parts) == 1:
            return parts[0]
        return cls(*(_stack([getattr(part, f.name) for part in parts]) for f in fields(cls)))


def _stack(parts: list[Any]) -> Any:
    if parts[0] is None:
        return None
    return sparse.vstack(parts, "csr") if sparse.issparse(parts[0]) else np.concatenate(parts)

"""How common a label is, and how often it goes with the row's other likely labels."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from mlf.core.arrays import Floats, Ints, Sparse
from mlf.core.stored import require, require_shape, stored
from mlf.second_stage.evidence.base import Evidence, Query, Sizes, TrainingRows
from mlf.solvers.allocation import filled
from mlf.solvers.columns import csr_parts
from mlf.solvers.lanes import kernel, sum_of
from mlf.system.kernels import takes

N_COMPANIONS = 10  # a pair is set beside so many of the row's likeliest labels


@stored("Cooccurrence")
@dataclass(frozen=True)
class Cooccurrence(Evidence):
    """`shares` holds each label's share of the rows, and `together[m, l]` is p(l | m)."""

    N_COLUMNS = 3

    shares: Floats
    together: Sparse

    @classmethod
    def fit(cls, rows: TrainingRows) -> "Cooccurrence":
        split, Y = rows.split, sparse.csr_array(rows.split.Y, dtype=np.float32)
        weighted = sparse.csr_array(Y.multiply(split.row_weights[:, None]), dtype=np.float32)
        together, counts = (weighted.T @ Y).tocsr(), weighted.sum(axis=0, dtype=np.float64)
        chances = np.repeat(counts, np.diff(together.indptr))
        if split.unknown is not None:  # only the rows in which l is known could have shown it
            chances -= (
                (weighted.T @ split.unknown).tocsr()[together.nonzero()] if together.nnz else 0
            )
        together.data /= chances.clip(0) + 1
        together.sort_indices()
        return cls((counts + 0.5) / split.n_judged.clip(1), together)

    def describe(self, query: Query) -> list[Floats]:
        labels = query.candidates.labels
        company = _company(labels, query.proba, *csr_parts(self.together))
        return [np.log(self.shares[labels]), *np.sqrt(company)]

    def check(self, sizes: Sizes) -> None:
        require_shape("the labels' shares", self.shares, sizes.n_labels)
        require_shape("the pairs of labels", self.together, sizes.n_labels, sizes.n_labels)
        require(self.shares.min() > 0 and self.together.min() >= 0, "a share is below 0")


@takes("i4[][] f4[][] i8[] i4[] f4[]")
@kernel
def _company(labels: Ints, proba: Floats, indptr: Ints, indices: Ints, data: Floats) -> Floats:
    """Return the mean and the highest p(l | m) p(m | x) over a row's other likely labels m."""
    out = filled((2, *labels.shape), 0, np.float32)
    for i in range(len(labels)):
        companions = labels[i, :N_COMPANIONS]
        total = sum_of(proba[i, :N_COMPANIONS]) + 0.1
        for k, other in enumerate(companions):
            if other < 0:
                break
            for place, label in enumerate(labels[i]):
                at, end = indptr[other], indptr[other + 1]
                while at < end:  # a binary search; NumPy's is slow to compile
                    middle = (at + end) // 2
                    at, end = (middle + 1, end) if indices[middle] < label else (at, middle)
                if place != k and at < indptr[other + 1] and indices[at] == label:
                    pull = proba[i, k] * data[at]
                    out[0, i, place] += pull / (total - proba[i, place] * (place < N_COMPANIONS))
                    out[1, i, place] = max(out[1, i, place], pull)
    return out

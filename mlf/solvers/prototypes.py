"""Replacing rows by the means of small groups of like rows, so that a model holds no row.

This is micro-aggregation. The rows of a prototype come from different sources.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from mlf.core.arrays import Floats, Ints, LabelSets, Matrix, Sparse
from mlf.solvers.allocation import filled, unfilled
from mlf.solvers.columns import csr_parts
from mlf.solvers.lanes import at, inline, kernel
from mlf.system.kernels import takes

N_ROWS = 5  # of a prototype
N_FOR_MEANS = 3  # of a group whose mean is never stored as it is
# A row finds its like among the next in the order of their labels: so many, or as many as hold so
# many entries.
LEAST_COMPARED, MOST_COMPARED, COMPARED_ENTRIES = 60, 500, 60_000
LABEL_WEIGHT = 1.0  # of the cosine of two rows' labels, beside that of their features


class Prototypes(NamedTuple):
    """The means of groups of rows, and the share of each group that has each label.

    `X` keeps only the features that two rows of a group hold. `shares` is prototypes by rows, and
    `weights` is each prototype's, if the rows have any. Too few sources give one blank prototype.
    """

    X: Sparse
    labels: Sparse
    shares: Sparse
    weights: Floats | None

    @classmethod
    def of(cls, X: Matrix, Y: LabelSets, sources: Ints, weights: Floats | None) -> "Prototypes":
        """`sources` has the same number for rows that repeat each other, or belong together."""
        X = sparse.csr_array(X)
        groups = _like_rows(X, Y, sources, _by_rarest_labels(Y), N_ROWS)
        means = _shared_means(groups, *csr_parts(X), X.shape[1])
        n_prototypes = max(1, len(groups))
        counts = np.ones(groups.shape, np.float32) if weights is None else weights[groups]
        places = np.repeat(np.arange(len(groups)), N_ROWS), groups.ravel()
        entries = (counts / counts.sum(axis=1, keepdims=True)).astype(np.float32).ravel()
        shares = sparse.csr_array((entries, places), (n_prototypes, X.shape[0]))
        own = None if weights is None or not len(groups) else counts.mean(axis=1)
        X = sparse.csr_array(means, shape=(n_prototypes, X.shape[1]))
        return cls(X, mean_labels(shares, Y), shares, own)


def mean_labels(shares: Sparse, Y: LabelSets) -> Sparse:
    labels = sparse.csr_array(shares @ Y, dtype=np.float32).sorted_indices()
    labels.data = labels.data.clip(max=1)
    return labels


def group_means(X: Floats, sources: Ints, seed: int) -> tuple[Floats, Floats]:
    """Return the means of groups of like rows, and each column's spread within the groups.

    No label takes part.
    """
    order = np.random.default_rng(seed).permutation(len(X))
    unlabelled = sparse.csr_array((len(X), 1), dtype=bool)
    groups = X[_like_rows(sparse.csr_array(X), unlabelled, sources, order, N_FOR_MEANS)]
    if not len(groups):
        return X.mean(axis=0, keepdims=True), X.std(axis=0)
    return groups.mean(axis=1), np.sqrt(groups.var(axis=1, ddof=1).mean(axis=0))


def _by_rarest_labels(Y: LabelSets) -> Ints:
    """Order the rows by their rarest label, then by the next, and then at random."""
    ranks = np.argsort(np.argsort(Y.sum(axis=0), kind="stable"))
    ranked = sparse.csr_array((Y.data, ranks[Y.indices], Y.indptr), Y.shape).sorted_indices()
    padded, sizes = np.r_[ranked.indices, -1, -1, -1], np.diff(Y.indptr)
    keys = [np.where(sizes > k, padded[Y.indptr[:-1] + k], -1) for k in (2, 1, 0)]
    return np.lexsort([np.random.default_rng(0).random(Y.shape[0]), *keys])


def _like_rows(X: Sparse, Y: LabelSets, sources: Ints, order: Ints, size: int) -> Ints:
    """Return groups by `size`. A row that finds too few others is left out."""
    n_compared = int(COMPARED_ENTRIES * X.shape[0] / max(X.nnz, 1))
    n_compared = min(max(n_compared, LEAST_COMPARED), MOST_COMPARED)
    rows = sources.astype(np.int32), order.astype(np.int32)
    return _group(
        *csr_parts(X),
        X.shape[1],
        *csr_parts(Y),
        Y.shape[1],
        *rows,
        size,
        n_compared,
        LABEL_WEIGHT,
    )


@inline
def _product(spread: Floats, indptr: Ints, indices: Ints, data: Floats, row: int) -> np.float32:
    total = np.float32(0)
    for k in range(indptr[row], indptr[row + 1]):
        total += at(spread, at(indices, k)) * at(data, k)
    return total


@inline
def _put(spread: Floats, indptr: Ints, indices: Ints, data: Floats, row: int, scale: float) -> None:
    for k in range(indptr[row], indptr[row + 1]):
        spread[indices[k]] = scale * data[k]


@takes("i8[] i4[] f4[] i8 i8[] i4[] f4[] i8 i4[] i4[] i8 i8 f8")
@kernel
def _group(
    indptr: Ints,
    indices: Ints,
    data: Floats,
    n_features: int,
    starts: Ints,
    labels: Ints,
    flags: Floats,
    n_labels: int,
    sources: Ints,
    order: Ints,
    size: int,
    n_compared: int,
    label_weight: float,
) -> Ints:
    """The first row left in `order` takes the likest of the next `n_compared`, and so on."""
    n_rows = len(order)
    scales, label_scales = unfilled(n_rows, np.float32), unfilled(n_rows, np.float32)
    for row in range(n_rows):
        squares = 1e-30
        for k in range(indptr[row], indptr[row + 1]):
            squares += np.float64(data[k]) ** 2
        scales[row] = 1 / np.sqrt(squares)
        label_scales[row] = 1 / np.sqrt(max(1, starts[row + 1] - starts[row]))
    groups, n_groups = unfilled((n_rows // size, size), np.int32), 0
    features, own_labels = filled(n_features, 0, np.float32), filled(n_labels, 0, np.float32)
    waiting, likeness = unfilled(n_compared, np.int32), unfilled(n_compared, np.float32)
    n_waiting = n_taken = 0
    while n_groups < len(groups):
        while n_waiting < n_compared and n_taken < n_rows:
            waiting[n_waiting] = order[n_taken]
            n_waiting, n_taken = n_waiting + 1, n_taken + 1
        if n_waiting < size:
            break
        first = waiting[0]
        _put(features, indptr, indices, data, first, scales[first])
        _put(own_labels, starts, labels, flags, first, label_weight * label_scales[first])
        for k in range(n_waiting):
            row = waiting[k]
            likeness[k] = scales[row] * _product(features, indptr, indices, data, row)
            likeness[k] += label_scales[row] * _product(own_labels, starts, labels, flags, row)
        _put(features, indptr, indices, data, first, 0.0)
        _put(own_labels, starts, labels, flags, first, 0.0)

        best, n_found = 0, 0
        while best >= 0 and n_found < size:
            groups[n_groups, n_found] = waiting[best]
            source, best, n_found = sources[waiting[best]], -1, n_found + 1
            for k in range(n_waiting):
                if sources[waiting[k]] == source:
                    likeness[k] = -9
                if likeness[k] > -9 and (best < 0 or likeness[k] > likeness[best]):
                    best = k
        n_used, n_left = size if n_found == size else 1, 0
        for k in range(n_waiting):
            is_used = False
            for place in range(n_used):
                is_used |= waiting[k] == groups[n_groups, place]
            waiting[n_left] = waiting[k]
            n_left += not is_used
        n_waiting = n_left
        n_groups += n_found == size
    return groups[:n_groups]


@takes("i4[][] i8[] i4[] f4[] i8")
@kernel
def _shared_means(
    groups: Ints, indptr: Ints, indices: Ints, data: Floats, n_features: int
) -> tuple[Floats, Ints, Ints]:
    """Return the parts of a `csr_array`, whose indices are in no order."""
    values, columns = unfilled(len(data), np.float32), unfilled(len(data), np.int32)
    ends, end = filled(max(1, len(groups)) + 1, 0, np.int32), 0
    sums, n_holders = filled(n_features, 0, np.float32), filled(n_features, 0, np.int32)
    for number in range(len(groups)):
        for row in groups[number]:
            for k in range(indptr[row], indptr[row + 1]):
                sums[indices[k]] += data[k]
                n_holders[indices[k]] += 1
        for row in groups[number]:
            for j in indices[indptr[row] : indptr[row + 1]]:
                if n_holders[j] > 1:
                    values[end], columns[end] = sums[j] / groups.shape[1], j
                    end += 1
                sums[j] = n_holders[j] = 0
        ends[number + 1] = end
    return values[:end], columns[:end], ends

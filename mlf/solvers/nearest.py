"""Finding the training rows that are most similar to a row, by cosine."""

import numpy as np
from scipy import sparse

from mlf.core.arrays import Floats, Ints, Matrix, Sparse, dense
from mlf.core.stored import require, require_shape
from mlf.solvers.columns import csr_parts
from mlf.solvers.lanes import kernel

MOST_ENTRIES = 4_000_000  # past this, the index keeps each row's largest values only
LEAST_KEPT = 24
EFFORT = 60_000  # entries of the index that one search visits, at most


def index_rows(X: Matrix) -> Sparse:
    """Return an inverted index: features by rows, with each row at unit length."""
    indptr, indices, data = csr_parts(X)
    n_kept = X.shape[1] if len(data) <= MOST_ENTRIES else MOST_ENTRIES // X.shape[0]
    data = _unit_rows(indptr, data, max(n_kept, LEAST_KEPT))
    index = sparse.csr_array((data, indices, indptr.astype(np.int32)), X.shape).T.tocsr()
    index.eliminate_zeros()
    return index


def nearest(index: Matrix, X: Matrix, k: int, effort: int | None = EFFORT) -> tuple[Ints, Floats]:
    """Return each row's `k` neighbours and their cosines.

    A search passes over the commonest features once it has spent its `effort`, and gives the
    nearest first, with -1 and 0 for none. Without a limit it takes all products, in no order, which
    suits dense rows; they must have unit length.
    """
    if effort is not None:
        return _nearest(*csr_parts(X), *csr_parts(index), index.shape[1], k, effort)
    cosines = dense((sparse.csr_array(X) if sparse.issparse(index) else X) @ index)
    rows = np.argpartition(cosines, -k, axis=1)[:, -k:]
    return rows, np.take_along_axis(cosines, rows, axis=1)


def check_index(index: Sparse, n_features: int, n_rows: int) -> None:
    require_shape("the indexed rows", index, n_features, n_rows)
    require((np.abs(index.data) <= 1.001).all(), "an indexed row is not of unit length")


@kernel
def highest(values: Floats, out: Ints) -> int:
    """Fill `out` with the places of the highest values, the highest first; return how many."""
    n = 0
    for j in range(len(values)):
        if n == len(out) and not values[j] > values[out[n - 1]]:
            continue
        n = min(n + 1, len(out))
        place = n - 1
        while place and values[out[place - 1]] < values[j]:
            out[place] = out[place - 1]
            place -= 1
        out[place] = j
    return n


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
    n_wanted: int,
    effort: int,
) -> tuple[Ints, Floats]:
    n_rows = len(indptr) - 1
    nearest = np.full((n_rows, n_wanted), -1, np.int32)
    cosines = np.zeros((n_rows, n_wanted), np.float32)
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

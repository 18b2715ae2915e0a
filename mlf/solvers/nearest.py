"""Finding the training rows that are most similar to a row, by cosine."""

import numpy as np
from scipy import sparse

from mlf.core.arrays import Floats, Ints, Matrix, Sparse, dense
from mlf.core.stored import require, require_shape
from mlf.solvers.allocation import filled, unfilled
from mlf.solvers.columns import csr_parts
from mlf.solvers.lanes import at, inline, kernel
from mlf.system.kernels import takes

MOST_ENTRIES = 4_000_000  # past this, the index keeps each row's largest values only
LEAST_KEPT = 24
EFFORT = 20_000  # entries of the index that one search visits, at most


def index_rows(X: Matrix) -> Sparse:
    """Return an inverted index: features by rows, with each row at unit length."""
    indptr, indices, data = csr_parts(X)
    least = np.zeros(X.shape[0], np.float32)
    if len(data) > MOST_ENTRIES:
        least = _least_kept(indptr, data, max(MOST_ENTRIES // X.shape[0], LEAST_KEPT))
    data = _unit_rows(indptr, data, least)
    # Two digits are plenty for a cosine, and the model file is smaller.
    data = ((data.view(np.uint32) + 0x8000) & 0xFFFF0000).view(np.float32)
    index = sparse.csr_array((data, indices, indptr.astype(np.int32)), X.shape).T.tocsr()
    index.eliminate_zeros()
    return index


def nearest(index: Matrix, X: Matrix, k: int, effort: int | None) -> tuple[Ints, Floats]:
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
def _least_kept(indptr: Ints, data: Floats, n_kept: int) -> Floats:
    least = filled(len(indptr) - 1, 0, np.float32)
    for i in range(len(least)):
        if indptr[i + 1] - indptr[i] > n_kept:
            least[i] = np.sort(np.abs(data[indptr[i] : indptr[i + 1]]))[-n_kept]
    return least


@inline
def _length(data: Floats, start: int, end: int) -> float:
    squares = 0.0
    for k in range(start, end):
        squares += np.float64(at(data, k)) * at(data, k)
    return np.sqrt(squares) + 1e-30


@takes("i8[] f4[] f4[]")
@kernel
def _unit_rows(indptr: Ints, data: Floats, least: Floats) -> Floats:
    out = unfilled(len(data), np.float32)
    for i in range(len(least)):
        length = _length(data, indptr[i], indptr[i + 1])
        for k in range(indptr[i], indptr[i + 1]):
            out[k] = data[k] / length if abs(data[k]) >= least[i] else 0
    return out


@inline
def _ascending(keys: Floats, n: int, places: Ints) -> int:
    """Sort the first `n` keys stably; return where in `places`, of twice that size, the order is.

    numba's own sorts take seconds to compile.
    """
    for k in range(n):
        places[k] = k
    source, width = 0, 1
    while width < n:
        for first in range(0, n, 2 * width):
            a, b, end = first, first + width, min(first + 2 * width, n)
            for k in range(first, end):
                if b < end and (
                    a == first + width
                    or at(keys, at(places, source + b)) < at(keys, at(places, source + a))
                ):
                    places[n - source + k], b = at(places, source + b), b + 1
                else:
                    places[n - source + k], a = at(places, source + a), a + 1
        source, width = n - source, 2 * width
    return source


@takes("i8[] i4[] f4[] i8[] i4[] f4[] i8 i8 i8")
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
    n_rows, longest = len(indptr) - 1, 0
    for i in range(n_rows):
        longest = max(longest, indptr[i + 1] - indptr[i])
    nearest = filled((n_rows, n_wanted), -1, np.int32)
    cosines = filled((n_rows, n_wanted), 0, np.float32)
    sums = filled(n_voters, 0, np.float32)
    met, found = unfilled(n_voters + 1, np.int32), unfilled(n_voters, np.float32)
    keys, places = unfilled(longest, np.float64), unfilled(2 * longest, np.int32)
    for i in range(n_rows):
        first, n = indptr[i], indptr[i + 1] - indptr[i]
        length, left, n_met = _length(data, first, first + n), effort, 0
        for k in range(n):
            feature = at(indices, first + k)
            cost = at(starts, feature + 1) - at(starts, feature)
            keys[k] = cost / (abs(at(data, first + k) / length) + 1e-30)
        order = _ascending(keys, n, places)
        for turn in range(order, order + n):
            k = first + at(places, turn)
            start, end = at(starts, at(indices, k)), at(starts, at(indices, k) + 1)
            left -= end - start
            if left < 0 and n_met:
                break
            weight = np.float32(at(data, k) / length)
            for entry in range(start, end):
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

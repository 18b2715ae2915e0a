"""The feature matrix as coordinate descent reads it, converted once and shared by all labels."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from mlf.core.arrays import Floats, Ints, Labels, Matrix
from mlf.errors import InputError
from mlf.solvers.allocation import filled, unfilled
from mlf.solvers.lanes import kernel

LARGEST_VALUE = 1e15  # sums of squares must fit in float32


class Columns(NamedTuple):
    """The non-empty columns of a matrix, longest first, which makes loop ends predictable.

    Column j is feature `features[j]`, and holds `values[starts[j]:starts[j + 1]]` in the same
    slice of `rows`. `places` maps a feature back to its column, or to -1. A column with no zeros
    has its mean, `centres[j]`, taken out: the intercept absorbs that exactly, and float32 would
    otherwise lose the variation of a feature such as a year.
    """

    starts: Ints
    rows: Ints
    values: Floats
    centres: Floats
    features: Ints
    places: Ints
    n_rows: int


def csr_parts(X: Matrix) -> tuple[Ints, Ints, Floats]:
    """Return the three arrays of `X` in one fixed form, so that each kernel compiles once."""
    X = X if isinstance(X, sparse.csr_array) else sparse.csr_array(X)
    return (
        np.require(X.indptr, np.int64, ["C", "W"]),
        np.require(X.indices, np.int32, ["C", "W"]),
        np.require(X.data, np.float32, ["C", "W"]),
    )


def to_columns(X: Matrix, rows: Ints | None = None) -> Columns:
    """Return the columns of `X`, or of the given rows of it."""
    rows = np.arange(X.shape[0]) if rows is None else rows
    columns = Columns._make((*_transpose(*csr_parts(X), rows, X.shape[1]), len(rows)))
    check_size(columns.values)
    return columns


def check_size(values: Floats) -> None:
    if len(values) and max(values.max(), -values.min()) > LARGEST_VALUE:
        raise InputError(f"a feature's values exceed {LARGEST_VALUE:g} in size; rescale it")


@kernel
def keep_rows(X: Columns, kept: Labels) -> Columns:
    """Return the same columns with only the `kept` rows."""
    numbers, starts = np.cumsum(kept) - 1, np.zeros_like(X.starts)
    rows, values = unfilled(len(X.rows) + 1, np.uint32), unfilled(len(X.rows) + 1, np.float32)
    end = 0
    for j in range(len(X.features)):
        for k in range(X.starts[j], X.starts[j + 1]):
            rows[end], values[end] = numbers[X.rows[k]], X.values[k]
            end += kept[X.rows[k]]
        starts[j + 1] = end
    return Columns(starts, rows[:end], values[:end], X.centres, X.features, X.places, kept.sum())


@kernel
def _transpose(
    indptr: Ints, indices: Ints, data: Floats, chosen: Ints, n_features: int
) -> tuple[Ints, Ints, Floats, Floats, Ints, Ints]:
    lengths = filled(n_features, 0, np.int64)
    for i in chosen:
        for k in range(indptr[i], indptr[i + 1]):
            lengths[indices[k]] += 1

    # A counting sort by length: `first[m]` is the next free place for a column of length m.
    first = filled(len(chosen) + 1, 0, np.int64)
    for length in lengths:
        first[length] += 1
    n_columns = 0
    for m in range(len(chosen), 0, -1):
        first[m], n_columns = n_columns, n_columns + first[m]
    features = unfilled(n_columns, np.int32)
    places = filled(n_features, -1, np.int32)
    for feature, length in enumerate(lengths):
        if length:
            places[feature] = first[length]
            features[first[length]] = feature
            first[length] += 1

    starts = filled(n_columns + 1, 0, np.int64)
    ends = unfilled(n_features, np.int64)
    for j in range(n_columns):
        ends[features[j]] = starts[j]
        starts[j + 1] = starts[j] + lengths[features[j]]
    rows = unfilled(starts[-1], np.uint32)
    values = unfilled(starts[-1], np.float32)
    for row, i in enumerate(chosen):
        for k in range(indptr[i], indptr[i + 1]):
            end = ends[indices[k]]
            rows[end], values[end] = row, data[k]
            ends[indices[k]] = end + 1

    centres = filled(n_columns, 0, np.float32)
    for j in range(n_columns):
        if starts[j + 1] - starts[j] == len(chosen):
            total = 0.0
            for k in range(starts[j], starts[j + 1]):
                total += values[k]
            centres[j] = total / len(chosen)
            for k in range(starts[j], starts[j + 1]):
                values[k] -= centres[j]
    return starts, rows, values, centres, features, places

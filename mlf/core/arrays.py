"""The array types that the layers pass to one another."""

from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import expit, logit

from mlf.errors import InputError

# Features, rows by columns: float32, and either a C-ordered array or a `csr_array` with sorted,
# unique indices. SciPy ships no type stubs.
Matrix: TypeAlias = Any
Sparse: TypeAlias = sparse.csr_array
LabelSets: TypeAlias = sparse.csr_array  # boolean, rows by labels: the labels of a data set
Labels: TypeAlias = NDArray[np.bool_]  # dense: a solver's block of them, or a batch of rows
Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]

BATCH_CELLS = 2**21
MANY_LABELS = 1500  # past these, nothing is made for every row and label
FARTHEST = 16.0  # of a logit from 0


def row_batches(n_rows: int, width: int) -> Iterator[slice]:
    """Yield slices of rows such that a batch, at `width` numbers a row, takes a few megabytes."""
    step = max(1, BATCH_CELLS // max(1, width))
    for start in range(0, n_rows, step):
        yield slice(start, min(start + step, n_rows))


def batch_of(X: Any, rows: slice) -> Any:
    """Return some rows of `X`; if they are all, `X` itself."""
    return X if rows == slice(0, X.shape[0]) else X[rows]


def dense(matrix: Any) -> Any:
    return matrix.toarray() if sparse.issparse(matrix) else matrix


def as_matrix(X: Any) -> Matrix:
    """Return `X` as the layers expect it, copying only what has to change."""
    if not sparse.issparse(X):
        return np.ascontiguousarray(X, dtype=np.float32)
    X = sparse.csr_array(X, dtype=np.float32)
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return X


def as_labels(y: Any) -> LabelSets:
    """Return a 0/1 matrix as sparse booleans. A vector is a single label."""
    Y = y if sparse.issparse(y) else np.asarray(y)
    if Y.ndim == 1:
        Y = Y.reshape(-1, 1)
    if Y.ndim != 2 or Y.shape[1] == 0:
        raise InputError(f"labels must be a 0/1 matrix of rows by labels, not of shape {Y.shape}")
    if sparse.issparse(Y):
        Y = sparse.csr_array(Y, copy=True)
        Y.sum_duplicates()
    values: Any = Y.data if sparse.issparse(Y) else Y
    for wrong in values[(values != 0) & (values != 1)][:1]:
        raise InputError(f"Unknown label type: labels must be 0 or 1, but one is {wrong}")
    return sparse.csr_array(Y == 1)


def log_odds(proba: Floats) -> Floats:
    return logit(np.clip(proba, expit(-FARTHEST), 1 - 1e-6)).astype(np.float32)


def keep_columns(X: Matrix, kept: Labels | None) -> Matrix:
    """Return `X`, as wide as before, with zeros outside the `kept` columns."""
    if kept is None:
        return X
    if not sparse.issparse(X):
        return X * kept
    X = X.copy()
    X.data[~kept[X.indices]] = 0
    X.eliminate_zeros()
    return X

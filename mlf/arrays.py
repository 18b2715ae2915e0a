"""The array types that the layers pass to one another."""

from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

# Features, rows by columns: float32, and either a C-ordered array or a `csr_array` with sorted,
# unique indices. SciPy ships no type stubs.
Matrix: TypeAlias = Any
Sparse: TypeAlias = sparse.csr_array
LabelSets: TypeAlias = sparse.csr_array  # boolean, rows by labels: the labels of a data set
Labels: TypeAlias = NDArray[np.bool_]  # dense: a solver's block of them, or a batch of rows
Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]

BATCH_CELLS = 2**21


def row_batches(n_rows: int, width: int) -> Iterator[slice]:
    """Yield slices of rows such that a batch, at `width` numbers a row, takes a few megabytes."""
    step = max(1, BATCH_CELLS // max(1, width))
    for start in range(0, n_rows, step):
        yield slice(start, min(start + step, n_rows))


def dense(matrix: Any) -> Any:
    return matrix.toarray() if sparse.issparse(matrix) else matrix

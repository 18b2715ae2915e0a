"""Features as the micro-F learners' kernels read them: sparse rows that end in a constant 1."""

from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from mlf.core.arrays import Floats, Ints, Matrix
from mlf.system.kernels import compiled


class Rows(NamedTuple):
    """CSR arrays over the columns that occur. Unsigned indices spare numba its wraparound test."""

    starts: Ints
    columns: Ints
    values: Floats
    features: Ints  # each column's place in X; the last, the constant, is one past X's width
    scale: float  # by which X has been multiplied

    @classmethod
    def of(cls, X: Matrix, *, unit_length: bool = False) -> Self:
        """With `unit_length`, scale X by one factor so that a typical row has length 1."""
        X = sparse.csr_array(X)
        scale = 1 / _typical_length(X) if unit_length else 1.0
        ones = sparse.csr_array(np.ones((X.shape[0], 1), dtype=np.float32))
        X = sparse.hstack([X * scale, ones], format="csr", dtype=np.float32)
        occurs = np.bincount(X.indices) > 0
        columns = (np.cumsum(occurs) - 1).astype(np.uint32)[X.indices]
        return cls(X.indptr.astype(np.uint64), columns, X.data, np.flatnonzero(occurs), scale)

    def widen(self, weights: Floats) -> Floats:
        """Return weights on these columns as weights on X's, followed by the intercept."""
        wide = np.zeros(self.features[-1] + 1, dtype=np.float32)
        wide[self.features] = weights
        wide[:-1] *= self.scale
        return wide


def _typical_length(X: Matrix) -> float:
    """Return the rows' root mean square length, with each dense column counted as the median one.

    Dense columns may come in any units, and the largest must not shrink the others to nothing.
    """
    squares = np.bincount(X.indices, np.square(X.data, dtype=np.float64)) / X.shape[0]
    dense = np.bincount(X.indices, X.data != 0) > 0.9 * X.shape[0]
    if dense.any():
        squares[dense] = np.median(squares[dense])
    return float(np.sqrt(squares.sum())) or 1.0


@compiled(fastmath=True)
def score_rows(rows: Rows, weights: Floats, out: Floats) -> None:
    """Set `out` to X w."""
    starts, columns, values = rows.starts, rows.columns, rows.values
    one, two = np.uint64(1), np.uint64(2)
    for i in range(len(out)):
        # Two scalar sums are faster than the gather instructions that a plain loop compiles to.
        at, end = starts[i], starts[i + 1]
        even = odd = 0.0
        while at + one < end:
            even += values[at] * weights[columns[at]]
            odd += values[at + one] * weights[columns[at + one]]
            at += two
        if at < end:
            even += values[at] * weights[columns[at]]
        out[i] = even + odd


@compiled(fastmath=True)
def sum_rows(rows: Rows, factors: Floats, out: Floats) -> None:
    """Set `out` to X' factors, skipping the rows whose factor is 0."""
    starts, columns, values = rows.starts, rows.columns, rows.values
    out[:] = 0.0
    for i in range(len(factors)):
        factor = factors[i]
        if factor != 0.0:
            for at in range(starts[i], starts[i + 1]):
                out[columns[at]] += factor * values[at]


@compiled(fastmath=True)
def dot(a: Floats, b: Floats) -> float:
    """Return a·b without BLAS, whose rounding depends on its number of threads."""
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@compiled(fastmath=True)
def add_multiple(out: Floats, factor: float, vector: Floats) -> None:
    """Add `factor` times `vector` to `out`."""
    for i in range(len(out)):
        out[i] += factor * vector[i]

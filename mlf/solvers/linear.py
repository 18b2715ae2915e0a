"""Sparse linear functions, their penalty, and their passage to and from blocks of lanes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from mlf.core.arrays import Floats, Ints, Matrix, Sparse
from mlf.core.stored import require_shape, stored
from mlf.solvers.allocation import filled, unfilled
from mlf.solvers.columns import Columns, csr_parts
from mlf.solvers.lanes import LANES, kernel, sparse_dot, store
from mlf.system.kernels import takes

FEW_ROWS = 4  # for these it is quicker to look up their features' weights than to lay out all


class Penalty(NamedTuple):
    """l1 |w|_1 + l2 |w|^2 / 2, added to a loss that is summed over rows."""

    l1: float
    l2: float

    @classmethod
    def elastic_net(cls, strength: float, l1_ratio: float, n_rows: float) -> "Penalty":
        """Return λ(α|w|_1 + (1 - α)|w|^2), which is stated for the mean loss of `n_rows`."""
        total = float(n_rows * strength)
        return cls(total * float(l1_ratio), 2 * total * (1 - float(l1_ratio)))

    def of(self, weights: Floats) -> float:
        """Return the penalty on `weights`."""
        size = np.abs(weights).sum(dtype=np.float64)
        return float(self.l1 * size + self.l2 / 2 * np.square(weights).sum(dtype=np.float64))


@stored("Linear")
@dataclass(frozen=True)
class Linear:
    """One linear function a row of `coef`, which is a float32 `csr_array`."""

    coef: Sparse
    intercept: Floats

    @classmethod
    def constant(cls, intercept: Floats, n_features: int) -> "Linear":
        return cls(sparse.csr_array((len(intercept), n_features), dtype=np.float32), intercept)

    @classmethod
    def stack(cls, parts: Sequence["Linear"]) -> "Linear":
        coef = sparse.vstack([part.coef for part in parts], format="csr")
        return cls(coef, np.concatenate([part.intercept for part in parts]))

    def take(self, rows: Ints | slice) -> "Linear":
        return Linear(self.coef[rows], self.intercept[rows])

    def with_rows(self, rows: Ints, *others: "Linear") -> "Linear":
        """Return a copy in which the functions of the `others` replace those in `rows`."""
        places = np.arange(len(self.intercept))
        places[rows] = len(places) + np.arange(len(rows))
        return Linear.stack([self, *others]).take(places)

    def __call__(self, X: Matrix) -> Floats:
        """Return the functions' values, rows of `X` by functions."""
        if X.shape[1] != self.coef.shape[1] or len(self.intercept) != self.coef.shape[0]:
            raise ValueError(f"weights of shape {self.coef.shape} do not fit {X.shape[1]} features")
        if sparse.issparse(X) and X.shape[0] <= FEW_ROWS and X.nnz < X.shape[1] / 4:
            values = _multiply_few(*csr_parts(X), *self._by_feature, len(self.intercept))
        else:
            values = _multiply(*csr_parts(X), *csr_parts(self.coef), X.shape[1])
        values += self.intercept.astype(np.float32)
        # Products of huge values overflow; callers take differences, so keep them finite.
        return np.clip(np.nan_to_num(values, copy=False), -1e30, 1e30, out=values)

    @cached_property
    def _by_feature(self) -> tuple[Ints, Ints, Floats]:
        return csr_parts(self.coef.T)

    def check(self, n_features: int, n_functions: int | None) -> None:
        require_shape("weights", self.coef, n_functions, n_features)
        require_shape("intercepts", self.intercept, self.coef.shape[0])


def to_block(linear: Linear, functions: Ints, columns: Columns) -> tuple[Floats, Floats]:
    """Return the weights (columns by lanes) and intercepts of up to `LANES` functions."""
    weights = _scatter(*csr_parts(linear.coef), functions, columns.places, len(columns.features))
    intercept = np.zeros(LANES, np.float32)
    shift = _centre_shift(weights, columns)
    intercept[: len(functions)] = linear.intercept[functions] + shift[: len(functions)]
    return weights, intercept


def from_block(weights: Floats, intercept: Floats, n_functions: int, columns: Columns) -> Linear:
    """Return the functions in the first lanes of a block."""
    shape = (n_functions, len(columns.places))
    coef = sparse.csr_array(_gather(weights, n_functions, columns.places), shape=shape)
    return Linear(coef, (intercept - _centre_shift(weights, columns))[:n_functions])


@kernel
def _centre_shift(weights: Floats, columns: Columns) -> Floats:
    shift = filled(LANES, 0, np.float64)
    for j, centre in enumerate(columns.centres):
        if centre != 0:
            for lane in range(LANES):
                shift[lane] += np.float64(centre) * weights[j, lane]
    return shift


@kernel
def _scatter(
    indptr: Ints, indices: Ints, data: Floats, functions: Ints, places: Ints, n_columns: int
) -> Floats:
    weights = filled((n_columns, LANES), 0, np.float32)
    for lane, function in enumerate(functions):
        for k in range(indptr[function], indptr[function + 1]):
            if places[indices[k]] >= 0:
                weights[places[indices[k]], lane] = data[k]
    return weights


@kernel
def _gather(weights: Floats, n_functions: int, places: Ints) -> tuple[Floats, Ints, Ints]:
    counts = filled(LANES, 0, np.int32)
    used = filled(len(weights) + 1, 0, np.bool_)  # the last entry answers for place -1
    for j in range(len(weights)):
        found = False
        for lane in range(LANES):
            counts[lane] += weights[j, lane] != 0
            found |= weights[j, lane] != 0
        used[j] = found
    indptr = filled(n_functions + 1, 0, np.int32)
    for lane in range(n_functions):
        indptr[lane + 1] = indptr[lane] + counts[lane]
        counts[lane] = indptr[lane]
    data = unfilled(indptr[-1], np.float32)
    indices = unfilled(indptr[-1], np.int32)
    for feature, j in enumerate(places):
        if used[j]:
            for lane in range(n_functions):
                if weights[j, lane] != 0:
                    data[counts[lane]], indices[counts[lane]] = weights[j, lane], feature
                    counts[lane] += 1
    return data, indices, indptr


@kernel
def _multiply_few(
    indptr: Ints,
    indices: Ints,
    data: Floats,
    starts: Ints,
    functions: Ints,
    weights: Floats,
    n_functions: int,
) -> Floats:
    """Make the sums of `_multiply` in the same order, so that no row depends on its batch."""
    n_blocks, entries = -(-n_functions // LANES), unfilled(len(indices), np.int32)
    blocks = filled((n_blocks, len(indices), LANES), 0, np.float32)
    for entry, feature in enumerate(indices):
        entries[entry] = entry
        for k in range(starts[feature], starts[feature + 1]):
            blocks[functions[k] // LANES, entry, functions[k] % LANES] = weights[k]
    out, sums = unfilled((len(indptr) - 1, n_functions), np.float32), unfilled(LANES, np.float32)
    for i in range(len(out)):
        for block in range(n_blocks):
            store(sums, 0, sparse_dot(entries, data, indptr[i], indptr[i + 1], blocks[block], 1))
            for lane in range(min(LANES, n_functions - block * LANES)):
                out[i, block * LANES + lane] = sums[lane]
    return out


@takes("i8[] i4[] f4[] i8[] i4[] f4[] i8")
@kernel
def _multiply(
    indptr: Ints,
    indices: Ints,
    data: Floats,
    coef_indptr: Ints,
    coef_indices: Ints,
    coef_data: Floats,
    n_features: int,
) -> Floats:
    n_rows, n_functions = len(indptr) - 1, len(coef_indptr) - 1
    out = filled((n_rows, n_functions), 0, np.float32)
    block = filled((n_features, LANES), 0, np.float32)
    sums = unfilled(LANES, np.float32)
    varying, n_varying = unfilled(n_functions, np.int64), 0
    for function in range(n_functions):
        varying[n_varying] = function
        n_varying += coef_indptr[function + 1] > coef_indptr[function]
    for first in range(0, n_varying, LANES):
        functions = varying[first : min(first + LANES, n_varying)]
        for lane, function in enumerate(functions):
            for k in range(coef_indptr[function], coef_indptr[function + 1]):
                block[coef_indices[k], lane] = coef_data[k]
        for i in range(n_rows):
            store(sums, 0, sparse_dot(indices, data, indptr[i], indptr[i + 1], block, 1))
            for lane, function in enumerate(functions):
                out[i, function] = sums[lane]
        for lane, function in enumerate(functions):
            for k in range(coef_indptr[function], coef_indptr[function + 1]):
                block[coef_indices[k], lane] = 0
    return out

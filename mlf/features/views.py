"""Other forms of the features, which `auto` offers to its models. None of them sees a label."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property

import numpy as np
from scipy import sparse

from mlf.core.arrays import Floats, Ints, Labels, Matrix, as_matrix, row_batches
from mlf.core.stored import require, require_indices, require_shape, stored
from mlf.features.tfidf import inverse_frequencies
from mlf.solvers.allocation import filled, unfilled
from mlf.solvers.columns import csr_parts
from mlf.solvers.lanes import LANES, inline, kernel, load, magnitude, spread, store

MOST_LANDMARKS, LEAST_LANDMARKS = 1500, 200
MOST_CELLS = 12_000_000  # rows times landmarks
SCATTER = 0.5  # of a landmark from its group's mean, in deviations within the groups
KERNEL_RATE = 2.0  # at the mean distance between rows, the kernel is exp(-KERNEL_RATE)
FARTHEST = 1e6  # in standard deviations; keeps sums of huge values finite


class Kind(IntEnum):
    """The block that a column belongs to."""

    WORDS = 0
    PAIRS = 1
    NUMBERS = 2  # dense
    CATEGORIES = 3  # and other sparse columns, as given
    CHARACTERS = 4


def column_kinds(X: Matrix, blocks: Mapping[str, Ints] | None) -> Ints:
    """Return each column's `Kind`. Without `blocks`, the share of zeros tells one for all.

    A block of another name is numbers or categories, by its own share of zeros.
    """
    kinds = np.full(X.shape[1], _kind_of_values(X), np.int8)
    for name, columns in (blocks or {}).items():
        is_named = name.upper() in Kind.__members__
        kinds[columns] = Kind[name.upper()] if is_named else _kind_of_values(X[:, columns])
    return kinds


def _kind_of_values(X: Matrix) -> Kind:
    filled = X.count_nonzero() if sparse.issparse(X) else np.count_nonzero(X)
    return Kind.NUMBERS if filled > X.shape[0] * X.shape[1] / 2 else Kind.CATEGORIES


@stored("Rescaled")
@dataclass(frozen=True)
class Rescaled:
    """Each column times its weight. Then a row's group g gets the length `lengths[g]`, unless 0.

    With `damped`, values above 1 in those groups first become 1 + their logarithm. With `binary`,
    every value first becomes 1 or 0. Columns past the `weights` are left out.
    """

    weights: Floats
    groups: Ints
    lengths: Floats
    damped: bool = False
    binary: bool = False

    def __call__(self, X: Matrix) -> Matrix:
        weights, groups, lengths = self._tables
        parts = _rescale(*csr_parts(X), weights, groups, lengths, self.damped, self.binary)
        return sparse.csr_array(parts, shape=(X.shape[0], len(weights)))

    @cached_property
    def _tables(self) -> tuple[Floats, Ints, Floats]:
        return self.weights.astype(float), self.groups.astype(np.int8), self.lengths.astype(float)

    def check(self, n_features: int) -> int:
        """Return the view's number of features."""
        require_shape("lengths", self.lengths, None)
        require(len(self.lengths) < 128, "too many groups of columns")
        require_shape("column weights", self.weights, min(n_features, len(self.groups)))
        require_indices("groups", self.groups, len(self.lengths), len(self.weights))
        return len(self.weights)


def linear_views(X: Matrix, kinds: Ints) -> dict[str, Rescaled]:
    """Return the rescalings that differ on these data, by name, the likeliest to win first."""
    X, dense = sparse.csr_array(X), kinds == Kind.NUMBERS
    weights = np.ones(len(kinds))
    weights[dense] = 1 / _spread(X[:, dense].toarray())
    if dense.sum() > len(kinds) / 2:
        return {"standardised": Rescaled(weights, kinds, np.zeros(len(Kind)))}
    weights[dense] *= 0.5 / np.sqrt(max(dense.sum(), 1))  # together, half the length of a text

    others = X[:, kinds == Kind.CATEGORIES]
    counts = bool((others.data == others.data.round()).all())
    idf = inverse_frequencies(X)
    # Text has its idf already, and so, as a rule, have sparse values that are not counts.
    powers = _by_kind(WORDS=0.7, CATEGORIES=1 if counts else 0.5)[kinds]
    with_pairs = _by_kind(WORDS=1, PAIRS=0.7, CATEGORIES=1, CHARACTERS=1)
    views = {
        "tf-idf": Rescaled(weights * idf**powers, kinds, with_pairs, counts),
        "unit length": Rescaled(
            weights * (kinds != Kind.PAIRS), kinds, _by_kind(WORDS=1, CATEGORIES=1, CHARACTERS=1)
        ),
    }
    if (kinds == Kind.CHARACTERS).any():
        own = weights * (kinds == Kind.CHARACTERS)
        views["characters"] = Rescaled(own, kinds, _by_kind(CHARACTERS=1))
    if (kinds == Kind.WORDS).any():  # a telling word counts the same in a text of any length
        own = _by_kind(WORDS=1, PAIRS=1)[kinds]
        views["presence"] = Rescaled(own, kinds, _by_kind(), binary=True)
    lengths = np.sqrt(others.astype(float).power(2).sum(axis=1))
    if not (kinds == Kind.WORDS).any() and lengths.std() > 0.05 * lengths.mean():
        views["as given"] = Rescaled(
            weights * np.where(dense, lengths.mean(), 1), kinds, _by_kind()
        )
    return views


def plain_view(X: Matrix, kinds: Ints) -> Rescaled:
    """Return the one view for a model that tries no other. Text keeps the idf that it has.

    Terms of a single row are left out: they teach little, and are most of a large vocabulary.
    """
    view = next(iter(linear_views(X, kinds).values()))
    is_text = np.isin(kinds, (Kind.WORDS, Kind.PAIRS, Kind.CHARACTERS))
    held = np.bincount(sparse.csr_array(X).indices, minlength=len(kinds))
    return replace(view, weights=np.where(is_text, held > 1, view.weights))


def _by_kind(**values: float) -> Floats:
    return np.array([values.get(kind.name, 0.0) for kind in Kind])


def _spread(block: Floats) -> Floats:
    deviations = block.std(axis=0, dtype=np.float64)
    return np.where(deviations > 1e-6 * np.abs(block).max(axis=0, initial=1e-20), deviations, 1.0)


@stored("Standardised")
@dataclass(frozen=True)
class Standardised:
    """Some of the columns, dense, each less its centre and times its weight."""

    columns: Ints
    centres: Floats
    weights: Floats

    @classmethod
    def fit(cls, X: Matrix, chosen: Labels) -> "Standardised":
        """Standardise the chosen columns, except those that hold only 0 and 1."""
        block = sparse.csr_array(X)[:, chosen].toarray()
        weights = np.where(((block == 0) | (block == 1)).all(axis=0), 1, 1 / _spread(block))
        return cls(np.flatnonzero(chosen), block.mean(axis=0, dtype=np.float64), weights)

    @classmethod
    def unchanged(cls, chosen: Labels) -> "Standardised":
        return cls(np.flatnonzero(chosen), np.zeros(chosen.sum(), "f"), np.ones(chosen.sum(), "f"))

    def __call__(self, X: Matrix) -> Matrix:
        block = X[:, self.columns].toarray() if sparse.issparse(X) else X[:, self.columns]
        return as_matrix(((block - self.centres) * self.weights).clip(-FARTHEST, FARTHEST))

    def check(self, n_features: int) -> int:
        require_indices("columns", self.columns, n_features, None)
        require_shape("centres", self.centres, len(self.columns))
        require_shape("column weights", self.weights, len(self.columns))
        return len(self.columns)


@stored("KernelMap")
@dataclass(frozen=True)
class KernelMap:
    """Nyström's features for the kernel exp(-rate |x - x'|_1)."""

    columns: Standardised
    landmarks: Floats
    rate: float
    projection: Floats

    @classmethod
    def around(
        cls, means: Floats, spread: Floats, columns: Standardised, n_rows: int, seed: int
    ) -> "KernelMap":
        """No landmark is a row. Each is drawn around one of the `means` of groups of rows."""
        n_landmarks = min(n_rows, np.clip(MOST_CELLS // n_rows, LEAST_LANDMARKS, MOST_LANDMARKS))
        rng = np.random.default_rng(seed)
        centres = means[np.resize(rng.permutation(len(means)), n_landmarks)]
        landmarks = as_matrix(centres + SCATTER * spread * rng.standard_normal(centres.shape))
        distances = _distances(landmarks, landmarks).astype(np.float64)
        rate = KERNEL_RATE / (float(distances.mean()) or 1.0)
        values, vectors = np.linalg.eigh(np.exp(-rate * distances))
        kept = values > 1e-6 * values[-1]
        projection = vectors[:, kept] / np.sqrt(values[kept])
        return cls(columns, landmarks, rate, np.ascontiguousarray(projection, np.float32))

    @cached_property
    def remembered(self) -> dict[bytes, Floats]:
        """The features of rows, by their columns. Training fills it, as its folds share rows."""
        return {}

    def remember(self, X: Matrix) -> None:
        self.remembered.update(zip(map(np.ndarray.tobytes, self.columns(X)), self(X), strict=True))

    def __call__(self, X: Matrix) -> Matrix:
        if self.remembered and X.shape[0]:
            with suppress(KeyError):
                return np.array([self.remembered[row.tobytes()] for row in self.columns(X)])
        out = np.empty((X.shape[0], self.projection.shape[1]), np.float32)
        for rows in row_batches(X.shape[0], len(self.landmarks)):
            block = self.columns(X[rows])
            distances = _distances(block, as_matrix(self.landmarks).reshape(-1, block.shape[1]))
            # In float64, so that how BLAS divides a batch does not show in the result.
            out[rows] = (
                np.exp(np.maximum(-self.rate * distances, -40), dtype=float) @ self.projection
            )
        return out

    def check(self, n_features: int) -> int:
        require_shape("landmarks", self.landmarks, None, self.columns.check(n_features))
        require_shape("the projection", self.projection, len(self.landmarks), None)
        require(self.rate > 0, "the kernel's rate is not above 0")
        return self.projection.shape[1]


@kernel
def _distances(A: Floats, B: Floats) -> Floats:
    """Return the L1 distance from each row of A to each row of B, whose rows take the lanes."""
    out = unfilled((len(A), len(B)), np.float32)
    block, sums = filled((B.shape[1], LANES), 0, np.float32), unfilled(LANES, np.float32)
    for first in range(0, len(B), LANES):
        n_lanes = min(LANES, len(B) - first)
        for lane in range(n_lanes):
            for j in range(B.shape[1]):
                block[j, lane] = B[first + lane, j]
        for i in range(len(A)):
            total = spread(0.0)
            for j in range(B.shape[1]):
                total += magnitude(load(block, j) - A[i, j])
            store(sums, 0, total)
            for lane in range(n_lanes):
                out[i, first + lane] = sums[lane]
    return out


@kernel
def _rescale(
    indptr: Ints,
    indices: Ints,
    data: Floats,
    weights: Floats,
    groups: Ints,
    lengths: Floats,
    damped: bool,
    binary: bool,
) -> tuple[Floats, Ints, Ints]:
    # Indices are unsigned, which spares numba a test for negative ones at each access.
    out = unfilled(len(data), np.float32)
    columns = unfilled(len(data), np.int32)
    ends = unfilled(len(indptr), np.int32)
    factors = unfilled(len(lengths), np.float64)
    end = 0
    for i in range(len(indptr) - 1):
        ends[i] = end
        entries = range(np.uint64(indptr[i]), np.uint64(indptr[i + 1]))
        for group in range(len(lengths)):
            factors[group] = 0
        # A group's columns mostly come together, so its sum of squares can stay in a register.
        last, squares = 0, 0.0
        for k in entries:
            j = np.uint32(indices[k])
            if j < len(weights) and weights[j] != 0:
                if groups[j] != last:
                    factors[last] = squares
                    last = groups[j]
                    squares = factors[last]
                value = _value(data[k], damped and lengths[last] > 0, binary) * weights[j]
                squares += value * value
        factors[last] = squares
        for group in range(len(lengths)):
            is_scaled = lengths[group] > 0 and factors[group] > 0
            factors[group] = lengths[group] / np.sqrt(factors[group]) if is_scaled else 1.0
        for k in entries:
            j = np.uint32(indices[k])
            if j < len(weights) and weights[j] != 0:
                own = np.uint8(groups[j])
                value = _value(data[k], damped and lengths[own] > 0, binary) * weights[j]
                scaled = np.float32(min(max(value * factors[own], -1e30), 1e30))
                if scaled != 0:
                    out[np.uint64(end)] = scaled
                    columns[np.uint64(end)] = j
                    end += 1
    ends[-1] = end
    return out[:end], columns[:end], ends


@inline
def _value(given: float, damped: bool, binary: bool) -> float:
    value = np.float64(given != 0) if binary else np.float64(given)
    return 1 + np.log(value) if value > 1 and damped else value

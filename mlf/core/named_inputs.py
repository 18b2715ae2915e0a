"""What a model with an encoder is given of its rows: each input in its own type."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from mlf.core.arrays import Floats, Ints, Labels, Matrix, as_matrix, keep_columns

TokenSequences: TypeAlias = NDArray[np.object_]  # for each text, an array of token numbers
Tokenized: TypeAlias = TokenSequences | Sequence[Ints]


@dataclass(frozen=True)
class NamedInputs:
    """Rows as a `matrix` of features, as `tokens` and, once those are read, as `embeddings`.

    Rows are counted and taken as of a matrix, so folds and batches need not know which they hold.
    """

    matrix: Matrix
    tokens: TokenSequences
    embeddings: Floats | None = None

    @property
    def shape(self) -> tuple[int, int]:
        return self.matrix.shape

    def __getitem__(self, rows: Any) -> "NamedInputs":
        embeddings = None if self.embeddings is None else self.embeddings[rows]
        return NamedInputs(self.matrix[rows], self.tokens[rows], embeddings)


Features: TypeAlias = Any  # a `Matrix`, or `NamedInputs` for a model with an encoder


def named(X: Features, name: str) -> Any:
    """Return the input of this name, or "all" of them. A bare matrix is its own only input."""
    return getattr(X, name) if isinstance(X, NamedInputs) and name != "all" else X


def has_input(X: Features, name: str) -> bool:
    return name == "matrix" or getattr(X, name, None) is not None


def matrix_of(X: Features) -> Matrix:
    return named(X, "matrix")


def map_matrix(function: Callable[[Matrix], Matrix], X: Features) -> Features:
    """Return the same inputs, with `function` of the matrix in its place."""
    return replace(X, matrix=function(X.matrix)) if isinstance(X, NamedInputs) else function(X)


def with_columns(X: Features, kept: Labels | None) -> Features:
    """Return the same inputs, with zeros outside the `kept` columns of the matrix."""
    return map_matrix(lambda matrix: keep_columns(matrix, kept), X)


def stack_rows(parts: Sequence[Features]) -> Features:
    """Return the rows of all parts, which have no embeddings yet."""
    matrices = [matrix_of(part) for part in parts]
    is_sparse = sparse.issparse(matrices[0])
    matrix = as_matrix(sparse.vstack(matrices, "csr") if is_sparse else np.vstack(matrices))
    if not isinstance(parts[0], NamedInputs):
        return matrix
    return NamedInputs(matrix, np.concatenate([part.tokens for part in parts]))


def blank_row(like: Features) -> Features:
    """Return one row without any feature or text, in the form of `like`."""
    blank = np.zeros((1, like.shape[1]), np.float32)
    matrix = sparse.csr_array(blank) if sparse.issparse(matrix_of(like)) else blank
    return NamedInputs(matrix, as_sequences([[]])) if isinstance(like, NamedInputs) else matrix


def as_sequences(texts: Sequence[Sequence[int] | Ints]) -> TokenSequences:
    """Return lists of token numbers as arrays. A text without any token gets token 0."""
    sequences = np.empty(len(texts), object)
    for row, tokens in enumerate(texts):
        sequences[row] = np.array(tokens if len(tokens) else [0], np.int64)
    return sequences

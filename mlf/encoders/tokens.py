"""Texts as token numbers in the rows of a matrix, so that folds can take them like any feature."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from mlf.core.arrays import Ints, Matrix
from mlf.errors import InputError

Texts = Sequence[Ints]  # each text's tokens

NEEDS_TEXT = "an encoder reads texts; in Python, give them to a Tagger that holds this classifier"


def pack(texts: Sequence[Sequence[int]], width: int) -> Matrix:
    """Return a matrix whose column k holds 1 plus the number of each text's token k."""
    lengths = np.array([*map(len, texts)], np.int32)
    ends = np.r_[0, np.cumsum(lengths)].astype(np.int32)
    values = np.fromiter((token for text in texts for token in text), np.float32, ends[-1])
    places = np.arange(ends[-1], dtype=np.int32) - np.repeat(ends[:-1], lengths)
    return sparse.csr_array((values + 1, places, ends), shape=(len(texts), width))


def unpack(X: Matrix, n_tokens: int) -> Texts:
    """Undo `pack`, for a vocabulary of `n_tokens`. A text without any token gets token 0."""
    X = sparse.csr_array(X).sorted_indices()
    if ((X.data < 1) | (X.data > n_tokens) | (X.data != X.data.round())).any():
        raise InputError(NEEDS_TEXT)
    texts = np.split(X.data.astype(np.int64) - 1, X.indptr[1:-1])[: X.shape[0]]
    return [text if len(text) else np.zeros(1, np.int64) for text in texts]

"""Weighting counts by how rare their terms are."""

import numpy as np

from mlf.core.arrays import Floats, Matrix


def inverse_frequencies(counts: Matrix) -> Floats:
    """Return each column's smoothed idf."""
    held = np.bincount(counts.indices, minlength=counts.shape[1])
    return 1 + np.log((1 + counts.shape[0]) / (1 + held))


def tfidf(counts: Matrix, idf: Floats | None) -> Matrix:
    """Make `counts` (1 + log count) × idf, each row at unit length, unless there is no `idf`."""
    if idf is not None:
        counts.data = (1 + np.log(counts.data)) * idf[counts.indices]
        sizes = np.diff(counts.indptr)
        starts, sizes = counts.indptr[:-1][sizes > 0], sizes[sizes > 0]
        counts.data /= np.repeat(np.sqrt(np.add.reduceat(counts.data**2, starts)), sizes)
    return counts

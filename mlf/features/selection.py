"""Choosing and weighting features by what they tell of the labels."""

from itertools import pairwise

import numpy as np
from scipy import sparse
from scipy.special import rel_entr, xlogy

from mlf.core.arrays import Floats, Labels, LabelSets, Matrix, Sparse, row_batches

PRIOR_ROWS = 10  # a feature's rows are joined by so many average ones
PAIRS_AT_ONCE = 2**21


def information_gain(X: Matrix, Y: LabelSets) -> Floats:
    """Return, summed over labels, the mutual information of each with a column's being non-zero."""
    held = sparse.csr_array(sparse.csr_array(X != 0, dtype=np.float64).T)
    labels = sparse.csr_array(Y, dtype=np.float64)
    n, n_label, n_held = Y.shape[0], Y.sum(axis=0), np.diff(held.indptr)[:, None]
    gains = np.empty(X.shape[1])
    for columns in row_batches(X.shape[1], Y.shape[1]):
        both, word = (held[columns] @ labels).toarray(), n_held[columns]
        joint = _sum_x_log_x(both, word - both, n_label - both, n - word - n_label + both)
        margins = _sum_x_log_x(word, n - word) + _sum_x_log_x(n_label, n - n_label)
        gains[columns] = (joint - margins + xlogy(n, n)).sum(axis=1) / n
    return gains


def _sum_x_log_x(*tallies: np.ndarray) -> Floats:
    return np.sum([xlogy(tally, tally) for tally in tallies], axis=0)


def divergences(X: Matrix, Y: LabelSets) -> Floats:
    """Return, summed over labels, KL(p(label | the column is non-zero) || p(label)).

    Unlike the information gain, it does not grow with how common a feature is.
    """
    X = sparse.csr_array(X)
    held = sparse.csr_array(((X.data != 0).astype(np.float32), X.indices, X.indptr), X.shape)
    labelled = sparse.csr_array(Y.T, dtype=np.float32)
    n_held = np.bincount(X.indices, held.data, X.shape[1]).astype(np.intp)
    priors = (Y.sum(axis=0) + 0.01) / (Y.shape[0] + 0.02)

    def divergence(n_both: Floats | int, n_rows: np.ndarray, prior: Floats) -> Floats:
        share = (n_both + PRIOR_ROWS * prior) / (n_rows + PRIOR_ROWS)
        return rel_entr(share, prior) + rel_entr(1 - share, 1 - prior)

    # First as if no row of a column had any label, which depends on their number alone.
    counts, which = np.unique(n_held, return_inverse=True)
    distinct, n_labels = np.unique(priors, return_counts=True)
    sums = (divergence(0, counts[:, None], distinct) @ n_labels)[which]
    for labels in label_batches(X, Y):
        both = (labelled[labels] @ held).tocoo()
        own = n_held[both.col], priors[labels][both.row]
        sums += np.bincount(both.col, divergence(both.data, *own) - divergence(0, *own), len(sums))
    return sums.clip(0)


def label_batches(X: Sparse, Y: LabelSets) -> list[slice]:
    """Return runs of labels, so short that little memory holds all their pairs with features."""
    n_pairs = np.diff(X.indptr).astype(np.int64) @ Y
    firsts = np.unique(np.cumsum(n_pairs) // PAIRS_AT_ONCE, return_index=True)[1]
    return [slice(*ends) for ends in pairwise([*firsts.tolist(), Y.shape[1]])]


def select_words(X: Matrix, Y: LabelSets, is_word: Labels, n_kept: int) -> Labels:
    """Return a mask of the `n_kept` words that tell most, and of every column that is no word."""
    words = np.flatnonzero(is_word)
    best = np.argsort(-information_gain(X, Y)[words], kind="stable")[:n_kept]
    kept = ~is_word
    kept[words[best]] = True
    return kept

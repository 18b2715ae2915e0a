"""The tokens that tell most of each label, which can stand in for a text that describes it."""

import numpy as np
from scipy import sparse
from scipy.special import rel_entr

from mlf.core.arrays import Floats, Ints
from mlf.core.named_inputs import Tokenized
from mlf.splits.split import Split

N_TELLING = 8  # tokens of a label
LEAST_SOURCES = 3  # of a token and of a label: what fewer hold must not be readable in the head


def telling_tokens(texts: Tokenized, split: Split, labels: Ints, n_tokens: int) -> sparse.csr_array:
    """Return the weights of each label's most telling tokens, as `labels` by all tokens.

    A weight is the square of the mutual information between a row's having the token, and its
    having the label. Only a token that is commoner with the label, and in two of its rows, counts.
    """
    held = _marked([np.unique(text) for text in texts], n_tokens)
    Y = split.Y[:, labels].astype(np.int32)
    sources = _marked(list(split.members[:, None]), split.n_groups).T
    is_common = (sources @ held > 0).sum(axis=0) >= LEAST_SOURCES
    has_enough = (sources @ Y > 0).sum(axis=0) >= LEAST_SOURCES
    by_label, n_held, n_true = Y.T.tocsr(), held.sum(axis=0), Y.sum(axis=0)

    weights = sparse.lil_array((len(labels), n_tokens), dtype=np.float32)
    for label in np.flatnonzero(has_enough):
        n_both = held[by_label[[label]].indices].sum(axis=0)
        is_commoner = n_both * len(texts) > n_held * n_true[label]
        tokens = np.flatnonzero(is_common & is_commoner & (n_both >= 2))
        gains = _information(n_both[tokens], n_held[tokens], n_true[label], len(texts))
        best = np.argsort(-gains, kind="stable")[:N_TELLING]
        weights[label, tokens[best]] = gains[best] ** 2
    return weights.tocsr()


def _marked(rows: list[Ints], n_columns: int) -> sparse.csr_array:
    """Return the table that has a 1 in each row's given columns."""
    starts = np.cumsum([0, *map(len, rows)])
    entries = np.ones(starts[-1], np.int32), np.concatenate(rows), starts
    return sparse.csr_array(entries, shape=(len(rows), n_columns))


def _information(n_both: Ints, n_held: Ints, n_true: int, n_rows: int) -> Floats:
    """Return the mutual information, times the number of rows."""

    def divergence(n_with_label: Ints, n_all: Ints) -> Floats:
        expected = n_all * (n_true / n_rows)
        return rel_entr(n_with_label, expected) + rel_entr(n_all - n_with_label, n_all - expected)

    return divergence(n_both, n_held) + divergence(n_true - n_both, n_rows - n_held)

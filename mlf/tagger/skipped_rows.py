"""Telling rows that nobody has labelled from rows to which no label applies.

If some were skipped at random, that share of even the rows that are surest to have a label is
blank (Elkan and Noto, 2008). Where blank means "none", those rows are almost never blank.
"""

from contextlib import suppress
from dataclasses import replace

import numpy as np
from scipy import sparse

from mlf.core.arrays import Matrix, as_labels
from mlf.core.named_inputs import NamedInputs, matrix_of
from mlf.errors import InputError
from mlf.features.views import column_kinds, linear_views
from mlf.measures.bounds import binomial_bound
from mlf.models.br import rough_walk
from mlf.splits.examples import Examples
from mlf.splits.split import Role
from mlf.system.parallel import single_threaded_blas
from mlf.tuning.penalties import PenaltyGrid

MOST_SKIPPED = 0.25  # from this share on, training is refused
LEAST_BOUND = 0.15  # the share's lower bound must pass this too, so that chance refuses no data
SUREST = 0.2  # of the number of rows with labels
LEAST_SUREST, MOST_ROWS, N_FOLDS = 8, 6000, 4


def refuse_skipped(examples: Examples, source: str) -> None:
    """Raise an error if about a quarter of the rows or more seem never to have been looked at."""
    split = examples.split
    rows = np.intersect1d(split.sample(MOST_ROWS), split.having(Role.EITHER))
    n_blank = np.count_nonzero(split.Y[split.having(Role.EITHER)].sum(axis=1) == 0)
    n_rows = len(split.having(Role.EITHER))
    if split.unknown is not None or n_blank < 0.8 * MOST_SKIPPED * n_rows:
        return
    share, n_surest = 0.0, 1
    with suppress(InputError):  # too few rows or groups to cross-validate
        share, n_surest = _blank_among_surest(examples.take(rows))
    if share >= MOST_SKIPPED and binomial_bound(np.array(share), n_surest) > LEAST_BOUND:
        raise InputError(
            f"{n_blank:,} of {n_rows:,} rows have no label, and so have {share:.0%} of those that "
            "look surest to have one: they were skipped, or the labels are hard to predict; give "
            "--empty unlabelled to leave them out, or --empty none if no label applies to them",
            source,
        )


def _blank_among_surest(examples: Examples) -> tuple[float, int]:
    """Cross-validate one regression for "has any label". Return the share, and of how many."""
    has_label = examples.Y.sum(axis=1) > 0
    X = matrix_of(examples.X) if examples.X.shape[1] else _token_counts(examples.X)
    view = next(iter(linear_views(X, column_kinds(X, examples.blocks)).values()))
    split = replace(examples.split, Y=as_labels(has_label), times=None, weights=None)
    own, logits = Examples(view(X), split), np.zeros(len(split))
    strength = PenaltyGrid.of(own.X, None, None, ()).first_strength(0.1) / 4
    with single_threaded_blas():
        for division in split.folds(N_FOLDS):
            fold = own.fold(division)
            model = next(rough_walk(fold, [{"strength": strength, "l1_ratio": 0.1}], 1))
            logits[division.held] = model.given(fold.X_valid).logits[:, 0]
    n_surest = min(int(has_label.sum()), max(LEAST_SUREST, round(SUREST * has_label.sum())))
    shuffled = np.random.default_rng(0).permutation(len(logits))  # a file's order breaks no tie
    surest = shuffled[np.argsort(-logits[shuffled], kind="stable")[:n_surest]]
    return 1 - float(has_label[surest].mean()), n_surest


def _token_counts(X: NamedInputs) -> Matrix:
    """Return texts by tokens, for a model that has no other features."""
    tokens, ends = np.concatenate(X.tokens), np.cumsum([0, *map(len, X.tokens)])
    counts = sparse.csr_array((np.ones(len(tokens), np.float32), tokens, ends))
    counts.sum_duplicates()
    return counts

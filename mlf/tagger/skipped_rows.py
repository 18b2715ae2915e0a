"""Telling rows that nobody has labelled from rows to which no label applies.

If some were skipped at random, that share of even the rows that are surest to have a label is
blank (Elkan and Noto, 2008). Where blank means "none", those rows are almost never blank.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
from scipy import sparse

from mlf.core.arrays import Matrix, as_labels
from mlf.core.named_inputs import NamedInputs, matrix_of
from mlf.errors import InputError
from mlf.features.views import column_kinds, linear_views
from mlf.measures.bounds import binomial_bound
from mlf.models.br import Regressions, rough_walk
from mlf.splits.examples import Examples, Fold
from mlf.splits.split import Role
from mlf.system.parallel import single_threaded_blas
from mlf.tuning.penalties import PenaltyGrid
from mlf.tuning.racing import IDLE, Frequencies, tempered_loss

MOST_SKIPPED = 0.25  # from this share on, training is refused
LEAST_BOUND = 0.15  # the share's lower bound must pass this too, so that chance refuses no data
SUREST = 0.2  # of the number of rows with labels
LEAST_SUREST, MOST_ROWS, MOST_LABELS, N_FOLDS = 8, 6000, 32, 4


def refuse_skipped(examples: Examples, source: str) -> None:
    """Raise an error if about a quarter of the rows or more seem never to have been looked at."""
    split = examples.split
    rows = np.intersect1d(split.sample(MOST_ROWS), split.having(Role.EITHER))
    n_blank = np.count_nonzero(split.Y[split.having(Role.EITHER)].sum(axis=1) == 0)
    n_rows = len(split.having(Role.EITHER))
    if split.unknown is not None or n_blank < 0.8 * MOST_SKIPPED * n_rows:
        return
    share, is_doubtful = 0.0, False
    with suppress(InputError), single_threaded_blas():  # too few rows or groups to cross-validate
        own = _in_one_view(examples.take(rows))
        share, n_surest = _blank_among_surest(own)
        skipped = np.minimum(share, n_blank / n_rows)  # a skipped row is blank
        is_many = share >= MOST_SKIPPED and binomial_bound(skipped, n_surest) > LEAST_BOUND
        # Where nothing can be predicted, blanks among the surest rows show nothing. Mostly blank
        # rows would then still make a model that answers nothing, with a fine estimate.
        is_doubtful = bool(is_many and (2 * n_blank > n_rows or _are_predictable(own)))
    if is_doubtful:
        raise InputError(
            f"{n_blank:,} of {n_rows:,} rows have no label, and so have {share:.0%} of those that "
            "look surest to have one: they were skipped, or the labels are hard to predict; give "
            "--empty unlabelled to leave them out, or --empty none if no label applies to them",
            source,
        )


def _in_one_view(examples: Examples) -> Examples:
    X = matrix_of(examples.X) if examples.X.shape[1] else _token_counts(examples.X)
    view = next(iter(linear_views(X, column_kinds(X, examples.blocks)).values()))
    return Examples(view(X), replace(examples.split, times=None, weights=None))


def _regressions(folds: Sequence[Fold]) -> list[Regressions]:
    strength = PenaltyGrid.of(folds[0].X_train, None, None, ()).first_strength(0.1) / 4
    return [next(rough_walk(fold, [{"strength": strength, "l1_ratio": 0.1}], 1)) for fold in folds]


def _are_predictable(examples: Examples) -> bool:
    """Whether, among the rows that have labels, BR does better than the labels' frequencies."""
    labelled = examples.take(np.flatnonzero(examples.Y.sum(axis=1)))
    common = np.argsort(-labelled.Y.sum(axis=0), kind="stable")[:MOST_LABELS]
    if len(common) == 1:  # all those rows have it, so they cannot tell
        return True
    folds = Examples(labelled.X, replace(labelled.split, Y=labelled.Y[:, common])).folds(N_FOLDS)
    idle = tempered_loss([Frequencies(fold) for fold in folds], folds)
    return tempered_loss(_regressions(folds), folds) < idle - IDLE


def _blank_among_surest(examples: Examples) -> tuple[float, int]:
    """Cross-validate one regression for "has any label". Return the share, and of how many."""
    has_label = examples.Y.sum(axis=1) > 0
    own = Examples(examples.X, replace(examples.split, Y=as_labels(has_label)))
    divisions, logits = own.split.folds(N_FOLDS), np.zeros(len(has_label))
    folds = [own.fold(division) for division in divisions]
    for division, fold, model in zip(divisions, folds, _regressions(folds), strict=True):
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

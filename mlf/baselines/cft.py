"""CFT, the condensed filter tree (Li and Lin, 2014): a classifier chain trained on its own paths.

A path is a label vector for a row: at first the truth, then what the chain predicts. On each path,
each label's example weighs as much as that label's bit changes the row's F1.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from mlf.baselines.base import Baseline
from mlf.core.arrays import Floats, Labels, Matrix
from mlf.measures.sets import counts, f_from_counts
from mlf.solvers.columns import to_columns
from mlf.solvers.linear import Linear, Penalty
from mlf.solvers.logistic import TOLERANCE, fit_logistic
from mlf.splits.examples import Fold
from mlf.tuning.penalties import PenaltyGrid
from mlf.tuning.search import LADDER_STEP, SettingsPath, ladder, tune_scores

L1_RATIO = 0.5


@dataclass(eq=False, repr=False, kw_only=True)
class FilterTree(Baseline):
    """Elastic-net logistic regressions in the data's label order; `strength` is their λ."""

    rounds: int = 8
    strength: Sequence[float] | None = None

    def _train(self, X: Matrix, Y: Labels, folds: Sequence[Fold]) -> dict[str, Any]:
        def walk(fold: Fold, path: SettingsPath, n_jobs: int) -> Iterator[Floats]:
            for step in path:
                penalty = Penalty.elastic_net(step["strength"], L1_RATIO, len(fold.Y_train))
                chain = fit_chain(fold.X_train, fold.Y_train, penalty, self.rounds, n_jobs=n_jobs)
                yield greedy_scores(chain, fold.X_valid)

        first = PenaltyGrid.of(X, None, None, [L1_RATIO]).first_strength(L1_RATIO)
        plan = ladder("strength", self.strength, first, 1 / LADDER_STEP)
        chosen = tune_scores(folds, walk, plan, self.n_jobs)
        penalty = Penalty.elastic_net(chosen["strength"], L1_RATIO, len(Y))
        self.chain_ = fit_chain(X, Y, penalty, self.rounds, n_jobs=self.n_jobs)
        return chosen

    def _scores(self, X: Matrix) -> Floats:
        return greedy_scores(self.chain_, X)


def f1_weights(Y: Labels, paths: Labels) -> Floats:
    """Return by how much each bit of each path, on against off, changes the path's F1."""
    hits, n_true, n_set = (each[:, None] for each in counts(Y, paths, axis=1))
    hits, n_set = hits - (Y & paths), n_set - paths
    return np.abs(f_from_counts(hits + Y, n_true, n_set + 1) - f_from_counts(hits, n_true, n_set))


def fit_chain(
    X: Matrix,
    Y: Labels,
    penalty: Penalty,
    rounds: int,
    weigh: Callable[[Labels, Labels], Floats] = f1_weights,
    *,
    tol: float = TOLERANCE,
    n_jobs: int | None = None,
) -> Linear:
    """Return each label's regression on the features and then on the labels before it.

    The loss is the mean over rounds, so that `penalty` means the same in each.
    """
    X, limits = sparse.csr_array(X), X.shape[1] + np.arange(Y.shape[1])
    rows, paths, weights = np.empty(0, np.intp), Y[:0], np.empty((0, Y.shape[1]), np.float32)
    chain = None
    for done in range(rounds):
        latest = Y if chain is None else greedy_scores(chain, X) > 0
        added = weigh(Y, latest).astype(np.float32)
        added /= added.mean() or 1
        # A row that takes a path again adds weight to it. Most do, so the pool stays small.
        again = (latest[rows] == paths).all(axis=1)
        weights[again] += added[rows[again]]
        fresh = np.setdiff1d(np.arange(len(Y)), rows[again])
        rows, paths = np.r_[rows, fresh], np.r_[paths, latest[fresh]]
        weights = np.r_[weights, added[fresh]]

        inputs = sparse.hstack([X[rows], sparse.csr_array(paths, dtype=np.float32)], format="csr")
        chain = fit_logistic(
            to_columns(inputs),
            Y[rows],
            penalty,
            row_weights=weights / (done + 1),
            start=chain,
            limits=limits,
            tol=tol,
            n_jobs=n_jobs,
        )
    assert chain is not None
    return chain


def greedy_scores(chain: Linear, X: Matrix) -> Floats:
    """Return each label's logit, given the chain's own decisions on the labels before it."""
    scores = Linear(chain.coef[:, : X.shape[1]], chain.intercept)(X)
    for label, links in enumerate(chain.coef[:, X.shape[1] :].T.toarray()):
        scores[scores[:, label] > 0] += links
    return scores

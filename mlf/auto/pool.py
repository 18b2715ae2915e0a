"""Several models' distributions, mixed and recalibrated as whole label sets.

A set y of the support gets the score

    sum_m w_m log p_m(y | x) + a[|y|] + b log count(y) + c [count(y) = 1],

where count is its frequency in training. w >= 0, a, b and c maximise the likelihood of held-out
rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import logsumexp

from mlf.arrays import Floats, LabelSets, Matrix, row_batches
from mlf.decode.marginals import Marginals
from mlf.decode.protocols import Conditional
from mlf.decode.support import Support
from mlf.estimator import Fold
from mlf.models.crf import OverSupport
from mlf.parallel import thread_map
from mlf.stored import require, require_shape, stored

N_SIZES = 7  # larger sets share the last size's term
N_RIVALS = 60  # in the fit, a row's true set competes with its likeliest sets only
FLOOR = -60.0  # no model can veto a set by more than this


@stored("Pool")
@dataclass(frozen=True)
class Pool:
    """`weights` holds w, then a, b and c."""

    members: list[Any]
    weights: Floats
    support: Support

    @property
    def width(self) -> int:
        return max(member.width for member in self.members)

    def given(self, X: Matrix) -> OverSupport:
        weights, n_members = self.weights.astype(np.float32), len(self.members)
        scores = np.tile(weights[n_members:] @ _set_terms(self.support), (X.shape[0], 1))
        for weight, member in zip(weights[:n_members], self.members, strict=True):
            scores += weight * _relative_scores(member, X, self.support)
        return OverSupport(scores, self.support)

    def check(self, n_features: int, n_labels: int) -> None:
        require(self.members, "the pool is empty")
        require_shape("the pool's weights", self.weights, len(self.members) + N_SIZES + 2)
        self.support.check(n_labels)
        for member in self.members:
            member.check(n_features, n_labels)


@dataclass(frozen=True)
class PoolLikelihood:
    """The terms of the score (terms by rows by sets) of held-out rows, the true set first."""

    terms: Floats
    n_members: int

    @classmethod
    def of(
        cls, members: Sequence[Sequence[Conditional]], folds: Sequence[Fold], n_jobs: int | None
    ) -> "PoolLikelihood":
        """Gather from each fold's members the rows whose set is in that fold's support."""
        supports = [Support.of(fold.Y_train) for fold in folds]
        n_sets = min(N_RIVALS, *(len(support.counts) for support in supports))

        def gather(k: int) -> Floats:
            return _terms(members[k], folds[k].X_valid, folds[k].Y_valid, supports[k], n_sets)

        return cls(np.hstack(thread_map(gather, range(len(folds)), n_jobs)), len(members[0]))

    def weights(self, chosen: Sequence[int]) -> Floats:
        """Return the weights of a pool of the chosen members."""
        terms = self.terms[[*chosen, *range(self.n_members, len(self.terms))]]
        n_free, n_rows = len(terms) - len(chosen), max(terms.shape[1], 1)
        flat, true = terms.reshape(len(terms), -1), terms[:, :, 0].sum(axis=1, dtype=np.float64)
        # A few rows' worth of belief in the plain geometric mean steadies the fit on small data.
        prior = np.r_[np.full(len(chosen), 1 / len(chosen)), np.zeros(n_free)]
        firmness = np.r_[np.full(len(chosen), 10.0), np.full(n_free, 2.0)]

        def objective(weights: Floats) -> tuple[float, Floats]:
            scores = (weights.astype(np.float32) @ flat).reshape(terms.shape[1:])
            totals = logsumexp(scores, axis=1, keepdims=True)
            value = totals.sum(dtype=float) - true @ weights + firmness @ (weights - prior) ** 2
            slope = flat @ np.exp(scores - totals).ravel() - true + 2 * firmness * (weights - prior)
            return value / n_rows, slope / n_rows

        bounds = [(0, None)] * len(chosen) + [(None, None)] * n_free
        return minimize(objective, prior, jac=True, bounds=bounds, options={"maxiter": 100}).x


def _set_terms(support: Support) -> Floats:
    sizes = np.minimum(support.sizes, N_SIZES - 1) == np.arange(N_SIZES)[:, None]
    return np.vstack([sizes, np.log(support.counts), support.counts == 1]).astype(np.float32)


def _relative_scores(member: Conditional, X: Matrix, support: Support) -> Floats:
    joint = member.given(X)
    assert not isinstance(joint, Marginals)
    log_proba = joint.log_proba(support.sets)
    return np.maximum(log_proba - log_proba.max(axis=1, keepdims=True), FLOOR, dtype=np.float32)


def _terms(
    members: Sequence[Conditional], X: Matrix, Y: LabelSets, support: Support, n_sets: int
) -> Floats:
    truth, set_terms = support.find(sparse.csr_array(Y)), _set_terms(support)
    X, truth = X[truth >= 0], truth[truth >= 0]
    out = np.empty((len(members) + len(set_terms), len(truth), n_sets), np.float32)
    width = max(len(members) * len(support.counts), *(member.width for member in members))
    for rows in row_batches(len(truth), width):
        scores = np.stack([_relative_scores(member, X[rows], support) for member in members])
        rank = -scores.sum(axis=0)
        np.put_along_axis(rank, truth[rows, None], -np.inf, axis=1)
        rivals = np.argpartition(rank, [0, n_sets - 1], axis=1)[:, :n_sets]
        out[: len(members), rows] = np.take_along_axis(scores, rivals[None], axis=2)
        out[len(members) :, rows] = set_terms[:, rivals]
    return out

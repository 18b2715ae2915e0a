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

from mlf.core.arrays import Floats, LabelSets, Matrix, batch_of, row_batches
from mlf.decode.joints.over_support import OverSupport
from mlf.decode.protocols import Conditional
from mlf.decode.support import Support
from mlf.splits.examples import Fold
from mlf.system.parallel import thread_map

N_SIZES = 7  # larger sets share the last size's term
# In the fit, a row's true set competes with its likeliest sets, and with a sample that stands for
# the others. Without those, a true set that the members rank low would count against them all.
N_LIKELIEST, N_SAMPLED = 44, 16
N_SET_TERMS = N_SIZES + 2
FLOOR = -60.0  # no model can veto a set by more than this


@dataclass(frozen=True)
class PoolLikelihood:
    """The terms of the score (terms by rows by sets) of held-out rows, the true set first.

    `offsets`, rows by sets, is the logarithm of how many sets each one stands for.
    """

    terms: Floats
    offsets: Floats
    row_weights: Floats
    n_members: int

    @classmethod
    def of(
        cls, members: Sequence[Sequence[Conditional]], folds: Sequence[Fold], n_jobs: int | None
    ) -> "PoolLikelihood":
        """Gather from each fold's members the rows whose set is in that fold's support."""
        supports = [Support.of(fold.Y_train) for fold in folds]
        n_sets = min(N_LIKELIEST + N_SAMPLED, *(len(support.counts) for support in supports))

        def gather(k: int) -> Floats:
            return _terms(members[k], folds[k].X_valid, folds[k].Y_valid, supports[k], n_sets)

        terms = thread_map(gather, range(len(folds)), n_jobs)
        n_likeliest = min(N_LIKELIEST, n_sets)
        n_others = [len(support.counts) - n_likeliest for support in supports]
        ratios = np.repeat(n_others, [each.shape[1] for each in terms]) / max(
            1, n_sets - n_likeliest
        )
        offsets = np.log(ratios.clip(1))[:, None] * (np.arange(n_sets) >= n_likeliest)
        known = zip(folds, supports, strict=True)
        weights = np.concatenate([f.held.row_weights[own.find(f.held.Y) >= 0] for f, own in known])
        return cls(np.hstack(terms), offsets.astype(np.float32), weights, len(members[0]))

    def weights(self, chosen: Sequence[int] | None = None) -> Floats:
        """Return the weights of a pool of the chosen members, or of all."""
        chosen = range(self.n_members) if chosen is None else chosen
        terms = self.terms[[*chosen, *range(self.n_members, len(self.terms))]]
        n_free, n_rows = len(terms) - len(chosen), max(terms.shape[1], 1)
        counts = self.row_weights.astype(float)
        flat, true = terms.reshape(len(terms), -1), terms[:, :, 0] @ counts
        # A few rows' worth of belief in the plain geometric mean steadies the fit on small data.
        prior = np.r_[np.full(len(chosen), 1 / len(chosen)), np.zeros(n_free)]
        firmness = np.r_[np.full(len(chosen), 10.0), np.full(n_free, 2.0)]

        def objective(weights: Floats) -> tuple[float, Floats]:
            scores = (weights.astype(np.float32) @ flat).reshape(terms.shape[1:]) + self.offsets
            tops = scores.max(axis=1, keepdims=True)
            shares = np.exp(np.maximum(scores - tops, FLOOR))
            totals = shares.sum(axis=1, keepdims=True)
            value = counts @ (tops + np.log(totals))[:, 0] - true @ weights
            value += firmness @ (weights - prior) ** 2
            shares *= self.row_weights[:, None] / totals
            slope = flat @ shares.ravel() - true + 2 * firmness * (weights - prior)
            return value / n_rows, slope / n_rows

        from scipy.optimize import minimize  # slow to import

        bounds = [(0, None)] * len(chosen) + [(None, None)] * n_free
        return minimize(objective, prior, jac=True, bounds=bounds, options={"maxiter": 100}).x


def pooled(joints: Sequence[Any], weights: Floats, support: Support) -> OverSupport:
    """Return the pool of the members' distributions for some rows."""
    weights = weights.astype(np.float32)
    scores = weights[len(joints) :] @ _set_terms(support)
    for weight, joint in zip(weights, joints, strict=False):
        scores = scores + weight * _relative_scores(joint, support)
    return OverSupport(scores, support)


def _set_terms(support: Support) -> Floats:
    sizes = np.minimum(support.sizes, N_SIZES - 1) == np.arange(N_SIZES)[:, None]
    return np.vstack([sizes, np.log(support.counts), support.counts == 1]).astype(np.float32)


def _relative_scores(joint: Any, support: Support) -> Floats:
    log_proba = joint.log_proba(support.sets)
    return np.maximum(log_proba - log_proba.max(axis=1, keepdims=True), FLOOR, dtype=np.float32)


def _terms(
    members: Sequence[Conditional], X: Matrix, Y: LabelSets, support: Support, n_sets: int
) -> Floats:
    truth, set_terms = support.find(sparse.csr_array(Y)), _set_terms(support)
    out = np.empty((len(members) + len(set_terms), len(truth), n_sets), np.float32)
    width = max(len(members) * len(support.counts), *(member.width for member in members))
    rng = np.random.default_rng(0)
    for rows in row_batches(len(truth), width):
        joints = (each.given(batch_of(X, rows)) for each in members)
        scores = np.stack([_relative_scores(joint, support) for joint in joints])
        rank = -scores.sum(axis=0)
        np.put_along_axis(rank, truth[rows, None].clip(0), -np.inf, axis=1)
        n_likeliest = min(N_LIKELIEST, n_sets)
        order = np.argpartition(rank, [0, n_likeliest - 1], axis=1)
        drawn = rng.permutation(rank.shape[1] - n_likeliest)[: n_sets - n_likeliest]
        others = order[:, n_likeliest:]
        places = (drawn + rng.integers(rank.shape[1], size=(len(rank), 1))) % max(
            1, others.shape[1]
        )
        rivals = np.c_[order[:, :n_likeliest], np.take_along_axis(others, places, axis=1)]
        out[: len(members), rows] = np.take_along_axis(scores, rivals[None], axis=2)
        out[len(members) :, rows] = set_terms[:, rivals]
    return out[:, truth >= 0]

"""Expectation-maximisation (EM) for the conditional Bernoulli mixture."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import log_softmax, logit

from mlf.arrays import Floats, Labels, Matrix
from mlf.decode.support import Support, normalise
from mlf.models.independent import softplus
from mlf.models.mixture import Mixed
from mlf.parallel import thread_map
from mlf.solvers.columns import to_columns
from mlf.solvers.linear import Linear, Penalty
from mlf.solvers.logistic import fit_logistic
from mlf.solvers.softmax import fit_softmax

SKIP = 0.01  # a component ignores rows with less responsibility
LEAST_POSITIVES = 0.5  # it gives a label with less weight than this a constant probability


@dataclass(frozen=True)
class Mixture:
    """A trained CBM. `experts` holds the first component's labels, then the next one's."""

    gate: Linear
    experts: Linear

    @property
    def width(self) -> int:
        return len(self.experts.intercept)

    def given(self, X: Matrix) -> Mixed:
        log_shares = log_softmax(self.gate(X), axis=1)
        return Mixed(log_shares, self.experts(X).reshape(*log_shares.shape, -1))


def label_clusters(Y: Labels, n_components: int, seed: int) -> Floats:
    """Return the responsibilities, rows by components, of a mixture of the labels alone."""
    support, rng = Support.of(Y), np.random.default_rng(seed)
    sets, counts = support.sets, support.counts
    n_components = min(n_components, len(counts))
    best, best_likelihood = np.empty(0), -np.inf
    for _ in range(N_STARTS):
        shares = rng.dirichlet(np.ones(n_components), size=len(counts))
        for _ in range(30):
            weights = shares * counts[:, None]
            totals = weights.sum(axis=0) + 1e-9
            proba = (sets.T @ weights + SMOOTH * (Y.mean(axis=0)[:, None] + 1e-6)) / (totals + SMOOTH * (1 + 2e-6))
            scores = sets @ logit(proba) + np.log1p(-proba).sum(axis=0) + np.log(totals)
            shares = normalise(scores).astype(np.float64)
        likelihood = counts @ (scores.max(axis=1) - np.log(shares.max(axis=1)))
        if likelihood > best_likelihood:
            best, best_likelihood = shares, likelihood
    return best[support.find(sparse.csr_array(Y))].astype(np.float32)

N_STARTS=3; SMOOTH=1.0; GATE=1.0; STEPS=2

def run_em(
    X: Matrix, Y: Labels, shares: Floats, penalty: Penalty, n_jobs: int, skip: bool = True
) -> Iterator[Mixture]:
    """Yield the model after each iteration, from the responsibilities `shares`.

    Later M steps only improve on their warm start, which is enough for the penalised likelihood
    to rise. `skip` trades that guarantee for speed, by `SKIP` and `LEAST_POSITIVES`.
    """
    X = sparse.csr_array(X)
    columns, frequencies = to_columns(X), (Y.sum(axis=0) + 0.5) / (len(Y) + 1)
    gate = None
    experts: list[Linear | None] = [None] * shares.shape[1]

    def maximise(k: int) -> Linear:
        rows = np.flatnonzero(shares[:, k] >= SKIP * skip)
        weights, targets, start = shares[rows, k], Y[rows], experts[k]
        positives, total = weights @ targets, weights.sum(dtype=np.float64)
        # A tenth of a row with the labels' overall frequencies keeps the constants off 0 and 1.
        proba = (np.minimum(positives, total) + 0.1 * frequencies) / (total + 0.1)
        constant = Linear.constant(logit(proba), X.shape[1])
        fitted = np.flatnonzero(np.minimum(positives, total - positives) >= LEAST_POSITIVES * skip)
        if len(fitted) == 0:
            return constant
        linear = fit_logistic(
            to_columns(X, rows),
            targets[:, fitted],
            penalty,
            row_weights=weights,
            start=start.take(fitted) if start else None,
            tol=1e-2,
            max_steps=STEPS if start else 20,
        )
        return constant.with_rows(fitted, linear)

    def log_likelihood(expert: Linear) -> Floats:
        varies = np.diff(expert.coef.indptr) > 0
        z, fixed = expert.take(np.flatnonzero(varies))(X), expert.intercept * ~varies
        common = positive @ fixed - softplus(fixed[~varies]).sum()
        return common - softplus(np.where(Y[:, varies], -z, z)).sum(axis=1)

    positive = sparse.csr_array(Y, dtype=np.float32)
    while True:
        gate = fit_softmax(columns, shares, Penalty(penalty.l1*GATE,penalty.l2*GATE), start=gate, max_steps=4 if gate else 15, n_jobs=n_jobs)
        trained = thread_map(maximise, range(len(experts)), n_jobs)
        experts = list(trained)
        yield Mixture(gate[0], Linear.stack(trained))
        shares = normalise(gate[0](X) + np.column_stack(thread_map(log_likelihood, trained, n_jobs)))

"""Expectation-maximisation (EM) for the conditional Bernoulli mixture."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse
from scipy.special import logit

from mlf.core.arrays import Floats, Labels, Matrix
from mlf.decode.joints.independent import smoothed_frequencies, softplus
from mlf.decode.support import Support, normalise
from mlf.solvers.columns import to_columns
from mlf.solvers.linear import Linear, Penalty
from mlf.solvers.logistic import fit_logistic
from mlf.solvers.softmax import fit_softmax
from mlf.system.parallel import thread_map

SKIP = 0.01  # a component ignores rows with less responsibility
LEAST_POSITIVES = 0.5  # it gives a label with less weight than this a constant probability
N_STARTS = 3


def label_clusters(Y: Labels, n_components: int, seed: int) -> Floats:
    """Return the responsibilities, rows by components, of a mixture of the labels alone."""
    support, rng = Support.of(Y), np.random.default_rng(seed)
    sets, counts = support.sets, support.counts
    n_components = min(n_components, len(counts))
    frequencies = smoothed_frequencies(Y)[:, None]
    best, best_likelihood = np.empty(0), -np.inf
    for _ in range(N_STARTS):
        shares = rng.dirichlet(np.ones(n_components), size=len(counts))
        for _ in range(30):
            weights = shares * counts[:, None]
            totals = weights.sum(axis=0) + 1e-9
            proba = (sets.T @ weights + frequencies) / (totals + 1)  # plus one average row
            scores = sets @ logit(proba) + np.log1p(-proba).sum(axis=0) + np.log(totals)
            shares = normalise(scores).astype(np.float64)
        likelihood = counts @ (scores.max(axis=1) - np.log(shares.max(axis=1)))
        if likelihood > best_likelihood:
            best, best_likelihood = shares, likelihood
    return best[support.find(sparse.csr_array(Y))].astype(np.float32)


def component_penalties(penalty: Penalty, shares: Floats) -> list[Penalty]:
    """Scale the penalty by the root of each component's share, as the noise in its slopes is."""
    scales = np.sqrt(np.maximum(shares.mean(axis=0), 1 / len(shares))).tolist()
    return [Penalty(penalty.l1 * scale, penalty.l2 * scale) for scale in scales]


def run_em(
    X: Matrix,
    Y: Labels,
    shares: Floats,
    penalty: Penalty,
    n_jobs: int,
    *,
    scale_penalty: bool = True,
    skip: bool = True,
) -> Iterator[tuple[Linear, Linear]]:
    """Yield the gate and the experts after each iteration, from the responsibilities `shares`.

    Later M steps only improve on their warm start, which is enough for the penalised likelihood
    to rise. `skip` trades that guarantee for speed, by `SKIP` and `LEAST_POSITIVES`.
    """
    X, positive = sparse.csr_array(X), sparse.csr_array(Y, dtype=np.float32)
    columns, frequencies = to_columns(X), smoothed_frequencies(Y)
    penalties = [penalty] * shares.shape[1]
    if scale_penalty:
        penalties = component_penalties(penalty, shares)
    gate = None
    experts: list[Linear] = []

    def maximise(k: int) -> Linear:
        rows = np.flatnonzero(shares[:, k] >= SKIP * skip)
        weights, targets = shares[rows, k], Y[rows]
        positives, total = weights @ targets, weights.sum(dtype=np.float64)
        # A tenth of an average row keeps the constants off 0 and 1.
        proba = (np.minimum(positives, total) + 0.1 * frequencies) / (total + 0.1)
        constant = Linear.constant(logit(proba), X.shape[1])
        fitted = np.flatnonzero(np.minimum(positives, total - positives) >= LEAST_POSITIVES * skip)
        if len(fitted) == 0:
            return constant
        linear = fit_logistic(
            to_columns(X, rows),
            targets[:, fitted],
            penalties[k],
            row_weights=weights,
            start=experts[k].take(fitted) if experts else None,
            tol=1e-2,
            max_steps=2 if experts else 20,
        )
        return constant.with_rows(fitted, linear)

    def log_likelihood(expert: Linear) -> Floats:
        varies = np.diff(expert.coef.indptr) > 0
        z, fixed = expert.take(np.flatnonzero(varies))(X), expert.intercept * ~varies
        common = positive @ fixed - softplus(fixed[~varies]).sum()
        return common - softplus(np.where(Y[:, varies], -z, z)).sum(axis=1)

    while True:
        n_steps = 4 if gate else 20
        gate = fit_softmax(columns, shares, penalty, start=gate, max_steps=n_steps, n_jobs=n_jobs)
        experts = thread_map(maximise, range(len(penalties)), n_jobs)
        yield gate[0], Linear.stack(experts)
        likelihoods = np.column_stack(thread_map(log_likelihood, experts, n_jobs))
        shares = normalise(gate[0](X) + likelihoods)

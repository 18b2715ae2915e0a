"""The dense path, against the conditions for an optimum and against the sparse path."""

import numpy as np
import pytest
from scipy import sparse
from scipy.special import expit

from mlf import BinaryRelevance
from mlf.solvers.columns import Columns, to_columns
from mlf.solvers.dense import Dense, arrange
from mlf.solvers.linear import Penalty
from mlf.solvers.logistic import fit_logistic


def problem(seed, n_labels=5):
    """Correlated columns, among them a year, a constant and one that a single row has."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(700, 20)) @ rng.normal(size=(20, 301)) / 8 + rng.normal(size=(700, 301))
    Y = X[:, :n_labels] * 2 - np.linspace(0, 5, n_labels) > rng.logistic(size=(700, n_labels))
    X[:, -3], X[:, -2], X[:, -1] = 2000 + 10 * X[:, -3], 7, np.arange(700) == 3
    return X.astype(np.float32), np.c_[Y, np.zeros(700, bool)]


def objectives(X, Y, s, linear, penalty):
    coef = linear.coef.toarray().astype(float)
    z = X @ coef.T + linear.intercept
    return s @ (np.logaddexp(0, z) - Y * z) + [penalty.of(own) for own in coef]


@pytest.mark.parametrize("penalty", [Penalty(0, 30), Penalty(0, 0.5), Penalty(2, 2), Penalty(5, 0)])
def test_it_reaches_the_optimum(penalty):
    (X, Y), s = problem(0), np.random.default_rng(0).uniform(0.5, 2, 700).astype(np.float32)
    tight = fit_logistic(arrange(X), Y, penalty, row_weights=s, tol=1e-6)
    coef = tight.coef.toarray()[:-1]
    errors = s[:, None] * (expit(X.astype(float) @ coef.T + tight.intercept[:-1]) - Y[:, :-1])
    slope = errors.T @ (X - X.mean(axis=0)) + penalty.l2 * coef
    excess = np.where(
        coef == 0, np.abs(slope) - penalty.l1, abs(slope + penalty.l1 * np.sign(coef))
    )
    assert (excess / (1 + X.std(axis=0))).max() < 0.1 and np.abs(errors.sum(axis=0)).max() < 0.05

    best = objectives(X, Y, s, fit_logistic(to_columns(X), Y, penalty, row_weights=s), penalty)
    for start in (None, fit_logistic(arrange(X), Y, Penalty(10, 100))):
        usual = fit_logistic(arrange(X), Y, penalty, row_weights=s, start=start)
        assert (objectives(X, Y, s, usual, penalty) < best * 1.002).all()


def test_only_wide_dense_rows_take_it_and_threads_change_nothing():
    X, Y = problem(1, n_labels=20)
    assert isinstance(arrange(X), Dense)
    for other in (X[:, :294], X[:500], sparse.csr_array(X)):
        assert isinstance(arrange(other), Columns)
    one, two = (BinaryRelevance(strength=0.01, l1_ratio=0.5, n_jobs=n).fit(X, Y) for n in (1, 2))
    np.testing.assert_array_equal(one.coef_.toarray(), two.coef_.toarray())

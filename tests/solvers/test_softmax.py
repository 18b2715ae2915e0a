import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import approx_fprime
from scipy.special import logsumexp, softmax
from sklearn.linear_model import LogisticRegression

from mlf.decode.support import Support
from mlf.models.crf import label_pairs
from mlf.solvers.columns import csr_parts, to_columns
from mlf.solvers.lanes import LANES
from mlf.solvers.linear import Penalty
from mlf.solvers.partition import partition
from mlf.solvers.softmax import PairTerms, fit_softmax


def test_multinomial_regression_agrees_with_scikit_learn():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(150, 6)).astype(np.float32)
    classes = (X @ rng.normal(size=(6, 10)) + rng.gumbel(size=(150, 10))).argmax(axis=1)
    targets = classes[:, None] == np.unique(classes)
    linear, _ = fit_softmax(to_columns(X), targets, Penalty(0.0, 2.0), tol=1e-8)
    theirs = LogisticRegression(C=0.5, tol=1e-8, max_iter=1000).fit(X, classes).predict_proba(X)
    assert softmax(linear(X), axis=1) == pytest.approx(theirs, abs=0.01)


def test_the_gradients_of_the_partition_function_match_finite_differences():
    rng = np.random.default_rng(1)
    sets = np.unique(rng.random((30, LANES)) < 0.3, axis=0)
    z, bonus = rng.normal(size=(11, LANES)), rng.normal(size=len(sets))

    def total(z, bonus):
        return logsumexp(z.reshape(-1, LANES) @ sets.T + bonus, axis=1).sum()

    block, table = z[None].astype("f"), csr_parts(sparse.csr_array(sets))[:2]
    loss, means, by_set = partition(block, 0 * block, *table, bonus.astype("f"), True, 1)
    assert loss == pytest.approx(total(z, bonus), rel=1e-5)
    assert means.ravel() == pytest.approx(approx_fprime(z.ravel(), total, 1e-6, bonus), abs=1e-4)
    assert by_set[0] == pytest.approx(approx_fprime(bonus, lambda b: total(z, b), 1e-6), abs=1e-4)


@pytest.mark.parametrize("l1", [0.0, 1.0])
def test_a_pairwise_field_meets_the_optimality_conditions(l1):
    rng = np.random.default_rng(2)
    X = rng.normal(size=(120, 5)).astype(np.float32)
    Y = X @ rng.normal(size=(5, 10)) + 2 * rng.normal(size=(120, 1)) > 2
    support = Support.of(Y)
    membership, first, second = label_pairs(support.sets)
    linear, links = fit_softmax(
        to_columns(X),
        Y,
        Penalty(l1, 1.0),
        sets=support.sets,
        pairs=PairTerms(membership, support.counts),
        tol=1e-9,
    )
    sets, W, v = support.sets.toarray(), linear.coef.toarray(), links.coef.toarray()[0]
    both = sets[:, first] * sets[:, second]
    proba = softmax((X @ W.T + linear.intercept) @ sets.T + both @ v, axis=1)
    by_label, by_pair = proba @ sets - Y, proba @ both - Y[:, first] * Y[:, second]
    weights = np.r_[W.ravel(), v]
    slope = np.r_[(by_label.T @ X).ravel(), by_pair.sum(axis=0)] + weights
    violation = np.where(weights != 0, np.abs(slope + l1 * np.sign(weights)), np.abs(slope) - l1)
    assert violation.max() < 0.1 and np.abs(by_label.sum(axis=0)).max() < 0.1
    assert np.abs(v).max() > 0.2

import warnings

import numba
import numpy as np
import pytest
from scipy import sparse
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from mlf.solvers import lanes
from mlf.solvers.columns import to_columns
from mlf.solvers.linear import Penalty
from mlf.solvers.logistic import fit_logistic


def problem(seed, n_rows=60, n_features=25, n_labels=11, density=0.3):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_features)) * (rng.random((n_rows, n_features)) < density)
    z = X @ rng.normal(size=(n_features, n_labels)) - 0.7
    return X.astype(np.float32), rng.random(z.shape) < expit(z)


def objectives(X, Y, weights, intercepts, penalty):
    z = X.astype(float) @ weights.T + intercepts
    return np.logaddexp(0, np.where(Y, -z, z)).sum(axis=0) + [penalty.of(w) for w in weights]


@pytest.mark.parametrize("l1_ratio", [0, 0.3, 1])
@pytest.mark.parametrize("seed", range(4))
def test_the_optimality_conditions_hold_with_weights_and_soft_targets(seed, l1_ratio):
    X, Y = problem(seed, density=(0.3, 1)[seed % 2])
    rng = np.random.default_rng(seed)
    targets = np.abs(Y - 0.3 * rng.random(Y.shape)).astype(np.float32)
    s = (2 * rng.random(len(Y)) * (rng.random(len(Y)) < 0.9)).astype(np.float32)
    penalty = Penalty.elastic_net(0.01, l1_ratio, len(Y))
    linear = fit_logistic(to_columns(X), targets, penalty, row_weights=s, tol=1e-9, max_steps=60)

    weights = linear.coef.toarray().astype(float)
    errors = s[:, None] * (expit(X @ weights.T + linear.intercept) - targets)
    slope = errors.T @ X + 2 * 0.01 * len(Y) * (1 - l1_ratio) * weights
    l1 = 0.01 * len(Y) * l1_ratio
    violation = np.where(weights != 0, np.abs(slope + l1 * np.sign(weights)), np.abs(slope) - l1)
    assert violation.max() < 2e-3 and np.abs(errors.sum(axis=0)).max() < 2e-3
    assert (weights == 0).any() == (l1_ratio > 0)


@pytest.mark.parametrize(("solver", "l1_ratio"), [(0, 0), (6, 1)])
def test_the_objective_is_as_low_as_that_of_liblinear(solver, l1_ratio):
    liblinear = pytest.importorskip("liblinear.liblinearutil")
    X, Y = problem(0, n_rows=200)
    penalty = Penalty.elastic_net(1 / (4 * len(Y) * (2 - l1_ratio)), l1_ratio, len(Y))
    linear = fit_logistic(to_columns(X), Y, penalty)
    options, rows = f"-s {solver} -c 4 -B 1 -R -e 1e-7 -q", sparse.csr_matrix(X, dtype=float)
    models = [liblinear.train(np.where(y, 1, -1), rows, options) for y in Y.T]
    weights, intercepts = (np.array(p) for p in zip(*(m.get_decfun() for m in models), strict=True))
    theirs = objectives(X, Y, weights, intercepts, penalty)
    ours = objectives(X, Y, linear.coef.toarray(), linear.intercept, penalty)
    assert ours == pytest.approx(theirs, rel=1e-3)


def test_the_elastic_net_objective_is_as_low_as_that_of_saga():
    X, Y = problem(1, n_labels=3)
    penalty = Penalty.elastic_net(0.01, 0.5, len(Y))
    linear = fit_logistic(to_columns(X), Y, penalty)
    total = penalty.l1 + penalty.l2
    peer = LogisticRegression(C=1 / total, l1_ratio=penalty.l1 / total, solver="saga", tol=1e-7)
    peer.set_params(max_iter=10_000, random_state=0)
    fits = [(peer.fit(X.astype(float), y).coef_[0], peer.intercept_[0]) for y in Y.T]
    theirs = objectives(X, Y, *(np.array(part) for part in zip(*fits, strict=True)), penalty)
    ours = objectives(X, Y, linear.coef.toarray(), linear.intercept, penalty)
    assert ours == pytest.approx(theirs, rel=1e-3)


@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
@pytest.mark.parametrize("tol", [3e-4, 1e-9])
def test_a_hastened_descent_ends_where_a_plain_one_does(l1_ratio, tol):
    X, Y = problem(3, n_rows=150, n_features=300, density=0.2)
    X = np.abs(X) + np.abs(np.roll(X, 1, axis=1))  # columns that resemble each other
    columns, penalty = to_columns(X), Penalty.elastic_net(0.003, l1_ratio, len(Y))
    with warnings.catch_warnings(action="ignore"):  # float32 may never reach the finer tolerance
        hastened = fit_logistic(columns, Y, penalty, tol=tol)
    plain = fit_logistic(columns, Y, penalty, tol=1e-7, max_steps=200)
    ours, best = (
        objectives(X, Y, f.coef.toarray(), f.intercept, penalty) for f in (hastened, plain)
    )
    assert ours == pytest.approx(best, rel=max(5 * tol, 1e-4))


def test_a_warm_start_and_threads_lead_to_the_same_optimum():
    X, Y = problem(2, n_labels=20)
    columns, penalty = to_columns(X), Penalty.elastic_net(0.003, 0.5, len(Y))
    cold = fit_logistic(columns, Y, penalty)
    warm = fit_logistic(columns, Y, penalty, start=fit_logistic(columns, Y, Penalty(5.0, 5.0)))
    values = [objectives(X, Y, f.coef.toarray(), f.intercept, penalty) for f in (cold, warm)]
    assert values[0] == pytest.approx(values[1], rel=1e-3)
    assert (fit_logistic(columns, Y, penalty, n_jobs=3).coef != cold.coef).nnz == 0


def test_a_start_from_a_sample_of_many_rows_leads_to_the_same_optimum(monkeypatch):
    X, Y = problem(5, n_rows=900)
    penalty = Penalty.elastic_net(0.001, 0.5, len(Y))
    cold = fit_logistic(to_columns(X), Y, penalty)
    monkeypatch.setattr("mlf.solvers.logistic.MANY_ROWS", 100)
    warm = fit_logistic(to_columns(X), Y, penalty)
    values = [objectives(X, Y, f.coef.toarray(), f.intercept, penalty) for f in (cold, warm)]
    assert values[0] == pytest.approx(values[1], rel=1e-3) and (cold.coef != warm.coef).nnz


def test_a_label_uses_no_feature_past_its_limit():
    X, Y = problem(3)
    limits, penalty = 5 + np.arange(Y.shape[1]), Penalty(0.0, 1.0)
    limited = fit_logistic(to_columns(X), Y, penalty, limits=limits, tol=1e-8).coef.toarray()
    for label, limit in enumerate(limits):
        alone = fit_logistic(to_columns(X[:, :limit]), Y[:, [label]], penalty, tol=1e-8)
        assert not limited[label, limit:].any()
        assert limited[label, :limit] == pytest.approx(alone.coef.toarray()[0], abs=2e-3)


def test_a_large_offset_in_a_feature_changes_no_prediction():
    X, Y = problem(4, density=1)
    moved = X + np.float32(2000)
    plain, shifted = (fit_logistic(to_columns(x), Y, Penalty(0.5, 1.0)) for x in (X, moved))
    assert shifted(moved) == pytest.approx(plain(X), abs=0.05)


def test_the_vector_softplus_is_as_exact_as_float32():
    @numba.njit
    def apply(values):
        out = np.empty_like(values)
        for row in range(len(values)):
            lanes.store(out, row, lanes.softplus_lanes(lanes.load(values, row)))
        return out

    z = np.linspace(-45, 90, 500 * lanes.LANES, dtype=np.float32).reshape(-1, lanes.LANES)
    assert apply(z) == pytest.approx(np.logaddexp(0, z.astype(float)), rel=3e-6, abs=0)

from itertools import product

import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import minimize
from sklearn.svm import LinearSVC

from mlf.solvers import svmperf
from mlf.solvers.rows import Rows
from mlf.solvers.svmperf_oracle import Loss, most_violated

LOSSES = [
    Loss(True),
    Loss(),
    Loss(False, 0.5),
    Loss(False, 2.0, 15.0, 31.0),
    Loss(False, 1.0, 0.0, 9.0),
]


def loss_by_definition(loss, n_rows, n_positives, misses, false_alarms):
    if loss.error_rate:
        return (misses + false_alarms) / n_rows

    def f(tp, fp, fn):
        hits = (1 + loss.beta**2) * tp
        return (hits + loss.numerator) / (hits + fp + loss.beta**2 * fn + loss.denominator)

    return 1 - f(n_positives - misses, false_alarms, misses) / f(n_positives, 0, 0)


def constraints(loss, truth, flips):
    """Return the loss of each set of flips, and the factor of each row's score in its margin."""
    errors = (flips & truth).sum(axis=-1), (flips & ~truth).sum(axis=-1)
    losses = loss_by_definition(loss, len(truth), truth.sum(), *errors)
    return losses, flips * np.where(truth, 1, -1) / len(truth)


def every_flip(n_rows):
    return np.array(list(product([False, True], repeat=n_rows)))


def problem(n_rows, n_features, seed):
    rng = np.random.default_rng(seed)
    X = (rng.normal(size=(n_rows, n_features)) * (rng.random((n_rows, n_features)) < 0.7)).astype(
        "f"
    )
    signal = X @ rng.normal(size=n_features) + rng.normal(size=n_rows)
    return X, signal > np.quantile(signal, 0.7)


def objective(X, truth, loss, cost, weights):
    weights = weights.astype(float)
    scores = X @ weights[:-1] + weights[-1]
    slack = most_violated(loss, scores, truth, np.empty_like(truth))[0]
    return weights @ weights / (200 * cost) + slack


def fitted(X, truth, loss, cost, start=None, **options):
    rows = Rows.of(X)
    solution = svmperf.solve(rows, truth, loss, cost, start, **options)
    assert solution.converged
    return rows.widen(solution.weights(rows)), solution


@pytest.mark.parametrize("loss", LOSSES)
def test_oracle_finds_the_most_violated_of_all_labellings(loss):
    rng = np.random.default_rng(0)
    for trial in range(300):
        n_rows = rng.integers(1, 11)
        truth = rng.permutation(n_rows) < rng.integers(1, n_rows + 1)
        scores = rng.normal(size=n_rows) * rng.choice([0, 0.1, 1, 5])
        scores = scores.round() if trial % 3 == 0 else scores  # ties, and zeros of both signs
        flipped = np.empty(n_rows, dtype=bool)
        violation, misses, false_alarms = most_violated(loss, scores, truth, flipped)
        losses, factors = constraints(loss, truth, every_flip(n_rows))
        assert violation == pytest.approx((losses - factors @ scores).max(), abs=1e-7)
        own_loss, own_factors = constraints(loss, truth, flipped)
        assert violation == pytest.approx(own_loss - own_factors @ scores, abs=1e-12)
        assert (misses, false_alarms) == ((flipped & truth).sum(), (flipped & ~truth).sum())


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("spread", [0.01, 1, 30])
def test_oracle_agrees_with_the_quadratic_search(loss, spread):
    rng = np.random.default_rng(1)
    truth = rng.random(900) < 0.2
    scores = spread * (rng.normal(size=900) + 2 * truth - 1)
    paid = [np.r_[0, np.cumsum(np.sort(margins))] for margins in (scores[truth], -scores[~truth])]
    a, b = np.ogrid[: len(paid[0]), : len(paid[1])]
    table = loss_by_definition(loss, 900, truth.sum(), a, b) - (paid[0][a] + paid[1][b]) / 900
    assert most_violated(loss, scores, truth, np.empty_like(truth))[0] == pytest.approx(table.max())


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("cost", [0.01, 1.0])
def test_solver_agrees_with_a_general_solver_on_all_constraints(loss, cost):
    X, truth = problem(8, 3, 2)
    losses, factors = constraints(loss, truth, every_flip(8))
    normals = np.c_[factors @ np.c_[X, np.ones(8)], np.ones(len(losses))]  # unknowns: w, ξ
    reference = minimize(
        lambda v: v[:-1] @ v[:-1] / (200 * cost) + v[-1],
        np.r_[np.zeros(4), 1.0],
        jac=lambda v: np.r_[v[:-1] / (100 * cost), 1.0],
        constraints={
            "type": "ineq",
            "fun": lambda v: normals @ v - losses,
            "jac": lambda _: normals,
        },
        method="SLSQP",
        options={"ftol": 1e-12, "maxiter": 1000},
    )
    weights, _ = fitted(X, truth, loss, cost, tolerance=1e-8)
    assert objective(X, truth, loss, cost, weights) == pytest.approx(reference.fun, abs=1e-6)
    np.testing.assert_allclose(weights, reference.x[:-1], atol=3e-3)


@pytest.mark.parametrize("cost", [0.1, 3.0])
def test_error_rate_is_liblinears_hinge_svm(cost):
    X, truth = problem(200, 12, 3)
    svm = LinearSVC(loss="hinge", C=100 * cost / 200, tol=1e-7, max_iter=10**6, random_state=0)
    svm.fit(X.astype(float), truth)
    weights, _ = fitted(sparse.csr_array(X), truth, Loss(True), cost, tolerance=1e-8)
    np.testing.assert_allclose(weights, np.r_[svm.coef_[0], svm.intercept_], atol=2e-3)


@pytest.mark.parametrize("consume", [False, True])
@pytest.mark.parametrize("max_bytes", [0, 10_000, 2**27])
def test_warm_starts_meet_the_tolerance_across_costs_and_losses(max_bytes, consume):
    X, truth = problem(300, 40, 4)
    solution = None
    steps = [(0.1, Loss()), (10.0, Loss()), (10.0, Loss(False, 1.0, 300.0, 400.0))]
    for cost, loss in [*steps, (10.0, Loss(False, 1.0, 100.0, 420.0)), (1.0, Loss(True))]:
        weights, solution = fitted(
            X, truth, loss, cost, solution, max_bytes=max_bytes, consume=consume
        )
        exact, _ = fitted(X, truth, loss, cost, tolerance=1e-6)
        excess = objective(X, truth, loss, cost, weights) - objective(X, truth, loss, cost, exact)
        assert -1e-5 < excess < svmperf.TOLERANCE
        assert solution.planes.scores[1:].nbytes <= max_bytes
        np.testing.assert_allclose(solution.scores, X @ weights[:-1] + weights[-1], atol=1e-4)


def test_kept_planes_save_most_iterations():
    X, truth = problem(300, 40, 5)
    _, before = fitted(X, truth, Loss(False, 1.0, 300.0, 400.0), 10.0)
    drifted = Loss(False, 1.0, 305.0, 402.0)
    warm, cold = (fitted(X, truth, drifted, 10.0, start)[1] for start in (before, None))
    assert warm.n_iterations < cold.n_iterations / 5

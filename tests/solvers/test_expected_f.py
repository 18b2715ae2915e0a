import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from mlf.solvers import expected_f
from mlf.solvers.rows import Rows
from mlf.solvers.svmperf_oracle import Loss


@pytest.mark.parametrize("loss", [Loss(), Loss(False, 2.0, 90.0, 140.0)])
def test_climbs_from_the_logistic_fit_to_a_stationary_point(loss):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(150, 6)).astype("f")
    truth = X[:, 0] - X[:, 1] + rng.normal(size=150) > 1

    def f(p):
        tp, fp, fn = p[truth].sum(), p[~truth].sum(), (1 - p[truth]).sum()
        hits = (1 + loss.beta**2) * tp
        return (hits + loss.numerator) / (hits + fp + loss.beta**2 * fn + loss.denominator)

    def objective(w):
        m = (1 + loss.beta**2) * truth.sum() + loss.denominator
        return w[:-1] @ w[:-1] / 2 + 0.5 * m * (1 - f(expit(X @ w[:-1] + w[-1])) / f(1.0 * truth))

    solution = expected_f.solve(Rows.of(X), truth, loss, 0.5, tolerance=1e-13)
    logistic = LogisticRegression(C=0.5, tol=1e-10).fit(X.astype(float), truth)
    start = np.r_[logistic.coef_[0], logistic.intercept_]
    np.testing.assert_allclose(solution.logistic, start, atol=1e-4)
    assert solution.converged
    assert objective(solution.coef) < objective(start) - 0.1
    np.testing.assert_allclose(approx_fprime(solution.coef, objective), 0, atol=1e-3)
    np.testing.assert_allclose(solution.scores, np.c_[X, np.ones(150)] @ solution.coef, atol=1e-8)

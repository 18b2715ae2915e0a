import numpy as np
import pytest
from scipy.optimize import minimize

from mlf.baselines.pd_sparse import Dual


def problem(n_rows, n_features, n_labels):
    rng = np.random.default_rng(0)
    sizes = rng.integers(1, n_labels, size=(n_rows, 1))
    Y = rng.random((n_rows, n_labels)).argsort(axis=1) < sizes
    return rng.normal(size=(n_rows, n_features)).astype("f"), Y


def primal(X, Y, W, cost, strength):
    scores = X @ W.astype(float)
    margins = np.where(Y, scores, np.inf).min(axis=1) - np.where(Y, -np.inf, scores).max(axis=1)
    return (W**2).sum() / 2 + strength * np.abs(W).sum() + cost * np.maximum(1 - margins, 0).sum()


@pytest.mark.parametrize(("cost", "strength"), [(1, 0.01), (0.05, 0.1), (1, 0.5)])
def test_the_duality_gap_closes(cost, strength):
    X, Y = problem(30, 20, 7)
    dual = Dual(X, Y, cost, strength, 0)
    W, A = dual.advance(1500), dual.A
    assert (A[Y] >= 0).all() and (A[~Y] <= 0).all() and ((A * Y).sum(axis=1) < cost + 1e-9).all()
    np.testing.assert_allclose(A.sum(axis=1), 0, atol=1e-9)
    value = A[Y].sum() - np.square(np.maximum(np.abs(X.T @ A) - strength, 0)).sum() / 2
    assert primal(X, Y, W, cost, strength) == pytest.approx(value, rel=2e-3)


def test_agrees_with_a_general_solver():
    X, Y = problem(6, 3, 4)
    unit = np.eye(4)
    pairs = [(i, p, n) for i, y in enumerate(Y) for p in range(4) for n in range(4) if y[p] > y[n]]
    gaps = np.array([np.outer(X[i], unit[p] - unit[n]).ravel() for i, p, n in pairs])
    normals = np.c_[gaps, -gaps, np.eye(6)[[i for i, _, _ in pairs]]]  # unknowns: W+, W-, slacks
    reference = minimize(
        lambda v: v[:24] @ v[:24] / 2 + 0.2 * v[:24].sum() + v[24:].sum(),
        np.ones(30),
        bounds=[(0, None)] * 30,
        constraints={"type": "ineq", "fun": lambda v: normals @ v - 1},
        options={"ftol": 1e-10, "maxiter": 500},
    )
    W = Dual(X, Y, 1, 0.2, 0).advance(2000)
    np.testing.assert_allclose(W.ravel(), reference.x[:12] - reference.x[12:24], atol=1e-3)

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.linear_model import Ridge

from mlf.baselines.clems import dissimilarities, embed, ridge, smacof_step
from mlf.core import arrays

rng = np.random.default_rng(0)
SETS = np.unique(rng.random((25, 5)) < 0.4, axis=0)
COUNTS, N = rng.integers(1, 9, len(SETS)), len(SETS)
DELTA = np.sqrt(np.nan_to_num(cdist(SETS, SETS, "dice")))  # Dice's distance is 1 - F1


def test_a_step_is_the_guttman_transform(monkeypatch):
    monkeypatch.setattr(arrays, "BATCH_CELLS", 40 * N)
    points = np.random.default_rng(1).normal(size=(2 * N, 3))
    a, b, stress = smacof_step(points[:N], points[N:], dissimilarities(SETS), COUNTS)

    def laplacian(block):
        full = np.block([[0 * block, block], [block.T, 0 * block]])
        return np.diag(full.sum(axis=1)) - full

    weights, gaps = np.outer(COUNTS, np.ones(N)), cdist(points[:N], points[N:])
    expected = np.linalg.pinv(laplacian(weights)) @ laplacian(weights * DELTA / gaps) @ points
    np.testing.assert_allclose(np.r_[a, b] - np.r_[a, b].mean(axis=0), expected, atol=1e-6)
    assert stress == pytest.approx((weights * (gaps - DELTA) ** 2).sum())


def test_stress_never_rises_and_each_truth_ends_nearest_its_own_prediction():
    (a, b), stresses = np.random.default_rng(2).random((2, N, 5)), []
    for _ in range(50):
        a, b, stress = smacof_step(a, b, DELTA, COUNTS)
        stresses.append(stress)
    assert (np.diff(stresses) < 0).all()
    gaps = cdist(*embed(SETS, COUNTS, 8, 0))
    np.testing.assert_array_equal(gaps.argmin(axis=1), np.arange(N))


def test_ridge_matches_scikit_learn():
    X, targets = rng.random((30, 50)).round(), rng.normal(size=(30, 3)) + 4
    weights, intercept = ridge(sparse.csr_array(X), targets, 2.0, 1e-8)
    reference = Ridge(alpha=2.0).fit(X, targets)
    np.testing.assert_allclose(weights.T, reference.coef_, atol=1e-6)
    np.testing.assert_allclose(intercept, reference.intercept_, atol=1e-6)

import numpy as np
import pytest
from scipy import sparse

from mlf.solvers.prototypes import N_ROWS, Prototypes


@pytest.mark.parametrize("seed", range(5))
def test_each_is_the_mean_of_rows_from_distinct_sources_in_the_features_that_two_share(seed):
    rng = np.random.default_rng(seed)
    X = (rng.random((203, 30)) * (rng.random((203, 30)) < 0.2)).astype("f")
    Y, sources = sparse.csr_array(rng.random((203, 6)) < 0.3), rng.integers(40, size=203)
    found = Prototypes.of(X, Y, sources, None)
    groups = found.shares.toarray() > 0
    assert len(groups) > 35 and groups.sum(axis=0).max() == 1
    for rows, mean, labels in zip(groups, found.X.toarray(), found.labels.toarray(), strict=True):
        assert len(set(sources[rows])) == rows.sum() == N_ROWS
        assert mean == pytest.approx(X[rows].mean(axis=0) * ((X[rows] > 0).sum(axis=0) > 1))
        assert labels == pytest.approx(Y.toarray()[rows].mean(axis=0))


def test_like_rows_come_together():
    kinds = np.random.default_rng(0).permutation(50) % 10
    found = Prototypes.of(
        np.eye(10)[kinds], sparse.csr_array(np.ones((50, 1), bool)), np.arange(50), None
    )
    assert (found.X.toarray().max(axis=1) == 1).all()


def test_too_few_sources_leave_nothing():
    found = Prototypes.of(
        np.ones((40, 3)), sparse.csr_array(np.ones((40, 2), bool)), np.arange(40) % 4, None
    )
    assert found.X.shape == (1, 3) and found.X.nnz == found.labels.nnz == 0

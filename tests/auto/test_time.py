"""Under time, recent rows count for more if that helps, and the estimate's error covers drift."""

import numpy as np
import pytest
from scipy import sparse

import mlf
from mlf.auto.training_rows import by_recency
from mlf.measures.resampling import drift_variance
from mlf.splits.split import Split

N_ROWS = 1200


def rows(turns_at, seed=0):
    """From some row on, the first word tells against the first label, and not for it."""
    rng = np.random.default_rng(seed)
    X = rng.random((N_ROWS, 30)) < np.r_[0.5, 0.5, np.full(28, 0.2)]
    Y = X[:, :2] ^ (rng.random((N_ROWS, 2)) < 0.1)
    Y[turns_at:, 0] ^= True
    return sparse.csr_array(X.astype("f")), Y


def test_weights_halve_with_each_half_life():
    split = Split(sparse.csr_array((5, 1), dtype=bool), times=np.array([3.0, 1, 4, 0, 2]))
    weights = by_recency(split, 0.2).weights
    assert weights / weights.max() == pytest.approx([1 / 2, 1 / 8, 1, 1 / 16, 1 / 4])
    assert weights.mean() == pytest.approx(1)


def test_old_rows_fade_only_where_the_meaning_has_changed(tmp_path):
    times = np.arange(N_ROWS)
    steady = mlf.AutoClassifier().fit(*rows(N_ROWS), times=times)
    assert "half_life" not in steady.search_

    X, Y = rows(N_ROWS // 2)
    labels = [np.array(["a", "b"])[own].tolist() for own in Y]
    mlf.save(mlf.Tagger().fit(X, labels, times=times), tmp_path / "m.mlf")
    turned, (X_new, Y_new) = mlf.load(tmp_path / "m.mlf"), rows(0, seed=1)
    half_life = turned.classifier_.search_["half_life"]
    for tagger in (turned, turned.refit(X, labels, times=times)):
        assert tagger.classifier_.search_["half_life"] == half_life <= 0.2
        has_a = ["a" in own for own in tagger.tag(X_new)]
        assert np.mean(has_a == Y_new[:, 0]) > 0.8


def test_the_drift_of_simulated_periods_is_found():
    rng = np.random.default_rng(0)
    variances = rng.uniform(0.5, 2, 5000)
    for drift in (0, 3):
        scores = rng.normal(size=5000) * np.sqrt(variances + drift)
        assert drift_variance(scores, variances) == pytest.approx(drift, abs=0.2)


def test_a_hard_period_widens_the_error():
    X, Y = rows(N_ROWS)
    steady = mlf.AutoClassifier().fit(X, Y, times=np.arange(N_ROWS)).estimate_
    Y[850:1000] = np.random.default_rng(0).permutation(Y[850:1000])
    drifting = mlf.AutoClassifier().fit(X, Y, times=np.arange(N_ROWS)).estimate_
    assert steady["standard_error"] < 0.05 < 0.1 < drifting["standard_error"]

from itertools import product

import numpy as np
import pytest
from scipy import sparse

from mlf.decode.thresholds import (
    SHRINKAGES,
    cross_validate_shrinkage,
    instance_threshold,
    macro_thresholds,
    micro_thresholds,
    shared_threshold,
)
from mlf.measures.sets import instance_f, macro_f, micro_f
from mlf.splits.split import Split


def small_cases():
    """Yield scores with ties, and labels that may be always or never on."""
    rng = np.random.default_rng(0)
    for _ in range(60):
        Y = rng.random((6, 3)) < rng.choice([0, 0.3, 0.6, 1], size=3)
        yield (rng.integers(-2, 2, size=Y.shape) + Y).astype(np.float32), Y


def every_cut(scores):
    return np.r_[-np.inf, np.unique(scores)]


@pytest.mark.parametrize("beta", [0.5, 1, 3])
def test_thresholds_match_exhaustive_search(beta):
    for scores, Y in small_cases():
        cuts = list(product(*map(every_cut, scores.T)))
        for search, measure, candidates in (
            (micro_thresholds, micro_f, cuts),
            (macro_thresholds, macro_f, cuts),
            (shared_threshold, micro_f, every_cut(scores)),
        ):
            best = max(measure(Y, scores > np.array(t), beta) for t in candidates)
            assert measure(Y, scores > search(scores, Y, beta), beta) == pytest.approx(best)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_neighbouring_floats_are_told_apart(dtype):
    low = np.nextafter(dtype(1), dtype(2))
    scores, Y = np.array([[low], [np.nextafter(low, dtype(2))]]), np.array([[False], [True]])
    for search in (shared_threshold, micro_thresholds, macro_thresholds):
        np.testing.assert_array_equal(scores > search(scores, Y), Y)


@pytest.mark.parametrize("search", [micro_thresholds, macro_thresholds])
def test_shrinkage_moves_each_label_by_its_positives(search):
    rng = np.random.default_rng(1)
    Y = rng.permuted(np.arange(200)[:, None] < [10, 90], axis=0)
    scores = rng.normal(size=Y.shape) + 2 * Y + [0, 1]
    own, shared = search(scores, Y), shared_threshold(scores, Y)
    np.testing.assert_allclose(search(scores, Y, 1, 10), shared + (own - shared) * [0.5, 0.9])
    np.testing.assert_array_equal(search(scores, Y, 1, np.inf), shared)


def test_shrinkage_is_strong_only_where_the_labels_are_alike():
    rng = np.random.default_rng(2)
    Y = rng.random((300, 60)) < 0.05
    scores = rng.normal(size=Y.shape) + 2 * Y
    alike, unlike = (
        SHRINKAGES[
            cross_validate_shrinkage(each, Split(sparse.csr_array(Y)), "micro-f1", 1, 0).argmax()
        ]
        for each in (scores, scores + 3 * rng.normal(size=60))
    )
    assert alike >= 10 and unlike == 0


@pytest.mark.parametrize("beta", [0.5, 1.0])
def test_instance_threshold_beats_every_other(beta):
    rng = np.random.default_rng(0)
    for _ in range(200):
        Y = rng.random((6, 4)) < rng.choice([0, 0.2, 0.6, 1])
        scores = (rng.normal(size=Y.shape) + Y).round(rng.integers(2)).astype("f")
        best = max(instance_f(Y, scores > cut, beta) for cut in [-np.inf, *scores.ravel()])
        chosen = scores > instance_threshold(scores, Y, beta)
        assert instance_f(Y, chosen, beta) == pytest.approx(best)

import itertools

import numpy as np
import pytest
from scipy import sparse
from scipy.special import expit
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import log_loss
from sklearn.neighbors import NearestNeighbors

from mlf.decode.candidates import Candidates
from mlf.decode.scored_pairs import ScoredPairs
from mlf.measures import sets
from mlf.second_stage.boosting import BoostedTrees
from mlf.second_stage.evidence import votes
from mlf.second_stage.evidence.base import Query, TrainingRows
from mlf.second_stage.evidence.cooccurrence import Cooccurrence
from mlf.second_stage.pairs import Pairs
from mlf.second_stage.rescoring import N_PARTS, Rescorer
from mlf.solvers import boosting
from mlf.solvers.nearest import index_rows
from mlf.splits.split import Split


@pytest.mark.parametrize("seed", range(3))
def test_boosting_grows_the_trees_of_scikit_learn_where_bins_lose_nothing(monkeypatch, seed):
    rng = np.random.default_rng(seed)
    X = rng.choice([-3.0, 0.1, 0.2, 7.0], size=(900, 3)).astype(np.float32)
    y, weights = rng.random(900) < expit(X[:, 0] * X[:, 1]), rng.uniform(1, 3, 900)
    monkeypatch.setattr(boosting, "FEATURE_SHARE", 1.0)
    monkeypatch.setattr(boosting, "N_TREES", 20)
    peer = HistGradientBoostingClassifier(
        learning_rate=boosting.RATE,
        max_iter=20,
        max_leaf_nodes=boosting.N_LEAVES,
        min_samples_leaf=boosting.LEAST_CASES,
        l2_regularization=boosting.RIDGE,
        early_stopping=False,
    ).fit(X, y, weights)
    ours = BoostedTrees.fit(X, y, weights, 4)
    assert ours(X) == pytest.approx(peer.decision_function(X), abs=1e-3)
    assert BoostedTrees.mean([ours, ours])(X) == pytest.approx(ours(X), abs=1e-5)


def test_votes_are_those_of_the_nearest_rows_by_cosine():
    rng = np.random.default_rng(2)
    X = rng.random((230, 40)) * (rng.random((230, 40)) < 0.5)
    # The index holds these exactly: each row has the same values, which need few bits at length 1.
    X[:200] = rng.permuted(
        np.tile(np.r_[[0.5] * 2, [0.25] * 4, [0.125] * 16, [0] * 18], (200, 1)), axis=1
    )
    X = sparse.csr_array(X.astype("f"))
    Y = rng.random((200, 6)) < 0.3
    candidates = Candidates(np.tile(np.int32([4, 0, 2]), (30, 1)), 6)
    Y = Y * rng.integers(1, 6, Y.shape) / 5  # the shares of a prototype's rows
    fitted = votes.Votes(index_rows(X[:200]), sparse.csr_array(Y, dtype="f"))
    found = fitted.describe(Query(None, X[200:], candidates, None))
    peer = NearestNeighbors(metric="cosine").fit(X[:200])
    for column, k in enumerate((votes.FEW, votes.MANY)):
        distances, rows = peer.kneighbors(X[200:], k)
        weights = (1 - distances) ** 2
        shares = np.einsum("ik,ikl->il", weights, Y[rows]) / weights.sum(axis=1, keepdims=True)
        assert found[column] ** 2 == pytest.approx(shares[:, [4, 0, 2]], abs=1e-4)


def test_cooccurrence_tells_which_labels_go_with_a_rows_likely_one():
    Y = sparse.csr_array(np.repeat([[1, 1, 0], [0, 0, 1]], 9, axis=0).astype(bool))
    candidates = Candidates.best(np.float32([[0.8, 0.1, 0.1]]), 3)
    fitted = Cooccurrence.fit(TrainingRows(None, None, Split(Y)))
    highest_pull = fitted.describe(Query(None, None, candidates, candidates.scores))[2][0] ** 2
    assert highest_pull == pytest.approx([0.1 * 9 / 10, 0.8 * 9 / 10, 0])


def made_pairs(n_rows, seed):
    """The first stage is too sure, biased for each label, and blind to one product."""
    rng = np.random.default_rng(seed)
    features = rng.normal(size=(n_rows, 8, 17)).astype(np.float32)
    features[..., :2] = 4 * features[..., :1] - 3
    features[..., 2] = expit(features[..., 1])
    true = features[..., 1] / 2 + np.linspace(-1, 1, 8) + 1.5 * (features[..., 5:7].prod(2) > 0)
    candidates = Candidates(np.tile(np.arange(8, dtype=np.int32), (n_rows, 1)), 8)
    Y = sparse.csr_array(rng.random(true.shape) < expit(true))
    return Pairs(candidates, features, np.zeros(n_rows), 1), Y, true


def fit_rescorer(pairs, Y, *more):
    return Rescorer.fit(pairs, Split(Y), Split(Y).parts(N_PARTS), 0, *more)


@pytest.mark.parametrize("most_pairs", [10**6, 9000])
def test_the_rescorer_comes_near_the_true_probabilities(most_pairs):
    rescorer, _ = fit_rescorer(*made_pairs(2500, 0)[:2], 1, most_pairs)
    pairs, Y, true = made_pairs(2000, 1)
    first, ours, best = (
        log_loss(Y.toarray().ravel(), expit(logits.ravel()))
        for logits in (pairs.features[..., 1], rescorer(pairs), true)
    )
    assert ours - best < (first - best) / 5
    assert expit(rescorer(pairs)).mean() == pytest.approx(Y.mean(), abs=0.015)


def test_a_held_out_logit_does_not_depend_on_its_rows_labels():
    pairs, Y, _ = made_pairs(300, 2)
    pairs.features[..., 2] = 1  # every pair is in the sample, whatever its truth
    part = np.arange(300) % N_PARTS == 0
    garbled = sparse.csr_array(Y.toarray() ^ part[:, None])
    before, after = (fit_rescorer(pairs, labels, 2)[1] for labels in (Y, garbled))
    # The parts' regressions are solved side by side, so they stop at slightly different points.
    assert np.abs(before - after)[part].mean() < np.abs(before - after)[~part].mean() / 5


@pytest.mark.parametrize(("metric", "beta"), [*itertools.product(sets.METRICS, (1.0, 2.0))])
def test_pairs_are_scored_as_their_matrices_are(metric, beta):
    rng = np.random.default_rng(3)
    proba = rng.random((60, 9)).astype(np.float32) ** 3
    Y, candidates = sparse.csr_array(rng.random((60, 9)) < proba), Candidates.best(proba, 4)
    pairs = ScoredPairs.of(candidates, candidates.gather(proba), Split(Y), beta)
    predicted = candidates.spread(candidates.gather(proba) > 0.4)
    assert pairs.score(metric, pairs.proba > 0.4) == pytest.approx(
        sets.score(metric, Y, predicted, beta)
    )


@pytest.mark.parametrize("beta", [0.5, 1.0, 2.0])
def test_each_labels_threshold_is_as_good_as_the_best_of_a_grid(beta):
    rng = np.random.default_rng(4)
    proba = expit(rng.normal(size=(20_000, 3)) * [3, 1, 1] - [0, 2, 4]).astype(np.float32)
    Y, candidates = rng.random(proba.shape) < proba, Candidates.best(proba, 3)
    pairs = ScoredPairs.of(candidates, candidates.gather(proba), Split(sparse.csr_array(Y)), beta)
    ours = sets.macro_f(Y, proba > pairs.thresholds("macro-f1", 0.5), beta)
    grid = [
        sets.f_from_counts(*sets.counts(Y, proba > t, 0), beta) for t in np.geomspace(0.01, 0.9)
    ]
    assert ours > np.max(grid, axis=0).mean() - 0.005 > np.mean(grid, axis=1).max()


@pytest.mark.parametrize(("metric", "beta"), [*itertools.product(sets.METRICS, (0.1, 1.0, 3.0))])
def test_the_shared_threshold_is_the_best_of_all_scores(monkeypatch, metric, beta):
    rng = np.random.default_rng(5)
    proba = expit(rng.normal(size=(150, 4)) * 3).round(2).astype(np.float32)
    Y, weights = rng.random(proba.shape) < proba**4, rng.integers(1, 4, 150)
    candidates, held = Candidates.best(proba, 4), Split(sparse.csr_array(Y), weights=weights / 2)
    pairs = ScoredPairs.of(candidates, candidates.gather(proba), held, beta)

    def score(threshold):
        repeated = (np.repeat(each, weights, axis=0) for each in (Y, proba > threshold))
        return sets.score(metric, *repeated, beta)

    best = max(map(score, np.unique(proba)))
    assert score(pairs.thresholds(metric)) > best - 0.03
    monkeypatch.setattr("mlf.decode.scored_pairs.BLUR", 0)
    assert score(pairs.thresholds(metric)) == pytest.approx(best)
    assert beta > 0.1 or pairs.thresholds(metric) > 0.8

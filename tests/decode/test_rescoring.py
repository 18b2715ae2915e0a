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
from mlf.second_stage import votes
from mlf.second_stage.boosting import SETTINGS, BoostedTrees
from mlf.second_stage.pairs import N_CONTEXT, Context, Pairs
from mlf.second_stage.rescoring import N_PARTS, Rescorer


def test_trees_in_arrays_predict_as_scikit_learn_does():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 4)).astype(np.float32)
    y = X[:, 0] * X[:, 1] + rng.normal(size=1500) / 3 > 0
    peers = [HistGradientBoostingClassifier(max_iter=n).fit(X[:900], y[:900]) for n in (5, 9)]
    ours = BoostedTrees.mean([BoostedTrees.of(peer) for peer in peers])
    assert ours(X) == pytest.approx(np.mean([p.decision_function(X) for p in peers], 0), abs=1e-5)


def test_binning_first_changes_nothing_where_features_have_few_values():
    rng = np.random.default_rng(1)
    X = rng.choice([-3.0, 0.1, 0.2, 7.0], size=(800, 3)).astype(np.float32)
    y, weights = rng.random(800) < expit(X[:, 0] * X[:, 1]), rng.uniform(1, 3, 800)
    peer = HistGradientBoostingClassifier(**SETTINGS, random_state=4).fit(X, y, weights)
    assert BoostedTrees.fit(X, y, weights, 4)(X) == pytest.approx(
        peer.decision_function(X), abs=1e-4
    )


def test_votes_are_those_of_the_nearest_rows_by_cosine():
    rng = np.random.default_rng(2)
    X = sparse.csr_array((rng.random((230, 40)) * (rng.random((230, 40)) < 0.5)).astype("f"))
    Y = rng.random((200, 6)) < 0.3
    candidates = Candidates(np.tile(np.int32([4, 0, 2]), (30, 1)), 6)
    found = votes.Voters.of(X[:200], sparse.csr_array(Y))(X[200:], candidates)
    peer = NearestNeighbors(metric="cosine").fit(X[:200])
    for column, k in enumerate((votes.FEW, votes.MANY)):
        distances, rows = peer.kneighbors(X[200:], k)
        weights = (1 - distances) ** 2
        shares = np.einsum("ik,ikl->il", weights, Y[rows]) / weights.sum(axis=1, keepdims=True)
        assert found[..., column] == pytest.approx(shares[:, [4, 0, 2]], abs=1e-4)


def test_the_context_tells_which_labels_go_with_a_rows_likely_one():
    Y = sparse.csr_array(np.repeat([[1, 1, 0], [0, 0, 1]], 9, axis=0).astype(bool))
    X = sparse.csr_array(np.ones((18, 2), np.float32))
    candidates = Candidates.best(np.float32([[0.8, 0.1, 0.1]]), 3)
    pairs = Context.of(X, Y).describe(X[:1], candidates, [])
    highest_pull = pairs.features[0, :, N_CONTEXT - votes.N_VOTES - 1] ** 2
    assert highest_pull == pytest.approx([0.1 * 9 / 10, 0.8 * 9 / 10, 0])


def made_pairs(n_rows, seed):
    """The first stage is too sure, biased for each label, and blind to one product."""
    rng = np.random.default_rng(seed)
    features = rng.normal(size=(n_rows, 8, 1 + N_CONTEXT)).astype(np.float32)
    features[..., :2] = 4 * features[..., :1] - 3
    features[..., 2] = expit(features[..., 1])
    true = features[..., 1] / 2 + np.linspace(-1, 1, 8) + 1.5 * (features[..., 5:7].prod(2) > 0)
    candidates = Candidates(np.tile(np.arange(8, dtype=np.int32), (n_rows, 1)), 8)
    Y = sparse.csr_array(rng.random(true.shape) < expit(true))
    return Pairs(candidates, features, np.zeros(n_rows)), Y, true


@pytest.mark.parametrize("most_pairs", [10**6, 9000])
def test_the_rescorer_comes_near_the_true_probabilities(most_pairs):
    rescorer, _ = Rescorer.fit(*made_pairs(2500, 0)[:2], 0, 1, most_pairs)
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
    before, after = (Rescorer.fit(pairs, labels, 0, 2)[1] for labels in (Y, garbled))
    # The parts' regressions are solved side by side, so they stop at slightly different points.
    assert np.abs(before - after)[part].mean() < np.abs(before - after)[~part].mean() / 5


@pytest.mark.parametrize(("metric", "beta"), [*itertools.product(sets.METRICS, (1.0, 2.0))])
def test_pairs_are_scored_as_their_matrices_are(metric, beta):
    rng = np.random.default_rng(3)
    proba = rng.random((60, 9)).astype(np.float32) ** 3
    Y, candidates = sparse.csr_array(rng.random((60, 9)) < proba), Candidates.best(proba, 4)
    pairs = ScoredPairs.of(candidates, candidates.gather(proba), Y, beta)
    predicted = candidates.spread(candidates.gather(proba) > 0.4)
    assert pairs.score(metric, pairs.proba > 0.4) == pytest.approx(
        sets.score(metric, Y, predicted, beta)
    )


@pytest.mark.parametrize("beta", [0.5, 1.0, 2.0])
def test_each_labels_threshold_is_as_good_as_the_best_of_a_grid(beta):
    rng = np.random.default_rng(4)
    proba = expit(rng.normal(size=(20_000, 3)) * [3, 1, 1] - [0, 2, 4]).astype(np.float32)
    Y, candidates = rng.random(proba.shape) < proba, Candidates.best(proba, 3)
    pairs = ScoredPairs.of(candidates, candidates.gather(proba), sparse.csr_array(Y), beta)
    ours = sets.macro_f(Y, proba > pairs.thresholds("macro-f1", 0.5), beta)
    grid = [
        sets.f_from_counts(*sets.counts(Y, proba > t, 0), beta) for t in np.geomspace(0.01, 0.9)
    ]
    assert ours > np.max(grid, axis=0).mean() - 0.005 > np.mean(grid, axis=1).max()

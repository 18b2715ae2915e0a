"""The features' votes, and trees of many labels."""

import numpy as np
import pytest
from scipy import sparse
from scipy.special import expit

import mlf
from mlf.auto.members import feature_votes, tree
from mlf.auto.members.feature_votes import FeatureVotes
from mlf.features import selection
from mlf.splits.split import Split


@pytest.mark.parametrize("seed", range(3))
def test_votes_equal_a_count_by_hand(seed, monkeypatch):
    monkeypatch.setattr(selection, "PAIRS_AT_ONCE", 30)
    rng = np.random.default_rng(seed)
    X = (rng.normal(size=(40, 12)) * (rng.random((40, 12)) < 0.3)).astype("f")
    Y, groups = rng.random((40, 5)) < 0.2, rng.integers(25, size=40)
    weights = rng.uniform(0.5, 1.5, 40).astype("f")
    split = Split(sparse.csr_array(Y), groups, weights=weights)
    model = FeatureVotes.fit(sparse.csr_array(X), split)

    n_rows, shares = weights @ (X != 0), np.zeros((12, 5))
    for feature, label in np.ndindex(shares.shape):
        both = (X[:, feature] != 0) & Y[:, label]
        shares[feature, label] = weights @ both / n_rows[feature] * (len({*groups[both]}) > 1)
    says = np.abs(X) ** feature_votes.VALUE_POWER * n_rows**feature_votes.ROWS_POWER
    expected = 0.98 * says @ shares / (says.sum(axis=1, keepdims=True) + 1e-3)
    proba = expit(model.given(sparse.csr_array(X)).logits)
    assert proba == pytest.approx(expected + 0.02 * model.frequencies, abs=1e-5)
    best = model.shortlist(sparse.csr_array(X), 2).proba.toarray()
    assert np.sort(best)[:, -2:] == pytest.approx(np.sort(expected)[:, -2:], abs=1e-5)


def test_the_last_tree_of_many_labels_keeps_its_folds_and_is_stored(monkeypatch, tmp_path):
    monkeypatch.setattr(tree, "MANY_LABELS", 10)
    Y = np.random.default_rng(0).random((300, 30)) < 0.08
    X = sparse.csr_array(Y.astype("f"))
    mlf.save(mlf.LabelTree(branching=6).fit(X, Y), tmp_path / "m.mlf")
    model = mlf.load(tmp_path / "m.mlf")
    both = model.model_.first.members[0].model
    alone = [
        tree.Tree(nodes).shortlist(X, 30).proba.toarray() for nodes in (both.nodes, both.other)
    ]
    assert np.abs(alone[0] - alone[1]).max() > 0.01
    assert both.shortlist(X, 30).proba.toarray() == pytest.approx(np.mean(alone, axis=0))
    assert model.score(X, Y) > 0.95


def test_labels_that_only_held_out_rows_have_do_not_flatter_the_estimate():
    """Each label is named in its one row and in no other, so no new row can be given its own."""
    rng = np.random.default_rng(0)
    names = ["".join(word) for word in rng.choice([*"bcdfghjklmnpqrt"], (300, 8))]
    texts = [f"{name} {rng.integers(50)}x" for name in names]
    tagger = mlf.Tagger(mlf.LabelTree(branching=10, beam_width=1), duplicates="apart")
    assert tagger.fit(texts, [[name] for name in names]).classifier_.estimate_["score"] < 0.3

"""Every estimator trains and predicts on data at the edges of what is possible."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone

import mlf
from mlf.auto.classifier import AutoClassifier
from mlf.core.arrays import dense
from mlf.errors import InputError
from mlf.measures.sets import instance_f

PENALTY = {"strength": [0.01, 0.001], "l1_ratio": 0.5, "cv": 3}
ESTIMATORS = {
    "br": mlf.GFMClassifier(),
    "pcc": mlf.GFMClassifier(mlf.ClassifierChain(**PENALTY)),
    "crf": mlf.GFMClassifier(mlf.PairwiseCRF(**PENALTY)),
    "cbm": mlf.GFMClassifier(mlf.BernoulliMixture(**PENALTY, n_components=3, n_iter=2)),
    "lsf": mlf.GFMClassifier(mlf.LabelSquare(**PENALTY)),
    "auto": AutoClassifier(),
    "tree": mlf.LabelTree(branching=3),
}

X = np.random.default_rng(0).choice([-1.0, 1.0], size=(90, 10)).astype(np.float32)
Y = X[:, :3] > 0
ON, ONCE = np.ones((90, 1), bool), np.arange(90)[:, None] == 7
CASES = {
    "labels never, always and once on": (X, np.hstack([Y, ~ON, ON, ONCE])),
    "a single label": (X, Y[:, :1]),
    "identical labels": (X, np.hstack([Y, Y])),
    "rows without labels or features": (
        sparse.csr_array(np.maximum(X, 0) * Y[:, :1]),
        Y & Y[:, :1],
    ),
    "ten rows": (X[:10, :3], Y[:10]),
    "unscaled features": (X * 10.0 ** np.arange(10) / 10 ** np.arange(10).clip(4) * 1e4 + 2e3, Y),
    "one label set": (X, np.tile([True, False, True], (90, 1))),
    "no label on": (X, Y & False),
    "a set for nearly every row": (X, X > 0),
}


@pytest.fixture(params=ESTIMATORS)
def estimator(request, monkeypatch):
    monkeypatch.setattr("mlf.auto.members.forest.N_TREES", 10)
    return clone(ESTIMATORS[request.param])


@pytest.mark.parametrize("case", CASES)
def test_it_learns_and_every_rule_decodes(estimator, case):
    X, Y = CASES[case]
    estimator.fit(X, Y)
    assert instance_f(Y, estimator.predict(X) > 0) > 0.8
    for rule in estimator.rules():
        decisions = estimator.decide(X, rule, scores=True)
        assert decisions.labels.shape == Y.shape
        assert 0 <= decisions.scores.min() <= decisions.scores.max() <= 1


def test_extreme_scores_give_probabilities_and_a_set(estimator):
    decisions = estimator.fit(X, Y).decide(X * 1e30, scores=True)
    assert np.isfinite(dense(decisions.scores)).all() and np.isfinite(decisions.expected_f).all()


def test_read_only_unsorted_sparse_input_stays_as_it_is(estimator):
    tidy = sparse.csr_array(X)
    parts = [part.reshape(90, 10)[:, ::-1].ravel() for part in (tidy.data, tidy.indices)]
    messy = sparse.csr_array((*parts, tidy.indptr), shape=X.shape)
    for array in (messy.data, messy.indices, messy.indptr):
        array.flags.writeable = False
    proba = dense(estimator.fit(messy, sparse.csr_array(Y)).predict_proba(messy))
    assert np.array_equal(proba, dense(clone(estimator).fit(tidy, Y).predict_proba(tidy)))
    assert messy.indices[0] == 9


def test_threads_and_a_model_file_change_nothing(estimator, tmp_path):
    noisy = X + np.random.default_rng(1).normal(size=X.shape)
    mlf.save(clone(estimator).set_params(n_jobs=3).fit(noisy, X > 0), tmp_path / "m.mlf")
    proba = dense(mlf.load(tmp_path / "m.mlf").predict_proba(noisy))
    assert np.array_equal(proba, dense(estimator.fit(noisy, X > 0).predict_proba(noisy)))


def test_a_rule_that_the_model_cannot_serve_names_those_it_can():
    model = mlf.GFMClassifier(mlf.LabelSquare(**PENALTY)).fit(X, Y)
    with pytest.raises(InputError, match="cannot decode by mode; it can by gfm, gfm-support"):
        model.decide(X, "mode")

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.multioutput import ClassifierChain

from mlf.baselines.cft import f1_weights, fit_chain, greedy_scores
from mlf.measures.sets import row_f
from mlf.solvers.linear import Penalty

rng = np.random.default_rng(0)
X = rng.normal(size=(120, 5)).astype("f")
Y = X[:, :4] + rng.normal(size=(120, 1)) + 0.5 * rng.normal(size=(120, 4)) > 0.5
PEER = LogisticRegression(C=1.0, tol=1e-9)


def test_a_weight_is_the_change_in_f1():
    paths = np.random.default_rng(1).random(Y.shape) < 0.3
    for label, bit in enumerate(np.eye(4, dtype=bool)):
        change = np.abs(row_f(Y, paths | bit) - row_f(Y, paths & ~bit))
        np.testing.assert_allclose(f1_weights(Y, paths)[:, label], change)


def test_one_round_with_the_hamming_cost_is_a_classifier_chain():
    chain = fit_chain(X, Y, Penalty(0, 1), 1, lambda Y, paths: np.ones(Y.shape), tol=1e-8)
    reference = ClassifierChain(PEER).fit(X.astype(float), Y).decision_function(X.astype(float))
    np.testing.assert_allclose(greedy_scores(chain, X), reference, atol=5e-3)


def test_the_merged_pool_trains_as_the_whole_one():
    pool = [Y] + [greedy_scores(fit_chain(X, Y, Penalty(0, 1), n, tol=1e-8), X) > 0 for n in (1, 2)]
    weights = np.concatenate([f1_weights(Y, paths) / f1_weights(Y, paths).mean() for paths in pool])
    chain = fit_chain(X, Y, Penalty(0, 1), 3, tol=1e-8)
    for label in range(4):
        inputs = np.c_[np.tile(X, (3, 1)), np.concatenate(pool)[:, :label]].astype(float)
        peer = PEER.fit(inputs, np.tile(Y[:, label], 3), sample_weight=weights[:, label] / 3)
        expected = np.pad(peer.coef_[0], (0, 4 - label))
        np.testing.assert_allclose(chain.coef.toarray()[label], expected, atol=5e-3)

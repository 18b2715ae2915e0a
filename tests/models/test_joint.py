"""Each joint model against the enumeration of all label sets."""

from itertools import islice, product

import numpy as np
import pytest
from scipy import sparse
from scipy.special import expit, softmax

import mlf
from mlf.decode.joints.mixture import Mixed
from mlf.models.cbm import Mixture
from mlf.models.em import component_penalties, label_clusters, run_em
from mlf.solvers.linear import Penalty

rng = np.random.default_rng(0)
X = rng.normal(size=(150, 4)).astype(np.float32)
Y = X @ rng.normal(size=(4, 6)) + 1.5 * rng.normal(size=(150, 1)) + rng.normal(size=(150, 6)) > 1
SETS = np.array(list(product([False, True], repeat=6)))
PENALTY = {"strength": 0.003, "l1_ratio": 0.3}


def values(linear, X):
    return X.astype(float) @ linear.coef.toarray().T + linear.intercept


def bernoulli(logits, y):
    return np.where(y, expit(logits), expit(-logits)).prod(axis=-1)


def by_br(model, X):
    return bernoulli(values(model.linear, X)[:, None], SETS)


def by_pcc(model, X):
    chained = SETS[:, model.order]
    return bernoulli(values(model.linear, X)[:, None] + chained @ model.links.toarray(), chained)


def by_crf(model, X):
    seen = [(y == Y).all(axis=1).any() for y in SETS]
    scores = values(model.linear, X) @ SETS.T + (SETS @ model.links.toarray() * SETS).sum(axis=1)
    return softmax(np.where(seen, scores, -np.inf), axis=1)


def by_cbm(model, X):
    shares = softmax(values(model.gate, X), axis=1)
    logits = values(model.experts, X).reshape(*shares.shape, 1, 6)
    proba = np.einsum("ik,iks->is", shares, bernoulli(logits, SETS) ** (1 - model.blend))
    if model.blend:
        proba *= bernoulli(values(model.background, X)[:, None], SETS) ** model.blend
        proba /= proba.sum(axis=1, keepdims=True)
    return proba


MODELS = {
    "br": (mlf.BinaryRelevance(**PENALTY), by_br),
    "pcc": (mlf.ClassifierChain(**PENALTY, order="random", beam_width=64), by_pcc),
    "crf": (mlf.PairwiseCRF(**PENALTY), by_crf),
    "cbm": (mlf.BernoulliMixture(**PENALTY, n_components=4, n_iter=3, blend=0), by_cbm),
    "blend": (mlf.BernoulliMixture(**PENALTY, n_components=4, n_iter=1, blend=0.4), by_cbm),
}


@pytest.fixture(scope="module", params=MODELS)
def case(request):
    estimator, enumerate_sets = MODELS[request.param]
    model = estimator.fit(X, Y).model_
    return model.given(X[:21]), enumerate_sets(model, X[:21])


def test_the_probabilities_follow_the_definition_and_sum_to_one(case):
    joint, expected = case
    order = np.random.default_rng(0).permutation(len(SETS))
    proba = np.exp(joint.log_proba(sparse.csr_array(SETS[order], dtype=np.float32)))
    assert proba == pytest.approx(expected[:, order], abs=1e-5)
    assert proba.sum(axis=1) == pytest.approx(1, abs=1e-5)


def test_the_mode_is_the_most_probable_set(case):
    joint, expected = case
    assert np.array_equal(joint.mode(), SETS[expected.argmax(axis=1)])


def test_samples_come_as_often_as_their_probability(case):
    joint, expected = case
    numbers = (joint.sample(20_000, seed=0) @ 2 ** np.arange(6)[::-1]).astype(int)
    counts = [np.bincount(row, minlength=64) for row in numbers.reshape(21, -1)]
    assert np.array(counts) / 20_000 == pytest.approx(expected, abs=0.015)


@pytest.mark.parametrize("scale", [0.3, 1, 4])
def test_the_mode_of_a_mixture_is_exact_where_no_component_has_it(scale):
    rng = np.random.default_rng(1)
    shares, logits = rng.dirichlet(np.ones(5), 200), scale * rng.normal(size=(200, 5, 6))
    proba = np.einsum("ik,iks->is", shares, bernoulli(logits[:, :, None], SETS))
    modes = Mixed(np.log(shares).astype("f"), logits.astype("f")).mode()
    assert np.array_equal(modes, SETS[proba.argmax(axis=1)])


def test_a_chain_links_a_label_to_earlier_ones_only():
    links = mlf.ClassifierChain(**PENALTY).fit(X, Y).model_.links.toarray()
    assert np.triu(links, 1).any() and not np.tril(links).any()


def test_a_field_without_pairs_has_no_links():
    assert mlf.PairwiseCRF(**PENALTY, pairs=False).fit(X, Y).model_.links.nnz == 0


@pytest.mark.parametrize("seed", range(3))
def test_em_never_lowers_the_penalised_likelihood(seed):
    penalty = Penalty.elastic_net(0.003, 0.3, len(Y))
    truth, history = Y @ 2 ** np.arange(6)[::-1], []
    shares = label_clusters(Y, 3, seed)
    penalties = [penalty, *component_penalties(penalty, shares)]
    for gate, experts in islice(run_em(X, Y, shares, penalty, 1, skip=False), 12):
        likelihood = np.log(by_cbm(Mixture(gate, experts), X)[np.arange(len(Y)), truth]).sum()
        weights = [gate.coef.toarray(), *np.split(experts.coef.toarray(), 3)]
        history.append(likelihood - sum(map(Penalty.of, penalties, weights)))
    assert np.diff(history).min() > -1e-3 and history[-1] > history[0] + 1


@pytest.mark.parametrize("form", ["direct", "factored"])
def test_label_squares_match_the_frequencies_that_they_estimate(form):
    groups = np.arange(len(Y)) % 3
    indicators = np.eye(3, dtype=np.float32)[groups]
    model = mlf.LabelSquare(strength=1e-6, l1_ratio=0, form=form).fit(indicators, Y).model_
    marginals = model.given(np.eye(3, dtype=np.float32))
    for group in range(3):
        own = Y[groups == group]
        assert marginals.values[group] == pytest.approx(marginals.events(own).mean(0), abs=0.01)
        assert marginals.empty[group] == pytest.approx((~own.any(axis=1)).mean(), abs=0.01)


@pytest.mark.parametrize("scale", [0.3, 2, 30])
def test_the_mode_of_a_mixture_can_be_kept_from_the_empty_set(scale):
    rng = np.random.default_rng(2)
    shares, logits = rng.dirichlet(np.ones(4), 200), (rng.normal(size=(200, 4, 6)) - 2) * scale
    proba = np.einsum("ik,iks->is", shares, bernoulli(logits[:, :, None], SETS))
    assert (~SETS[proba.argmax(axis=1)].any(axis=1)).mean() > 0.5
    modes = Mixed(np.log(shares).astype("f"), logits.astype("f"), never_empty=True).mode()
    assert np.array_equal(modes, SETS[(proba * SETS.any(axis=1)).argmax(axis=1)])


@pytest.mark.parametrize("n_components", [1, 3])
def test_a_cbm_predicts_no_label_only_if_a_training_row_had_none(n_components):
    labels = np.eye(6, dtype=bool)[np.arange(len(X)) % 6]  # which the features do not tell
    model = mlf.BernoulliMixture(
        strength=1, l1_ratio=0, n_components=n_components, n_iter=1, blend=0.9
    )
    assert model.fit(X, labels).predict(X).any(axis=1).all()
    labels[0] = False
    assert not model.fit(X, labels).predict(X).any()

from itertools import product

import numpy as np
import pytest
from scipy import sparse

from mlf.decode.gfm import gfm
from mlf.decode.marginals import Marginals
from mlf.decode.support import Support


def all_sets(n_labels):
    return np.array(list(product([False, True], repeat=n_labels)))


def f_table(truths, predictions, beta):
    hits = truths.astype(int) @ predictions.T
    sizes = beta**2 * truths.sum(axis=1)[:, None] + predictions.sum(axis=1)
    return np.where(sizes > 0, (1 + beta**2) * hits / np.maximum(sizes, 1e-9), 1.0)


@pytest.mark.parametrize("beta", [0.3, 1, 2, 10])
@pytest.mark.parametrize("seed", range(12))
def test_no_set_has_a_higher_expected_f(seed, beta):
    rng = np.random.default_rng(seed)
    n_labels = 1 + seed % 8
    support = Support.of(rng.random((rng.integers(1, 40), n_labels)) < rng.uniform(0.1, 0.7))
    truths = support.sets.toarray() > 0
    proba = rng.dirichlet(np.full(len(truths), rng.choice([0.1, 1, 10])), size=30) + 1e-30

    labels, expected = gfm(support.marginals(np.log(proba) + 7), beta)
    best = (proba @ f_table(truths, all_sets(n_labels), beta)).max(axis=1)
    assert expected == pytest.approx(best, abs=1e-5)
    assert (proba * f_table(truths, labels, beta).T).sum(axis=1) == pytest.approx(best, abs=1e-5)


def test_the_best_set_can_be_larger_than_any_in_the_support():
    support = Support.of(np.eye(4, dtype=bool))
    labels, expected = gfm(support.marginals(np.zeros((1, 4))))
    assert labels.all() and expected == pytest.approx([0.4])


def test_a_support_of_the_empty_set_alone_predicts_it():
    labels, expected = gfm(Support.of(np.zeros((3, 2), bool)).marginals(np.zeros((2, 1))))
    assert not labels.any() and expected.tolist() == [1, 1]


def test_probabilities_that_underflow_still_give_the_likeliest_set():
    support = Support.of(all_sets(3))
    marginals = support.marginals(-1e6 - 1e4 * np.abs(np.arange(8.0) - 5)[None])
    assert isinstance(marginals, Marginals)
    assert gfm(marginals)[0].tolist() == (support.sets[[5]].toarray() > 0).tolist()


def test_the_support_finds_its_own_sets_and_no_others():
    rng = np.random.default_rng(0)
    support, asked = Support.of(rng.random((200, 10)) < 0.2), all_sets(10)
    own = {tuple(row): k for k, row in enumerate(support.sets.toarray() > 0)}
    found = support.find(sparse.csr_array(asked))
    assert found.tolist() == [own.get(tuple(row), -1) for row in asked]

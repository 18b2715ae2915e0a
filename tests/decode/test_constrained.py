import itertools

import numpy as np
import pytest
from scipy import sparse

from mlf.core.label_rules import LabelRules, label_sets
from mlf.decode.candidates import Window
from mlf.decode.constrained import constrained_gfm
from mlf.decode.gfm import gfm
from mlf.decode.joints.independent import Independent
from mlf.decode.marginals import Marginals
from mlf.decode.support import Support

N = 7
SETS = np.array(list(itertools.product([False, True], repeat=N)))


def random_rules(rng, is_forest):
    """Parents come before their children. In a forest, only siblings are rivals."""
    while True:
        sizes = rng.integers(2 if is_forest else 3, size=N)
        parents = [sorted(rng.permutation(label)[:size]) for label, size in enumerate(sizes)]
        rivals = (
            np.array([own[0] + 1 if own else 0 for own in parents])
            if is_forest
            else rng.integers(2, size=N)
        )
        rules = LabelRules(
            sparse.csr_array(label_sets(parents, N), dtype="f"),
            np.where(rng.random(N) < 0.5, rivals, -1),
        )
        if not rules.has_rivals(rules.implied).any():
            return rules, parents


def is_allowed(labels, parents, rivals):
    own = rivals[labels & (rivals >= 0)]
    has_parents = all(labels[parents[label]].all() for label in np.flatnonzero(labels))
    return has_parents and len(own) == len({*own})


@pytest.mark.parametrize("is_forest", [True, False])
@pytest.mark.parametrize("seed", range(12))
def test_it_is_the_best_allowed_set_in_a_forest_and_allowed_anywhere(seed, is_forest):
    rng = np.random.default_rng(seed)
    (rules, parents), beta = random_rules(rng, is_forest), rng.choice([0.5, 1, 2])
    joint = Independent(rng.normal(-0.3, 2, (25, N)).astype("f"))
    support = Support.of(SETS)
    marginals = (
        joint.marginals(Window(N, N, N, True))
        if seed % 2
        else support.marginals(joint.log_proba(support.sets))
    )
    sizes = SETS.sum(axis=1)
    below = beta**2 * sizes[:, None] + sizes
    f = np.where(below > 0, (1 + beta**2) * (1.0 * SETS @ SETS.T) / below.clip(1e-9), 1)
    values = np.exp(joint.log_proba(sparse.csr_array(SETS, dtype="f"))) @ f
    allowed = np.array([is_allowed(labels, parents, rules.rivals) for labels in SETS])
    assert np.array_equal(~allowed, rules.broken(sparse.csr_array(SETS)))
    assert rules.broken(marginals.label_sets(gfm(marginals, beta)[0])).any()

    predicted, expected = constrained_gfm(marginals, beta, rules)
    numbers = predicted.toarray() @ 2 ** np.arange(N)[::-1]
    assert allowed[numbers].all()
    assert expected == pytest.approx(values[np.arange(25), numbers], abs=1e-4)
    if is_forest:
        assert expected == pytest.approx(values[:, allowed].max(axis=1), abs=1e-4)


def test_the_best_k_pass_over_what_does_not_fit():
    parents = sparse.csr_array(label_sets([[], [0], [1], [], []], 5), dtype="f")
    rules, ranked = (
        LabelRules(parents, np.array([-1, -1, -1, 0, 0])),
        label_sets([[2, 4, 3, 1, 0]], 5),
    )
    found = [rules.best(ranked, k).indices.tolist() for k in (1, 2, 3, 5)]
    assert found == [[4], [4, 0], [0, 1, 2], [0, 1, 2, 4]]


def test_a_chain_deeper_than_pythons_stack_gets_its_best_beginning():
    depth, rng = 1100, np.random.default_rng(0)
    parents = label_sets([[label - 1] if label else [] for label in range(depth)], depth)
    rules = LabelRules(sparse.csr_array(parents, dtype="f"), np.full(depth, -1))
    values = np.zeros((1, depth), "f")
    values[0, [3, 9, 40, depth - 1]] = rng.dirichlet(np.ones(4))
    marginals = Marginals(values, np.arange(depth), np.ones(depth, int), np.zeros(1), depth)
    by_length = 2 * values[0].cumsum() / (2 + np.arange(depth))
    predicted, expected = constrained_gfm(marginals, 1.0, rules)
    assert predicted.indices.tolist() == list(range(by_length.argmax() + 1))
    assert expected == pytest.approx([by_length.max()])

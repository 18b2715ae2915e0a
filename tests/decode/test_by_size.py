import itertools

import numpy as np
import pytest
from scipy import sparse
from scipy.special import log_softmax

import mlf
from mlf.decode.candidates import Candidates, Window
from mlf.decode.decoder import Decoder
from mlf.decode.joints.chain import Chained
from mlf.decode.joints.independent import Independent
from mlf.decode.joints.mixture import Mixed
from mlf.errors import InputError
from mlf.measures.sets import f_from_counts, instance_f

L = 7
SETS = np.array(list(itertools.product([0, 1], repeat=L)), "f")


def joint(kind, rng):
    logits = rng.normal(scale=4, size=(30, 3, L)).astype("f")
    if kind == "independent":
        return Independent(logits[:, 0].copy())
    if kind == "mixture":
        return Mixed(log_softmax(rng.normal(size=(30, 3)), axis=1).astype("f"), logits)
    links = np.triu(rng.normal(size=(L, L)), 1).astype("f")
    return Chained(logits[:, 0].copy(), links, rng.permutation(L), 5)


@pytest.mark.parametrize("beta", [0.5, 1, 3])
@pytest.mark.parametrize(
    ("kind", "error"), [("independent", 1e-5), ("mixture", 1e-5), ("chain", 0.05)]
)
def test_gfm_without_a_support_finds_the_best_of_all_sets(kind, error, beta):
    given = joint(kind, np.random.default_rng(0))
    sizes = SETS.sum(axis=1)
    f = f_from_counts(SETS @ SETS.T, sizes[:, None], sizes[None], beta)
    expected = np.exp(given.log_proba(sparse.csr_array(SETS))) @ f
    decided = Decoder(None, window=Window(L, L, L, True)).apply(given, "gfm", beta)
    numbers = decided.labels.toarray() @ 2 ** np.arange(L)[::-1]
    assert expected[np.arange(30), numbers] == pytest.approx(expected.max(axis=1), abs=error)
    assert decided.expected_f == pytest.approx(expected.max(axis=1), abs=error)


def test_a_few_dozen_candidates_decide_as_all_labels_do():
    given = Independent(np.random.default_rng(1).normal(-7, 2.5, (100, 400)).astype("f"))
    cut, whole = (
        Decoder(None, window=Window(400, n, 30, True)).apply(given, "gfm", 1.0, scores=True)
        for n in (40, 400)
    )
    assert (cut.labels != whole.labels).nnz <= 1
    assert cut.expected_f == pytest.approx(whole.expected_f, abs=1e-4)
    assert cut.scores == pytest.approx(1 / (1 + np.exp(-given.logits)), abs=1e-5)


def test_candidates_of_sparse_and_dense_scores_agree():
    scores = sparse.random_array((20, 50), density=0.1, format="csr", dtype="f", rng=0)
    few, full = Candidates.best(scores, 6), Candidates.best(scores.toarray(), 6)
    assert np.array_equal(full.gather(scores.toarray()), -np.sort(-scores.toarray())[:, :6])
    assert np.array_equal(few.gather(scores), full.gather(scores.toarray()))
    assert (few.spread(few.gather(scores)) != full.spread(full.gather(scores))).nnz == 0


@pytest.mark.parametrize("rule", ["gfm", "threshold"])
@pytest.mark.parametrize("model", [mlf.BinaryRelevance(), mlf.ClassifierChain()])
def test_validation_drops_the_support_where_label_sets_are_new(model, rule):
    X = np.random.default_rng(2).normal(size=(500, 10))
    Y, model = X > 0.5, model.set_params(strength=1e-3, l1_ratio=0.5)
    auto, kept = (
        mlf.GFMClassifier(model, decode=rule, support=support).fit(X[:200], Y[:200])
        for support in ("auto", "on")
    )
    assert auto.chosen()["support"] == "off"
    free, bound = (instance_f(Y[200:], each.predict(X[200:]) > 0) for each in (auto, kept))
    assert free > bound + 0.03


def test_a_model_that_needs_its_support_says_so():
    with pytest.raises(InputError, match="support cannot be off"):
        mlf.GFMClassifier(mlf.PairwiseCRF(), support="off").fit(SETS, SETS)


def test_rows_of_many_labels_get_sets_of_their_size_from_fewer_folds(monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(700, 8))
    Y = X @ rng.normal(size=(8, 150)) + 2 * rng.logistic(size=(700, 150)) > 5
    walk, sizes = mlf.BinaryRelevance.walk, []

    def counted(self, X, *rest):
        sizes.append(X.shape[0])
        return walk(self, X, *rest)

    monkeypatch.setattr(mlf.BinaryRelevance, "walk", counted)
    monkeypatch.setattr("mlf.models.base.ENOUGH_LABELS", int(0.3 * Y[:500].sum()))
    model = mlf.GFMClassifier(mlf.BinaryRelevance(strength=0.01, l1_ratio=0.5))
    predicted = model.fit(X[:500], Y[:500]).predict(X[500:])
    assert len(sizes) == 3 and sizes[-1] == 500  # two folds, and then all rows
    assert Y.sum(axis=1).mean() > 19 and 0.7 < predicted.sum() / Y[500:].sum() < 1.7

import itertools
import json

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from scipy.special import expit, softmax
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.neighbors import KNeighborsRegressor
from sklearn.preprocessing import normalize

import mlf
from mlf.auto.classifier import AutoClassifier
from mlf.auto.ensemble import Viewed
from mlf.auto.facts import Request
from mlf.auto.fitting import Fitter
from mlf.auto.members import forest, neighbours
from mlf.auto.members.base import Task, Trial
from mlf.auto.pool import PoolLikelihood, pooled
from mlf.auto.views import SUPERVISED
from mlf.decode.support import Support
from mlf.features.selection import divergences
from mlf.features.views import KernelMap, Kind, Standardised, linear_views
from mlf.measures import sets as metrics
from mlf.models.probabilities import RescaledProbabilities
from mlf.second_stage.rescoring import Rescorer
from mlf.solvers.prototypes import Prototypes
from mlf.splits.examples import Examples, Fold
from mlf.splits.split import Split

rng = np.random.default_rng(0)
X = rng.normal(size=(1200, 4)).astype(np.float32)
Y = np.column_stack([X[:, 0] * X[:, 1] > 0, np.abs(X[:, 2]) > 1, X[:, 3] > 1])
TRAIN, TEST = slice(0, 250), slice(250, None)


@pytest.fixture(autouse=True)
def _few_trees(monkeypatch):
    monkeypatch.setattr(forest, "N_TREES", 15)


@pytest.mark.parametrize("metric", metrics.METRICS)
def test_it_learns_what_a_linear_model_cannot_and_knows_its_score(metric):
    auto = AutoClassifier(metric=metric).fit(X[TRAIN], Y[TRAIN])
    linear = mlf.GFMClassifier().fit(X[TRAIN], Y[TRAIN])
    ours, plain = (metrics.score(metric, Y[TEST], m.predict(X[TEST]) > 0) for m in (auto, linear))
    assert ours > plain + 0.15
    assert abs(auto.estimate_["score"] - ours) < 0.08


def test_on_labels_that_are_noise_the_estimate_promises_nothing():
    noise = np.random.default_rng(1).random((1200, 3)) < 0.3
    auto = AutoClassifier().fit(X[:600], noise[:600])
    best = 0.441 * 2 / 4 + 0.189 * 4 / 5 + 0.027  # expected of all three labels, which none beats
    assert auto.estimate_["score"] < best + 3 * auto.estimate_["standard_error"] < 0.46


def test_words_are_kept_by_each_folds_own_labels(mlf_cli, tmp_path):
    rng = np.random.default_rng(0)
    texts = [" ".join(f"w{word}x" for word in rng.integers(3000, size=40)) for _ in range(200)]
    rows = [f"{text},{rng.choice(['a', 'b'])}" for text in texts]
    (tmp_path / "noise.csv").write_text("\n".join(["text,labels", *rows]))
    (tmp_path / "words.yaml").write_text("characters: false")
    mlf_cli("auto", "noise.csv", "-o", "m.mlf", "--keep-words", 150, "--config", "words.yaml")
    tagger = mlf.load(tmp_path / "m.mlf")
    assert tagger.kept_.sum() == 150
    assert tagger.classifier_.chosen()["held_out_score"] < 0.7  # both labels for all rows get 2/3


def test_every_member_that_it_keeps_has_a_weight():
    chosen = AutoClassifier().fit(X[TRAIN], Y[TRAIN]).chosen()
    weights = [each["weight"] for each in chosen["models"].values()]
    assert min(weights) >= 0.04 and sum(weights) == pytest.approx(1, abs=0.01)
    assert len(weights) <= chosen["models_tried"]


def test_a_budget_leaves_models_out(monkeypatch):
    ticks = itertools.count()
    monkeypatch.setattr("time.monotonic", lambda: float(next(ticks)))
    short, long = (AutoClassifier(budget=b).fit(X[TRAIN], Y[TRAIN]).chosen() for b in (5, 1e9))
    assert (short["cut_short"], short["models_tried"]) == (True, 1)
    assert (long["cut_short"], long["models_tried"]) == (False, 4)


@pytest.mark.parametrize("seconds_a_row", [0.001, 10])
def test_a_budget_counts_what_neighbours_cost_to_predict(monkeypatch, seconds_a_row):
    clock, given = [0.0], neighbours.Neighbours.given

    def slowly(self, X):
        clock[0] += seconds_a_row * X.shape[0]
        return given(self, X)

    monkeypatch.setattr("time.monotonic", lambda: clock[0])
    monkeypatch.setattr(neighbours.Neighbours, "given", slowly)
    words = sparse.csr_array(np.random.default_rng(0).random((200, 300)) < 0.2, dtype="f")
    model = AutoClassifier(budget=3000, support="off").fit(words, words[:, :3].toarray())
    assert model.chosen()["cut_short"] == (seconds_a_row > 1)
    assert clock[0] < 3000


def test_the_command_reads_text_and_numbers_and_says_what_it_chose(mlf_cli, tagged_csv, tmp_path):
    lines = tagged_csv.read_text().splitlines()
    rows = [f"{line},{1990 + number % 7}" for number, line in enumerate(lines[1:])]
    (tmp_path / "mixed.csv").write_text("\n".join([lines[0] + ",year", *rows]))
    (tmp_path / "valid.csv").write_text("\n".join([lines[0] + ",year", *rows[::2]]))
    for extra in ([], ["--valid", "valid.csv", "--metric", "macro-f1", "--beta", 2]):
        said = mlf_cli("auto", "mixed.csv", "-o", "m.mlf", *extra).out
        assert ("macro-F2: " if extra else "instance-F1: ") in said
        assert ("on 16 rows" if extra else "on all 80 rows") in said
        mlf_cli("predict", "m.mlf", "mixed.csv", "-o", "p.jsonl")
        scores = json.loads(mlf_cli("evaluate", "p.jsonl", "mixed.csv", "--json").out)
        assert scores["micro_f1"] > 0.95
    assert "AutoClassifier" in mlf_cli("inspect", "m.mlf").out


def test_a_pool_recovers_the_weights_that_made_the_data():
    rng = np.random.default_rng(1)
    sets = np.array(list(itertools.product([False, True], repeat=4)))
    logits = rng.normal(size=(3, 8000, 4))
    scores = (0.8 * logits[0] + 0.4 * logits[1]) @ sets.T - 1.0 * (sets.sum(axis=1) == 2)
    drawn = sets[(scores + rng.gumbel(size=scores.shape)).argmax(axis=1)]
    proba = np.hstack(expit(logits))
    members = [
        Viewed(lambda X, k=k: X[:, 4 * k : 4 * k + 4], RescaledProbabilities(1, 0, 4))
        for k in range(3)
    ]

    weights = PoolLikelihood.of([members], [Fold(None, sets, proba, drawn)], 1).weights(range(3))
    assert weights[:3] == pytest.approx([0.8, 0.4, 0], abs=0.05)
    joint = pooled([each.given(proba[:50]) for each in members], weights, Support.of(sets))
    found = np.exp(joint.log_proba(sparse.csr_array(sets, dtype=np.float32)))
    assert found == pytest.approx(softmax(scores[:50], axis=1), abs=0.04)


def test_the_kernel_map_gives_the_kernel_with_its_landmarks():
    columns = Standardised.fit(X[:60], np.ones(4, bool))
    view = KernelMap.around(columns(X[:12]), np.ones(4), columns, 60, seed=0)
    landmarks = view.landmarks / columns.weights + columns.centres
    kernel = np.exp(-view.rate * cdist(columns(X[:200]), view.landmarks, "cityblock"))
    assert view(X[:200]) @ view(landmarks).T == pytest.approx(kernel, abs=1e-4)


def test_tf_idf_of_counts_is_that_of_scikit_learn():
    counts = sparse.csr_array(np.random.default_rng(2).poisson(0.4, (40, 30)).astype("f"))
    view = linear_views(counts, np.full(30, Kind.CATEGORIES))["tf-idf"]
    theirs = TfidfTransformer(sublinear_tf=True).fit_transform(counts)
    assert view(counts).toarray() == pytest.approx(theirs.toarray(), abs=1e-6)


@pytest.mark.parametrize("most_leaves", [2000, 30])
def test_the_forest_is_as_near_to_scikit_learns_as_another_of_theirs(monkeypatch, most_leaves):
    monkeypatch.setattr(forest, "N_TREES", 150)
    monkeypatch.setattr(forest, "MOST_LEAVES", most_leaves)
    weights = np.random.default_rng(0).uniform(0.2, 2, 250).astype("f")
    ours = forest.Forest.fit(X[TRAIN], Split(sparse.csr_array(Y[TRAIN]), weights=weights), 3, 1)
    settings = {"max_features": "sqrt", "min_samples_leaf": max(2, 1 + 250 // most_leaves)}
    one, other = (
        ExtraTreesRegressor(150, random_state=seed, **settings)
        .fit(X[TRAIN], Y[TRAIN], weights)
        .predict(X)
        for seed in (0, 1)
    )
    proba = (expit(ours.given(X).logits) - forest.PRIOR * ours.frequencies) / (1 - forest.PRIOR)
    assert np.abs(proba - one).mean() < 1.3 * np.abs(other - one).mean()


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_neighbours_vote_as_in_scikit_learn(form):
    rows = normalize(np.abs(X))
    split = Split(sparse.csr_array(Y[TRAIN]))
    ours = neighbours.NearestNeighbours().fit(Task(form(rows[TRAIN]), split, None, 0, 1), {})
    means = Prototypes.of(rows[TRAIN], split.Y, split.members, None)
    peer = KNeighborsRegressor(ours.n_neighbours, weights=lambda d: (1 - d) ** 2, metric="cosine")
    votes = peer.fit(means.X.toarray(), means.labels.toarray()).predict(rows[TEST][:50])
    expected = (votes + neighbours.PRIOR * ours.frequencies) / (1 + neighbours.PRIOR)
    assert expit(ours.given(rows[TEST][:50]).logits) == pytest.approx(expected, abs=0.1)


def test_true_sets_that_rank_low_do_not_take_the_members_weight_away():
    rng = np.random.default_rng(2)
    sets = np.array(list(itertools.product([False, True], repeat=12)))
    proba = expit(rng.normal(size=(1500, 12)) / 2)  # so flat that the truth is seldom in the top
    fold = Fold(None, sets, proba, rng.random(proba.shape) < proba)
    weights = PoolLikelihood.of([[RescaledProbabilities(1, 0, 12)]], [fold], 1).weights()
    assert weights[0] == pytest.approx(1, abs=0.2)


def test_a_stack_that_loses_to_one_member_gives_way_to_it(monkeypatch):
    def useless(pairs, held, *_):
        n_models, n_features = pairs.n_models, pairs.features.shape[2]
        rescorer = Rescorer.idle(n_models, n_features - n_models, 3).passing(n_models + 2)  # rank
        return rescorer, rescorer(pairs)

    monkeypatch.setattr(Rescorer, "fit", useless)
    auto = AutoClassifier(support="off").fit(X[TRAIN], Y[TRAIN])
    chosen = auto.chosen()
    assert (chosen["rule"], chosen["rescored"]) == ("threshold", False)
    assert [each["weight"] for each in chosen["models"].values()] == [1]
    assert metrics.instance_f(Y[TEST], auto.predict(X[TEST]) > 0) > 0.8


def test_only_without_the_support_can_a_new_set_be_right():
    X = np.random.default_rng(3).choice([0.0, 1.0], size=(400, 5)).astype(np.float32)
    Y, new = X > 0, X[:, :2].all(axis=1) | ~X.any(axis=1)
    right = {
        support: AutoClassifier(support=support).fit(X[~new], Y[~new]).predict(X[new]) == Y[new]
        for support in ("on", "off")
    }
    assert right["off"].mean() > right["on"].mean()


def test_measures_that_share_a_search_get_what_each_gets_alone():
    group = [AutoClassifier(metric=metric) for metric in ("instance-f1", "macro-f1")]
    group[0].fit_examples(Examples.of(X[:120], Y[:120]), group[1:])
    alone = AutoClassifier(metric="macro-f1").fit(X[:120], Y[:120])
    assert np.array_equal(group[1].predict(X), alone.predict(X))
    assert group[1].chosen() == alone.chosen() != group[0].chosen()


def test_a_supervised_view_knows_only_the_labels_of_its_own_rows():
    rng = np.random.default_rng(0)
    X = sparse.csr_array(rng.random((200, 600)) < 0.05, dtype=np.float32)
    examples = Examples(X, Split(sparse.csr_array(rng.random((200, 1)) < 0.5)))
    folds, fitter = examples.folds(), Fitter(examples, Request())
    models = fitter.fit_each(Trial(neighbours.NearestNeighbours(), SUPERVISED), folds)
    for fold, model in zip(folds, models, strict=True):
        told = divergences(fold.X_train, fold.Y_train)
        np.testing.assert_allclose(
            model.view.weights, fitter.views.shared("tf-idf").weights * np.sqrt(told)
        )


def test_label_trees_stand_in_for_br_where_labels_are_many_and_every_option_works(tmp_path):
    rng = np.random.default_rng(0)
    labels = rng.integers(300, size=1500)
    Y = sparse.eye_array(300, dtype=bool, format="csr")[labels]
    X = sparse.hstack([Y, sparse.csr_array(rng.random((1500, 200)) < 0.02)], "csr", "f")
    held_out = []
    auto = AutoClassifier(support="on", budget=1e6).fit(X, Y, out_of_fold=held_out.append)
    assert {name.split()[0] for name in auto.members_} <= {"tree", "neighbours", "votes"}
    mlf.save(auto, tmp_path / "m.mlf")
    assert metrics.instance_f(Y, mlf.load(tmp_path / "m.mlf").decide(X).labels) > 0.95
    assert metrics.instance_f(Y, held_out[0].labels) > 0.9

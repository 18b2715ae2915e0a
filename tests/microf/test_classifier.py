import json

import numpy as np
import pytest
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV

import mlf
from mlf import MicroFClassifier
from mlf.data.load import load_data, load_like
from mlf.errors import InputError
from mlf.features.block import FeatureSettings
from mlf.features.featurizer import Featurizer
from mlf.measures.sets import micro_f
from mlf.solvers import svmperf
from mlf.splits.examples import Examples, Fold, with_validation
from mlf.splits.split import Split

pytestmark = pytest.mark.filterwarnings("error")

rng = np.random.default_rng(0)
X_ALL = (rng.normal(size=(600, 8)) * (rng.random((600, 8)) < 0.8)).astype("f")
Y_ALL = X_ALL[:, :4] + rng.normal(size=(600, 4)) * [0.9, 0.2, 0.5, 0.3] > [1.7, 0, 1, 0.4]
X, Y, X_TEST, Y_TEST = X_ALL[:200], Y_ALL[:200], X_ALL[200:], Y_ALL[200:]

each_learner = pytest.mark.parametrize("learner", ["thresholds", "svmperf", "expected-f"])


@each_learner
def test_learns_traces_saves_and_loads(learner, tmp_path):
    model = MicroFClassifier(learner=learner, order="frequency").fit(
        X, Y, held_out=(X_TEST, Y_TEST)
    )
    predicted = model.predict(X_TEST)
    assert micro_f(Y_TEST, predicted == 1) > 0.75  # columns in another order would score far less
    assert model.trace_["order"] == [1, 3, 2, 0]
    assert model.trace_["held_out"][-1] == pytest.approx(micro_f(Y_TEST, predicted == 1))
    assert np.diff(model.trace_["train"]).min() >= 0
    if learner != "thresholds":  # whose trace is out of fold
        assert model.trace_["train"][-1] == pytest.approx(micro_f(Y, model.predict(X) == 1))
    json.dumps([model.trace_, model.chosen()], allow_nan=False)

    mlf.save(model, tmp_path / "m.mlf")
    loaded = mlf.load(tmp_path / "m.mlf")
    np.testing.assert_array_equal(loaded.decision_function(X_TEST) > 0, predicted)
    assert loaded.trace_ == model.trace_


@each_learner
def test_sparsity_threads_and_watching_change_nothing(learner):
    plain = MicroFClassifier(learner=learner, cv=2).fit(X, Y)
    other = MicroFClassifier(learner=learner, cv=2, n_jobs=3)
    other.fit(sparse.csr_array(X), sparse.csr_array(Y), held_out=(X_TEST, ~Y_TEST))
    np.testing.assert_array_equal(plain.predict(X_TEST), other.predict(X_TEST))


@each_learner
def test_beta_trades_precision_for_recall(learner):
    models = [MicroFClassifier(learner=learner, beta=beta, cv=2).fit(X, Y) for beta in (0.3, 3)]
    assert models[0].predict(X_TEST).sum() < Y_TEST.sum() < models[1].predict(X_TEST).sum()


def validated(fold):
    split = with_validation(fold.trained, fold.held)
    return Examples(np.vstack([fold.X_train, fold.X_valid], dtype="f"), split)


@each_learner
def test_labels_missing_from_a_part(learner):
    train_only, valid_only = Y[:, 1] & (np.arange(200) < 150), np.arange(200) >= 190
    odd = np.c_[Y, train_only, valid_only, np.zeros(200, bool), np.ones(200, bool)]
    fold = Fold(X[:150], odd[:150], X[150:], odd[150:])
    model = MicroFClassifier(learner=learner).fit_examples(validated(fold))
    predicted = model.predict(X_TEST) == 1
    assert not predicted[:, 5:7].any()
    assert predicted[:, 7].mean() > 0.95
    if learner != "thresholds":  # for which the validation rows say that the label is never on
        assert micro_f(Y_TEST[:, 1], predicted[:, 4]) > 0.7


@each_learner
def test_degenerate_data(learner):
    model = MicroFClassifier(learner=learner)
    assert not model.fit(X, np.zeros_like(Y)).predict(X).any()
    assert np.isfinite(model.fit(np.zeros_like(X), Y).decision_function(X)).all()
    assert model.fit(X[:2], [[1], [0]]).predict(X).shape == (200, 1)


@pytest.mark.parametrize("learner", ["svmperf", "expected-f"])
def test_default_costs_do_not_depend_on_the_unit(learner):
    scores = [
        MicroFClassifier(learner=learner, cv=2).fit(X * unit, Y).decision_function(X_TEST * unit)
        for unit in (2.0**-20, 2.0**20)
    ]
    np.testing.assert_allclose(*scores, atol=1e-4)


def test_holdout_trains_on_the_rest_at_each_labels_best_cost():
    costs, split = [1e-4, 1e-2, 1.0], Split(sparse.csr_array(Y))
    fold = Examples(X, split).fold(split.holdout(0.2, 3)).dense()
    settings = {"learner": "svmperf", "objective": "error-rate", "random_state": 3}
    model = MicroFClassifier(cost=costs, holdout=0.2, **settings).fit(X, Y)
    assert (len(fold.Y_train), model.n_loops_, model.n_updates_) == (160, 1, 0)
    on_rest = MicroFClassifier(cost=costs, **settings).fit_examples(validated(fold))
    np.testing.assert_array_equal(model.coef_.toarray(), on_rest.coef_.toarray())
    singles = [MicroFClassifier(cost=c, **settings).fit(fold.X_train, fold.Y_train) for c in costs]
    for label, cost in enumerate(model.chosen()["cost"]):
        f = [
            micro_f(fold.Y_valid[:, label], m.predict(fold.X_valid)[:, label] == 1) for m in singles
        ]
        assert f[costs.index(cost)] == max(f)


@each_learner
def test_macro_f_is_the_first_pass(learner):
    fixed = {"strength": 0.01, "l1_ratio": 0, "shrinkage": 0} if learner == "thresholds" else {}
    micro = MicroFClassifier(learner=learner, cv=2, **fixed).fit(X, Y, held_out=(X_TEST, Y_TEST))
    macro = MicroFClassifier(learner=learner, cv=2, objective="macro-f", **fixed).fit(X, Y)
    assert micro.trace_["held_out"][0] == pytest.approx(micro_f(Y_TEST, macro.predict(X_TEST) == 1))


def test_the_iteration_limit_warns(monkeypatch):
    monkeypatch.setattr(svmperf, "MAX_ITERATIONS", 3)
    with pytest.warns(ConvergenceWarning, match="iteration limit .* for 4 of 4 labels"):
        MicroFClassifier(learner="svmperf").fit(X, Y)


def test_features_too_large_for_the_cost_warn():
    with pytest.warns(ConvergenceWarning, match="scale the features"):
        model = MicroFClassifier(learner="svmperf", cost=1).fit(X * 1e30, Y[:, :1])
    assert np.isfinite(model.coef_.data).all()


@pytest.mark.parametrize("learner", ["svmperf", "expected-f"])
def test_one_large_column_does_not_hide_the_others(learner):
    wide = np.c_[X_ALL + 1e-3, 300 * np.random.default_rng(1).normal(size=600)]
    model = MicroFClassifier(learner=learner, cv=2).fit(wide[:200], Y)
    assert micro_f(Y_TEST, model.predict(wide[200:]) == 1) > 0.7


def test_grid_search():
    search = GridSearchCV(
        MicroFClassifier(learner="expected-f"), {"cost": [1e-6, 1]}, scoring="f1_micro", cv=2
    )
    assert search.fit(X, Y).best_params_ == {"cost": 1}


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"beta": 0}, "beta"),
        ({"beta": 1e-9}, "beta"),
        ({"beta": float("nan")}, "beta"),
        ({"learner": "svm"}, "learner"),
        ({"objective": "error-rate"}, "needs the learner svmperf"),
        ({"cost": 1}, "does not apply"),
        ({"learner": "svmperf", "shrinkage": 1}, "does not apply"),
        ({"learner": "svmperf", "cost": [1, -1]}, "cost"),
        ({"shrinkage": -1}, "shrinkage"),
        ({"max_loops": 0}, "max_loops"),
        ({"min_gain": -1}, "min_gain"),
        ({"holdout": 1}, "holdout"),
        ({"order": "rare"}, "order"),
    ],
)
def test_bad_settings(settings, cause):
    with pytest.raises(InputError, match=cause):
        MicroFClassifier(**settings).fit(X, Y)


@pytest.mark.parametrize(
    ("settings", "standardize", "floor"),
    [({}, True, 0.65), ({"learner": "svmperf", "holdout": 0.2}, False, 0.629)],
)
def test_yeast(datasets, settings, standardize, floor):
    train = load_data("yeast:train")
    featurizer, X = Featurizer.fit(train, FeatureSettings(standardize=standardize))
    test = load_like("yeast:test", train)
    model = MicroFClassifier(**settings).fit(X, train.Y)
    assert micro_f(test.Y, model.predict(featurizer(test)) == 1) > floor

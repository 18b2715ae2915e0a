import numpy as np
import pytest
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

import mlf
from mlf.core.rules import RULES
from mlf.errors import InputError
from mlf.measures.sets import instance_f
from mlf.splits.examples import Examples

rng = np.random.default_rng(0)
X = rng.normal(size=(700, 6))
Y = X @ rng.normal(size=(6, 5)) + 2 * rng.logistic(size=(700, 5)) > 1.5
TRAIN, TEST = slice(0, 200), slice(200, None)


def test_shared_fits_give_what_each_classifier_gets_alone():
    together = [mlf.GFMClassifier(decode=rule, n_samples=50) for rule in RULES]
    together.append(mlf.GFMClassifier(beta=3, calibration="pooled", n_samples=50))
    together[0].fit_examples(Examples.of(X[TRAIN], Y[TRAIN]), together[1:])
    for shared in together:
        alone = clone(shared).fit(X[TRAIN], Y[TRAIN])
        assert alone.chosen() == shared.chosen()
        assert np.array_equal(alone.predict(X[TEST]), shared.predict(X[TEST]))
    assert len({repr(each.estimator_.settings_) for each in together}) > 1


def test_beta_trades_precision_for_recall():
    models = [mlf.GFMClassifier(beta=beta).fit(X[TRAIN], Y[TRAIN]) for beta in (0.3, 3)]
    careful, eager = (model.predict(X[TEST]) > 0 for model in models)
    assert instance_f(Y[TEST], careful, 0.3) > instance_f(Y[TEST], eager, 0.3)
    assert instance_f(Y[TEST], careful, 3) < instance_f(Y[TEST], eager, 3)


@pytest.mark.parametrize("rule", RULES)
def test_a_row_is_decided_alike_in_any_batch(rule):
    model = mlf.GFMClassifier(decode=rule, n_samples=20).fit(X[TRAIN], Y[TRAIN])
    assert np.array_equal(model.predict(X)[333:340], model.predict(X[333:340]))


@pytest.mark.parametrize(
    "classifier",
    [
        LogisticRegression(),
        OneVsRestClassifier(LogisticRegression()),
        make_pipeline(StandardScaler(), LogisticRegression()),
        RandomForestClassifier(20, min_samples_leaf=5, random_state=0),
    ],
)
def test_it_improves_any_classifier_with_probabilities(classifier):
    padded = np.column_stack([Y, np.zeros(len(Y), bool)])
    wrapped = mlf.GFMClassifier(classifier).fit(X[TRAIN], padded[TRAIN]).predict(X[TEST]) > 0
    plain = np.column_stack(
        [clone(classifier).fit(X[TRAIN], y).predict(X[TEST]) for y in Y[TRAIN].T]
    )
    assert not wrapped[:, -1].any()
    assert instance_f(Y[TEST], wrapped[:, :-1]) > instance_f(Y[TEST], plain) + 0.02


def test_a_classifier_without_probabilities_is_refused():
    with pytest.raises(InputError, match="predict_proba, which LinearSVC lacks"):
        mlf.GFMClassifier(LinearSVC()).fit(X, Y)


def test_a_grid_search_over_a_pipeline_finds_the_useful_penalty():
    pipeline = make_pipeline(StandardScaler(), mlf.GFMClassifier(mlf.BinaryRelevance(l1_ratio=1)))
    grid = {"gfmclassifier__estimator__strength": [10, 0.001]}
    search = GridSearchCV(pipeline, grid, scoring="f1_micro", cv=2).fit(X, Y)
    assert search.best_params_ == {"gfmclassifier__estimator__strength": 0.001}

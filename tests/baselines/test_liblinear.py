import numpy as np
import pytest
from scipy.special import expit

from mlf.measures.sets import instance_f

liblinear = pytest.importorskip("mlf.baselines.liblinear")

rng = np.random.default_rng(0)
X = (rng.normal(size=(300, 12)) * (np.arange(12) != 5)).astype("f")
Y = X[:, :3] + rng.normal(size=(300, 3)) > [1.5, -1, 1]


@pytest.mark.parametrize(("loss", "penalty"), liblinear.SOLVERS)
def test_each_row_of_the_table_is_optimal_for_its_loss_and_penalty(loss, penalty):
    model = liblinear.Liblinear(loss=loss, penalty=penalty, cost=[0.05]).fit(X, Y)
    inputs, signs = np.c_[X, np.ones(300)], np.where(Y, 1, -1)
    weights = np.c_[model.linear_.coef.toarray(), model.linear_.intercept].T
    margins = signs * (inputs @ weights)
    slopes = 2 * np.maximum(1 - margins, 0) if loss == "svm" else expit(-margins)
    pull = 0.05 * inputs.T @ (signs * slopes)
    held = weights if penalty == "l2" else np.where(weights, np.sign(weights), pull.clip(-1, 1))
    np.testing.assert_allclose(pull, held, atol=0.1)


def test_a_tuned_threshold_repairs_a_strong_penalty():
    truth = X[:, 6:] == X[:, 6:].max(axis=1, keepdims=True)
    plain, tuned = (
        liblinear.Liblinear(cost=[1e-4], tune_threshold=tune).fit(X[:200], truth[:200])
        for tune in (False, True)
    )
    scores = [instance_f(truth[200:], each.predict(X[200:]) == 1) for each in (plain, tuned)]
    assert scores[1] > scores[0] + 0.1


def test_tuning_scales_rows_whose_length_is_noise():
    truth, lengths = X[:, :3] > 0.7, 10 ** np.random.default_rng(1).uniform(-2, 2, (300, 1))
    model = liblinear.Liblinear(tune_threshold=True, cv=2).fit((X * lengths)[:200], truth[:200])
    assert model.chosen()["unit_rows"]
    assert instance_f(truth[200:], model.predict((X * lengths)[200:]) == 1) > 0.75

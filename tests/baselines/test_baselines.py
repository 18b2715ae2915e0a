"""What holds for every baseline."""

import json
import sys

import numpy as np
import pytest
from scipy import sparse

from mlf.config.registry import METHODS
from mlf.config.training import TrainingConfig
from mlf.errors import InputError
from mlf.measures.sets import instance_f
from mlf.tagger.build import build_classifier

pytestmark = pytest.mark.filterwarnings("error")

rng = np.random.default_rng(0)
X_ALL = (rng.normal(size=(450, 8)) * (rng.random((450, 8)) < 0.8)).astype("f")
Y_ALL = X_ALL[:, :4] + 0.2 * rng.normal(size=(450, 4)) > [0.6, -0.3, 0.3, 0.4]
X, Y, X_TEST, Y_TEST = X_ALL[:250], Y_ALL[:250], X_ALL[250:], Y_ALL[250:]


def build_baseline(name, options, n_jobs):
    return build_classifier(TrainingConfig(model=name, jobs=n_jobs, **options))


@pytest.fixture(params=[name for name, method in METHODS.items() if not method.stored])
def build(request, monkeypatch):
    name, options = request.param, {"cv": 2}
    if module := {"liblinear": "liblinear", "spen": "autograd"}.get(name):
        pytest.importorskip(module)
    if name == "spen":
        options |= {"hidden": 64, "strength": 1e-4}
        monkeypatch.setattr("mlf.baselines.spen.CHECK_BATCHES", 50)
        limits = {"local": 300, "energy": 50, "joint": 50}
        monkeypatch.setattr("mlf.baselines.spen.MOST_BATCHES", limits)
    return lambda n_jobs=1: build_baseline(name, options, n_jobs)


def test_learns_alike_from_dense_and_sparse_rows_on_any_threads(build):
    model = build().fit(X, Y)
    predicted = model.predict(X_TEST)
    assert instance_f(Y_TEST, predicted == 1) > 0.7  # every label on scores 0.55
    json.dumps(model.chosen(), allow_nan=False)
    other = build(3).fit(sparse.csr_array(X), sparse.csr_array(Y))
    np.testing.assert_array_equal(other.predict(sparse.csr_array(X_TEST)), predicted)


def test_constant_labels_empty_rows_and_tiny_data(build):
    odd = np.c_[Y[:60], np.zeros(60, bool), np.ones(60, bool)]
    predicted = build().fit((X[:60] + 1) * (np.arange(60) > 5)[:, None], odd).predict(X_TEST + 1)
    assert predicted[:, 4].mean() < predicted[:, 5].mean()
    assert not build().fit(X[:4], np.zeros((4, 2))).predict(X[:4]).any()
    assert build().fit(np.zeros((2, 8)), [[1], [0]]).predict(X).shape == (250, 1)


@pytest.mark.parametrize(
    ("name", "module", "extra"),
    [("liblinear", "liblinear", "baselines"), ("spen", "autograd", "spen")],
)
def test_a_missing_extra_is_named(monkeypatch, name, module, extra):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(InputError, match=rf"pip install 'mlf\[{extra}\]'"):
        build_baseline(name, {}, 1)

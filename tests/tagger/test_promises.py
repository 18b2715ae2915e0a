"""`accept`, `recall` and `precision`, from held-out rows to the command line."""

import json
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.special import expit

import mlf
from mlf.decode.expectation import expected_f
from mlf.errors import InputError
from mlf.measures.sets import row_f

NAMES = np.array(["a", "b", "c"])
FIXED = {"strength": 0.001, "l1_ratio": 0.5}
MODELS = {
    "auto": mlf.AutoClassifier(),
    "tree": mlf.LabelTree(metric="micro-f1"),
    "br": mlf.GFMClassifier(mlf.BinaryRelevance(**FIXED)),
    "crf": mlf.GFMClassifier(mlf.PairwiseCRF(**FIXED), decode="support-mode"),
    "micro-f": mlf.MicroFClassifier(**FIXED),
    "margins": mlf.MicroFClassifier(learner="expected-f", cost=[1.0, 10.0], cv=3),
}


def rows(n_rows, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 3)).round(3)
    Y = rng.random(X.shape) < expit(3 * X)
    return pd.DataFrame(X, columns=list("xyz")), [[*map(str, NAMES[y])] for y in Y], Y


@pytest.mark.parametrize("name", MODELS)
def test_each_promise_is_kept_on_new_rows_and_is_not_idle(name, tmp_path, monkeypatch):
    monkeypatch.setattr("mlf.auto.members.forest.N_TREES", 10)
    mlf.save(mlf.Tagger(MODELS[name]).fit(*rows(1000, 0)[:2]), tmp_path / "m.mlf")
    tagger, (X, _, Y) = mlf.load(tmp_path / "m.mlf"), rows(5000, 1)

    def flags(tags):
        return np.array([np.isin(NAMES, own) for own in tags])

    own, accepted = flags(tagger.tag(X)), tagger.accepted(X, 0.9)
    f = row_f(sparse.csr_array(Y), sparse.csr_array(own), 1.0)
    assert f.mean() < 0.86 and 0.89 < f[accepted].mean() < 0.96 and accepted.mean() > 0.2
    assert 0.94 < Y[flags(tagger.tag(X, precision=0.95))].mean() < 0.99
    safe = flags(tagger.tag(X, recall={"a": 0.97}))
    assert 0.96 < safe[Y[:, 0], 0].mean() < 1 and (safe[:, 1:] == own[:, 1:]).all()


def test_repeats_do_not_tighten_the_bound():
    X, labels, _ = rows(150, 0)
    once = mlf.Tagger(MODELS["br"]).fit(X, labels)
    thrice = mlf.Tagger(MODELS["br"]).fit(pd.concat([X] * 3), labels * 3)
    bounds = [each.classifier_.record().rows.bounds[-1] for each in (once, thrice)]
    assert bounds[1] == pytest.approx(bounds[0], abs=0.02)


def test_the_command_says_what_to_expect_or_what_the_rows_support(mlf_cli, tagged_csv, tmp_path):
    mlf_cli("train-br", "notes.csv", "-o", "m.mlf")
    (tmp_path / "new.csv").write_text("text\ntrout hook bait\nжук\n")
    said = mlf_cli("predict", "m.mlf", "new.csv", "--accept", 0.8, "--recall", "fish=0.8")
    assert [json.loads(line)["accepted"] for line in said.out.splitlines()] == [True, False]
    assert "of the rows to be accepted" in said.err and "fish: expect a precision" in said.err
    mlf_cli("predict", "m.mlf", "new.csv", "--accept", 0.8, "-o", "p.csv")
    assert list(pd.read_csv(tmp_path / "p.csv").accepted) == [True, False]
    for options, cause in (
        (["--accept", 0.999], "support a mean F of 0.9"),
        (["--recall", "fish=0.99"], "more"),
        (["--recall", "fsh=0.5"], "fish"),
        (["--recall", "fish"], "LABEL=R"),
        (["--recall", "fish=95"], "at most 1"),
        (["--accept", 0.8, "--top-k", 1], "leave out --top-k"),
    ):
        assert cause in mlf_cli("predict", "m.mlf", "new.csv", *options, status=2).err


def test_an_older_model_is_told_to_refit_but_keeps_its_precision():
    old = mlf.load(
        next((Path(__file__).parents[1] / "store/released").glob("v4*/auto-taxonomy.mlf"))
    )
    assert old.threshold_for(0.6).precision >= 0.6
    with pytest.raises(InputError, match="refit"):
        old.accepted(["trout"], 0.8)


@pytest.mark.parametrize("beta", [1.0, 2.0])
def test_expected_f_is_the_mean_over_all_label_sets(beta):
    rng = np.random.default_rng(0)
    proba, given = rng.random((20, 5)), sparse.csr_array(rng.random((20, 5)) < 0.4)
    brute = np.zeros(20)
    for truth in map(np.array, product([False, True], repeat=5)):
        chance = np.where(truth, proba, 1 - proba).prod(axis=1)
        brute += chance * row_f(sparse.csr_array(np.tile(truth, (20, 1))), given, beta)
    assert expected_f(given, proba, beta) == pytest.approx(brute, abs=1e-5)


def test_under_calibration_expected_f_agrees_with_the_scores_and_the_truth():
    model = mlf.GFMClassifier(mlf.BinaryRelevance(**FIXED), calibration="per-size")
    (X, _, Y), (new, _, truth) = rows(600, 0), rows(3000, 1)
    found = model.fit(X, Y).decide(new, scores=True)
    doubts = np.minimum(found.scores, 1 - found.scores).max(axis=1)
    assert found.expected_f[doubts > 0.3].max() < 0.95
    reached = row_f(sparse.csr_array(truth), found.labels, 1.0).mean()
    assert found.expected_f.mean() == pytest.approx(reached, abs=0.03)

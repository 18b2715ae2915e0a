import json

import numpy as np
import pandas as pd
import pytest

import mlf
from mlf.data.load import load_data
from mlf.errors import InputError
from mlf.estimator import Classifier
from mlf.features.selection import information_gain
from mlf.tagger.tagger import Tagger

FIXED = ("--strength", 0.001, "--l1-ratio", 0.5, "--jobs", 1)


class Recorder(Classifier):
    n_jobs = 1

    def _fit(self, examples):
        self.X_, self.folds_ = examples.whole().X_train, examples.folds()


def fitted(train, valid=None, **settings):
    tagger = Tagger(Recorder(), **settings)
    return tagger.fit_prepared(tagger.prepare(train, valid))


def test_each_fold_chooses_its_own_words(tagged_csv):
    data = load_data(tagged_csv)
    tagger = fitted(data, keep_words=12)
    assert len(set(tagger.classifier_.X_.indices)) == 12
    choices = set()
    for fold in tagger.classifier_.folds_:
        assert fold.X_train.shape[1] == fold.X_valid.shape[1] == len(tagger.kept_)
        assert set(fold.X_valid.indices) <= set(fold.X_train.indices)
        assert (information_gain(fold.X_train, fold.Y_train) > 1e-9).sum() == 12
        choices.add(frozenset(fold.X_train.indices))
    assert len(choices) > 1


def test_validation_rows_are_the_only_fold_and_shape_no_feature(tagged_csv):
    data = load_data(tagged_csv)
    train, valid = data.take(slice(6)), data.take(slice(6, None))
    tagger = fitted(train, valid)
    [fold] = tagger.classifier_.folds_
    assert np.array_equal(fold.Y_valid.toarray(), valid.Y) and fold.Y_train.shape[0] == 6
    assert tagger.featurizer_.names() == fitted(train).featurizer_.names()


def test_a_text_model_takes_strings(mlf_cli, tagged_csv):
    mlf_cli("train-br", tagged_csv, "-o", "m.mlf", *FIXED)
    model = mlf.load("m.mlf")
    assert model.label_names_ == ["bread", "fish", "rain"]
    assert model.predict(["Trout and bait", "ovens, flour, clouds, storms"]).tolist() == [
        [0, 1, 0],
        [1, 0, 1],
    ]
    assert model.predict_proba(["hook"]).argmax() == 1
    for wrong in ("one string", np.ones((2, 3))):
        with pytest.raises(InputError, match="pass a list of strings"):
            model.predict(wrong)


@pytest.mark.parametrize("columns", [["a", "b"], ["a", "b", "text"]])
def test_python_and_the_command_agree_on_tables(mlf_cli, tagged_csv, columns):
    frame = pd.read_csv(tagged_csv)
    frame["a"], frame["b"] = 1000 + frame.text.str.count("flour"), np.arange(80.0) * 37 % 80
    frame.loc[3, "b"] = np.nan
    frame[[*columns, "labels"]].to_csv("t.csv")
    mlf_cli("train-br", "t.csv", "-o", "m.mlf", *FIXED)
    lines = mlf_cli("predict", "m.mlf", "t.csv", "--scores").out.splitlines()
    expected = [list(json.loads(line)["scores"].values()) for line in lines]
    model = mlf.load("m.mlf")
    assert np.allclose(model.predict_proba(frame[columns[::-1]]), expected, atol=1e-5)
    if "text" not in columns:
        assert np.allclose(model.predict_proba(frame[columns].to_numpy()), expected, atol=1e-5)


@pytest.mark.parametrize(("place", "lead"), [(0, 8), (-1, 0)])
def test_the_first_words_count_more_only_where_that_helps(mlf_cli, tmp_path, place, lead):
    rng, lines = np.random.default_rng(0), []
    for _ in range(300):
        tag = rng.integers(4)
        parts = [rng.integers(40, size=40), 10 * tag + rng.integers(10, size=6)]
        words = np.concatenate(parts if place else parts[::-1])
        lines.append(f"__label__{tag} " + " ".join(f"w{word}" for word in words) + "\n")
    (tmp_path / "notes.txt").write_text("".join(lines))
    mlf_cli("train-br", "notes.txt", "-o", "m.mlf", "--l1-ratio", 0.5)
    assert json.loads(mlf_cli("inspect", "m.mlf", "--json").out)["lead"] == lead


@pytest.mark.parametrize("columns", [["text"], ["a", "b"], ["a", "text", "kind"]])
@pytest.mark.parametrize("command", ["train-br", "auto"])
def test_python_trains_the_model_that_the_command_does(mlf_cli, tagged_csv, columns, command):
    frame = pd.read_csv(tagged_csv)
    frame["a"], frame["b"] = 1000 + frame.text.str.count("flour"), np.arange(80.0)
    frame["kind"] = np.where(frame.text.str.contains("trout"), "wet", "dry")
    frame[[*columns, "labels"]].to_csv("t.csv", index=False)
    mlf_cli(command, "t.csv", "-o", "m.mlf")
    X, labels = mlf.read("t.csv")
    tagger = mlf.Tagger(mlf.GFMClassifier() if command == "train-br" else None).fit(X, labels)
    assert np.array_equal(tagger.predict_proba(X), mlf.load("m.mlf").predict_proba(X))
    lines = mlf_cli("predict", "m.mlf", "t.csv").out.splitlines()
    assert tagger.tag(X) == [json.loads(line)["labels"] for line in lines]


def test_predicting_leaves_the_model_as_it_was(tagged_csv, tmp_path):
    texts, labels = mlf.read(tagged_csv)
    tagger = mlf.Tagger(mlf.GFMClassifier()).fit(list(texts), [set(row) for row in labels])
    mlf.save(tagger, tmp_path / "before.mlf")
    assert tagger.tag(["Trout and bait"]) == [["fish"]]
    mlf.save(tagger, tmp_path / "after.mlf")
    assert (tmp_path / "before.mlf").read_bytes() == (tmp_path / "after.mlf").read_bytes()


def test_short_texts_keep_the_words_that_a_stop_list_drops():
    texts = [f"{ask} is the {thing} here" for ask in ("how", "when") for thing in "abcdefghij"]
    labels = [[text.split()[0]] for text in texts]
    tagger = mlf.Tagger(mlf.GFMClassifier()).fit(texts, labels)
    assert tagger.tag(["when is it", "how is it"]) == [["when"], ["how"]]
    plain = mlf.Tagger(mlf.GFMClassifier(), stop_words=True, characters=False).fit(texts, labels)
    assert "when" not in plain.featurizer_.names()

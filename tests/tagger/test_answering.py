import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.model_selection import GridSearchCV, cross_val_score

import mlf
from mlf.tagger.answering import Question

OLD = Path(__file__).parents[1] / "store" / "released" / "v1"
TEXTS = ["My card was charged twice?", "The parcel is late", "Refund the late parcel :)"] * 6
LABELS = [["billing"], ["delivery"], ["billing", "delivery"]] * 6


def quick(**more):
    model = mlf.BinaryRelevance(strength=1e-3, l1_ratio=0)
    return mlf.Tagger(model, characters=True, lead=0, stop_words=True, duplicates="apart", **more)


@pytest.fixture(scope="module")
def tagger():
    return quick(min_count=1).fit(TEXTS, LABELS)


def lines(text):
    return [json.loads(line) for line in text.splitlines()]


def test_top_k_and_scores_are_those_of_the_command(mlf_cli):
    model, data = OLD / "auto-text.mlf", OLD / "new-text.csv"
    written = lines(mlf_cli("predict", model, data, "--top-k", 2, "--scores").out)
    tagger, texts = mlf.load(model), mlf.read(data)[0]
    assert tagger.tag(texts, top_k=2) == [line["labels"] for line in written]
    assert tagger.scores(texts) == [pytest.approx(line["scores"], rel=1e-5) for line in written]


@pytest.mark.parametrize("model", ["auto-text", "text"])
def test_a_label_with_a_threshold_leaves_the_others_to_the_model(model):
    tagger, texts = mlf.load(OLD / f"{model}.mlf"), mlf.read(OLD / "new-text.csv")[0]
    own, scores = tagger.tag(texts), tagger.scores(texts)
    first, second = tagger.label_names_[:2]
    middle = float(np.mean([row[first] for row in scores]))
    found = tagger.tag(texts, threshold={second: 1, first: middle})
    assert [first in row for row in found] == [row[first] > middle for row in scores]
    assert [{*row} - {first} for row in found] == [{*row} - {first, second} for row in own]
    assert tagger.tag(texts, threshold={}) == own


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"threshold": {"biling": 0.2}}, "no label .*billing"),
        ({"threshold": {"billing": 2}}, "from 0 to 1"),
        ({"threshold": {"billing": "low"}}, "from 0 to 1"),
        ({"top_k": 0}, "whole number"),
        ({"top_k": 1, "threshold": 0.5}, "not both"),
    ],
)
def test_a_wrong_choice_of_labels_is_refused(tagger, options, cause):
    with pytest.raises(ValueError, match=cause):
        tagger.tag(TEXTS, **options)


@pytest.mark.parametrize("name", ["auto-text", "mixed", "dense", "numbered", "microf-thresholds"])
def test_an_empty_batch_gets_an_empty_answer(name):
    tagger = mlf.load(OLD / f"{name}.mlf")
    shape, width = (0, len(tagger.classes_)), tagger.classifier_.n_features_in_
    for nothing in ([], pd.DataFrame(), np.empty((0, 3)), sparse.csr_array((0, 3))):
        assert tagger.tag(nothing) == tagger.scores(nothing) == tagger.explain(nothing) == []
    assert tagger.tag([], top_k=1) == tagger.tag([], threshold={tagger.classes_[0]: 0.5}) == []
    scored = getattr(tagger, "predict_proba", None) or tagger.decision_function
    assert tagger.predict([]).shape == scored([]).shape == shape
    assert tagger.classifier_.predict(np.empty((0, width))).shape == shape
    with pytest.raises(ValueError, match="no rows"):
        tagger.score([], [])


@pytest.mark.parametrize(
    ("name", "data"), [("auto-text", "text"), ("text", "text"), ("cbm", "dense"), ("pcc", "mixed")]
)
def test_a_row_alone_gets_every_bit_that_it_gets_in_a_batch(name, data):
    tagger = mlf.load(OLD / f"{name}.mlf")
    X, decide = tagger.features(mlf.read(OLD / f"new-{data}.csv")[0]), tagger.answerer().decide
    for question in (Question(scores=True), Question(scores=True, top_k=2)):
        together = decide(X, question)
        for row in range(X.shape[0]):
            alone = decide(X[[row]], question)
            assert np.array_equal(alone.scores, together.scores[[row]])
            assert alone.labels.indices.tolist() == together.labels[[row]].indices.tolist()
    assert decide(X[[0]], Question(top_k=3)).labels.indices.tolist() == [
        *np.argsort(-together.scores[0], kind="stable")
    ]


def test_score_is_the_measure_that_was_trained_for():
    X, labels = mlf.read(OLD / "text.csv")
    labels = [[*row, "unseen"] if at % 3 else row for at, row in enumerate(labels)]
    tagger = mlf.load(OLD / "auto-text.mlf")
    for metric in ("instance-f1", "micro-f1", "macro-f1"):
        tagger.classifier_.metric = metric
        expected = mlf.evaluate(tagger, X, labels)[metric.replace("-", "_")]
        assert tagger.score(X, labels) == pytest.approx(expected)


def test_score_takes_weights_and_unknown_labels(tagger):
    assert tagger.score(TEXTS[:2], [["billing"], ["billing"]], sample_weight=[3, 1]) == 0.75
    partial = quick(partial=True).fit(TEXTS, LABELS)
    assert partial.score(TEXTS[2:3], [{"billing": 1, "delivery": None}]) == 1


def test_scikit_learn_searches_over_taggers():
    assert cross_val_score(quick(), TEXTS, LABELS, cv=2).tolist() == [1, 1]
    search = GridSearchCV(quick(), {"classifier__strength": [1e3, 1e-3]}, cv=2).fit(TEXTS, LABELS)
    assert search.best_params_ == {"classifier__strength": 1e-3}
    assert search.classes_.tolist() == ["billing", "delivery"]


def test_compare_is_that_of_the_command(mlf_cli):
    data, models = OLD / "text.csv", [OLD / "text-counts.mlf", OLD / "auto-text.mlf"]
    for name, model in zip("ab", models, strict=True):
        mlf_cli("predict", model, data, "--scores", "-o", f"{name}.jsonl")
    printed = json.loads(mlf_cli("compare", "a.jsonl", "b.jsonl", data, "--json").out)
    found = mlf.compare(*map(mlf.load, models), *mlf.read(data))
    assert list(found) == list(printed)
    assert found["instance_f1"] == pytest.approx(printed["instance_f1"])


def test_a_text_without_a_known_feature_is_marked(tagger, mlf_cli):
    texts = ["late parcel", ":)", "", "  ", "Где моя карта?", "我的卡"]
    mlf.save(tagger, "m.mlf")
    Path("new.jsonl").write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
    result = mlf_cli("predict", "m.mlf", "new.jsonl")
    assert [line.get("no_evidence") for line in lines(result.out)] == [None] * 2 + [True] * 4
    assert [line["labels"] for line in lines(result.out)] == tagger.tag(texts)
    assert "4 of 6 rows had no feature" in result.err
    mlf_cli("predict", "m.mlf", "new.jsonl", "-o", "p.csv")
    assert list(pd.read_csv("p.csv")) == ["labels"]


@pytest.mark.parametrize("name", ["dense", "dense-unscaled"])
def test_a_zero_is_evidence_and_a_missing_number_is_none(name, mlf_cli):
    columns = mlf.load(OLD / f"{name}.mlf").featurizer_.inputs.layout.features
    rows = [dict.fromkeys(columns, value) for value in (0, None)]
    Path("new.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    written = lines(mlf_cli("predict", OLD / f"{name}.mlf", "new.jsonl").out)
    assert [line.get("no_evidence") for line in written] == [None, True]

"""Rows without labels: skipped ones in training, and "no label" as an answer."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import fbeta_score
from sklearn.model_selection import KFold, cross_val_predict

import mlf
from mlf.errors import InputError

TOPICS = {"bread": "flour yeast oven", "fish": "trout hook bait", "rain": "drizzle cloud storm"}
BR = mlf.BinaryRelevance(strength=0.001, l1_ratio=0.5)


def notes(n_rows, share_empty=0.0, share_skipped=0.0, seed=0):
    rng, texts, labels = np.random.default_rng(seed), [], []
    for _ in range(n_rows):
        tags = [] if rng.random() < share_empty else [str(rng.choice([*TOPICS]))]
        words = [word for tag in tags for word in rng.choice(TOPICS[tag].split(), 2)]
        texts.append(" ".join([*words, *(f"word{n}" for n in rng.integers(60, size=5))]))
        labels.append([] if rng.random() < share_skipped else tags)
    return texts, labels


@pytest.mark.parametrize("share_empty", [0.0, 0.3, 0.9])
@pytest.mark.parametrize("share_skipped", [0.0, 0.05, 0.5, 0.9])
def test_skipped_rows_are_told_from_empty_ones(share_empty, share_skipped):
    rows = notes(2000 if share_empty > 0.5 else 600, share_empty, share_skipped)
    if share_skipped < 0.25:
        assert mlf.Tagger(BR).fit(*rows).origin_["rows"] == len(rows[0])
    else:
        with pytest.raises(InputError, match="--empty unlabelled"):
            mlf.Tagger(BR).fit(*rows)


def test_labels_that_cannot_be_predicted_are_no_sign_of_skipping():
    texts, labels = notes(600)[0], notes(600, share_empty=0.35, seed=1)[1]
    assert mlf.Tagger(BR).fit(texts, labels).origin_["rows"] == 600


def test_the_option_settles_it_for_training_and_the_audit(mlf_cli, tmp_path):
    texts, labels = notes(300, share_skipped=0.7)
    cells = pd.DataFrame({"text": texts, "labels": map("|".join, labels)})
    cells.to_csv(tmp_path / "rows.csv", index=False)
    is_blank = [not own for own in labels]
    for command in (["auto", "rows.csv", "-o", "m.mlf"], ["audit", "rows.csv"]):
        assert "--empty" in mlf_cli(*command, status=(2,)).err.splitlines()[-1]
    mlf_cli("auto", "rows.csv", "-o", "m.mlf", "--empty", "unlabelled", "--out-of-fold", "o.jsonl")
    held_out = [json.loads(line) for line in (tmp_path / "o.jsonl").read_text().splitlines()]
    assert [row["labels"] is None for row in held_out] == is_blank
    mlf_cli("refit", "m.mlf", "rows.csv", "-o", "m.mlf")
    assert mlf.load(tmp_path / "m.mlf").score(*notes(100, seed=1)) > 0.95
    audited = mlf_cli("audit", "rows.csv", "--empty", "unlabelled").out.splitlines()
    assert {json.loads(line)["row"] - 1 for line in audited} == {
        *np.flatnonzero(~np.array(is_blank))
    }
    assert mlf.Tagger(BR, empty="none").fit(texts, labels).origin_["rows"] == 300


@pytest.mark.parametrize("n_rows", [0, 3, 20])
def test_few_rows_leave_no_label_a_possible_answer(n_rows):
    taxonomy = pd.DataFrame({"label": [*TOPICS], "description": [*TOPICS.values()]})
    tagger = mlf.Tagger(taxonomy=taxonomy).fit(*notes(n_rows))
    found = tagger.tag(["flour and yeast in the oven", "a trout on the hook", "quux"])
    assert found[:2] == [["bread"], ["fish"]]
    assert n_rows or found[2] == []


@pytest.mark.parametrize("n_jobs", [None, 2])
def test_cross_val_predict_matches_the_columns_by_name(n_jobs):
    texts, labels = notes(90)
    texts[:8], labels[:8] = ["acorn oak"] * 8, [["acorn"]] * 8  # which the first fold never learns
    found = cross_val_predict(mlf.Tagger(BR), texts, labels, cv=KFold(3), n_jobs=n_jobs)
    truth = np.array([[name in own for name in ["acorn", *TOPICS]] for own in labels])
    assert found.shape == truth.shape and (found[8:] == truth[8:]).mean() > 0.98


def test_a_matrix_estimator_scores_by_its_own_measure():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 4))
    Y = X[:, :3] + rng.normal(size=(200, 3)) > 0.5
    for model, average, beta in (
        (mlf.GFMClassifier(BR, beta=2), "samples", 2),
        (mlf.MicroFClassifier(cv=2), "micro", 1),
        (mlf.LabelTree(metric="macro-f1"), "macro", 1),
    ):
        predicted = model.fit(X, Y).decide(X).labels.toarray()
        peer = fbeta_score(Y, predicted, beta=beta, average=average, zero_division=1)
        assert model.score(X, Y) == pytest.approx(peer)

"""Repeats, groups, time, weights and partial labels, from the files to the estimate."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold

import mlf
from mlf.cli.main import main
from mlf.data.load import load_several
from mlf.data.options import ReadOptions
from mlf.measures.sets import instance_f

NAMES = ["red", "green", "blue"]
WORDS = ["".join(each) for each in np.random.default_rng(0).choice([*"bcdfgklmnp"], (600, 6))]
QUICK = ("--strength", 0.003, "--l1-ratio", 0.5)


def table(n_rows, seed=0, hinted=0.6):
    """Texts in which a label's word is said with the chance `hinted`, among others."""
    rng = np.random.default_rng(seed)
    Y = rng.random((n_rows, 3)) < 0.35
    said = Y & (rng.random(Y.shape) < hinted)
    texts = [" ".join([*np.array(NAMES)[row], *rng.choice(WORDS, 6)]) for row in said]
    return pd.DataFrame(Y.astype(int), columns=NAMES).assign(text=texts)


def listed(frame):
    lists = ["|".join(np.array(NAMES)[row > 0]) for row in frame[NAMES].to_numpy()]
    return frame.drop(columns=NAMES).assign(labels=lists)


def facts(mlf_cli, *arguments):
    return json.loads(mlf_cli(*arguments, "--json").out)


def promised(chosen):
    return chosen["estimate"]["score"] if "estimate" in chosen else chosen["cv_instance_f"]


@pytest.mark.parametrize("command", [["auto"], ["train-br"], ["train", "--model", "tree"]])
def test_repeats_do_not_raise_the_promise(mlf_cli, command):
    rows = listed(table(120, hinted=0))
    pd.concat([rows, rows.assign(text="Hi, " + rows.text.str.upper())]).to_csv("d.csv", index=False)
    assert "120 of 240 rows repeat" in mlf_cli(*command, "d.csv", "-o", "m.mlf").err
    assert promised(facts(mlf_cli, "inspect", "m.mlf")["chosen"]) < 0.62
    assert facts(mlf_cli, "inspect", "d.csv")["repeated_rows"] == 120


def test_duplicates_apart_lets_repeats_be_remembered(mlf_cli):
    pd.concat([listed(table(120, hinted=0))] * 2).to_csv("d.csv", index=False)
    assert "repeat" not in mlf_cli("train-br", "d.csv", "-o", "m.mlf", "--duplicates", "apart").err
    assert promised(facts(mlf_cli, "inspect", "m.mlf")["chosen"]) > 0.75


def test_validation_and_test_rows_that_repeat_training_rows_are_told(mlf_cli):
    seen, new = listed(table(100, hinted=0)), listed(table(40, 1, hinted=0))
    seen.to_csv("train.csv", index=False)
    pd.concat([seen[:30].assign(text=seen.text[:30] + " thanks"), new]).to_csv("t.csv", index=False)
    new.to_csv("new.csv", index=False)
    said = mlf_cli("train-br", "train.csv", "-o", "m.mlf", "--valid", "t.csv").err
    assert "30 of its 70 rows repeat a training row" in said
    for name in ("t", "new"):
        mlf_cli("predict", "m.mlf", f"{name}.csv", "-o", f"{name}.jsonl")
    both = facts(mlf_cli, "evaluate", "t.jsonl", "t.csv", "--train", "train.csv")
    alone = facts(mlf_cli, "evaluate", "new.jsonl", "new.csv")
    assert both["repeated_rows"] == 30
    assert both["without_repeats"]["instance_f1"] == alone["instance_f1"] < both["instance_f1"]


def by_authors(n_authors=40):
    """Each author has three words, and one set of labels."""
    rows = listed(table(n_authors, hinted=0)).loc[np.repeat(np.arange(n_authors), 5)]
    texts = [
        " ".join([*WORDS[3 * author : 3 * author + 3], text])
        for author, text in zip(rows.index, table(len(rows), 1, 0).text, strict=True)
    ]
    return rows.assign(text=texts, Author=[f"No. {author}" for author in rows.index])


def test_groups_are_held_out_whole_are_no_feature_and_stay_in_a_refit(mlf_cli):
    rows = by_authors()
    rows.to_csv("d.csv", index=False)
    rows[["text"]].to_csv("new.csv", index=False)
    mlf_cli("train-br", "d.csv", "-o", "plain.mlf", "--text", "text")
    mlf_cli("train-br", "d.csv", "-o", "m.mlf", "--groups", "author")
    mlf_cli("refit", "m.mlf", "d.csv", "-o", "again.mlf")
    scores = [
        promised(facts(mlf_cli, "inspect", f"{n}.mlf")["chosen"]) for n in ("plain", "m", "again")
    ]
    assert scores[0] > 0.8 > 0.62 > max(scores[1:])
    assert len(mlf_cli("predict", "again.mlf", "new.csv").out.splitlines()) == len(rows)
    rows.drop(columns="Author").to_csv("d.csv", index=False)
    assert "no column author" in mlf_cli("refit", "m.mlf", "d.csv", "-o", "x.mlf", status=2).err


def test_a_splitter_gets_the_groups_and_its_model_can_be_saved(tmp_path):
    rows = by_authors()
    labels = [cell.split("|") if cell else [] for cell in rows.labels]
    tagger = mlf.Tagger(mlf.GFMClassifier(cv=GroupKFold(4)))
    tagger.fit(list(rows.text), labels, groups=rows.Author)
    mlf.save(tagger, tmp_path / "m.mlf")
    assert mlf.load(tmp_path / "m.mlf").classifier_.chosen()["cv_instance_f"] < 0.62


def test_under_time_the_estimate_is_that_of_the_latest_rows(mlf_cli):
    rows = table(240, hinted=1).assign(month=[f"2025-{1 + row // 20:02}" for row in range(240)])
    rows.loc[200:, NAMES] = np.roll(rows.loc[200:, NAMES], 1, axis=1)  # the labels drift
    listed(rows).sample(frac=1, random_state=0).to_csv("d.csv", index=False)
    assert "later by month" in mlf_cli("auto", "d.csv", "-o", "m.mlf", "--time", "month").out
    estimate = facts(mlf_cli, "inspect", "m.mlf")["chosen"]["estimate"]
    assert estimate["rows"] == 40 and estimate["score"] < 0.6
    mlf_cli("auto", "d.csv", "-o", "m.mlf", "--time", "month", "--out-of-fold", "p.jsonl")
    is_undecided = pd.read_json("p.jsonl", lines=True).labels.isna()
    assert (is_undecided == (pd.read_csv("d.csv").month < "2025-08")).all()
    mlf_cli("split", "d.csv", "--train", "a.csv", "--test", "b.csv", "--time", "month")
    assert pd.read_csv("a.csv").month.max() < pd.read_csv("b.csv").month.min()


def test_split_keeps_groups_and_repeats_on_one_side(mlf_cli):
    rows = by_authors()
    rows.to_csv("d.csv", index=False)
    mlf_cli("split", "d.csv", "--train", "a.csv", "--test", "b.csv", "--groups", "Author")
    train, test = pd.read_csv("a.csv"), pd.read_csv("b.csv")
    assert len(test) == 40 and set(train.Author).isdisjoint(test.Author)
    pd.concat([listed(table(50))] * 2).to_csv("d.csv", index=False)
    mlf_cli("split", "d.csv", "--train", "a.csv", "--test", "b.csv")
    assert set(pd.read_csv("a.csv").text).isdisjoint(pd.read_csv("b.csv").text)


@pytest.mark.parametrize(
    ("option", "values", "cause"),
    [
        ("--groups", ["a"] * 40 + [*"bcdefghijk"], "one group holds 40 of the 50 rows"),
        ("--groups", [*"abc"] * 16 + [*"ab"], "3 group(s)"),
        ("--time", ["2025-03-15"] * 49 + ["3/4/2025"], "line 51"),
        ("--time", [*range(49), ""], "line 51: a time must be"),
        ("--time", [7] * 50, "same time"),
        ("--weights", [1] * 49 + [-2], "line 51: a weight must be"),
        ("--weights", [1] * 49 + ["heavy"], "line 51"),
        ("--weights", [0] * 50, "every row has the weight zero"),
    ],
)
def test_columns_that_cannot_serve_get_one_line(mlf_cli, capsys, option, values, cause):
    listed(table(50)).assign(own=values).to_csv("d.csv", index=False)
    assert main(["train-br", "d.csv", "-o", "m.mlf", option, "own"]) == 2
    assert cause in capsys.readouterr().err.splitlines()[-1]


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_weight_of_2_is_the_row_given_twice(form):
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(80, 5)).astype("f"), rng.integers(4, size=80)
    Y = X[:, :3] + rng.normal(size=(80, 3)) > 0
    weighted = mlf.BinaryRelevance(strength=0.01, l1_ratio=0).fit(form(X), Y, sample_weight=weights)
    repeated = mlf.BinaryRelevance(strength=0.01, l1_ratio=0)
    repeated.fit(form(np.repeat(X, weights, axis=0)), np.repeat(Y, weights, axis=0))
    assert weighted.predict_proba(X) == pytest.approx(repeated.predict_proba(X), abs=2e-3)
    peer = LogisticRegression(C=1 / (0.02 * weights.sum())).fit(X, Y[:, 0], weights)
    assert weighted.predict_proba(X)[:, 0] == pytest.approx(peer.predict_proba(X)[:, 1], abs=2e-3)


@pytest.mark.parametrize("make", [mlf.AutoClassifier, mlf.GFMClassifier, mlf.LabelTree])
def test_light_rows_neither_teach_nor_count_in_the_estimate(make):
    rows, new = table(300, hinted=1), table(100, 1, hinted=1)
    is_right = np.arange(300) % 3 == 0
    Y = np.where(is_right[:, None], rows[NAMES], np.roll(rows[NAMES], 1, axis=1))
    tagger = mlf.Tagger(make()).fit(list(rows.text), Y, sample_weight=np.where(is_right, 100, 1))
    assert instance_f(new[NAMES].to_numpy() > 0, tagger.decide(list(new.text)).labels) > 0.9
    assert promised(tagger.classifier_.chosen()) > 0.85


def test_rows_of_weight_0_leave_no_trace(mlf_cli):
    rows = listed(table(60)).assign(w=np.arange(60) % 3 + 0.5)
    junk = pd.DataFrame({"text": ["zebra red"] * 5, "labels": "junk|blue", "w": 0})
    rows.to_csv("a.csv", index=False)
    pd.concat([junk, rows]).to_csv("b.csv", index=False, sep=";", decimal=",")
    for name in "ab":
        mlf_cli("train-br", f"{name}.csv", "-o", f"{name}.mlf", "--weights", "w", *QUICK)
    a, b = (mlf_cli("predict", f"{name}.mlf", "a.csv", "--scores").out for name in "ab")
    assert a == b


def test_arff_gives_its_instance_weights_and_unknown_flags(tmp_path):
    head = "@relation 'r: -C 2'\n@attribute a {0,1}\n@attribute b {0,1}\n@attribute x numeric\n"
    rows = "@attribute day date\n@data\n1,?,3,2025-01-02,{2.5}\n0,1,4,2025-01-03\n"
    (tmp_path / "d.arff").write_text(head + rows)
    data = load_several(
        [tmp_path / "d.arff"], ReadOptions(weights="weight", time="day", partial=True)
    )
    assert (data.weights.tolist(), data.times[1], data.columns) == ([2.5, 1], "2025-01-03", ("x",))
    assert data.unknown_as("ab").toarray().tolist() == [[False, True], [False, False]]


@pytest.mark.parametrize(("model", "option"), [("crf", ["--weights", "w"]), ("pcc", ["--partial"])])
def test_a_model_that_cannot_use_an_option_names_those_that_can(mlf_cli, model, option):
    listed(table(20)).assign(w=1).to_csv("d.csv", index=False)
    said = mlf_cli("train", "--model", model, "d.csv", "-o", "m.mlf", *option, status=2).err
    assert "train-br), auto" in said


def test_an_unknown_cell_has_no_weight_in_its_labels_regression():
    rng = np.random.default_rng(1)
    X = rng.normal(size=(200, 4))
    Y, unknown = X[:, :2] + rng.normal(size=(200, 2)) > 0, np.c_[np.zeros(200), X[:, 2] > 0] > 0
    model = mlf.BinaryRelevance(strength=0.01, l1_ratio=0)
    tagger = mlf.Tagger(model, partial=True, standardize=False).fit(X, np.where(unknown, np.nan, Y))
    peer = LogisticRegression(C=1 / (0.02 * 200)).fit(X[~unknown[:, 1]], Y[~unknown[:, 1], 1])
    assert tagger.predict_proba(X)[:, 1] == pytest.approx(peer.predict_proba(X)[:, 1], abs=2e-3)


@pytest.mark.parametrize("command", ["auto", "train-br"])
def test_half_of_the_flags_hidden_still_teach_and_the_estimate_holds(mlf_cli, command):
    rows, new = table(400, hinted=0.9), table(300, 1, hinted=0.9)
    rows[NAMES] = rows[NAMES].mask(np.random.default_rng(2).random((400, 3)) < 0.5).astype("Int64")
    rows.to_csv("d.csv", index=False)
    new.to_csv("new.csv", index=False)
    labels = ("--labels", ",".join(NAMES))
    mlf_cli(command, "d.csv", "-o", "m.mlf", *labels, status=2)
    mlf_cli(command, "d.csv", "-o", "m.mlf", *labels, "--partial")
    mlf_cli("predict", "m.mlf", "new.csv", "-o", "p.jsonl")
    reached = facts(mlf_cli, "evaluate", "p.jsonl", "new.csv")["instance_f1"]
    assert reached > 0.85
    assert abs(promised(facts(mlf_cli, "inspect", "m.mlf")["chosen"]) - reached) < 0.1


def test_a_new_label_with_three_examples_in_a_second_file_is_found(mlf_cli):
    listed(table(200, hinted=1)).to_csv("old.csv", index=False)
    texts = [f"purple {text}" for text in table(23, 1, hinted=0).text]
    pd.DataFrame({"text": texts[:3], "labels": "purple"}).to_csv("added.csv", index=False)
    pd.DataFrame({"text": [*texts[3:], *table(20, 2, 1).text]}).to_csv("new.csv", index=False)
    mlf_cli("auto", "old.csv", "added.csv", "-o", "m.mlf", "--partial")
    found = ["purple" in line for line in mlf_cli("predict", "m.mlf", "new.csv").out.splitlines()]
    assert sum(found[:20]) >= 16 and sum(found[20:]) <= 2


def test_maps_leave_unknown_what_they_do_not_judge(tmp_path):
    maps = [{"a": 1, "b": None}, {"a": 0, "b": 1, "c": 0}, {"c": 1}]
    lines = (json.dumps({"text": "t", "labels": each}) for each in maps)
    (tmp_path / "d.jsonl").write_text("\n".join(lines))
    data = load_several([tmp_path / "d.jsonl"], ReadOptions(partial=True))
    assert data.labels_as("abc").astype(int).tolist() == [[1, 0, 0], [0, 1, 0], [0, 0, 1]]
    assert data.unknown_as("abc").toarray().astype(int).tolist() == [
        [0, 1, 1],
        [0, 0, 0],
        [1, 1, 0],
    ]
    with pytest.raises(ValueError, match="partial=True"):
        mlf.Tagger().fit(["t"] * 3, maps)


def test_evaluate_counts_an_unknown_flag_neither_way(mlf_cli, tmp_path):
    (tmp_path / "d.csv").write_text("text,a,b\nx,1,?\ny,0,1\nz,?,?\n")
    (tmp_path / "p.jsonl").write_text('{"labels": ["a", "b"]}\n' * 3)
    found = facts(mlf_cli, "evaluate", "p.jsonl", "d.csv", "--partial")
    assert (found["rows"], found["micro_precision"], found["micro_recall"]) == (2, 2 / 3, 1)


def test_an_experiments_folds_follow_the_data_sets_groups(mlf_cli, tmp_path):
    by_authors().to_csv("d.csv", index=False)
    own = "data: d.csv, folds: 2, text: text"
    sets = f"datasets:\n- {{name: a, {own}}}\n- {{name: b, {own}, groups: Author}}\n"
    (tmp_path / "e.yaml").write_text(sets + "methods: {BR: {model: br, l1_ratio: 0.1}}\n")
    mlf_cli("run", "e.yaml", "-o", "run", "--jobs", 1)
    cells = [json.loads(path.read_text()) for path in (tmp_path / "run/cells").iterdir()]
    scores = {n: [c["scores"]["instance_f1"] for c in cells if c["dataset"] == n] for n in "ab"}
    assert min(scores["a"]) > 0.65 > max(scores["b"])

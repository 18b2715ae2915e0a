import csv
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.preprocessing import normalize

import mlf
from mlf.errors import InputError
from mlf.tagger import picking

TOPICS = {
    "fish": "trout hook river bait rod salmon reel lake",
    "bread": "oven flour yeast dough crust loaf knead rye",
    "stars": "comet orbit planet lens moon nebula eclipse sun",
}


def pile(sizes=(120, 50, 10)):
    """Return texts, of which no two are alike, and their topics."""
    random = np.random.default_rng(0)
    topics = np.repeat(list(TOPICS), sizes).tolist()
    texts = []
    for topic in topics:
        own = ["".join(random.choice([*"bcdfghjk"], 5)) for _ in range(3)]
        texts.append(" ".join([*random.choice(TOPICS[topic].split(), 4, replace=False), *own]))
    return texts, topics


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("n_taken", [0, 3])
def test_the_lazy_queue_picks_what_trying_every_row_does(form, n_taken):
    random = np.random.default_rng(0)
    rows = normalize(random.normal(size=(60 + n_taken, 9))).astype(np.float32)
    weights = random.random(60).astype(np.float32)
    cosines = (rows[:60] @ rows.T).clip(0)
    expected = list(range(60, 60 + n_taken))
    for _ in range(12):
        totals = [weights @ cosines[:, [*expected, row]].max(axis=1) for row in range(60)]
        expected.append(int(np.argmax(totals)))
    found = picking.cover(form(rows), form(rows[:60]), weights, 12)
    assert found.tolist() == expected[n_taken:]


def test_every_topic_is_covered_soon_the_largest_first():
    texts, topics = pile()
    picked = [topics[row] for row in mlf.pick(texts, 6)]
    assert picked[:2] == ["fish", "bread"] and "stars" in picked


def test_labelled_rows_cover_their_topic_and_their_repeats_are_passed_over():
    texts, topics = pile()
    labelled = [text.upper() for text in texts[:60]]
    picked = mlf.pick(texts, 1000, labelled=labelled)
    assert topics[picked[0]] == "bread"
    assert sorted(picked) == list(range(60, 180))


def test_a_model_leads_to_what_it_is_in_doubt_of():
    texts, topics = pile((120, 100, 40))
    tagger = mlf.Tagger(mlf.BinaryRelevance()).fit(texts[:220], [[t] for t in topics[:220]])
    assert topics[mlf.pick(texts, 1)[0]] == "fish"
    assert topics[mlf.pick(texts, 1, tagger)[0]] == "stars"


def test_a_pile_larger_than_a_sample_is_picked_in_rounds(monkeypatch):
    monkeypatch.setattr(picking, "SAMPLE", 40)
    texts, topics = pile((60, 60, 60))
    picked = mlf.pick(texts, 30, labelled=texts[:20])
    assert len(set(picked)) == 30 and min(picked) >= 20
    assert {topics[row] for row in picked[:2]} == {"bread", "stars"}
    assert picked == mlf.pick(texts, 30, labelled=texts[:20]) != mlf.pick(texts, 30, seed=1)
    assert sorted(mlf.pick(texts, 500, labelled=texts[:170])) == list(range(170, 180))


def test_a_text_that_says_what_two_others_do_comes_first():
    assert mlf.pick(["trout", "trout", "oven", "trout oven", "oven", "trout"], 1) == [3]


def test_repeats_and_empty_texts_come_last():
    texts = ["", "trout hook", "trout hook", "trout hook", "oven flour", "comet orbit"]
    assert mlf.pick(texts, 6) == [1, 4, 5, 0, 2, 3]
    assert mlf.pick([], 3) == []


@pytest.mark.parametrize("form", [np.asarray, lambda X: pd.DataFrame(X, columns=[*"abc"])])
def test_numbers_are_covered_in_any_unit(form):
    random = np.random.default_rng(0)
    clusters = random.permutation(np.repeat([0, 1, 2], [50, 30, 20]))
    X = random.normal(np.eye(3)[clusters], 0.1) * [1, 1000, 0.001]
    assert sorted(clusters[mlf.pick(form(X), 3)]) == [0, 1, 2]
    assert 0 not in clusters[mlf.pick(form(X), 2, labelled=form(X[clusters == 0][:5]))]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [((0,), "from 1"), ((1.5,), "from 1"), ((1, mlf.Tagger()), "a trained")],
)
def test_wrong_arguments_are_refused(arguments, cause):
    with pytest.raises(InputError, match=cause):
        mlf.pick(["trout", "oven"], *arguments)


@pytest.fixture
def sheet(mlf_cli):
    texts, topics = pile()
    rows = [
        {"id": f"{row:04}", "message": text, "desk": "ab"[row % 2], "note": "=1+1"}
        for row, text in enumerate(texts)
    ]
    pd.DataFrame(rows).to_csv("pile.csv", index=False)
    return rows, texts, topics


def test_the_command_writes_whole_rows_best_first(mlf_cli, sheet):
    rows, texts, _ = sheet
    expected = [rows[row] for row in mlf.pick(texts, 5)]
    assert [*map(json.loads, mlf_cli("pick", "pile.csv", "-n", 5).out.splitlines())] == expected
    mlf_cli("pick", "pile.csv", "-n", 5, "-o", "next.json")
    assert json.loads(Path("next.json").read_text()) == expected
    mlf_cli("pick", "pile.csv", "-n", 5, "-o", "next.csv")
    with open("next.csv", newline="") as file:
        assert list(csv.DictReader(file)) == [row | {"note": "'=1+1"} for row in expected]


def test_the_command_goes_on_from_labelled_rows_and_a_model(mlf_cli, sheet):
    rows, texts, topics = sheet
    first = mlf.pick(texts, 30)
    done = pd.DataFrame({"message": texts, "labels": topics}).iloc[first]
    done.to_json("done.jsonl", orient="records", lines=True)
    mlf_cli("train-br", "done.jsonl", "-o", "m.mlf")
    said = mlf_cli("pick", "pile.csv", "-n", 9, "--model", "m.mlf", "--labelled", "done.jsonl")
    expected = mlf.pick(texts, 9, mlf.load("m.mlf"), done["message"].tolist())
    assert [*map(json.loads, said.out.splitlines())] == [rows[row] for row in expected]
    said = mlf_cli("pick", "pile.csv", "-n", 500, "--labelled", "done.jsonl")
    assert "picked 150 of 180" in said.err


def test_plain_lines_stay_lines_and_what_cannot_be_done_gets_one_line(mlf_cli, sheet):
    _, texts, _ = sheet
    Path("pile.txt").write_text("\n".join(texts))
    mlf_cli("pick", "pile.txt", "-n", 3, "-o", "next.txt")
    assert Path("next.txt").read_text().splitlines() == [texts[row] for row in mlf.pick(texts, 3)]
    for arguments, cause in [
        (("-o", "next.txt"), "several columns"),
        (("-o", "next.arff"), "not written"),
        (("-o", "pile.csv"), "uses the file already"),
        (("--labelled", "pile.txt"), "none is left"),
    ]:
        said = mlf_cli("pick", "pile.csv", "-n", 3, "--ignore", "note", *arguments, status=2)
        assert cause in said.err

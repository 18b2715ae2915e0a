import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mlf
from mlf.core.rules import RULES
from mlf.data.taxonomy import Taxonomy, label_texts
from mlf.errors import InputError

TAXONOMY = """label,name_en,name_de,description,parent,exclusive
t:1,animal,Tier,,,
t:2,cat,Katze,a pet that purrs,t:1,kind
t:3,dog,Hund,a pet that barks,t:1,kind
t:4,storm,Sturm,thunder and heavy wind,,
t:5,bread,Brot,baked from flour,,
t:6,volcano,Vulkan,lava and ash,,
"""
NAMED = {"t:2": "cat", "t:3": "dog", "t:4": "storm", "t:5": "bread"}
WORDS = ["".join(each) for each in np.random.default_rng(0).choice([*"bcdfgklmnp"], (300, 6))]
NEW = [
    "cat dog",
    "a volcano spits lava",
    "it barks in a storm",
    "",
    "dog dog cat bread",
]


def rows(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    labels = [
        [rng.choice(["t:2", "t:3", "t:4"]), *["t:5"] * (rng.random() < 0.3)] for _ in range(n_rows)
    ]
    texts = [" ".join([*map(NAMED.get, own), *rng.choice(WORDS, 4)]) for own in labels]
    return pd.DataFrame({"text": texts, "labels": [*map("|".join, labels)]})


@pytest.fixture
def files(mlf_cli):
    Path("t.csv").write_text(TAXONOMY)
    rows(80).to_csv("d.csv", index=False)
    Path("new.jsonl").write_text("".join(json.dumps({"text": text}) + "\n" for text in NEW))


def predicted(mlf_cli, *options):
    return [*map(json.loads, mlf_cli("predict", "m.mlf", "new.jsonl", *options).out.splitlines())]


@pytest.mark.parametrize("command", [["auto"], ["train", "--model", "tree"]])
def test_no_prediction_breaks_a_rule_and_a_label_needs_no_row(mlf_cli, files, command):
    said = mlf_cli(*command, "d.csv", "--taxonomy", "t.csv", "-o", "m.mlf").err
    assert "of 80 rows lack a label's parent" in said and "trained on 80 rows" in said
    Path("t.csv").unlink()
    rules = mlf.load("m.mlf").classifier_.rules()
    cuts = [["--threshold", 0.001], ["--threshold", 0.9], ["--precision", 0.5], ["--beta", 1]]
    for options in [
        *(["--decode", r] for r in RULES if r in rules),
        *cuts,
        *(["--top-k", k] for k in (1, 2, 6)),
    ]:
        for labels in ({*row["labels"]} for row in predicted(mlf_cli, *options)):
            assert len(labels & {"t:2", "t:3"}) <= ("t:1" in labels), options
    found = predicted(mlf_cli, "--explain")
    assert "t:6" in found[1]["labels"] and "t:6" not in found[0]["labels"]
    assert found[1]["explain"]["t:6"][-1][0] == "(name matched: volcano)"
    own = mlf.load("m.mlf").tag(["a storm"], threshold={"t:2": 0.0, "t:3": 0.0, "t:1": 1.0})[0]
    assert "t:1" in own and len({*own} & {"t:2", "t:3"}) <= 1
    mlf_cli("refit", "m.mlf", "d.csv", "-o", "m.mlf")
    assert "t:6" in predicted(mlf_cli)[1]["labels"]


def test_a_taxonomy_alone_gives_a_first_tagger_that_rows_can_refit(mlf_cli, files):
    assert "there is no estimate" in mlf_cli("auto", "--taxonomy", "t.csv", "-o", "m.mlf").out
    found = [row["labels"] for row in predicted(mlf_cli)]
    assert found[1] == ["t:6"] and {"t:1", "t:3", "t:4"} == {*found[2]}
    tagger = mlf.Tagger(taxonomy=pd.read_csv("t.csv")).fit([], [])
    assert tagger.tag(NEW) == found and tagger.tag(["Katze"]) == [["t:1", "t:2"]]
    mlf_cli("refit", "m.mlf", "d.csv", "-o", "m.mlf")
    assert mlf.load("m.mlf").classifier_.estimate_["rows"] == 80  # and no row of label text
    mlf_cli("auto", "-o", "m.mlf", status=2)
    mlf_cli("auto", "--taxonomy", "t.csv", "--groups", "a", "-o", "m.mlf", status=2)
    assert (
        "auto, the label tree"
        in mlf_cli("train-br", "d.csv", "--taxonomy", "t.csv", "-o", "m.mlf", status=2).err
    )


@pytest.mark.parametrize("make", [mlf.AutoClassifier, mlf.LabelTree])
def test_rare_labels_profit_from_their_own_names(make):
    """One row cannot tell which of its words makes the label, but the label's name can.

    Labels of two rows show the held-out rows that a label of one row comes again.
    """
    rng = np.random.default_rng(0)
    own = [*WORDS[:6] * 15, *WORDS[6:60], *WORDS[60:100] * 2]
    texts = [" ".join([word, *rng.choice(WORDS[100:], 5)]) for word in own]
    new = [" ".join([word, *rng.choice(WORDS[100:], 5)]) for word in WORDS[6:60]]

    def score(name):
        tagger = mlf.Tagger(make()).fit(texts, [[name(word)] for word in own])
        return tagger.score(new, [[name(word)] for word in WORDS[6:60]])

    assert score(str.title) > max(0.95, score(lambda word: str(WORDS.index(word))) + 0.1)


def test_misleading_names_are_learnt_to_be_useless():
    table = pd.DataFrame({"label": [*NAMED], "name": np.roll([*NAMED.values()], 1)})
    train, new = rows(120), rows(100, 1)
    tagger = mlf.Tagger(taxonomy=table).fit([*train.text], [*train.labels.str.split("|")])
    assert tagger.score([*new.text], [*new.labels.str.split("|")]) > 0.98


def test_evaluate_closes_both_sides_counts_violations_and_names_codes(mlf_cli, files):
    Path("d.csv").write_text("text,labels\na,t:2\nb,t:4\nc,t:3\n")
    lines = (json.dumps({"labels": each}) for each in (["t:3"], ["t:4"], ["t:1", "t:2", "t:3"]))
    Path("p.jsonl").write_text("\n".join(lines))
    options = "--taxonomy", "t.csv", "--json", "--report", "r.html"
    facts = json.loads(mlf_cli("evaluate", "p.jsonl", "d.csv", *options).out)
    assert (facts["hierarchical_f1"], facts["violations"]) == (2 * 4 / (5 + 6), 2)
    assert "t:3 (dog)" in Path("r.html").read_text()


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("label,parent\na,b\nb,c\nc,a", "cycle"),
        ("label,parent\na,a", "cycle"),
        ("label,parent\nanimal,\ncat,animl", "line 3: the parent animl is no label; did you mean"),
        ("label\na\nb\na", "line 4: the label a is given twice"),
        ("label,parent,exclusive\na,,x\nb,a,x", "line 3: the rules contradict"),
        ("label,parent,exclusive\na,,x\nb,,x\nc,a|b,", "line 4: the rules contradict"),
        ("name,description\na,b", "label"),
        ("label,name\n,b", "line 2: the label is empty"),
    ],
)
def test_a_faulty_taxonomy_gets_one_line(tmp_path, table, message):
    (tmp_path / "t.csv").write_text(table)
    with pytest.raises(InputError, match=message):
        Taxonomy.of(tmp_path / "t.csv")


def test_every_format_and_spelling_gives_the_same_taxonomy(tmp_path):
    pytest.importorskip("openpyxl")
    frame = pd.DataFrame({"label": [1, 2, 3], "name": ["a, b", "c", None], "parent": [None, 1, 1]})
    clean = Taxonomy.of(frame)
    assert (clean.parents, clean.names) == (["", "1", "1"], ["a, b", "c", ""])
    frame.rename(columns=str.title).to_csv(tmp_path / "t.csv", sep=";", index=False)
    (tmp_path / "t.csv").write_text("Our labels\n\n" + (tmp_path / "t.csv").read_text())
    frame.to_json(tmp_path / "t.json", orient="records")
    frame.to_json(tmp_path / "t.jsonl", orient="records", lines=True)
    frame.to_excel(tmp_path / "t.xlsx", index=False)
    frame.to_parquet(tmp_path / "t.parquet")
    assert [Taxonomy.of(path) for path in tmp_path.iterdir()] == [clean] * 5


def test_a_label_without_a_name_is_its_own_unless_it_is_a_code():
    found = label_texts(["cast-iron", "lostStolen", "how_much", "17", "C01"], None)
    assert [text for _, text, _ in found] == ["cast iron", "lost Stolen", "how much"]

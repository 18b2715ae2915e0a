import json
import re
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import dump_svmlight_file

import mlf
from mlf.cli.main import COMMANDS
from mlf.core.rules import RULES
from mlf.data import lines, load
from mlf.tagger.tagger import Tagger

ROOT = Path(__file__).parents[2]
INPUTS = ROOT / "tests/data/inputs"
CASES = [case for case in json.loads((INPUTS / "expected.json").read_text()) if "rows" in case]
FIXED = ("--strength", 0.001, "--l1-ratio", 0.5, "--jobs", 1)


def records(result):
    return [json.loads(line) for line in result.out.splitlines()]


@pytest.fixture
def model(mlf_cli, tagged_csv):
    mlf_cli("train-br", tagged_csv, "-o", "m.mlf", *FIXED)
    return "m.mlf"


def test_help_imports_no_numerical_library():
    code = "import sys, mlf.cli.main as m; m.main(['--help']); print(*sys.modules)"
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert set(COMMANDS) <= set(run.stdout.split())
    assert not {"numpy", "pydantic", "tqdm"} & set(run.stdout.split())


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["file"])
def test_the_main_job_runs_on_every_sample_file(mlf_cli, case):
    given = {key: [v] if isinstance(v, str) else v for key, v in case["options"].items()}
    flags = [word for key, values in given.items() for v in values for word in (f"--{key}", v)]
    data = INPUTS / case["file"]
    mlf_cli("train-br", data, "-o", "m.mlf", "--no-calibration", *FIXED, *flags)
    mlf_cli("predict-gfm", "m.mlf", data, "-o", "p.csv")
    facts = json.loads(mlf_cli("evaluate", "p.csv", data, "--json", *flags).out)
    assert facts["rows"] == case["rows"] and facts["instance_f1"] > 0.6


def test_the_main_job_on_real_data(mlf_cli, datasets):
    assert "Trohidis" in mlf_cli("fetch", "emotions").out
    assert re.search("emotions +fetched", mlf_cli("fetch", "--list").out)
    mlf_cli("train-br", "emotions:train", "-o", "m.mlf", "--jobs", 1)
    mlf_cli("predict-gfm", "m.mlf", "emotions:test", "-o", "p.jsonl")
    facts = json.loads(mlf_cli("evaluate", "p.jsonl", "emotions:test", "--json").out)
    assert facts["instance_f1"] > 0.63


@pytest.mark.parametrize("rule", RULES)
def test_every_rule_labels_rows_that_have_no_labels(mlf_cli, model, rule):
    Path("new.csv").write_text("TEXT;Id\ntrout hook bait filler1;q\n")
    [row] = records(mlf_cli("predict", model, "new.csv", "--decode", rule))
    assert (row["id"], row["labels"]) == ("q", ["fish"])
    assert ("expected_f" in row) == rule.startswith("gfm")


def test_plain_lines_of_text_can_be_predicted(mlf_cli, model):
    Path("new.txt").write_text("flour, yeast, oven\nstorm cloud drizzle\n")
    assert [r["labels"] for r in records(mlf_cli("predict", model, "new.txt"))] == [
        ["bread"],
        ["rain"],
    ]


@pytest.mark.parametrize(
    ("header", "flags"),
    [("kind\tbody\n", ("--labels", "kind", "--text", "body")), ("", ("--format", "libmultilabel"))],
)
def test_later_files_are_read_as_the_training_file_was(mlf_cli, header, flags):
    Path("a.txt").write_text(header + "fish\ttrout\nrain\tstorm\n" * 5)
    Path("b.txt").write_text(header + "fish\tstorm\n")
    mlf_cli(
        "train-br", "a.txt", "--valid", "b.txt", "-o", "m.mlf", "--min-count", 1, *flags, *FIXED
    )
    rows = records(mlf_cli("predict", "m.mlf", "b.txt", "--decode", "mode"))
    assert rows == [{"labels": ["rain"]}]


def test_predict_writes_each_batch_before_it_reads_on(mlf_cli, model, tagged_csv, monkeypatch):
    whole = mlf_cli("predict", model, tagged_csv).out
    monkeypatch.setattr(lines, "BATCH_ROWS", 10)
    tagged_csv.write_text(tagged_csv.read_text() + "too,many,fields,here\n")
    assert mlf_cli("predict", model, tagged_csv, status=2).out == whole
    Path("p.jsonl").write_text("old")
    assert "line 82" in mlf_cli("predict", model, tagged_csv, "-o", "p.jsonl", status=2).err
    assert Path("p.jsonl").read_text() == "old"


@pytest.mark.parametrize("zero_based", [True, False])
def test_an_estimator_saved_from_python_predicts(mlf_cli, zero_based):
    X = np.random.default_rng(0).normal(size=(40, 4))
    Y = (X[:, :2] > 0).astype(int)
    bare = mlf.BinaryRelevance(strength=0.01, l1_ratio=0.5).fit(X, Y)
    mlf.save(bare, "m.mlf")
    dump_svmlight_file(X, Y, "a.svm", multilabel=True, zero_based=zero_based)
    expected = [[str(label) for label in row.nonzero()[0]] for row in bare.predict(X)]
    assert [row["labels"] for row in records(mlf_cli("predict", "m.mlf", "a.svm"))] == expected
    assert json.loads(mlf_cli("inspect", "m.mlf", "--json").out)["features"] == 4


def test_evaluate_counts_a_label_that_the_model_never_saw_as_a_miss(mlf_cli):
    Path("t.csv").write_text('id,labels\n1,a|new\n2,\n3,"b, c"\n')
    rows = [{"id": 1, "labels": ["a"]}, {"id": 2, "labels": []}, {"id": 3, "labels": ["b, c"]}]
    Path("p.jsonl").write_text("\n".join(map(json.dumps, rows)))
    facts = json.loads(mlf_cli("evaluate", "p.jsonl", "t.csv", "--json", "--per-label").out)
    assert facts["instance_f1"] == pytest.approx((2 / 3 + 2) / 3)
    assert {row["label"]: row["f1"] for row in facts["per_label"]} == {"a": 1, "b, c": 1, "new": 0}
    assert re.search("new +1 +0 +0", mlf_cli("evaluate", "p.jsonl", "t.csv", "--per-label").out)
    for other, cause in ((rows[:2], "2 predictions, but"), (rows[::-1], "line 1: the id is 3")):
        Path("p.jsonl").write_text("\n".join(map(json.dumps, other)))
        assert cause in mlf_cli("evaluate", "p.jsonl", "t.csv", status=2).err


def test_inspect_describes_a_model(mlf_cli, model):
    facts = json.loads(mlf_cli("inspect", model, "--json", "--label", "fish", "--top", 3).out)
    assert {entry["feature"] for entry in facts["strongest"]["fish"]} == {"trout", "hook", "bait"}
    weights = mlf.load(model).classifier.estimator_.coef_.toarray()
    assert facts["nonzero_weights"] == np.count_nonzero(weights)
    assert facts["features_used"] == weights.any(axis=0).sum()
    assert facts["size_bytes"] == Path(model).stat().st_size
    assert "did you mean fish" in mlf_cli("inspect", model, "--label", "fsh", status=2).err


def test_a_flag_overrides_the_config(mlf_cli, tagged_csv):
    Path("c.yaml").write_text("model: br\nstrength: 0.5\nl1_ratio: 0\nno_calibration: true\n")
    mlf_cli("train", tagged_csv, "-o", "m.mlf", "--config", "c.yaml", "--strength", "0.001,9")
    chosen = json.loads(mlf_cli("inspect", "m.mlf", "--json").out)["chosen"]
    assert (chosen["strength"], chosen["l1_ratio"], chosen["calibration"]) == (0.001, 0, "none")


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("train-br notes.csv -o no/m.mlf", "the folder no does not exist"),
        ("train-br notes.csv -o notes.csv", "uses the file already"),
        ("train-br notes.csv -o m.mlf --l1-ratio 2", "--l1-ratio should be less than"),
        ("train-br notes.csv -o m.mlf --beta 0", "greater than 0"),
        ("train-br notes.csv -o m.mlf --config c.yaml", "is for the model cbm"),
        ("train notes.csv -o m.mlf", "name a model"),
        ("train notes.csv -o m.mlf --model br --no-pairs", "applies to crf"),
        ("predict notes.csv notes.csv", "not an mlf model file"),
        ("inspect bibtx:train", "did you mean bibtex"),
        ("inspect bibtex", "has the splits"),
        ("fetch yeest", "did you mean yeast"),
        ("evalute", "Try evaluate"),
    ],
)
def test_bad_usage_gets_one_line_before_any_work(mlf_cli, tagged_csv, monkeypatch, command, cause):
    monkeypatch.delattr(Tagger, "prepare")
    Path("c.yaml").write_text("model: cbm\n")
    assert cause in mlf_cli(*command.split(), status=2).err


def test_ctrl_c_exits_with_130(mlf_cli, tagged_csv, monkeypatch):
    def interrupt(spec):
        raise KeyboardInterrupt

    monkeypatch.setattr(load, "locate", interrupt)
    assert "interrupted" in mlf_cli("inspect", tagged_csv, status=130).err


def test_the_demo_prints_the_ablation(tmp_path, capsys):
    runpy.run_path(str(ROOT / "scripts/demo.py"))["main"](tmp_path, n_rows=150)
    out = capsys.readouterr().out
    columns = re.findall(r"(?m)^([A-Z]\w*)  .* [0-9.]+$", out)
    assert "synthetic" in out and columns == ["Standard", "L", "LS", "LG", "SG", "LSG", "LSCG"]

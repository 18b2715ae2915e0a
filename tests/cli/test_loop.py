"""The commands for looking at errors, correcting labels, refitting and serving."""

import csv
import json
import os
import queue
import threading
from pathlib import Path

import pandas as pd
import pytest

from mlf.cli.main import main

RELEASED = Path(__file__).parents[1] / "store" / "released" / "v1"
QUICK = ("--strength", "1e-3", "--l1-ratio", "0.3")


def rows_of(text):
    return [json.loads(line) for line in text.splitlines()]


@pytest.fixture
def model(mlf_cli, tagged_csv):
    mlf_cli("train-br", tagged_csv, "-o", "m.mlf", *QUICK)
    return "m.mlf"


def test_thresholds_and_explanations(mlf_cli, model, tagged_csv):
    sure = mlf_cli("predict", model, tagged_csv, "--precision", 0.9, "--explain")
    assert "expect a recall of" in sure.err
    assert all(list(row["explain"]) == row["labels"] for row in rows_of(sure.out))
    for row in rows_of(mlf_cli("predict", model, tagged_csv, "--threshold", 0.01, "--scores").out):
        assert row["labels"] == [name for name, score in row["scores"].items() if score > 0.01]
    Path("new.txt").write_text("TROUT, Bait!\n")
    mlf_cli("predict", model, "new.txt", "--explain", "--top-k", 1, "-o", "p.csv")
    [cell] = pd.read_csv("p.csv")["explain"]
    assert cell.startswith("fish: ") and "TROUT (" in cell and "Bait (" in cell


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--decode threshold --beta 2", "trained for beta 1"),
        ("--decode mode --beta 2", "trained for beta 1"),
        ("--threshold 0.5 --beta 2", "leave out --beta"),
        ("--precision 0.5 --decode gfm", "leave out --decode"),
        ("--threshold 0 --top-k 2", "keep one"),
        ("--threshold 90", "from 0 to 1"),
        ("--threshold nan", "from 0 to 1"),
        ("--precision 90", "not in the range"),
        ("--precision nan", "precision"),
    ],
)
def test_an_option_without_effect_is_refused(mlf_cli, model, tagged_csv, options, message):
    assert message in mlf_cli("predict", model, tagged_csv, *options.split(), status=2).err


@pytest.mark.parametrize("name", ["auto-text", "text-keep-words", "mixed", "microf-svmperf"])
def test_a_released_model_explains_and_gets_its_curve_by_a_refit(mlf_cli, name):
    data = json.loads((RELEASED / "expected.json").read_text())[name]["data"]
    old, new = RELEASED / f"{name}.mlf", RELEASED / data
    explained = rows_of(mlf_cli("predict", old, new, "--explain").out)
    assert any(any(row["explain"].values()) for row in explained)
    label = next(label for row in explained for label in row["labels"])
    assert json.loads(mlf_cli("inspect", old, "--label", label, "--json").out)["strongest"][label]
    assert "older mlf" in mlf_cli("predict", old, new, "--precision", 0.5, status=2).err
    mlf_cli("refit", old, RELEASED / data.removeprefix("new-"), "-o", "new.mlf")
    mlf_cli("predict", "new.mlf", new, "--precision", 0.5)


def test_a_refit_refuses_rows_of_another_kind(mlf_cli, model):
    refused = mlf_cli("refit", model, RELEASED / "numbered.svm", "-o", "x.mlf", status=2)
    assert "rows with text" in refused.err


def flag_table(tagged_csv):
    table = pd.read_csv(tagged_csv, keep_default_na=False)
    return table.rename(columns={"text": "body"}).join(table.pop("labels").str.get_dummies())


def test_columns_of_labels_are_found_again_and_new_ones_with_them(mlf_cli, tagged_csv):
    table = flag_table(tagged_csv).drop(columns="labels")
    table.drop(columns="rain").to_csv("old.csv", index=False)
    table[:40].to_csv("a.csv", index=False)
    table[40:].to_json("b.jsonl", orient="records", lines=True)
    mlf_cli("train-br", "old.csv", "-o", "m.mlf", "--labels", "bread,fish", *QUICK)
    assert "new labels: rain" in mlf_cli("refit", "m.mlf", "a.csv", "b.jsonl", "-o", "m.mlf").err
    assert json.loads(mlf_cli("inspect", "m.mlf", "--json").out)["rows"] == 80

    mlf_cli("predict", "m.mlf", "a.csv", "-o", "p.jsonl", "--scores")
    typed = mlf_cli("evaluate", "p.jsonl", "a.csv", "--labels", "bread,fish,rain").out
    table[:40].assign(paying=1).to_csv("a.csv", index=False)
    assert mlf_cli("evaluate", "p.jsonl", "a.csv").out == typed


def test_a_column_that_was_never_predicted_still_counts(mlf_cli):
    Path("t.csv").write_text("text,a,b,c\nx,1,0,0\ny,0,1,1\n")
    Path("p.jsonl").write_text('{"labels": ["a"]}\n{"labels": ["b"]}\n')
    result = mlf_cli("evaluate", "p.jsonl", "t.csv", "--json")
    assert json.loads(result.out)["unpredicted_labels"] == 1 and "labels too: c" in result.err
    Path("t.csv").write_text("note,topics\nsee a and b now,a\nmore of b here,b;c\n")
    facts = json.loads(mlf_cli("evaluate", "p.jsonl", "t.csv", "--json").out)
    assert facts["micro_recall"] == pytest.approx(2 / 3)


def test_out_of_fold_predictions_serve_evaluate_and_audit(mlf_cli, tagged_csv):
    with tagged_csv.open("a") as file:
        file.write("=bad,=trout hook bait,rain\n")
    mlf_cli("auto", tagged_csv, "-o", "m.mlf", "--out-of-fold", "held.jsonl")
    assert json.loads(mlf_cli("evaluate", "held.jsonl", tagged_csv, "--json").out)["micro_f1"] > 0.9
    entries = rows_of(mlf_cli("audit", tagged_csv, "--probabilities", "held.jsonl").out)
    expected = {"row": 81, "id": "=bad", "missing": ["fish"], "surplus": ["rain"]}
    assert len(entries) == 81 and entries[0] == expected | {"doubt": pytest.approx(1, abs=0.5)}
    mlf_cli("audit", tagged_csv, "-o", "doubts.csv")
    with open("doubts.csv", newline="") as file:
        first = next(csv.DictReader(file))
    assert (first["id"], first["missing"], first["text"]) == ("'=bad", "fish", "'=trout hook bait")


@pytest.mark.parametrize(
    ("header", "form"),
    [
        ("", "{}\n\n"),
        ("", '{{"text": "{}"}}\n'),
        ("id,text\r\n", "7,{}\r\n"),
        ("", "__label__x {}\n"),
    ],
)
def test_a_pipe_is_answered_line_by_line_and_in_batches(model, monkeypatch, header, form):
    answers, (inlet, outlet) = queue.Queue(), os.pipe()

    class Answers:
        """Passes on what was written at each flush."""

        text = ""

        def write(self, text):
            self.text += text

        def flush(self):
            answers.put([row["labels"] for row in rows_of(self.text)])
            self.text = ""

    with open(inlet) as stdin, monkeypatch.context() as patch:
        patch.setattr("sys.stdin", stdin)
        patch.setattr("sys.stdout", Answers())
        service = threading.Thread(target=main, args=[["predict", model, "-"]])
        service.start()
        try:
            os.write(outlet, header.encode())
            for text, label in [("trout bait", "fish"), ("cloud storm", "rain")]:
                os.write(outlet, form.format(text).encode())
                assert answers.get(timeout=60) == [[label]]
            os.write(outlet, form.format("flour oven").encode() * 100)
            assert answers.get(timeout=60) == [["bread"]] * 100
        finally:
            os.close(outlet)
            service.join()

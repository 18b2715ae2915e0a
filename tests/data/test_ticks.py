"""Where no flag is a known 0, a blank means no."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mlf
from mlf.data import lines
from mlf.data.load import load_data
from mlf.data.options import ReadOptions
from mlf.errors import InputError
from mlf.tagger.python_labels import python_labels

SHEET = Path(__file__).parent / "inputs/field-blank-flags.csv"
ANSWER = json.loads(SHEET.with_name("answers.json").read_text())["blank-flags"]
NAMES = tuple(ANSWER["labels"])
Y = [[name in own for name in NAMES] for own in ANSWER["sets"]]


def read(path, text, **options):
    path.write_text(text, "utf-8")
    return load_data(path, ReadOptions(labels=("a", "b"), **options))


@pytest.mark.parametrize("partial", [False, True])
@pytest.mark.parametrize("tick", [1, "x", "X", "✓", "yes"])
def test_a_sheet_of_ticks_in_any_form(tmp_path, partial, tick):
    frame = pd.read_csv(SHEET).astype(object).replace(1, tick)
    frame.to_csv(tmp_path / "a.csv", index=False)
    frame.to_csv(tmp_path / "b.csv", index=False, na_rep="NA")
    frame.to_json(tmp_path / "a.json", orient="records")
    options = ReadOptions(labels=NAMES, partial=partial)
    found = [load_data(path, options) for path in tmp_path.iterdir()]
    for data in [*found, python_labels(frame[list(NAMES)], partial=partial)]:
        assert data.Y.tolist() == Y and not data.unknown_as(NAMES).nnz


def test_one_zero_far_down_makes_the_blanks_unknown(tmp_path, monkeypatch):
    monkeypatch.setattr(lines, "BATCH_ROWS", 2)
    text = "text,a,b\np,1,\nq,,1\nr,1,1\ns,0,1\n"
    unknown = read(tmp_path / "a.csv", text, partial=True).unknown_as("ab")
    assert np.argwhere(unknown.toarray()).tolist() == [[0, 1], [1, 0]]
    with pytest.raises(InputError, match="line 2: value '' in label column b"):
        read(tmp_path / "a.csv", text)


def test_a_question_mark_stays_unknown_and_x_beside_a_check_mark_is_refused(tmp_path):
    data = read(tmp_path / "a.csv", "text,a,b\np,x,\nq,?,x\n", partial=True)
    assert data.unknown_as("ab").toarray().tolist() == [[0, 0], [1, 0]]
    with pytest.raises(InputError, match="both check marks and x"):
        read(tmp_path / "a.csv", "text,a,b\np,✓,x\nq,x,✓\n")


def test_partial_labels_without_any_known_zero_are_refused():
    labels = [{"a": 1, "b": None}, {"a": None, "b": 1}] * 10
    with pytest.raises(InputError, match="no flag is a known 0"):
        mlf.Tagger(partial=True).fit([f"word{n} other{n}" for n in range(20)], labels)


def test_evaluate_finds_the_ticked_columns(mlf_cli):
    Path("p.jsonl").write_text("".join(json.dumps({"labels": s}) + "\n" for s in ANSWER["sets"]))
    Path("a.csv").write_text(SHEET.read_text().replace(",1", ",x"))
    assert json.loads(mlf_cli("evaluate", "p.jsonl", "a.csv", "--json").out)["micro_f1"] == 1

import csv
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from mlf.core.decisions import Decisions
from mlf.data.predictions import Answers, write_predictions
from mlf.data.reading_predictions import read_predictions
from mlf.data.writing import write_table

PREDICTED = np.array([[1, 0, 0], [0, 0, 0], [1, 1, 1], [0, 1, 0]], dtype=bool)


def library_for(file):
    """Skip where the extra `tables` is not installed, as in the check of the wheel."""
    name = {".xlsx": "openpyxl", ".parquet": "pyarrow"}.get(Path(file).suffix)
    return name and pytest.importorskip(name)


@pytest.mark.parametrize("file", ["p.jsonl", "p.csv", "p.tsv", "p.xlsx", "p.parquet", "p.csv.gz"])
@pytest.mark.parametrize("ids", [None, ["=1+1", "'=x", "a;b", "@c"]])
@pytest.mark.parametrize(
    "names", [("a", "b c", "é"), ("=cmd()", "a|b", 'say "hi", twice'), ("007", "?", " x\n")]
)
def test_predictions_read_back(tmp_path, file, ids, names):
    library_for(file)
    write_predictions(tmp_path / file, names, [Answers(ids, Decisions(PREDICTED))])
    back = read_predictions(tmp_path / file)
    assert (
        np.array_equal(back.labels_as([name.strip() for name in names]), PREDICTED)
        and back.ids == ids
    )


@pytest.mark.parametrize("name", ["=1+1", "-5", "007", "1/2", "TRUE", "SEPT2"])
def test_a_spreadsheet_finds_no_formula_number_or_date(tmp_path, name):
    decisions = Decisions(np.ones((1, 1), dtype=bool), np.ones(1), np.full((1, 1), -0.5))
    write_predictions(tmp_path / "p.csv", [name], [Answers(["+A1"], decisions)])
    with open(tmp_path / "p.csv", newline="") as file:
        [row] = csv.DictReader(file)
    assert row == {
        "id": "'+A1",
        "labels": f'["{name}"]',
        "expected_f": "1.0",
        f"score:{name}": "-0.5",
    }


MODEL = Path(__file__).parents[1] / "store/released/v1/text.mlf"
ROWS = [
    {"id": "=A1", "text": "=trout\x07_x000D_", "labels": ["fish"], "n": -5},
    {"id": "007", "text": 'oven\t"yeast"\nflour', "labels": ["bread"], "@late": "#N/A"},
]


@pytest.mark.parametrize("suffix", [".jsonl", ".csv", ".tsv", ".xlsx", ".parquet"])
def test_the_name_says_the_format_and_the_input_stays_text(mlf_cli, suffix):
    library = library_for(f"p{suffix}")
    Path("a.jsonl").write_text("".join(json.dumps(row) + "\n" for row in ROWS))
    mlf_cli("predict", MODEL, "a.jsonl", "--scores", "-o", "plain.jsonl")
    mlf_cli("predict", MODEL, "a.jsonl", "--scores", "--with-input", "-o", name := f"p{suffix}")
    expected = mlf_cli("evaluate", "plain.jsonl", "a.jsonl").out
    assert mlf_cli("evaluate", name, "a.jsonl").out == expected
    if suffix == ".xlsx":
        sheet = library.load_workbook(name).active
        assert {cell.data_type for row in sheet for cell in row} == {"s", "n"}
        assert [cell.value for cell in sheet["A"]] == ["id", "=A1", "007"]
    elif suffix in (".csv", ".tsv"):
        frame = pd.read_csv(name, sep="," if suffix == ".csv" else "\t", dtype=str)
        assert frame.text.tolist() == ["'" + ROWS[0]["text"], ROWS[1]["text"]]
        assert frame.n[0] == "-5" and "'@late" in frame
    else:
        frame = pd.read_parquet(name) if suffix == ".parquet" else pd.read_json(name, lines=True)
        assert frame.text.tolist() == [row["text"] for row in ROWS]
        assert [*map(list, frame.input_labels)] == [["fish"], ["bread"]]
    Path(name).write_bytes(Path("plain.jsonl").read_bytes())  # as older versions wrote it
    assert mlf_cli("evaluate", name, "a.jsonl").out == expected


def test_a_text_too_long_for_a_sheet_is_refused_and_not_cut(mlf_cli):
    library_for("p.xlsx")
    Path("a.txt").write_text("trout " * 6000)
    result = mlf_cli("predict", MODEL, "a.txt", "--with-input", "-o", "p.xlsx", status=2)
    assert "at most 32,767 characters" in result.err and not Path("p.xlsx").exists()


def test_parquet_loses_no_digit_of_a_long_number(tmp_path):
    parquet = pytest.importorskip("pyarrow.parquet")
    long = 9007199254740993
    rows = [
        {"mixed": long, "whole": long, "list": [long]},
        {"mixed": 1.5, "whole": 2, "list": [0.5]},
    ]
    write_table(tmp_path / "a.parquet", rows)
    assert parquet.read_table(tmp_path / "a.parquet").to_pydict() == {
        "mixed": [str(long), "1.5"],
        "whole": [long, 2],
        "list": [f"[{long}]", "[0.5]"],
    }

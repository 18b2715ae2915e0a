import csv

import numpy as np
import pytest

from mlf.core.decisions import Decisions
from mlf.data.predictions import Answers, read_predictions, write_predictions

PREDICTED = np.array([[1, 0, 0], [0, 0, 0], [1, 1, 1], [0, 1, 0]], dtype=bool)


@pytest.mark.parametrize("file", ["p.jsonl", "p.csv", "p.csv.gz"])
@pytest.mark.parametrize("ids", [None, ["=1+1", "'=x", "a;b", "@c"]])
@pytest.mark.parametrize(
    "names", [("a", "b c", "é"), ("=cmd()", "a|b", 'say "hi", twice'), ("007", "?", " x\n")]
)
def test_predictions_read_back(tmp_path, file, ids, names):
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

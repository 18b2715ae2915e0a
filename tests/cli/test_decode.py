import json
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.special import expit

from mlf.decode.support import Support
from mlf.measures import sets as metrics
from mlf.models.probabilities import RescaledProbabilities

NAMES = ["ant", "bee", "cat", "dog", "eel"]
rng = np.random.default_rng(0)
LOGITS = 1.5 * rng.normal(size=(1200, 5)) - 2
Y = rng.random(LOGITS.shape) < expit(LOGITS)
PROBA = expit(2 * LOGITS + 5).round(4)  # overconfident and inflated, as with class weights
VALID, TEST = slice(0, 600), slice(600, None)


@pytest.fixture
def decode(mlf_cli, tmp_path):
    tags = ["|".join(np.array(NAMES)[row]) for row in Y[VALID]]
    pd.DataFrame({"id": range(600), "labels": tags}).to_csv(tmp_path / "truth.csv", index=False)
    np.save(tmp_path / "valid.npy", PROBA[VALID])
    np.save(tmp_path / "test.npy", PROBA[TEST])

    def run(test="test.npy", valid="valid.npy", *options, status=0):
        result = mlf_cli("decode", test, "--valid", valid, "truth.csv", *options, status=status)
        rows = [json.loads(line)["labels"] for line in result.out.splitlines()]
        return result.err if status else np.array([[n in row for n in NAMES] for row in rows])

    return run


@pytest.mark.parametrize("metric", metrics.METRICS)
def test_it_nears_the_best_threshold_on_the_true_probabilities(decode, metric):
    score = metrics.score(metric, Y[TEST], decode("test.npy", "valid.npy", "--metric", metric))
    best = max(metrics.score(metric, Y[TEST], LOGITS[TEST] > t) for t in np.linspace(-3, 1, 9))
    assert score > best - 0.02 and score > metrics.score(metric, Y[TEST], PROBA[TEST] > 0.5) + 0.05


def table(rows):
    return pd.DataFrame(PROBA[rows], columns=NAMES)


def write_jsonl(path, rows):
    records = table(rows).to_dict("records")
    path.write_text("".join(json.dumps({"scores": record}) + "\n" for record in records))


def write_spreadsheet(path, rows):
    text = table(rows).rename(columns=str.upper).to_csv(sep=";", decimal=",", index=False)
    path.write_text("Scores;;;;\n;;;;\n" + text, encoding="utf-8-sig", newline="\r\n")


WRITERS = {
    "sparse.npz": lambda path, rows: sparse.save_npz(path, sparse.coo_array(PROBA[rows])),
    "spaces.txt": lambda path, rows: np.savetxt(path, PROBA[rows]),
    "unnamed.csv": lambda path, rows: np.savetxt(path, PROBA[rows], "%.4f", ","),
    "numbered.csv": lambda path, rows: pd.DataFrame(PROBA[rows]).to_csv(path),
    "named.tsv": lambda path, rows: table(rows).to_csv(path, sep="\t", index=False),
    "remarks.csv": lambda path, rows: table(rows).assign(note="seen").to_csv(path),
    "quoted.csv": lambda path, rows: np.savetxt(path, PROBA[rows], '"%.4f"', ",", ",\n"),
    "sheet.csv": write_spreadsheet,
    "scores.jsonl": write_jsonl,
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_form_of_file_gives_the_same_decisions(decode, tmp_path, name):
    WRITERS[name](tmp_path / f"v-{name}", VALID)
    WRITERS[name](tmp_path / f"t-{name}", TEST)
    assert np.array_equal(decode(f"t-{name}", f"v-{name}"), decode())


def test_named_columns_may_come_in_any_order(decode, tmp_path):
    table(TEST)[NAMES[::-1]].to_csv(tmp_path / "t.csv", index=False)
    assert np.array_equal(decode("t.csv"), decode())


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        (LOGITS[VALID], "not a probability from 0 to 1"),
        (PROBA[:599], "599 rows, but truth.csv has 600"),
        (PROBA[VALID, :4], "4 unnamed columns, but truth.csv has 5 labels"),
        (PROBA[VALID, 0], "not a matrix of numbers"),
        (PROBA[VALID].astype(object), "not a matrix of numbers"),
        (np.where(Y[VALID], np.nan, 0.5), "is missing"),
        (1 - PROBA[VALID], "in the same order?"),
    ],
)
def test_a_wrong_matrix_gets_one_line(decode, tmp_path, values, cause):
    np.save(tmp_path / "wrong.npy", values)
    assert cause in decode("test.npy", "wrong.npy", status=2)


@pytest.mark.parametrize("largest", [2, 5])
def test_the_marginals_of_independent_labels_match_the_enumeration(largest):
    sets = np.array(list(product([False, True], repeat=5)))
    support = Support.of(sets)
    expected = support.marginals(
        RescaledProbabilities(1, 0, 5).given(PROBA[:30]).log_proba(support.sets)
    )
    found = RescaledProbabilities(1, 0, 5, largest).given(PROBA[:30])
    table = expected.values.reshape(30, 5, 5)
    table = np.add.reduceat(table, np.arange(largest), axis=2)  # the last takes all larger sizes
    assert found.values == pytest.approx(table.reshape(30, -1), abs=1e-5)
    assert found.empty == pytest.approx(expected.empty, abs=1e-5)

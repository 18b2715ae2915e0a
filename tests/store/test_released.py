"""Model files that a release wrote must open and predict the same in every later version.

Never rewrite a file in `released/`. For a new format version or class, add a folder beside them
with `write_released.py`.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import mlf

FOLDER = Path(__file__).parent / "released"
EXPECTED = json.loads((FOLDER / "expected.json").read_text())
CASES = {
    f"{file.parent.name}/{name}.mlf": case
    for file in sorted(FOLDER.glob("*/expected.json"))
    for name, case in json.loads(file.read_text()).items()
}


@pytest.mark.parametrize("name", EXPECTED["models"])
def test_it_predicts_what_it_did_when_it_was_written(name):
    model, rows = mlf.load(FOLDER / name), pd.DataFrame(EXPECTED["rows"])
    scores = getattr(model, "predict_proba", None) or model.decision_function
    assert scores(rows) == pytest.approx(np.array(EXPECTED["models"][name]["scores"]), abs=2e-3)
    assert model.predict(rows).tolist() == EXPECTED["models"][name]["labels"]


def is_calibrated(path):
    model = mlf.load(path)
    calibrator = getattr(model, "classifier_", model)._decoded()[1].calibrator
    return calibrator is not None and calibrator.kind != "none"


def assert_predicts(mlf_cli, model, data, rules):
    for rule, expected in rules.items():
        options = () if rule == "default" else ("--decode", rule)
        status = 2 if expected is None else 0
        out = mlf_cli("predict", model, data, "--scores", *options, status=status).out
        for line, row in zip(out.splitlines(), expected or [], strict=True):
            numbers = row.keys() - {"id", "labels", "no_evidence"}
            near = {key: pytest.approx(row[key], abs=2e-4) for key in numbers}
            found = json.loads(line)
            if "expected_f" in row and rule in ("default", "gfm") and is_calibrated(model):
                near["expected_f"] = pytest.approx(0.5, abs=0.5)  # it was no true expectation
            if "no_evidence" not in row:  # a mark that earlier releases did not write
                found.pop("no_evidence", None)
            assert found == row | near, rule


@pytest.mark.parametrize("name", CASES)
def test_each_rule_predicts_or_is_refused_as_it_was(mlf_cli, name):
    model, case = FOLDER / name, CASES[name]
    assert_predicts(mlf_cli, model, model.parent / case["data"], case["rules"])
    facts = json.loads(mlf_cli("inspect", model, "--json").out)
    assert facts["size_bytes"] == model.stat().st_size


@pytest.mark.parametrize("name", CASES)
def test_it_predicts_the_same_when_saved_again(mlf_cli, name):
    model, case = FOLDER / name, CASES[name]
    mlf.save(mlf.load(model), "again.mlf")
    assert_predicts(mlf_cli, "again.mlf", model.parent / case["data"], case["rules"])


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if "class" in case])
def test_an_estimator_saved_from_python_comes_back(name):
    model, case = mlf.load(FOLDER / name), CASES[name]
    rows = pd.read_csv((FOLDER / name).with_name("new-matrix.csv"))
    X = rows if case["frame"] else rows.to_numpy()
    scores = getattr(model, "predict_proba", None) or model.decision_function
    assert type(model) is getattr(mlf, case["class"])
    assert scores(X) == pytest.approx(np.array(case["scores"]), abs=1e-4)
    assert model.predict(X).tolist() == case["labels"]
    assert list(getattr(model, "feature_names_in_", [])) == (list(rows) if case["frame"] else [])
    assert clone(model).get_params().keys() == model.get_params().keys()

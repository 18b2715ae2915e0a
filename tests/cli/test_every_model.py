"""Every kind of model, from awkward data to predictions and `mlf inspect`."""

import json
from pathlib import Path

import numpy as np
import pytest

FIXED = "--strength 0.01 --l1-ratio 0.5"
COMMANDS = [
    *(f"train --model {model} {FIXED}" for model in ("br", "pcc", "crf", "lsf")),
    f"train --model lsf --form direct {FIXED}",
    f"train --model cbm --n-components 2 --n-iter 2 {FIXED}",
    f"optimize-microf {FIXED}",
    "optimize-microf --learner svmperf --cost 10",
    "optimize-microf --learner expected-f --cost 10",
]
LABELS = "first,twin,second,never,always,once"


def write(name, X):
    """The label `first` is the sign of the feature x0, and `second` that of x1."""
    rows = np.arange(len(X))
    Y = np.column_stack([X[:, 0] > 0, X[:, 0] > 0, X[:, 1] > 0, rows < 0, rows >= 0, rows == 3])
    header = f"x0,x1,x2,constant,{LABELS}"
    np.savetxt(name, np.hstack([X, np.ones((len(X), 1)), Y]), "%g", ",", header=header, comments="")


@pytest.mark.parametrize("command", COMMANDS)
def test_awkward_labels_and_features_just_work(mlf_cli, command):
    X = np.random.default_rng(0).normal(size=(60, 3)) * [1e6, 1e-6, 1]
    X[0] = 0
    write("train.csv", X)
    write("extreme.csv", X * 1e9)
    mlf_cli(*command.split(), "train.csv", "--labels", LABELS, "-o", "m.mlf", "--jobs", 1)
    for data, least in (("train.csv", 0.85), ("extreme.csv", 0.6)):
        mlf_cli("predict", "m.mlf", data, "--scores", "-o", "p.jsonl")
        assert "NaN" not in Path("p.jsonl").read_text()
        scores = json.loads(mlf_cli("evaluate", "p.jsonl", data, "--labels", LABELS, "--json").out)
        assert scores["instance_f1"] > least
        signs = json.loads(mlf_cli("monitor", "m.mlf", data, "--json").out)["signs"]
        changed = {sign["name"] for sign in signs}
        assert changed >= {"x0", "x1", "x2"} if data == "extreme.csv" else not changed

    facts = json.loads(mlf_cli("inspect", "m.mlf", "--json", "--label", "second").out)
    strongest = [entry["feature"] for entry in facts["strongest"]["second"]]
    # LSF's direct form predicts a label together with the set's size, which x0 decides too.
    assert "x1" in strongest[: 2 if "direct" in command else 1]
    assert 2 <= facts["features_used"] <= 4 < facts["nonzero_weights"]
    assert facts["size_bytes"] == Path("m.mlf").stat().st_size and facts["settings"]["seed"] == 0

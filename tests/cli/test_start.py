"""The `mlf` command as a process of its own, which takes short cuts that the library does not."""

import json
import subprocess
import sys

import numpy as np
import pytest

from mlf.cli import ahead

SLOW = {"sklearn", "pandas", "scipy.stats", "scipy.optimize", "pydantic", "joblib", "tqdm"}
AS_THE_SCRIPT = """
import sys, mlf.cli.main as m
status = m.main()
print(*sys.modules, file=sys.stderr)
sys.exit(status)
"""


def command(*arguments, code=AS_THE_SCRIPT):
    words = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.run(words, capture_output=True, text=True, check=True)


@pytest.mark.parametrize("training", ["auto", "train-br", "optimize-microf"])
def test_predict_imports_nothing_that_only_training_needs(mlf_cli, tagged_csv, training):
    mlf_cli(training, tagged_csv, "-o", "m.mlf")
    asked = "predict", "m.mlf", tagged_csv, "--scores", "--explain", "--jobs", "1"
    expected = mlf_cli(*asked).out
    run = command(*asked)
    assert run.stdout == expected
    assert not SLOW & set(run.stderr.splitlines()[-1].split())


def test_estimators_are_scikit_learns_after_python_has_called_a_command(mlf_cli, tagged_csv):
    mlf_cli("train-br", tagged_csv, "-o", "m.mlf")
    code = """
import sys, mlf, mlf.cli.main as m
assert m.main(sys.argv[1:]) == 0
from sklearn.base import BaseEstimator, is_classifier
assert isinstance(mlf.load("m.mlf"), BaseEstimator) and is_classifier(mlf.BinaryRelevance())
"""
    command("predict", "m.mlf", tagged_csv, code=code)


def test_what_is_compiled_ahead_is_what_auto_calls(mlf_cli, tmp_path):
    random = np.random.default_rng(0)
    topics = [f"topic{letter}" for letter in "abcdefgh"]
    with open(tmp_path / "rows.jsonl", "w") as file:
        for _ in range(400):
            labels = random.choice(topics, 2, replace=False).tolist()
            words = ["".join(random.choice([*"klmnop"], 3)) for _ in range(6)] + labels[:1]
            print(json.dumps({"text": " ".join(words), "labels": labels}), file=file)
    mlf_cli("auto", tmp_path / "rows.jsonl", "-o", "m.mlf")
    assert not [kernel for kernel, types in ahead.kernels() if types not in kernel.signatures]


def test_a_command_says_once_that_it_compiles_and_only_if_it_does(
    mlf_cli, tagged_csv, tmp_path, monkeypatch
):
    mlf_cli("train-br", tagged_csv, "-o", "m.mlf")
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "kernels"))
    runs = [command("predict", "m.mlf", tagged_csv, "--decode", "threshold") for _ in range(2)]
    assert [run.stderr.count("compiling") for run in runs] == [1, 0]

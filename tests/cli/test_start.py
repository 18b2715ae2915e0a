"""The `mlf` command as a process of its own, which takes short cuts that the library does not."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest

from mlf.cli import rehearsals
from mlf.system.kernels import declared

SLOW = {"pandas", "scipy.stats", "scipy.optimize", "pydantic", "tqdm"}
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


def test_a_command_has_scikit_learns_own_classes_and_all_that_they_defer(mlf_cli, tagged_csv):
    mlf_cli("train-br", tagged_csv, "-o", "m.mlf")
    code = """
import sys, mlf, mlf.cli.main as m
assert m.main() == 0 and "pandas" not in sys.modules
from sklearn.base import BaseEstimator, is_classifier
assert isinstance(mlf.load("m.mlf"), BaseEstimator) and is_classifier(mlf.BinaryRelevance())
import numpy, sklearn.impute
filled = sklearn.impute.SimpleImputer(strategy="most_frequent").set_output(transform="pandas")
numpy.testing.assert_equal(filled.fit_transform([[2], [numpy.nan]]).to_numpy(), [[2], [2]])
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
    assert declared()
    assert not [kernel for kernel, types in declared() if types not in kernel.signatures]


@pytest.mark.skipif(not os.environ.get("MLF_TEST_COMPILE"), reason="make test-compile runs it")
def test_after_compile_no_command_compiles(mlf_cli, datasets, tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "kernels"))
    assert str(tmp_path) in command("compile").stderr
    kept = set(tmp_path.rglob("*.nbc"))
    for data in ("nlupp-banking", "emotions"):
        for training in ("auto", "train-br", "optimize-microf", "train --model tree"):
            command(*training.split(), f"{data}:train", "-o", "m.mlf")
            command("predict", "m.mlf", f"{data}:test", "--scores")
    assert kept and set(tmp_path.rglob("*.nbc")) == kept


def test_compile_runs_its_jobs_and_says_where_the_kernels_are(mlf_cli, tmp_path, monkeypatch):
    jobs = rehearsals.tasks()
    quick = [job for job in jobs if job.args[:2] in ((0,), ("br", "texts"), ("br", "numbers"))]
    assert len(quick) == 3
    monkeypatch.setattr(rehearsals, "tasks", lambda: quick)
    [line] = mlf_cli("compile", "--jobs", 1).err.splitlines()
    kernel, types = declared()[0]
    assert line.startswith("the kernels are in") and types in kernel.signatures
    (tmp_path / "file").touch()
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "file"))
    assert "writable folder" in mlf_cli("compile", status=2).err


def test_a_command_says_once_that_it_compiles_and_only_if_it_does(
    mlf_cli, tagged_csv, tmp_path, monkeypatch
):
    mlf_cli("train-br", tagged_csv, "-o", "m.mlf")
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "kernels"))
    runs = [command("predict", "m.mlf", tagged_csv, "--decode", "threshold") for _ in range(2)]
    assert [run.stderr.count("compiling") for run in runs] == [1, 0]

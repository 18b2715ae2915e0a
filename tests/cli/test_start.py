"""The `mlf` command as a process of its own, which takes short cuts that the library does not."""

import subprocess
import sys

import pytest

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

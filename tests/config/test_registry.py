"""A new model is one file and one line of the registry."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import mlf

TOY = """
import numpy as np

from mlf.core.arrays import Floats
from mlf.core.decisions import Decisions
from mlf.estimator import Classifier
from mlf.core.stored import require_shape


class Frequent(Classifier):
    shares_: Floats

    def __init__(self, *, share=0.5, n_jobs=None, random_state=0):
        self.share, self.n_jobs, self.random_state = share, n_jobs, random_state

    def _fit(self, examples):
        Y = examples.whole().Y_train
        self.shares_ = Y.mean(axis=0)

    def _decide(self, X, rule, beta, scores):
        return Decisions(np.tile(self.shares_ > self.share, (X.shape[0], 1)))

    def rules(self):
        return ("threshold",)

    def check(self):
        super().check()
        require_shape("shares", self.shares_, len(self.classes_))
"""
LINE = (
    '"toy": Method("mlf.models.toy:Frequent", "a toy", '
    '(Option("share", float, "Of the rows.", least=0, most=1),), stored="Frequent"),'
)
CONFIG = """
datasets: [{name: notes, train: notes.csv, test: notes.csv}]
methods:
  Toy: {model: toy, share: 0.01}
"""
SCRIPT = """
import sys
from mlf.cli.main import main
for line in sys.argv[1:]:
    print("status", main(line.split()), file=sys.stderr)
"""


def test_a_toy_model_trains_saves_loads_and_runs(tmp_path, tagged_csv):
    copy = shutil.copytree(Path(mlf.__file__).parent, tmp_path / "mlf")
    (copy / "models/toy.py").write_text(TOY)
    registry = copy / "config/registry.py"
    text = registry.read_text("utf-8")
    registry.write_text(text.replace("METHODS = {", "METHODS = {" + LINE), "utf-8")
    (tmp_path / "notes.csv").write_bytes(Path(tagged_csv).read_bytes())
    (tmp_path / "toy.yaml").write_text(CONFIG)
    commands = [
        "train notes.csv --model toy --share 2 -o m.mlf",
        "train notes.csv --model toy --share 0.01 -o m.mlf",
        "predict m.mlf notes.csv -o out.jsonl",
        "run toy.yaml -o runs --jobs 1",
        "report runs",
    ]
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT, *commands],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    statuses = [line for line in done.stderr.splitlines() if line.startswith("status")]
    assert statuses == ["status 2"] + ["status 0"] * 4, done.stderr
    first = json.loads((tmp_path / "out.jsonl").read_text().splitlines()[0])
    assert first["labels"] == ["bread", "fish", "rain"]
    assert "Toy" in done.stdout

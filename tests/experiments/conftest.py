import json
from pathlib import Path

import pytest

CONFIG = """\
datasets: [{name: notes, train: train.csv, test: test.csv}]
seeds: [0, 1]
methods:
  BR mode: {model: br, strength: [0.01, 0.001], l1_ratio: 0.5, cv: 2, decode: mode}
  BR gfm: {model: br, strength: [0.01, 0.001], l1_ratio: 0.5, cv: 2, calibration: pooled}
  micro: {model: microf, learner: svmperf, cost: 1, seeds: 0}
"""


@pytest.fixture
def config(tagged_csv, tmp_path):
    """An experiment of five cells. Some test rows have wrong or new labels, so no score is 1."""
    header, *rows = tagged_csv.read_text().splitlines()
    noisy = ["x1,flour oven,fish", "x2,trout storm,fish|snow", "x3,cloud,bread|rain"]
    (tmp_path / "train.csv").write_text("\n".join([header, *rows[:50]]))
    (tmp_path / "test.csv").write_text("\n".join([header, *rows[50:], *noisy]))
    path = tmp_path / "trial.yaml"
    path.write_text(CONFIG)
    return path


@pytest.fixture
def stored(tmp_path):
    """Return a run directory's cells by name, without the timings, which vary."""

    def read(folder):
        files = sorted(Path(tmp_path, folder, "cells").glob("*.json"))
        return {file.stem: json.loads(file.read_text()) | {"time": None} for file in files}

    return read

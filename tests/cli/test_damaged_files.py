"""Seeded fuzzing through the commands. MLF_FUZZ=2000 runs more rounds than the default."""

import os
import random
from pathlib import Path

import pytest

from mlf.cli.main import main

ROUNDS = int(os.environ.get("MLF_FUZZ", 40))
PIECES = [
    *"\n\t ,;:|{}[]'\"\\%#?@&*!-.0\0²é",
    *("nan", "1e999", "9" * 30, "\\ud800", "null", "true", "[]", "{}", "-1", "<<: ", ""),
]
EXPERIMENT = """\
title: A trial
datasets:
  - {name: notes, train: notes.csv, test: notes.csv, text: text, comparable: no}
seeds: [0, 1]
methods:
  BR mode: &br {model: br, strength: 0.01, l1_ratio: 0.5, decode: mode, cv: 2}
  BR gfm: {<<: *br, decode: gfm, calibration: pooled, datasets: [notes]}
table: {columns: [mode, gfm], reference: BR mode, published: wang-2, notes: [Text]}
"""


def damaged(text, seed):
    rng = random.Random(seed)
    for _ in range(rng.choice([1, 1, 3])):
        at = rng.randrange(len(text) + 1)
        text = text[:at] + rng.choice(PIECES) + text[at + rng.choice([0, 1, 1, 3, 5, 60]) :]
    return text


@pytest.fixture
def fuzz(capsys):
    """Run a command on damaged copies of a file: it works, or refuses in one line."""

    def run(file, command):
        whole, outcomes = Path(file).read_text("utf-8"), set()
        assert main(command.split()) == 0
        for seed in range(ROUNDS):
            Path(file).write_text(damaged(whole, seed), "utf-8")
            capsys.readouterr()
            status = main(command.split())
            out, err = capsys.readouterr()
            outcomes.add((status, out, err))
            faults = [line for line in err.splitlines() if not line.startswith("mlf: warning")]
            assert status == 0 or (status, len(faults)) == (2, 1), (seed, err)
        Path(file).write_text(whole, "utf-8")
        assert len(outcomes) > 1

    return run


@pytest.mark.parametrize("name", ["p.jsonl", "p.csv"])
def test_predictions(mlf_cli, tagged_csv, fuzz, name):
    mlf_cli("split", tagged_csv, "--train", "a.csv", "--test", "b.csv", "--test-size", 0.05)
    mlf_cli("train-br", "a.csv", "-o", "m.mlf", "--strength", 0.01, "--l1-ratio", 0, "--jobs", 1)
    mlf_cli("predict", "m.mlf", "b.csv", "-o", name)
    fuzz(name, f"evaluate {name} b.csv --per-label")
    fuzz("b.csv", "predict m.mlf b.csv")


def test_experiment_configs(mlf_cli, tagged_csv, fuzz):
    Path("e.yaml").write_text(EXPERIMENT)
    fuzz("e.yaml", "run e.yaml --dry-run")


def test_plans_and_cells(mlf_cli, tagged_csv, fuzz):
    Path("e.yaml").write_text(EXPERIMENT)
    mlf_cli("run", "e.yaml", "-o", "out", "--jobs", 1, "--seed", 0)
    fuzz("out/e.plan", "report out")
    fuzz(min(Path("out/cells").iterdir()), "report out")

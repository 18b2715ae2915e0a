"""Time the first answer and the first `auto` beside a release. Run it on an idle machine.

python scripts/bench_start.py FOLDER [predict] [first]

FOLDER holds the unpacked release, as `git archive COMMIT | tar -x -C FOLDER` leaves it.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from bench_common import print_table, words_given

from mlf.data.load import load_data
from mlf.data.predictions import named_labels

HERE = Path(__file__).resolve().parents[1]
N_ROWS, REPEATS = 500, 5


def run(tree, *arguments, **variables):
    """Return the CPU seconds of a command, with its children's, and its wall time."""
    env = os.environ | variables | {"PYTHONPATH": str(tree)}
    env.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
    command = [sys.executable, "-P", "-m", "mlf", *map(str, arguments)]
    start, before = time.perf_counter(), sum(os.times()[2:4])
    subprocess.run(command, env=env, check=True, capture_output=True)
    return sum(os.times()[2:4]) - before, time.perf_counter() - start


def write_rows(path):
    data = load_data("nlupp-banking:train")
    rows = zip(data.texts, named_labels(data.labels, data.label_names), strict=True)
    lines = [json.dumps({"text": text, "labels": labels}) + "\n" for text, labels in rows]
    path.write_text("".join(lines[:N_ROWS]))


def predict(release, rows):
    """The release trains the models, so that both versions predict with the same."""
    text, model = rows.with_name("one.txt"), rows.with_name("model.mlf")
    text.write_text("how do I freeze my card\n")
    for command in ("auto", "train-br"):
        run(release, command, rows, "-o", model)
        runs = [
            run(tree, "predict", model, text, OMP_NUM_THREADS="1")[0]
            for _ in range(REPEATS + 1)  # the first may compile
            for tree in (HERE, release)
        ]
        yield f"`predict` of one text, model of `{command}`, CPU", min(runs[::2]), min(runs[1::2])


def first(release, rows):
    runs = []
    for tree in (HERE, release):
        run(tree, "inspect", rows)  # for the bytecode
        with tempfile.TemporaryDirectory() as cache:
            arguments = "auto", rows, "-o", rows.with_name("model.mlf"), "--jobs", 2
            runs.append(run(tree, *arguments, NUMBA_CACHE_DIR=cache))
    for clock, seconds in zip(("CPU", "wall"), zip(*runs, strict=True), strict=True):
        yield f"The first `auto`, {clock}", *seconds


if __name__ == "__main__":
    release, *words = words_given(__doc__, "+")
    parts = {part.__name__: part for part in (predict, first)}
    with tempfile.TemporaryDirectory() as folder:
        write_rows(path := Path(folder, "rows.jsonl"))
        table = [
            (work, f"{ours:.2f}", f"{theirs:.2f}", f"{theirs / ours:.1f}×")
            for part in words or parts
            for work, ours, theirs in parts[part](Path(release).resolve(), path)
        ]
    print_table(("Seconds", "mlf", "the release", "faster by"), table)

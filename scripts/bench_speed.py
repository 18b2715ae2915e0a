"""Time whole processes of `mlf auto`, `train-br` and `refit`, from raw text, beside a tuned SVM.

python scripts/bench_speed.py [CASE...]

Run `mlf compile` first, on an idle machine. MLF_MIRROR must hold echr/. What is measured is kept
in results/speed.json, and is not redone.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from bench_common import Kept, mirrored, run_cases

import mlf

KEPT, WORK = Kept("speed"), tempfile.TemporaryDirectory()
PEER = Path(__file__).with_name("bench_speed_peer.py").resolve()
TEXT_SETS = ("brighter-chn", "nlupp-banking", "brighter-deu", "hoc", "goemotions")


def run(*arguments):
    """Return the CPU and wall seconds of a Python process, and its peak memory in megabytes."""
    environment = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    started = time.monotonic()
    process = subprocess.Popen(
        [sys.executable, *map(str, arguments)],
        cwd=WORK.name,
        env=environment,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    _, status, used = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"python {' '.join(map(str, arguments))} failed")
    wall = time.monotonic() - started
    return {"cpu": used.ru_utime + used.ru_stime, "wall": wall, "memory": used.ru_maxrss / 1000}


def train(command, *arguments, jobs=1):
    found = run("-m", "mlf", command, *arguments, "-o", "m.mlf", "--jobs", jobs)
    return found | {"file": Path(WORK.name, "m.mlf").stat().st_size / 1e6}


def raw_text(name, step=1):
    """Return a file of JSON lines with every so-manyth training row."""
    texts, labels = mlf.read(f"{name}:train")
    rows = ({"text": text, "labels": own} for text, own in zip(texts, labels, strict=True))
    path = Path(WORK.name, f"{name}.jsonl")
    path.write_text("".join(f"{json.dumps(row)}\n" for row in list(rows)[::step]))
    return path


def side_by_side(name):
    path = raw_text(name)
    found = {"peer": run(PEER, path), "train-br": train("train-br", path)}
    return found | {"auto": train("auto", path), "refit": train("refit", "m.mlf", path)}


def peer():
    for name in TEXT_SETS:
        KEPT.get(name, side_by_side, name)


def threads():
    for jobs in (1, 2):
        KEPT.get(f"threads {jobs}", train, "auto", "ohsumed:train", jobs=jobs)


def growth():
    for step in (10, 1):
        KEPT.get(f"growth 1/{step}", train, "auto", raw_text("goemotions", step))


def long_texts():
    path = mirrored("echr/train.jsonl.xz")
    KEPT.get("echr", train, "auto", path, "--text", "text", "--labels", "labels")


if __name__ == "__main__":
    run_cases(__doc__, peer, threads, growth, long_texts)

"""Time `mlf auto`, `train-br` and `refit` beside another version of mlf.

mkdir ../release && git archive COMMIT | tar -x -C ../release
python scripts/bench_speed.py ../release [CASE...] [--skip NAME]

It prints the tables of docs/speed.md. Times are CPU seconds of the whole command on one thread,
with the kernels compiled. Each finished command is kept in results/speed.json, and is not redone.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from functools import cache
from pathlib import Path

from bench_common import Kept, geometric_mean, print_table

HERE, KEPT = Path(__file__).resolve().parents[1], Kept("speed")
BR_SETS = ("nlupp-banking", "hoc", "delicious", "goemotions")
SETS = ("emotions", "brighter-chn", "brighter-deu", "yeast", "scene", "rcv1-1", "bibtex", "ohsumed")
SETS = (*SETS, "reuters", *BR_SETS)
WORK = tempfile.TemporaryDirectory()


def run(tree, *arguments):
    """Return a command's CPU and wall seconds, and its peak memory in megabytes."""
    paths = os.pathsep.join(filter(None, [str(tree), os.environ.get("PYTHONPATH")]))
    environment = os.environ | {
        "PYTHONPATH": paths,
        "OMP_NUM_THREADS": "1",
        "OPENBLAS_NUM_THREADS": "1",
    }
    command, started = [sys.executable, "-m", "mlf", *map(str, arguments)], time.monotonic()
    with open(Path(WORK.name, "said"), "w") as said:
        process = subprocess.Popen(
            command, cwd=WORK.name, env=environment, stdout=said, stderr=subprocess.DEVNULL
        )
        _, status, used = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"mlf {' '.join(command[3:])} failed")
    wall = time.monotonic() - started
    return {"cpu": used.ru_utime + used.ru_stime, "wall": wall, "memory": used.ru_maxrss / 1000}


@cache
def compile_kernels(tree):
    for name in ("emotions", "brighter-chn"):
        run(tree, "auto", f"{name}:train", "-o", "m.mlf")


def trained(tree, command, name, jobs=1):
    compile_kernels(tree)
    found = run(tree, command, f"{name}:train", "-o", "m.mlf", "--jobs", jobs)
    run(tree, "predict", "m.mlf", f"{name}:test", "-o", "p.jsonl")
    run(tree, "evaluate", "p.jsonl", f"{name}:test", "--json")
    found["instance_f1"] = json.loads(Path(WORK.name, "said").read_text())["instance_f1"]
    return found | {"file": Path(WORK.name, "m.mlf").stat().st_size / 1e6}


def beside(asked, command, names):
    rows, ratios = [], []
    for name in (each for each in names if each not in asked.skip):
        trees = {"release": asked.release, "ours": HERE}
        old, new = (
            KEPT.get(f"{key} {command} {name}", trained, tree, command, name)
            for key, tree in trees.items()
        )
        ratios.append(old["cpu"] / new["cpu"])
        pairs = (
            ("cpu", 1, ".0f"),
            ("memory", 1, ".0f"),
            ("file", 1, ".1f"),
            ("instance_f1", 100, ".1f"),
        )
        cells = [
            f"{times * old[key]:{form}} → {times * new[key]:{form}}" for key, times, form in pairs
        ]
        rows.append([name, f"{ratios[-1]:.1f}", *cells])
    rows.append(["Geometric mean", f"{geometric_mean(ratios):.1f}", "", "", "", ""])
    print_table(
        [f"`{command}`", "Times as fast", "CPU seconds", "Memory, MB", "File, MB", "Instance-F1"],
        rows,
    )


def refitted(name):
    compile_kernels(HERE)
    search = run(HERE, "auto", f"{name}:train", "-o", "m.mlf", "--jobs", 1)["cpu"]
    return search, run(HERE, "refit", "m.mlf", f"{name}:train", "-o", "m.mlf", "--jobs", 1)["cpu"]


def refit(_):
    times = {
        name: KEPT.get(f"refit {name}", refitted, name)
        for name in ("nlupp-banking", "rcv1-1", "ohsumed")
    }
    rows = [[name, f"{a:.0f}", f"{b:.0f}", f"{b / a:.2f}"] for name, (a, b) in times.items()]
    print_table(["", "`auto`", "`refit`", "Share"], rows)


def threads(_):
    one, two = (
        KEPT.get(f"threads {n}", trained, HERE, "auto", "ohsumed", n)["wall"] for n in (1, 2)
    )
    print_table(
        ["One thread", "Two", "Times as fast"], [[f"{one:.0f}", f"{two:.0f}", f"{one / two:.2f}"]]
    )


CASES = {
    "auto": lambda asked: beside(asked, "auto", SETS),
    "train-br": lambda asked: beside(asked, "train-br", BR_SETS),
    "refit": refit,
    "threads": threads,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("release", type=lambda path: Path(path).resolve())
    parser.add_argument("cases", nargs="*", default=[*CASES])
    parser.add_argument("--skip", action="append", default=[], help="a data set to leave out")
    arguments = parser.parse_args()
    for case in arguments.cases:
        CASES[case](arguments)

"""What the benchmark scripts share: data, clocks, LIBLINEAR and tables."""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from scipy import sparse

import mlf
from mlf.data.load import load_data
from mlf.features.featurizer import Featurizer
from mlf.splits.examples import Examples
from mlf.splits.split import Split
from mlf.system.files import atomic_write


class Kept:
    """Results by name in a file of results/, so that a script can stop and go on."""

    def __init__(self, name):
        self.path = Path(__file__).resolve().parents[1] / "results" / f"{name}.json"

    def read(self):
        return json.loads(self.path.read_text()) if self.path.exists() else {}

    def get(self, key, function, *arguments, **keywords):
        if key not in self.read():
            found = function(*arguments, **keywords)
            with atomic_write(self.path) as file:
                json.dump(self.read() | {key: found}, file, indent=1)
        return self.read()[key]


def words_given(usage, count="*"):
    """Return the words of the command line, or answer --help with the script's `usage`."""
    parser = argparse.ArgumentParser(
        description=usage, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    if count:
        parser.add_argument("words", nargs=count, default=[])
    return getattr(parser.parse_args(), "words", [])


def run_cases(usage, *cases):
    """Call the functions that the command line names, or else all."""
    by_name = {case.__name__.replace("_", "-"): case for case in cases}
    for name in words_given(f"{usage}\nCases: {', '.join(by_name)}") or by_name:
        if name not in by_name:
            sys.exit(f"the cases are {', '.join(by_name)}")
        by_name[name]()


def mirrored(path):
    """Return a file of the folder that MLF_MIRROR names."""
    return Path(os.environ["MLF_MIRROR"], path).resolve()


def measured(tagger, train, test, **told):
    """Train the tagger; return its scores on the test rows, its estimate and its CPU seconds."""
    started = time.process_time()
    chosen = tagger.fit(*train, **told).classifier_.chosen()
    found = {"seconds": round(time.process_time() - started, 1)}
    found |= {key: chosen[key] for key in ("estimate", "half_life") if key in chosen}
    scores = mlf.evaluate(tagger, *test)
    return found | {key: scores[key] for key in ("instance_f1", "micro_f1", "macro_f1")}


def training_arrays(name):
    """Return the features and labels that `mlf train-br NAME:train --lead 0` fits."""
    data = load_data(f"{name}:train")
    return Featurizer.fit(data)[1], data.Y


def folds_of(X, Y, most=None):
    """Return the folds that mlf tunes on, with dense labels."""
    return [fold.dense() for fold in Examples(X, Split(sparse.csr_array(Y))).folds(most=most)]


def timed(function, *args, repeats=1, **kwargs):
    """Return the least wall time of a call, in seconds, and its result."""
    best = np.inf
    for _ in range(repeats):
        start = time.perf_counter()
        result = function(*args, **kwargs)
        best = min(best, time.perf_counter() - start)
    return best, result


def run_mlf(*arguments):
    """Return the wall time of a command, in seconds, and its peak memory, in megabytes."""
    # A process inherits the peak of its parent, so a small one stands between.
    wrapper = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    command = [sys.executable, "-c", wrapper, sys.executable, "-m", "mlf", *map(str, arguments)]
    seconds, done = timed(subprocess.run, command, capture_output=True, text=True, check=True)
    return seconds, int(done.stdout.split()[-1]) * (1 if sys.platform == "darwin" else 1024) / 1e6


def liblinear_fit(X, Y, options):
    """Return the seconds inside LIBLINEAR, the weights and the intercepts of all labels.

    Converting X and copying out the weights are not counted. Every label must vary.
    """
    from liblinear.liblinearutil import parameter, problem, train

    data = problem(np.zeros(len(Y)), sparse.csr_matrix(X, dtype=np.float64))
    targets = np.ctypeslib.as_array(data.y, (len(Y),))
    weights, seconds = np.empty((Y.shape[1], X.shape[1] + 1)), 0.0
    for label in range(Y.shape[1]):
        targets[:] = np.where(Y[:, label], 1, -1)  # with these two values, +1 is the first class
        spent, model = timed(train, data, parameter(f"{options} -B 1 -q"))
        weights[label] = np.ctypeslib.as_array(model.w, (X.shape[1] + 1,))
        seconds += spent
    return seconds, weights[:, :-1], weights[:, -1]


def geometric_mean(values):
    return float(np.exp(np.mean(np.log(values))))


def print_table(header, rows):
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
    print()

"""The label tree beside Omikuji and napkinXC, and how it grows with rows and labels.

python scripts/bench_tree.py [--python PEERS_PYTHON --tib-sid FOLDER [--threads]] [--growth]

Results in results/tree/ are not redone. docs/many-labels.md gives the method, and its tables are
printed. FOLDER holds train.jsonl.xz and dev.jsonl.xz.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from functools import cache
from pathlib import Path

import numpy as np
from bench_common import print_table, run_mlf, timed
from scipy import sparse

import mlf
from mlf.core.decisions import Decisions
from mlf.data.dataset import align
from mlf.data.load import load_data, load_like
from mlf.data.options import ReadOptions
from mlf.decode.candidates import Candidates
from mlf.decode.scored_pairs import ScoredPairs
from mlf.features.views import column_kinds, plain_view
from mlf.measures import sets
from mlf.splits.split import Split
from mlf.system.files import atomic_write

HERE = Path(__file__).resolve().parent
RESULTS = HERE.parent / "results" / "tree"
COLUMNS = ReadOptions(text=("title", "abstract"), labels=("subjects",))
TITLES = {
    "command": "`mlf train --model tree`, the whole command",
    "command-micro": "The same with `--metric micro-f1`",
    "estimator": "`LabelTree.fit`, on the features",
    "omikuji-shallow": "Omikuji, one shallow tree",
    "omikuji": "Omikuji's defaults",
    "napkinxc": "napkinXC PLT",
}
SIZES = ((100_000, 3000), (100_000, 30_000), (100_000, 300_000), (10**6, 30_000), (10**6, 300_000))


def kept(name, compute):
    """Return a stored result, computing it first if it is missing and `compute` is given."""
    path = RESULTS / f"{name}.json"
    if compute and not path.exists():
        result = compute()
        RESULTS.mkdir(parents=True, exist_ok=True)
        with atomic_write(path) as file:
            file.write(json.dumps(result) + "\n")
    return json.loads(path.read_text()) if path.exists() else None


def quality(truth, predicted, scores):
    """`truth` also has the labels that training lacks."""
    best = Decisions.best(scores, 1).labels
    for each in (predicted, best):
        each.resize(truth.shape)
    return {
        "instance": sets.instance_f(truth, predicted),
        "micro": sets.micro_f(truth, predicted),
        "p_at_1": truth.multiply(best).sum() / truth.shape[0],
    }


def children_cpu():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def whole_command(folder, work, *options):
    model, predictions, before = work / "m.mlf", work / "p.jsonl", children_cpu()
    columns = ["--text", "title", "--text", "abstract", "--labels", "subjects", *options]
    train, dev = folder / "train.jsonl.xz", folder / "dev.jsonl.xz"
    _, megabytes = run_mlf("train", train, "--model", "tree", "-o", model, "--jobs", 1, *columns)
    trained = children_cpu()
    run_mlf("predict", model, dev, "-o", predictions, "--jobs", 1)
    predicted = children_cpu()
    tagger, rows = mlf.load(model), load_data(str(dev), COLUMNS)
    decided = tagger.decide(rows, scores=True)
    names = list(dict.fromkeys([*tagger.label_names_, *rows.label_names]))
    truth = align(rows.labels, rows.label_names, names)
    return quality(truth, decided.labels, decided.scores) | {
        "train": trained - before,
        "rows_a_second": len(rows) / (predicted - trained),
        "memory": megabytes,
        "file": model.stat().st_size / 1e6,
    }


@cache
def features(folder):
    """Return the features that the tree sees, and the labels, for training and for scoring."""
    train = load_data(str(folder / "train.jsonl.xz"), COLUMNS)
    prepared = mlf.Tagger(mlf.LabelTree()).prepare(train)
    X_dev, truth = prepared.arrays(load_like(str(folder / "dev.jsonl.xz"), train))
    view = plain_view(
        prepared.examples.X, column_kinds(prepared.examples.X, prepared.featurizer.columns())
    )
    used = view.weights > 0
    return view(prepared.examples.X)[:, used], prepared.examples.Y, view(X_dev)[:, used], truth


def estimator(folder):
    X, Y, X_dev, truth = features(folder)
    mlf.LabelTree().fit(X[:2000], Y[:2000]).predict_proba(X[:9])  # loads the kernels
    started = time.process_time()
    tree = mlf.LabelTree().fit(X, Y, blocks={"words": np.arange(X.shape[1])})
    trained = time.process_time()
    predicted = tree.predict(X_dev) > 0
    speed = X_dev.shape[0] / (time.process_time() - trained)
    found = {"train": trained - started, "rows_a_second": speed}
    return quality(truth, predicted, tree.predict_proba(X_dev)) | found


def threads(folder):
    """Return the rows predicted in a second of wall time, on one thread and on two."""
    X, Y, X_dev, _ = features(folder)
    tree = mlf.LabelTree(n_jobs=2).fit(X, Y, blocks={"words": np.arange(X.shape[1])})
    seconds = [timed(tree.set_params(n_jobs=n).predict, X_dev)[0] for n in (1, 2, 1, 2)]
    return [X_dev.shape[0] / min(seconds[first::2]) for first in (0, 1)]


def peer(name, python, folder, work):
    """Its threshold is tuned on the scored rows themselves, which favours it."""
    *arrays, truth = features(folder)
    for part, array in zip(("X", "Y", "new"), arrays, strict=True):
        sparse.save_npz(work / f"{part}.npz", sparse.csr_matrix(array, dtype="f"), compressed=False)
    command = [python, HERE / "bench_tree_worker.py", name, work]
    output = subprocess.check_output(command, env=os.environ | {"OMP_NUM_THREADS": "1"}, text=True)
    scores = sparse.csr_array(sparse.load_npz(work / "scores.npz"))
    candidates = Candidates.best(scores, 30)
    candidates = Candidates(candidates.labels, truth.shape[1])
    pairs = ScoredPairs.of(candidates, candidates.gather(scores), Split(truth), 1.0)
    result = quality(truth, scores > 0.5, scores) | json.loads(output.splitlines()[-1])
    for key in ("instance", "micro"):
        result[key] = pairs.score(f"{key}-f1", pairs.proba > pairs.thresholds(f"{key}-f1"))
    return result


def generated(n_rows, n_labels):
    """Each row has up to 4 labels of one topic, and 40 words: theirs, the topic's, and noise."""
    rng, n_words, size = np.random.default_rng(0), 200_000, 100
    topics = rng.integers(n_labels // size, size=(n_rows, 1))
    labels = topics * size + (size ** rng.random((n_rows, 4)) * 1.01).astype(int).clip(1, size) - 1
    own = rng.integers(n_words, size=(n_labels, 8))[
        labels.repeat(3, axis=1), rng.integers(8, size=(n_rows, 12))
    ]
    shared = rng.integers(n_words, size=(n_labels // size, 50))[
        topics, rng.integers(50, size=(n_rows, 10))
    ]
    words = np.c_[own, shared, (n_words ** rng.random((n_rows, 18))).astype(int) - 1]

    def matrix(columns, width, kind):
        ends = np.arange(0, columns.size + 1, columns.shape[1], dtype=np.int32)
        parts = np.ones(columns.size, kind), columns.ravel().astype(np.int32), ends
        found = sparse.csr_array(parts, shape=(n_rows, width))
        found.sum_duplicates()
        return found

    return matrix(words, n_words, "f"), matrix(labels, n_labels, bool)


def grow(n_rows, n_labels):
    """Run in a process of its own, for the sake of its peak memory."""
    X, Y = generated(n_rows + 5000, n_labels)
    X, Y, X_new, Y_new = X[:n_rows], Y[:n_rows], X[n_rows:], Y[n_rows:]
    started = time.process_time()
    tree = mlf.LabelTree().fit(X, Y)
    trained = time.process_time()
    predicted = tree.predict(X_new)
    return {
        "train": trained - started,
        "rows_a_second": 5000 / (time.process_time() - trained),
        "memory": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3,
        "estimate": tree.memory_needed(X.nnz, Y, X.shape[1]) / 1e6,
        "instance": sets.instance_f(Y_new, predicted),
    }


def entries(result, *keys):
    percent = ("instance", "micro", "p_at_1")
    return [
        "" if k not in result else f"{100 * result[k]:.1f}" if k in percent else f"{result[k]:,.0f}"
        for k in keys
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python", help="the interpreter that has Omikuji and napkinXC")
    parser.add_argument("--tib-sid", type=Path, metavar="FOLDER")
    parser.add_argument("--growth", action="store_true", help="train on the generated data")
    parser.add_argument("--threads", action="store_true", help="needs an idle machine")
    parser.add_argument("--grow", type=int, nargs=2, help=argparse.SUPPRESS)
    given, rows = parser.parse_args(), []
    if given.grow:
        return print(json.dumps(grow(*given.grow)))
    with tempfile.TemporaryDirectory() as work:
        folder, work = given.tib_sid, Path(work)
        ours = {
            "command": lambda: whole_command(folder, work),
            "command-micro": lambda: whole_command(folder, work, "--metric", "micro-f1"),
            "estimator": lambda: estimator(folder),
        }
        for name, title in TITLES.items():
            theirs = given.python and (lambda name=name: peer(name, given.python, folder, work))
            if result := kept(name, folder and ours.get(name, theirs)):
                keys = "instance", "micro", "p_at_1", "train", "rows_a_second", "memory", "file"
                rows.append([title, *entries(result, *keys)])
    if speeds := kept("threads", given.threads and (lambda: threads(folder))):
        print("Rows a second on one thread and on two: {:,.0f} and {:,.0f}\n".format(*speeds))
    costs = ["Training, CPU s", "Rows a second", "Memory, MB"]
    print_table(["", "Instance-F1", "Micro-F1", "P@1", *costs, "File, MB"], rows)
    rows = []
    for size in SIZES:
        command = [sys.executable, __file__, "--grow", *map(str, size)]
        compute = given.growth and (lambda c=command: json.loads(subprocess.check_output(c)))
        if result := kept("generated-{}-{}".format(*size), compute):
            own = entries(result, "train", "rows_a_second", "memory", "instance")
            rows.append([*(f"{n:,}" for n in size), *own])
    return print_table(["Rows", "Labels", *costs, "Instance-F1"], rows)


if __name__ == "__main__":
    main()

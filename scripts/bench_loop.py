"""Measure `audit`, `--precision` and a model in service.

    python scripts/bench_loop.py audit [DATASET...]
    python scripts/bench_loop.py precision [--model auto|br|tree|...] DATASET...
    python scripts/bench_loop.py service [--budget SECONDS] DATASET...

`audit` also runs cleanlab if that is installed. Training uses one thread, and is timed by the CPU.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from bench_common import print_table
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import MultiLabelBinarizer

import mlf

MODELS = {
    "auto": mlf.AutoClassifier,
    "br": mlf.GFMClassifier,
    "tree": mlf.LabelTree,
    "thresholds": mlf.MicroFClassifier,
    "svmperf": partial(mlf.MicroFClassifier, learner="svmperf"),
    "expected-f": partial(mlf.MicroFClassifier, learner="expected-f"),
}
PRECISIONS = (0.7, 0.8, 0.9)


def corrupted(labels, rng):
    """In a tenth of the rows, drop one label or add a wrong one. Return the labels and the rows."""
    names, labels = sorted({name for row in labels for name in row}), [*map(list, labels)]
    rows = rng.choice(len(labels), len(labels) // 10, replace=False)
    for own in (labels[row] for row in rows):
        if own and rng.random() < 0.5:
            del own[rng.integers(len(own))]
        else:
            own.append(str(rng.choice([name for name in names if name not in own])))
    return labels, set(rows.tolist())


def logistic_probabilities(texts, Y):
    X, proba = TfidfVectorizer(sublinear_tf=True).fit_transform(texts), np.zeros(Y.shape)
    for train, held in KFold(5, shuffle=True, random_state=0).split(X):
        model = OneVsRestClassifier(LogisticRegression(C=10, solver="liblinear"))
        proba[held] = model.fit(X[train], Y[train]).predict_proba(X[held])
    return proba


def audit(arguments):
    table = []
    for name in arguments.datasets or ["nlupp-banking"]:
        parts = [mlf.read(f"{name}:{split}") for split in ("train", "test")]
        texts, clean = ([row for part in parts for row in part[k]] for k in (0, 1))
        found = {}
        for seed in range(3):
            labels, wrong = corrupted(clean, np.random.default_rng(seed))
            Y = MultiLabelBinarizer().fit_transform(labels)
            proba = logistic_probabilities(texts, Y)
            orders = {
                "mlf audit": [entry["row"] - 1 for entry in mlf.audit(texts, labels)],
                "least self-confidence": np.argsort(np.where(Y, proba, 1 - proba).min(axis=1)),
            }
            if find_spec("cleanlab"):
                from cleanlab.multilabel_classification.rank import get_label_quality_scores

                listed = [np.flatnonzero(row).tolist() for row in Y]
                orders["cleanlab"] = np.argsort(get_label_quality_scores(listed, proba))
            for method, order in orders.items():
                share = len(wrong.intersection(order[: len(wrong)])) / len(wrong)
                found.setdefault(method, []).append(share)
        table += [[name, k, *(f"{s:.1%}" for s in (*v, np.mean(v)))] for k, v in found.items()]
    print_table(["Data", "Ranking", "Seed 0", "Seed 1", "Seed 2", "Mean"], table)


def cpu_timed(function, *arguments):
    started = time.process_time()
    result = function(*arguments)
    return time.process_time() - started, result


def trained(name, arguments):
    """Return the seconds of training and the tagger, as it comes back from a file."""
    classifier = MODELS[arguments.model](
        **({"budget": arguments.budget} if arguments.budget else {})
    )
    seconds, tagger = cpu_timed(mlf.Tagger(classifier).fit, *mlf.read(f"{name}:train"))
    mlf.save(tagger, arguments.folder / f"{name}-{arguments.model}.mlf")
    return seconds, mlf.load(arguments.folder / f"{name}-{arguments.model}.mlf")


def precision(arguments):
    def reached(tagger, X, truth, wanted):
        try:
            point = tagger.threshold_for(wanted)
        except ValueError:
            return "not reached"
        tags = tagger.tag(X, precision=wanted)
        hits = sum(len(set(a) & set(b)) for a, b in zip(tags, truth, strict=True))
        n_given, n_true = sum(map(len, tags)), sum(map(len, truth))
        return (
            f"{hits / max(n_given, 1):.3f} of {n_given}; {hits / n_true:.2f} ({point.recall:.2f})"
        )

    header = ["Data", "Model", *map(str, PRECISIONS), "Search, s", "Refit, s"]
    table = []
    for name in arguments.datasets:
        (seconds, tagger), test = trained(name, arguments), mlf.read(f"{name}:test")
        again = cpu_timed(tagger.refit, *mlf.read(f"{name}:train"))[0] if arguments.refit else 0
        cells = [reached(tagger, *test, wanted) for wanted in PRECISIONS]
        table.append([name, arguments.model, *cells, f"{seconds:.1f}", again and f"{again:.1f}"])
    print("Test precision, of so many labels; recall (and the recall that was announced)\n")
    print_table(header, table)


def milliseconds(answer, texts, cpu_clock):
    """Return the median time of an answer, on the wall and of the CPU."""
    clocks = []
    for text in texts[:301]:
        answer(text)
        clocks.append((time.perf_counter(), cpu_clock()))
    return [f"{1000 * each:.1f}" for each in np.median(np.diff(clocks, axis=0), axis=0)]


def cpu_seconds(process):
    return int(Path(f"/proc/{process.pid}/schedstat").read_text().split()[0]) / 1e9  # on Linux


def service(arguments):
    def through(process, text):
        print(json.dumps({"text": text}), file=process.stdin, flush=True)
        return json.loads(process.stdout.readline())

    table = []
    for name in arguments.datasets:
        path, texts = (
            arguments.folder / f"{name}-{arguments.model}.mlf",
            mlf.read(f"{name}:test")[0],
        )
        tagger = mlf.load(path) if path.exists() else trained(name, arguments)[1]
        in_python = milliseconds(lambda text, tag=tagger.tag: tag([text]), texts, time.process_time)
        command, pipe = [sys.executable, "-m", "mlf", "predict", path, "-"], subprocess.PIPE
        with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as process:
            piped = milliseconds(partial(through, process), texts, partial(cpu_seconds, process))
        table.append([name, *in_python, *piped])
    print_table(["Data", "Python, ms", "of the CPU", "Pipe, ms", "of the CPU"], table)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["audit", "precision", "service"])
    parser.add_argument("datasets", nargs="*")
    parser.add_argument("--model", choices=MODELS, default="auto")
    parser.add_argument("--budget", type=float)
    parser.add_argument("--refit", action="store_true", help="precision: also time a refit")
    parser.add_argument("--folder", type=Path, help="keep the models here; service reuses them")
    given = parser.parse_intermixed_args()
    with tempfile.TemporaryDirectory() as scratch:
        given.folder = given.folder or Path(scratch)
        {"audit": audit, "precision": precision, "service": service}[given.part](given)

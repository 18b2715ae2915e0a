"""Score tuned peers on the data sets of configs/auto.yaml.

python scripts/bench_peers.py PEERS_PYTHON [DATA_SET...]

Results in results/peers/ are not redone. docs/results.md gives the method.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from importlib.metadata import version
from pathlib import Path

import numpy as np
from bench_common import folds_of
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_union
from sklearn.preprocessing import normalize

from mlf.baselines.base import mean_row_square
from mlf.baselines.liblinear import fit_labels
from mlf.config.training import TrainingConfig
from mlf.core.arrays import as_matrix
from mlf.data.load import load_data, load_like
from mlf.decode.thresholds import instance_threshold, shared_threshold
from mlf.measures.sets import score
from mlf.system.files import atomic_write
from mlf.tagger.build import build_tagger

HERE = Path(__file__).resolve().parent
RESULTS = HERE.parent / "results"
SETS = ("bibtex", "ohsumed", "rcv1-1", "reuters", "yeast", "scene", "emotions")
NEW_SETS = ("nlupp-banking", "goemotions", "brighter-chn", "brighter-deu", "hoc", "delicious")
TEXT_PEER = "svm-text"  # the only one on the new sets
# Each peer's values of C for rows of length 1, and whether its threshold is tuned here.
PEERS = {
    "svm-hinge": ((0.25, 0.5, 1, 2, 4), True),
    "svm-squared": ((0.125, 0.25, 0.5, 1, 2), True),
    "train_thresholding": ((0.25, 1, 4), False),
    "train_cost_sensitive_micro": ((0.25, 1, 4), False),
    TEXT_PEER: ((0.125, 0.5, 2), True),
    "napkinxc": ((1, 4, 16, 64), True),
}
SOLVERS = {"svm-hinge": 3, "svm-squared": 1, TEXT_PEER: 1}  # LIBLINEAR's -s
SMALL = 50_000  # rows times labels. Above it, the other packages validate on one fold of five


def macro_threshold(scores, Y):
    return max(np.linspace(-1, 0.5, 61), key=lambda cut: score("macro-f1", Y, scores > cut))


THRESHOLDS = {"instance-f1": instance_threshold, "micro-f1": shared_threshold}
NEW_THRESHOLDS = THRESHOLDS | {"macro-f1": macro_threshold}


def text_features(name):
    """Return what `features` does, but made by scikit-learn alone."""
    train = load_data(f"{name}:train")
    test = load_like(f"{name}:test", train)
    if train.texts is None:
        return features(name)
    union = make_union(
        TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True),
        TfidfVectorizer(analyzer="char_wb", ngram_range=(1, 5), min_df=2, sublinear_tf=True),
    ).fit(train.texts)
    X, X_test = (as_matrix(union.transform(rows.texts)) for rows in (train, test))
    return (
        X,
        train.Y,
        X_test,
        test.labels_as([*dict.fromkeys(train.label_names + test.label_names)]),
    )


def features(name):
    """Return the papers' features and the labels, for the training and for the test rows."""
    config = TrainingConfig(jobs=1, stop_words=True, characters=False)
    train, tagger = load_data(f"{name}:train"), build_tagger(config)
    prepared = tagger.prepare(train)
    X, (X_test, truth) = prepared.examples.X, prepared.arrays(load_like(f"{name}:test", train))
    if sparse.issparse(X):  # as the peers expect of text; only bibtex's rows are not so already
        X, X_test = normalize(X), normalize(X_test)
    return X, prepared.examples.Y.toarray(), X_test, truth.toarray()


def train(peer, python, splits, costs):
    """Return each cost's scores for the new rows of all splits, its CPU seconds, and a version."""
    if peer in SOLVERS:
        scores, seconds = [], []
        for cost in costs:
            start = time.process_time()
            parts = [fit_labels(X, Y, SOLVERS[peer], cost, 0)(new) for X, Y, new in splits]
            scores.append(np.concatenate(parts))
            seconds.append(time.process_time() - start)
        return scores, seconds, f"liblinear-official {version('liblinear-official')}"
    with tempfile.TemporaryDirectory() as folder:
        for number, split in enumerate(splits):
            for name, array in zip(("X", "Y", "new"), split, strict=True):
                matrix = sparse.csr_matrix(array, dtype=np.float64)
                sparse.save_npz(f"{folder}/{number}-{name}.npz", matrix, compressed=False)
        command = [python, HERE / "bench_peers_worker.py", peer, folder, len(splits), *costs]
        env = {**os.environ, "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        output = subprocess.check_output(list(map(str, command)), env=env, text=True)
        report = json.loads(output.splitlines()[-1])
        scores = [np.load(f"{folder}/{number}-scores.npy") for number in range(len(splits))]
    return np.concatenate(scores, axis=1), report["seconds"], report["version"]


def measure(peer, python, X, Y, X_test, truth):
    """Tune the peer for each measure, train it on all rows, and score it on the test rows."""
    costs, tune_threshold = PEERS[peer]
    unit = 1 if peer == "napkinxc" else mean_row_square(X)  # napkinXC scales the rows itself
    costs = [float(f"{cost / unit:.2g}") for cost in costs]
    takes_all = Y.size < SMALL or (peer in SOLVERS and peer != TEXT_PEER)
    folds = folds_of(X, Y, 5 if takes_all else 1)
    Y_valid = np.concatenate([fold.Y_valid for fold in folds])
    splits = [(fold.X_train, fold.Y_train, fold.X_valid) for fold in folds]
    held_out, tuning_seconds, package = train(peer, python, splits, costs)

    result, finals = {"package": package, "folds": len(folds), "costs": costs}, {}
    for metric, best_threshold in (NEW_THRESHOLDS if peer == TEXT_PEER else THRESHOLDS).items():
        cuts = [best_threshold(each, Y_valid) if tune_threshold else 0.0 for each in held_out]
        f = [score(metric, Y_valid, each > cut) for each, cut in zip(held_out, cuts, strict=True)]
        cost, cut = costs[np.argmax(f)], cuts[np.argmax(f)]
        if cost not in finals:
            finals[cost] = train(peer, python, [(X, Y, X_test)], [cost])
        (scores,), (seconds,), _ = finals[cost]
        predicted = np.pad(scores > cut, ((0, 0), (0, truth.shape[1] - Y.shape[1])))
        result[metric] = {
            "validation": [round(each, 4) for each in f],
            "cost": cost,
            "threshold": round(float(cut), 4),
            "test": round(score(metric, truth, predicted), 6),
            "cpu_seconds": round(sum(tuning_seconds) + seconds, 2),
        }
    return result


def path_of(name, peer):
    return RESULTS / "peers" / f"{name}-{peer}.json"


def peers_of(name):
    return [peer for peer in PEERS if (peer == TEXT_PEER) == (name in NEW_SETS)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", help="the interpreter that has LibMultiLabel and napkinXC")
    parser.add_argument("names", nargs="*", default=SETS + NEW_SETS, metavar="DATA_SET")
    arguments = parser.parse_args()
    for name in arguments.names:
        missing = [peer for peer in peers_of(name) if not path_of(name, peer).exists()]
        arrays = (text_features if name in NEW_SETS else features)(name) if missing else ()
        for peer in missing:
            result = {"format_version": 1, **measure(peer, arguments.python, *arrays)}
            path_of(name, peer).parent.mkdir(parents=True, exist_ok=True)
            with atomic_write(path_of(name, peer)) as file:
                file.write(json.dumps(result) + "\n")


if __name__ == "__main__":
    main()

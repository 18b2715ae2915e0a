"""`mlf auto` on the 35,116 labels of TIB-SID, beside Omikuji and napkinXC.

python scripts/bench_tree.py [--python PEERS_PYTHON]

MLF_MIRROR must hold tib-sid/ and taxonomies/. Results in results/tree/ are not redone.
"""

import argparse
import json
import os
import resource
import subprocess
import tempfile
import time
from functools import cache
from pathlib import Path

from bench_common import mirrored, run_mlf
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
PEERS = ("omikuji-shallow", "omikuji", "napkinxc")


def keep(name, compute, *arguments):
    path = RESULTS / f"{name}.json"
    if not path.exists():
        result = compute(*arguments)
        with atomic_write(path) as file:
            file.write(json.dumps(result) + "\n")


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
    model, before = work / "m.mlf", children_cpu()
    columns = ["--text", "title", "--text", "abstract", "--labels", "subjects", *options]
    train, dev = folder / "train.jsonl.xz", folder / "dev.jsonl.xz"
    _, megabytes = run_mlf("auto", train, "-o", model, "--jobs", 1, *columns)
    trained = children_cpu()
    tagger, rows = mlf.load(model), load_data(str(dev), COLUMNS)
    started = time.process_time()
    decided = tagger.decide(rows, scores=True)
    seconds = time.process_time() - started
    names = list(dict.fromkeys([*tagger.label_names_, *rows.label_names]))
    truth = align(rows.labels, rows.label_names, names)
    return quality(truth, decided.labels, decided.scores) | {
        "train": trained - before,
        "rows_a_second": len(rows) / seconds,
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


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python", help="the interpreter that has Omikuji and napkinXC")
    python, folder = parser.parse_args().python, mirrored("tib-sid")
    with tempfile.TemporaryDirectory() as work:
        names = "--taxonomy", mirrored("taxonomies/tib-sid.csv")
        keep("auto-names", whole_command, folder, Path(work), *names)
        keep("auto", whole_command, folder, Path(work))
        for name in PEERS if python else ():
            keep(name, peer, name, python, folder, Path(work))


if __name__ == "__main__":
    main()

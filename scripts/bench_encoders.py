"""Score `mlf auto --encoder` on test rows, with one training for all three measures.

    python scripts/bench_encoders.py FOLDER [DATASET...] [--budget SECONDS] [--jobs N]

Each data set's result goes to a file in FOLDER, and a set that has one is not run again. The
table also gives the search's own fine-tuned network alone, at a threshold of 0.5.
"""

import argparse
import json
import logging
import time
from pathlib import Path

from bench_common import print_table
from scipy import sparse
from sklearn.base import clone

from mlf import AutoClassifier, Tagger
from mlf.auto.members.encoder import FineTuned
from mlf.config.options import METRICS
from mlf.core.plain import plain
from mlf.data.load import load_data, load_like
from mlf.measures.sets import score
from mlf.system import progress
from mlf.system.files import atomic_write

ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
ENCODERS = dict.fromkeys(("nlupp-banking", "goemotions", "ohsumed", "reuters"), ENGLISH)
ENCODERS |= dict.fromkeys(("brighter-deu", "brighter-chn"), MULTILINGUAL)


def scored(metric, truth, predicted):
    predicted = sparse.csr_array(predicted)
    predicted.resize(truth.shape)  # the test rows may have labels that training lacks
    return 100 * score(metric, truth, predicted, 1.0)


def run(name, **settings):
    train = load_data(f"{name}:train")
    auto = AutoClassifier(encoder=ENCODERS[name], **settings)
    started, started_cpu = time.monotonic(), time.process_time()
    prepared = Tagger(auto).prepare(train)
    first, *others = group = [clone(auto).set_params(metric=metric) for metric in METRICS]
    first.fit_examples(prepared.examples, others)
    result = {"settings": settings, "seconds": time.monotonic() - started}
    result["cpu_seconds"] = time.process_time() - started_cpu
    X, truth = prepared.arrays(load_like(f"{name}:test", train))
    result["auto"] = {each.metric: scored(each.metric, truth, each.predict(X)) for each in group}
    result["chosen"] = {each.metric: plain(each.chosen()) for each in group}
    firsts = [each.model_.first for each in group if hasattr(each.model_, "first")]
    if tuned := [
        m.model for first in firsts for m in first.members if isinstance(m.model, FineTuned)
    ]:
        on = tuned[0].given(X).logits > 0
        result["alone"] = {metric: scored(metric, truth, on) for metric in METRICS}
    return result


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("datasets", nargs="*", default=list(ENCODERS))
    parser.add_argument("--budget", type=float)
    parser.add_argument("--epochs", type=float)
    parser.add_argument("--max-length", type=int)
    parser.add_argument("--jobs", type=int, default=-1, dest="n_jobs")
    settings = {key: value for key, value in vars(parser.parse_args()).items() if value is not None}
    folder, names, rows = settings.pop("folder"), settings.pop("datasets"), []
    folder.mkdir(parents=True, exist_ok=True)
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("mlf").setLevel(logging.INFO)
    progress.enable()
    for name in names:
        if not (path := folder / f"{name}.json").exists():
            result = run(name, **settings)
            with atomic_write(path) as file:
                json.dump(result, file, indent=1)
        result = json.loads(path.read_text())
        for method in (method for method in ("auto", "alone") if method in result):
            scores = (f"{result[method][metric]:.1f}" for metric in METRICS)
            rows.append([name, method, *scores, f"{result['cpu_seconds'] / 60:.1f}"])
    print_table(["data set", "method", *METRICS, "CPU minutes"], rows)


if __name__ == "__main__":
    main()

"""Measure what a taxonomy adds.

python scripts/bench_taxonomy.py [--encoder NAME] [CASE...]

It prints the tables of docs/taxonomy.md. MLF_MIRROR must hold taxonomies/, cooking/ and tib-sid/.
Each finished training is kept in results/taxonomy.json, and is not redone.
"""

import argparse
import os
import time
from pathlib import Path

import numpy as np
import pandas as pd
from bench_common import Kept, print_table

import mlf

MIRROR, KEPT = Path(os.environ.get("MLF_MIRROR", ".")), Kept("taxonomy")
SIZES = (0, 50, 100, 300)


def measured(classifier, taxonomy, train, test):
    started = time.process_time()
    tagger = mlf.Tagger(classifier, taxonomy=taxonomy).fit(*train)
    seconds, facts = time.process_time() - started, mlf.evaluate(tagger, *test)
    return {"seconds": seconds} | {
        k: facts.get(k) for k in ("instance_f1", "macro_f1", "violations")
    }


def few_rows(encoder):
    (X, y), test = mlf.read("nlupp-banking:train"), mlf.read("nlupp-banking:test")
    table = pd.read_csv(MIRROR / "taxonomies/nlupp-banking.csv")
    misleading = table.assign(
        name=table.label, label=np.random.default_rng(0).permutation(table.label)
    )
    ways = {"none": None, "taxonomy": table, "names shuffled": misleading}
    rows = []
    for way, taxonomy in ways.items() if encoder is None else [(f"taxonomy, {encoder}", table)]:
        rows.append([way])
        for size in SIZES:
            draws = [slice(draw * size, (draw + 1) * size) for draw in range(3 if size else 1)]
            if taxonomy is None and not size:
                rows[-1].append("")
                continue
            auto = mlf.AutoClassifier(encoder=encoder)
            runs = [
                KEPT.get(f"{way}, {own}", measured, auto, taxonomy, (X[own], y[own]), test)
                for own in draws
            ]
            rows[-1].append(f"{100 * np.mean([run['instance_f1'] for run in runs]):.1f}")
    print_table(["Rows", *map(str, SIZES)], rows)


def whole(name, classifier, taxonomy, train, test):
    taxonomy = taxonomy and MIRROR / "taxonomies" / taxonomy
    run = KEPT.get(
        f"{name}, {type(classifier).__name__}", measured, classifier, taxonomy, train, test
    )
    figures = (f"{100 * run[key]:.1f}" for key in ("instance_f1", "macro_f1"))
    header = ["Data", "Model", "Instance-F1", "Macro-F1", "Violations", "CPU seconds"]
    print_table(
        header,
        [[name, type(classifier).__name__, *figures, run["violations"], round(run["seconds"])]],
    )


def cooking(encoder):
    X, y = mlf.read(MIRROR / "cooking/cooking.stackexchange.txt")
    for classifier in (mlf.LabelTree(), mlf.AutoClassifier()):
        whole("cooking", classifier, None, (X[:12404], y[:12404]), (X[-3000:], y[-3000:]))


def rcv1(encoder):
    whole(
        "rcv1-1", mlf.AutoClassifier(), "rcv1.csv", *map(mlf.read, ("rcv1-1:train", "rcv1-1:test"))
    )


def tib_sid(encoder):
    files = (MIRROR / f"tib-sid/{part}.jsonl.xz" for part in ("train", "dev"))
    roles = {"text": ["title", "abstract"], "labels": "subjects"}
    whole("tib-sid", mlf.LabelTree(), "tib-sid.csv", *(mlf.read(file, **roles) for file in files))


CASES = {"few-rows": few_rows, "cooking": cooking, "rcv1": rcv1, "tib-sid": tib_sid}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=[*CASES])
    parser.add_argument("--encoder", help="for the case few-rows")
    arguments = parser.parse_args()
    for case in arguments.cases:
        CASES[case](arguments.encoder)

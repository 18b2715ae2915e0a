"""Measure `auto` on grouped, dated and partly labelled rows.

python scripts/bench_real_rows.py [CASE...]

MLF_MIRROR must hold valueeval/, arxiv/ and echr/. Each finished training is kept in
results/real-rows.json, and is not redone.
"""

import numpy as np
import pandas as pd
from bench_common import Kept, measured, mirrored, run_cases

import mlf

KEPT = Kept("real-rows")
MODELS = {"auto": mlf.AutoClassifier, "train-br": mlf.GFMClassifier}


def held_out_by(name, suffix, column, keyword=None, metric="instance-f1"):
    def run():
        files = (mirrored(f"{name}/{part}.{suffix}") for part in ("train", "test"))
        train, test = (pd.read_json(file, lines=True, dtype=False) for file in files)
        data = [([*each.text], [*each.labels]) for each in (train, test)]
        told = {keyword: train[column]} if keyword else {}
        return measured(mlf.Tagger(mlf.AutoClassifier(metric=metric)), *data, **told)

    KEPT.get(f"held out, {name}, {column}, {metric}", run)


def groups():
    held_out_by("valueeval", "jsonl", "chance")
    held_out_by("valueeval", "jsonl", "conclusion", "groups")


def time():
    held_out_by("arxiv", "jsonl.xz", "month", "times")
    held_out_by("echr", "jsonl.xz", "year", "times", "micro-f1")


def partial():
    for name in ("nlupp-banking", "brighter-chn", "brighter-deu"):
        (X, y), test = mlf.read(f"{name}:train"), mlf.read(f"{name}:test")
        flags = pd.DataFrame([{label: label in row for label in y.names} for row in y], dtype=float)
        for seed in (0, 1):
            hidden = flags.mask(np.random.default_rng(seed).random(flags.shape) < 0.5)
            cases = {"flags": (X, hidden), "rows": (X[seed::2], flags[seed::2])}
            for model, classifier in MODELS.items():
                for case, train in cases.items():
                    tagger = mlf.Tagger(classifier(), partial=case == "flags")
                    KEPT.get(
                        f"half, {name}, {model}, {case}, {seed}", measured, tagger, train, test
                    )


if __name__ == "__main__":
    run_cases(__doc__, groups, time, partial)

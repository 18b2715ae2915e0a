"""Which changes `mlf monitor` notices, and how often it raises a false alarm.

A set's training and test rows are pooled and divided at random, three times. `auto` trains on one
part, and the other gives the new rows. Results that results/monitor.json holds are not redone.
MLF_MIRROR must hold cooking/ and echr/.
"""

import argparse
import os
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from bench_common import Kept

import mlf

TEXTS, TABLES = ("nlupp-banking", "goemotions", "reuters"), ("emotions", "yeast")
N_DIVISIONS, MOST_TRAINED = 3, 2000
N_CHANGED, N_DRAWS = 300, 4  # the rows of a changed sample, and such samples of a division
UNCHANGED_DRAWS = {100: 20, 1000: 3, 10_000: 1, 100_000: 1}
FOOTER = "Sent from my phone. Please excuse any typos."
SLIP_SHARE = 0.2  # of the words
UNIT_FACTOR = 2.54


def pooled(name):
    parts = [mlf.read(f"{name}:{split}") for split in ("train", "test")]
    rows = np.concatenate([np.array(X, object if name in TEXTS else float) for X, _ in parts])
    return rows, parts[0][1] + parts[1][1]


def given(rows):
    return rows.tolist() if rows.dtype == object else rows


def with_footer(texts, _):
    return [f"{text} {FOOTER}" for text in texts]


def with_slips(texts, rng):
    def slipped(word):
        if len(word) < 2 or rng.random() >= SLIP_SHARE:
            return word
        at = rng.integers(len(word) - 1)
        return word[:at] + word[at + 1] + word[at] + word[at + 2 :]

    return [" ".join(map(slipped, text.split())) for text in texts]


def with_a_third_from_elsewhere(texts, rng):
    others = questions_on_cooking()
    n_others = len(texts) // 3
    return [*texts[n_others:], *(others[at] for at in rng.choice(len(others), n_others))]


@cache
def questions_on_cooking():
    return mlf.read(mirrored("cooking/cooking.stackexchange.txt"))[0]


def in_other_units(values, rng):
    values = values.copy()
    values[:, rng.integers(values.shape[1])] *= UNIT_FACTOR
    return values


def mirrored(path):
    return str(Path(os.environ["MLF_MIRROR"], path))


def one_division(name, seed):
    """Return for each case the number of samples with an alarm, and of all samples."""
    rows, labels = pooled(name)
    rng = np.random.default_rng(seed)
    trained, new = np.split(rng.permutation(len(rows)), [min(MOST_TRAINED, len(rows) // 2)])
    tagger = mlf.Tagger().fit(given(rows[trained]), [labels[row] for row in trained])

    def alarms(size, n_draws, change=lambda rows, _: rows):
        samples = (rng.choice(new, size, replace=size > len(new)) for _ in range(n_draws))
        found = [tagger.monitor(change(given(rows[each]), rng))["changed"] for each in samples]
        return [sum(found), len(found)]

    changes = {"other units": in_other_units}
    if name in TEXTS:
        changes = {"footer": with_footer, "slips": with_slips}
        changes["elsewhere"] = with_a_third_from_elsewhere
    size = min(N_CHANGED, len(new))
    found = {case: alarms(size, N_DRAWS, change) for case, change in changes.items()}
    for size, n_draws in UNCHANGED_DRAWS.items():
        if size <= len(new) or name == "goemotions":  # whose 100,000 are drawn with replacement
            found[str(size)] = alarms(size, n_draws)
    return found


def echr():
    """Return the alarms on later cases, and on other cases of the years of training."""
    train, test = (
        pd.read_json(mirrored(f"echr/{split}.jsonl.xz"), lines=True) for split in ("train", "test")
    )
    trained = train.sample(MOST_TRAINED, random_state=0)
    tagger = mlf.Tagger().fit(trained["text"].tolist(), trained["labels"].tolist())
    found = {}
    for case, rows in (("test years", test), ("same years", train.drop(trained.index))):
        samples = (rows["text"].sample(N_CHANGED, random_state=seed) for seed in range(10))
        reports = [tagger.monitor(each.tolist()) for each in samples]
        found[case] = [sum(report["changed"] for report in reports), len(reports)]
    return found


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=[*TEXTS, *TABLES, "echr"], metavar="SET")
    kept = Kept("monitor")
    for name in parser.parse_args().sets:
        if name == "echr":
            print(name, kept.get("echr 0", echr), flush=True)
            continue
        for seed in range(N_DIVISIONS):
            print(name, kept.get(f"{name} {seed}", one_division, name, seed), flush=True)

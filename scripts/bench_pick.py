"""Rows from `mlf pick` against random ones, and its time and memory on large piles.

    python scripts/bench_pick.py once [SET]...
    python scripts/bench_pick.py twice [SET]...     the second time with the first round's model
    python scripts/bench_pick.py scale [ROWS]...

Each of three piles is a random four fifths of a set's training rows. `auto` trains on the chosen
rows, and its instance-F1 is measured on the set's test rows.
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
from bench_common import run_mlf, words_given

import mlf
from mlf.data.load import load_data
from mlf.data.predictions import named_labels

SETS = ("nlupp-banking", "reuters", "goemotions", "brighter-deu")
N = 100


def texts_and_labels(spec):
    data = load_data(spec)
    return data.texts, named_labels(data.labels, data.label_names)


def one_pile(pile, test, seed, n_rounds):
    """Return the scores of random rows and of picked ones, N for each round."""
    texts, labels = pile

    def trained(rows):
        return mlf.Tagger().fit([texts[row] for row in rows], [labels[row] for row in rows])

    picked, tagger = [], None
    for _ in range(n_rounds):
        picked += mlf.pick(texts, N, tagger, [texts[row] for row in picked], seed=seed)
        tagger = trained(picked)
    random = np.random.default_rng(seed).permutation(len(texts))[: len(picked)]
    return 100 * trained(random).score(*test), 100 * tagger.score(*test)


def scores(names, n_rounds):
    print(f"| Set | {n_rounds * N} at random | {n_rounds * N} picked |")
    print("|---|--:|--:|")
    for name in names or SETS:
        texts, labels = texts_and_labels(f"{name}:train")
        test = texts_and_labels(f"{name}:test")
        found = []
        for seed in range(3):
            rows = np.random.default_rng(100 + seed).permutation(len(texts))[: len(texts) * 4 // 5]
            pile = [texts[row] for row in rows], [labels[row] for row in rows]
            found.append(one_pile(pile, test, seed, n_rounds))
        means = " | ".join(f"{mean:.1f}" for mean in np.mean(found, axis=0))
        print(f"| {name} | {means} |", flush=True)


def scale(sizes):
    """Each row of these piles is two random comments of goemotions, joined."""
    texts = load_data("goemotions:train").texts
    print("| Rows | Seconds | MB |\n|--:|--:|--:|")
    for size in map(int, sizes or (10_000, 100_000, 1_000_000)):
        pairs = np.random.default_rng(0).integers(len(texts), size=(size, 2)).tolist()
        with tempfile.TemporaryDirectory() as folder:
            pile = Path(folder, "pile.jsonl")
            with pile.open("w", encoding="utf-8") as file:
                for first, second in pairs:
                    print(json.dumps({"text": f"{texts[first]} {texts[second]}"}), file=file)
            seconds, memory = run_mlf("pick", pile, "-n", N, "-o", Path(folder, "picked.csv"))
        print(f"| {size:,} | {seconds:.0f} | {memory:.0f} |", flush=True)


if __name__ == "__main__":
    match words_given(__doc__):
        case ["once", *names]:
            scores(names, 1)
        case ["twice", *names]:
            scores(names, 2)
        case ["scale", *sizes]:
            scale(sizes)
        case _:
            sys.exit(__doc__)

"""Rows from `mlf pick` against random ones, and its time and memory on large piles.

python scripts/bench_pick.py [CASE...]

What is measured is kept in results/pick.json, and is not redone.
Each of three piles is a random four fifths of a set's training rows. `auto` trains on the chosen
rows, and its instance-F1 is measured on the set's test rows.
"""

import json
import tempfile
from pathlib import Path

import numpy as np
from bench_common import Kept, run_cases, run_mlf

import mlf

SETS = ("nlupp-banking", "reuters", "goemotions", "brighter-deu")
N, KEPT = 100, Kept("pick")


def one_pile(pile, test, seed, n_rounds):
    """Return the scores of random rows and of picked ones, N for each round."""
    texts, labels = pile

    def trained(rows):
        return mlf.Tagger(empty="none").fit(
            [texts[row] for row in rows], [labels[row] for row in rows]
        )

    picked, tagger = [], None
    for _ in range(n_rounds):
        picked += mlf.pick(texts, N, tagger, [texts[row] for row in picked], seed=seed)
        tagger = trained(picked)
    random = np.random.default_rng(seed).permutation(len(texts))[: len(picked)]
    return 100 * trained(random).score(*test), 100 * tagger.score(*test)


def scores(name, n_rounds):
    texts, labels = mlf.read(f"{name}:train")
    found = []
    for seed in range(3):
        rows = np.random.default_rng(100 + seed).permutation(len(texts))[: len(texts) * 4 // 5]
        pile = [texts[row] for row in rows], [labels[row] for row in rows]
        found.append(one_pile(pile, mlf.read(f"{name}:test"), seed, n_rounds))
    return np.mean(found, axis=0).tolist()


def gains():
    for name in SETS:
        for n_rounds in (1, 2):  # the second round has the first one's model
            KEPT.get(f"gain, {name}, {n_rounds * N}", scores, name, n_rounds)


def cost(n_rows):
    """Each row of these piles is two random comments of goemotions, joined."""
    texts = mlf.read("goemotions:train")[0]
    pairs = np.random.default_rng(0).integers(len(texts), size=(n_rows, 2)).tolist()
    with tempfile.TemporaryDirectory() as folder:
        pile = Path(folder, "pile.jsonl")
        with pile.open("w", encoding="utf-8") as file:
            for first, second in pairs:
                print(json.dumps({"text": f"{texts[first]} {texts[second]}"}), file=file)
        return run_mlf("pick", pile, "-n", N, "-o", Path(folder, "picked.csv"))


def scale():
    for n_rows in (100_000, 1_000_000):
        KEPT.get(f"scale, {n_rows}", cost, n_rows)


if __name__ == "__main__":
    run_cases(__doc__, gains, scale)

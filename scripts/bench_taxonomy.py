"""Measure what a taxonomy adds to `auto` where rows are few.

python scripts/bench_taxonomy.py [CASE...]

MLF_MIRROR must hold taxonomies/ and cooking/. Each finished training is kept in
results/taxonomy.json, and is not redone.
"""

from bench_common import Kept, measured, mirrored, run_cases

import mlf

KEPT, TAXONOMY = Kept("taxonomy"), "taxonomies/nlupp-banking.csv"


def few_rows():
    (X, y), test = mlf.read("nlupp-banking:train"), mlf.read("nlupp-banking:test")
    for way, taxonomy in {"without": None, "with": mirrored(TAXONOMY)}.items():
        for size in (50, 100, 300):
            for draw in range(3):
                rows = slice(draw * size, (draw + 1) * size)
                tagger = mlf.Tagger(taxonomy=taxonomy)
                KEPT.get(f"{way}, {size}, {draw}", measured, tagger, (X[rows], y[rows]), test)


def no_rows():
    X, y = mlf.read("nlupp-banking:test")
    foreign = mlf.read(mirrored("cooking/cooking.stackexchange.txt"))[0][-3000:][:300]
    tests = {"with, 0": (X, y), "foreign": ([*X, *foreign], [*y, *([] for _ in foreign)])}
    for key, test in tests.items():
        KEPT.get(key, measured, mlf.Tagger(taxonomy=mirrored(TAXONOMY)), ([], []), test)


if __name__ == "__main__":
    run_cases(__doc__, few_rows, no_rows)

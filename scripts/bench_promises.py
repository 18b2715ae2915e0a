"""Measure how much `--accept` accepts, and how often each promise is missed.

python scripts/bench_promises.py [CASE...]

Each finished training is kept in results/promises.json, and is not redone.
"""

from contextlib import suppress
from itertools import compress

import numpy as np
from bench_common import Kept, run_cases

import mlf
from mlf.errors import InputError

KEPT = Kept("promises")
N_DRAWS, N_ROWS, N_JUDGED = 100, 1000, 5000
ACCEPT, PRECISION, RECALL, LABEL = 0.6, 0.7, 0.8, "0"  # admiration, which a tenth of the rows have


def accepted(tagger, texts, labels, target):
    """Return the share of the rows that is accepted, and their instance-F1."""
    marks = tagger.accepted(texts, target)
    rows = [*compress(texts, marks)], [*compress(labels, marks)]
    return float(marks.mean()), tagger.score(*rows) if marks.any() else None


def reach():
    def run(name, target):
        tagger = mlf.Tagger().fit(*mlf.read(f"{name}:train"))
        return accepted(tagger, *mlf.read(f"{name}:test"), target)

    for name, target in (("nlupp-banking", 0.9), ("hoc", 0.95)):
        KEPT.get(f"reach, {name}, {target}", run, name, target)


def delivered(train, texts, labels):
    """Return what each promise delivers on other rows, unless it is refused."""
    tagger, found = mlf.Tagger().fit(*train), {}
    with suppress(InputError):
        found[f"--accept {ACCEPT}"] = accepted(tagger, texts, labels, ACCEPT)[1]
    with suppress(InputError):
        given = tagger.tag(texts, precision=PRECISION)
        hits = sum(len({*own} & {*true}) for own, true in zip(given, labels, strict=True))
        found[f"--precision {PRECISION}"] = hits / sum(map(len, given))
    with suppress(InputError):
        positives = [text for text, true in zip(texts, labels, strict=True) if LABEL in true]
        given = tagger.tag(positives, recall={LABEL: RECALL})
        found[f"--recall {LABEL}={RECALL}"] = float(np.mean([LABEL in own for own in given]))
    return {promise: round(value, 4) for promise, value in found.items()}


def misses():
    texts, labels = mlf.read("goemotions:train")
    for draw in range(N_DRAWS):
        order = np.random.default_rng(draw).permutation(len(texts))
        train, judged = (
            ([texts[row] for row in rows], [labels[row] for row in rows])
            for rows in (order[:N_ROWS], order[-N_JUDGED:])
        )
        KEPT.get(f"draw, {draw}", delivered, train, *judged)


if __name__ == "__main__":
    run_cases(__doc__, reach, misses)

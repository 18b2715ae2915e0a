"""Measure training on repeated, grouped, dated and partly labelled rows.

python scripts/bench_real_rows.py [--seeds 3] [CASE...]

It prints the tables of docs/real-rows.md. MLF_MIRROR must hold valueeval/ and arxiv/. Each finished
training is kept in results/real-rows.json, and is not redone.
"""

import argparse
import os
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
from bench_common import Kept, print_table

import mlf
from mlf.errors import InputError

MODELS = {"auto": mlf.AutoClassifier, "train-br": mlf.GFMClassifier, "tree": mlf.LabelTree}
LATE = ["card", "account", "how_much", "change", "balance"]
KEPT = Kept("real-rows")


def measured(model, seed, train, test, partial=False, **told):
    tagger = mlf.Tagger(MODELS[model](random_state=seed), partial=partial).fit(*train, **told)
    facts = mlf.evaluate(tagger, *test)
    found = {"test": facts["instance_f1"], **tagger.classifier_.chosen().get("estimate", {})}
    counts = pd.DataFrame(facts["per_label"]).set_index("label")
    for key, own in (("late", counts.index.isin(LATE)), ("others", ~counts.index.isin(LATE))):
        sums = counts[own].sum()
        found[key] = float(2 * sums.hits / max(1, sums.true + sums.predicted))
    with suppress(InputError):
        sure = tagger.tag(test[0], precision=0.8)
        hits = sum(len({*ours} & {*true}) for ours, true in zip(sure, test[1], strict=True))
        found["precision"] = hits / max(1, sum(map(len, sure)))
    return found


def mean_of(name, model, seeds, *data, **told):
    """Return the figures in percent, each the mean over the seeds that gave it."""
    runs = [KEPT.get(f"{name}, {model}, {s}", measured, model, s, *data, **told) for s in seeds]
    return 100 * pd.DataFrame(runs).mean(), sum("precision" not in run for run in runs)


def estimate(mean):
    return f"{mean.score:.1f} ± {mean.standard_error:.1f}" if "score" in mean else ""


def precision(mean, n_refused):
    refused = f" ({n_refused} refused)" * bool(n_refused)
    return f"{mean.precision / 100:.2f}{refused}" if "precision" in mean else "refused"


def repeats(seeds):
    rows = []
    for name, n_rows, case, copies in (
        (
            "nlupp-banking",
            150,
            "with a greeting, and with an ending",
            lambda X: [*(f"Hi, {t}" for t in X), *(f"{t} please" for t in X)],
        ),
        ("goemotions", 500, "each twice", lambda X: X),
        ("goemotions", 500, "a quarter twice", lambda X: X[:125]),
    ):
        (X, y), test = (
            (each[:n_rows] for each in mlf.read(f"{name}:train")),
            mlf.read(f"{name}:test"),
        )
        more = copies(X)
        repeated = [*X, *more], (y * 3)[: n_rows + len(more)]
        for model in MODELS:
            both = [
                mean_of(f"{name} {case}", model, seeds, repeated, test),
                mean_of(name, model, seeds, (X, y), test),
            ]
            figures = [[f"{m.test:.1f}", estimate(m), precision(m, refused)] for m, refused in both]
            rows.append([f"{n_rows} of {name}, {case}", model, *figures[0], *figures[1]])
    titles = ["Test", "Estimate", "Precision"]
    print_table(["Rows", "Model", *titles, *(f"{each} without" for each in titles)], rows)


def held_out_by(name, suffix, keyword, column, seeds):
    folder = Path(os.environ["MLF_MIRROR"], name)
    train, test = (
        pd.read_json(folder / f"{part}.{suffix}", lines=True, dtype=False)
        for part in ("train", "test")
    )
    data, rows = [([*each.text], [*each.labels]) for each in (train, test)], []
    for how, told in (("at random", {}), (f"by {column}", {keyword: train[column]})):
        mean = mean_of(f"{name} {how}", "auto", seeds, *data, **told)[0]
        rows.append([name, how, f"{mean.test:.1f}", estimate(mean)])
    print_table(["Data", "Held out", "Test", "Estimate"], rows)


def partial(seeds):
    (X, y), test = mlf.read("nlupp-banking:train"), mlf.read("nlupp-banking:test")
    flags = pd.DataFrame([{name: name in row for name in y.names} for row in y], dtype=float)
    late = flags.copy()
    late.loc[: len(X) - 201, LATE] = np.nan
    cases = {
        "all flags": (X, flags),
        "half of the flags hidden": (
            X,
            flags.mask(np.random.default_rng(0).random(flags.shape) < 0.5),
        ),
        "half of the rows": (X[::2], flags[::2]),
        "five labels in the last 200 rows": (X, late),
        "the last 200 rows": (X[-200:], flags[-200:]),
    }
    rows = []
    for model in ("auto", "train-br"):
        for case, train in cases.items():
            mean = mean_of(case, model, seeds, train, test, partial=True)[0]
            rows.append(
                [
                    case,
                    model,
                    f"{mean.test:.1f}",
                    estimate(mean),
                    f"{mean.late:.1f}",
                    f"{mean.others:.1f}",
                ]
            )
    print_table(["Known", "Model", "Test", "Estimate", "The five", "The others"], rows)


CASES = {
    "repeats": repeats,
    "groups": lambda seeds: held_out_by("valueeval", "jsonl", "groups", "conclusion", seeds),
    "time": lambda seeds: held_out_by("arxiv", "jsonl.xz", "times", "month", seeds),
    "partial": partial,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=[*CASES])
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    for case in arguments.cases:
        CASES[case](range(arguments.seeds))

"""Write small models of every kind, with what they predict: `python write_released.py FOLDER`.

Run it with a release's code, into a new folder of `released/`. It uses only the public interface.
Further arguments choose the models whose names start with one of them.
"""

import contextlib
import io
import json
import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import mlf
from mlf.cli.main import main

RULES = ["mode", "support-mode", "gfm-samples", "gfm-support", "gfm", "threshold"]
TOPICS = {"bread": "flour yeast oven", "fish": "trout hook bait", "rain": "drizzle cloud storm"}
FIXED = "--strength 0.01 --l1-ratio 0.5 --cv 2"
MIXED = "--text text --features weight --features colour --features length --features shop"
COMMANDS = {
    "text": f"train-br text.csv {FIXED} --calibration per-size",
    "text-keep-words": f"train-br text.csv {FIXED} --keep-words 6 --calibration pooled",
    "text-counts": f"train-br text.csv {FIXED} --weighting counts --no-calibration",
    "text-lead": f"train-br text.csv {FIXED} --lead 2 --word-pairs --min-count 2 --language none",
    "text-valid": "train-br text.csv --strength 0.01,0.1 --valid new-text.csv --beta 2",
    "numbered": f"train-br numbered.svm {FIXED} --decode threshold",
    "numbered-keep-words": f"train-br numbered.svm {FIXED} --keep-words 6 --decode mode",
    "sparse-arff": f"train-br sparse.arff {FIXED}",
    "dense": f"train-br dense.csv {FIXED} --decode gfm-samples --n-samples 50",
    "dense-unscaled": f"train-br dense.csv {FIXED} --no-standardize",
    "mixed": f"train-br mixed.csv {FIXED} {MIXED}",
    "mixed-keep-words": f"train-br mixed.csv {FIXED} {MIXED} --keep-words 8",
    "pcc": f"train mixed.csv --model pcc {FIXED} {MIXED} --order random --beam-width 2",
    "crf": f"train dense.csv --model crf {FIXED}",
    "crf-no-pairs": f"train dense.csv --model crf {FIXED} --no-pairs",
    "cbm": f"train dense.csv --model cbm {FIXED} --n-components 2 --n-iter 3 --blend 0",
    "cbm-blend": f"train dense.csv --model cbm {FIXED} --n-components 2 --n-iter 3 --blend 0.5",
    "lsf-direct": f"train text.csv --model lsf {FIXED} --form direct",
    "lsf-factored": f"train text.csv --model lsf {FIXED} --form factored",
    "microf-thresholds": f"optimize-microf text.csv {FIXED} --shrinkage inf",
    "microf-svmperf": "optimize-microf dense.csv --learner svmperf --cost 1,10 --cv 2",
    "microf-expected-f": "optimize-microf text.csv --learner expected-f --cost 10 --beta 2",
    "microf-holdout": "optimize-microf text.csv --learner svmperf --objective macro-f "
    "--holdout 0.3 --held-out new-text.csv",
    "auto-text": "auto text.csv",
    "auto-dense": "auto dense.csv",
    "auto-micro": f"auto mixed.csv {MIXED} --metric micro-f1",
    "auto-macro": "auto numbered.svm --metric macro-f1",
    "auto-support-off": "auto text.csv --support off",
    "text-support-off": f"train-br text.csv {FIXED} --support off --no-characters",
    "cbm-support-off": f"train dense.csv --model cbm {FIXED} --n-components 2 --n-iter 3 "
    "--blend 0 --no-scale-penalty --support off",
    "pcc-support-off": f"train dense.csv --model pcc {FIXED} --support off",
    "tree": "train text.csv --model tree --branching 2",
    "tree-macro": "train numbered.svm --model tree --metric macro-f1",
    "auto-taxonomy": "auto text.csv --taxonomy labels.csv",
    "tree-taxonomy": "train text.csv --model tree --taxonomy labels.csv",
    "auto-groups": "auto mixed.csv --text text --groups length --keep-words 6",
    "auto-partial": "auto text.csv --partial",
    "auto-trees": "auto many.svm",
    "auto-two-trees": "auto very-many.svm",
}
TAXONOMY = """label,name,description,parent,exclusive
food,,what one eats,,
bread,loaf,baked in an oven,food,
fish,fishing,caught on a hook,food,
rain,,,,sky
sun,sunshine,no cloud,,sky
"""


def estimators():
    fixed = {"strength": 0.01, "l1_ratio": 0.5}
    lists = {"strength": [0.1, 0.01], "l1_ratio": (0.0, 0.5), "cv": 2}
    return {
        "br": mlf.BinaryRelevance(**fixed),
        "br-frame": mlf.BinaryRelevance(**fixed),
        "br-lists": mlf.BinaryRelevance(**lists, random_state=None),
        "br-numpy": mlf.BinaryRelevance(
            strength=np.array([0.1, 0.01]), l1_ratio=np.float32(0.5), cv=np.int64(2), n_jobs=-1
        ),
        "pcc": mlf.ClassifierChain(**fixed, order="frequency", random_state=np.int32(3)),
        "crf": mlf.PairwiseCRF(**fixed, pairs=np.True_),
        "cbm": mlf.BernoulliMixture(**fixed, n_components=range(2, 4), n_iter=2, blend=0, cv=2),
        "lsf": mlf.LabelSquare(**fixed, form=np.array(["direct", "factored"]), cv=2),
        "auto": mlf.AutoClassifier(),
        "gfm-default": mlf.GFMClassifier(cv=2),
        "gfm-frame": mlf.GFMClassifier(mlf.PairwiseCRF(**lists), beta=np.float64(2)),
        "microf": mlf.MicroFClassifier(**lists, shrinkage=(0, np.inf), random_state=None),
        "microf-frame": mlf.MicroFClassifier(learner="svmperf", cost=np.array([1, 10]), cv=2),
    }


def write_data(prefix, n_rows, seed):
    """Write the same noisy rows in each format. Return them as numbers, with their labels."""
    rng = np.random.default_rng(seed)
    Y = (rng.random((n_rows, 3)) < 0.45).astype(int)
    words = np.array([*" ".join(TOPICS.values()).split(), "the", "fishing", "cloudy"])
    counts = rng.poisson(0.25 + np.hstack([np.repeat(Y, 3, axis=1), np.zeros((n_rows, 3))]))
    counts[:, -1] += 1
    X = (np.hstack([Y, Y[:, :1] - Y[:, 1:2]]) + rng.normal(1, 0.6, (n_rows, 4))).round(2)
    labels = ["|".join(np.array(list(TOPICS))[row == 1]) for row in Y]
    texts = [" ".join(rng.permutation(np.repeat(words, row))) for row in counts]
    tables = {
        "text": {"text": texts},
        "dense": dict(zip("abcd", (X * [1, 10, 1, 3]).round(2).T, strict=True)),
        "mixed": {
            "weight": X[:, 0],
            "colour": np.array(["red", "green", "blue"])[Y[:, 1] + rng.integers(2, size=n_rows)],
            "text": texts,
            "length": np.where(rng.random(n_rows) < 0.15, np.nan, X[:, 2]),
            "shop": rng.choice(["north", "south"], n_rows),
        },
    }
    for name, columns in tables.items():
        pd.DataFrame(columns | {"labels": labels}).to_csv(f"{prefix}{name}.csv", index=False)
    svm, arff = [], ["@relation 'notes: -C 3'"]
    arff += [f"@attribute {name} {{0,1}}" for name in TOPICS]
    arff += [*(f"@attribute {word} numeric" for word in words), "@data"]
    for y, x in zip(Y, counts, strict=True):
        pairs = " ".join(f"{3 * j + 1}:{x[j]}" for j in np.flatnonzero(x))
        svm.append(f"{','.join(map(str, np.flatnonzero(y)))} {pairs}")
        arff.append("{" + ",".join(f"{j} {v}" for j, v in enumerate([*y, *x]) if v) + "}")
    Path(f"{prefix}numbered.svm").write_text("\n".join(svm) + "\n")
    Path(f"{prefix}sparse.arff").write_text("\n".join(arff) + "\n")
    return X, Y


def write_many_labels(name, n_rows, seed, n_labels=260):
    """Write rows with one label each of so many that `auto` takes label trees for members."""
    rng = np.random.default_rng(seed)
    labels = rng.permutation(max(n_rows, n_labels))[:n_rows] % n_labels
    lines = (f"{label} {label + 1}:1 {n_labels + 1 + rng.integers(30)}:1\n" for label in labels)
    Path(name).write_text("".join(lines))


def predicted(model, data, *options):
    """Return the rows that `mlf predict` prints, or None if it refuses."""
    with contextlib.redirect_stdout(io.StringIO()) as out:
        status = main(["predict", model, data, "--scores", *options])
    return None if status else [json.loads(line) for line in out.getvalue().splitlines()]


def by_rule(model, data):
    rules = {rule: predicted(model, data, "--decode", rule) for rule in RULES}
    return {"data": data, "rules": {"default": predicted(model, data), **rules}}


def write(starts):
    Path("labels.csv").write_text(TAXONOMY)
    X, Y = write_data("", 48, seed=0)
    X_new, _ = write_data("new-", 6, seed=1)
    write_many_labels("many.svm", 780, seed=0)
    write_many_labels("new-many.svm", 2, seed=1)
    write_many_labels("very-many.svm", 3020, seed=0, n_labels=1510)
    write_many_labels("new-very-many.svm", 2, seed=1, n_labels=1510)
    pd.DataFrame(X_new, columns=list("abcd")).to_csv("new-matrix.csv", index=False)
    lines = ("0 " + " ".join(f"{j}:{v}" for j, v in enumerate(row, 1)) for row in X_new)
    Path("new-matrix.svm").write_text("\n".join(lines) + "\n")
    expected = {}
    for name, command in COMMANDS.items():
        if not name.startswith(starts):
            continue
        assert main([*command.split(), "-o", f"{name}.mlf", "--jobs", "1"]) == 0, name
        expected[name] = by_rule(f"{name}.mlf", "new-" + command.split()[1])
    for name, estimator in estimators().items():
        if not f"bare-{name}".startswith(starts):
            continue
        is_frame = name.endswith("frame")
        wrap = (lambda X: pd.DataFrame(X, columns=list("abcd"))) if is_frame else np.asarray
        mlf.save(estimator.fit(wrap(X), Y), f"bare-{name}.mlf")
        scores = getattr(estimator, "predict_proba", None) or estimator.decision_function
        data = "new-matrix.csv" if is_frame else "new-matrix.svm"
        expected[f"bare-{name}"] = by_rule(f"bare-{name}.mlf", data) | {
            "class": type(estimator).__name__,
            "frame": is_frame,
            "labels": estimator.predict(wrap(X_new)).tolist(),
            "scores": scores(wrap(X_new)).round(6).tolist(),
        }
    lines = (f"{json.dumps(name)}: {json.dumps(entry)}" for name, entry in expected.items())
    Path("expected.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    os.mkdir(sys.argv[1])  # never over a release's files
    os.chdir(sys.argv[1])
    write(tuple(sys.argv[2:]) or "")

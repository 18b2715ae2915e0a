"""Run the main job on a small synthetic corpus, and show what each step of the pipeline adds.

Usage: python scripts/demo.py FOLDER
"""

import argparse
import csv
import sys
from pathlib import Path

import numpy as np

from mlf.cli.main import main as mlf
from mlf.cli.output import print_table
from mlf.data.load import load_data, load_like
from mlf.features.featurizer import Featurizer
from mlf.measures.sets import instance_f
from mlf.models.br import BinaryRelevance
from mlf.models.gfm import GFMClassifier
from mlf.splits.examples import Examples

TOPICS = {
    "baking": "flour yeast oven dough crust",
    "coffee": "espresso roast grinder beans crema",
    "cycling": "saddle gears pedal helmet chain",
    "fishing": "bait reel trout hook lure",
    "gardening": "compost seedling pruning mulch trowel",
    "hiking": "trail summit boots compass ridge",
    "music": "chord melody rhythm guitar chorus",
    "painting": "canvas easel pigment brush varnish",
    "photography": "lens shutter aperture tripod exposure",
    "sailing": "mast keel rudder harbour anchor",
    "travel": "passport hostel luggage ferry visa",
    "weather": "forecast drizzle frost gale thunder",
}
# Each column's name, whether it uses L1, its decision rule, and its meaning.
COLUMNS = (
    ("Standard", False, "mode", "L2 penalty, each label on its own"),
    ("L", True, "mode", "elastic net"),
    ("LS", True, "support-mode", "elastic net, the likeliest label set seen in training"),
    ("LG", True, "gfm-samples", "elastic net, GFM on samples"),
    ("SG", False, "gfm-support", "L2 penalty, support inference, GFM"),
    ("LSG", True, "gfm-support", "elastic net, support inference, GFM"),
    ("LSCG", True, "gfm", "elastic net, support inference, calibration, GFM"),
)


def write_corpus(path: Path, n_rows: int, seed: int = 0) -> None:
    """Write texts whose tags come in recurring sets, and whose words are mostly noise."""
    rng = np.random.default_rng(seed)
    names = list(TOPICS)
    tag_sets = [sorted(rng.choice(names, rng.integers(1, 5), replace=False)) for _ in range(24)]
    syllables = [consonant + vowel for consonant in "bdklmnprtv" for vowel in "aiou"]
    noise = np.array(["".join(rng.choice(syllables, 3)) for _ in range(1500)])
    topical = " ".join(TOPICS.values()).split()
    popularity = 1 / np.arange(2, len(tag_sets) + 2)
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["id", "text", "labels"])
        for row in range(n_rows):
            tags = tag_sets[rng.choice(len(tag_sets), p=popularity / popularity.sum())]
            words = [*rng.choice(noise, 25), *rng.choice(topical, 2)]
            for tag in tags:
                words += list(rng.choice(TOPICS[tag].split(), rng.poisson(1.3)))
            writer.writerow([f"note-{row}", " ".join(rng.permutation(words)), "|".join(tags)])


def run(*arguments: object) -> None:
    """Show a command and run it."""
    print("\n$ mlf", *arguments, flush=True)
    if status := mlf([str(argument) for argument in arguments]):
        sys.exit(status)


def ablation(train_file: Path, test_file: Path) -> dict[str, float]:
    """Return each column's instance-F1 on the test rows, tuned on the training rows alone."""
    train = load_data(train_file)
    test = load_like(test_file, train)
    featurizer, X = Featurizer.fit(train)
    X_test = featurizer(test)
    scores = {}
    for sparse in (False, True):
        model = BinaryRelevance(l1_ratio=None if sparse else 0, n_jobs=-1)
        group = {n: GFMClassifier(model, decode=rule) for n, l1, rule, _ in COLUMNS if l1 == sparse}
        first, *others = group.values()
        first.fit_examples(Examples.of(X, train.Y), others)
        for name, fitted in group.items():
            scores[name] = instance_f(test.labels_as(train.label_names), fitted.predict(X_test) > 0)
    return scores


def main(folder: Path, n_rows: int = 1500) -> None:
    folder.mkdir(exist_ok=True)
    files = ("corpus.csv", "train.csv", "test.csv", "model.mlf", "pred.jsonl")
    corpus, train, test, model, predictions = (folder / name for name in files)
    write_corpus(corpus, n_rows)
    print(f"Generated {n_rows:,} synthetic tagged texts. Their scores say nothing of real data.")
    print("The first run also compiles the solvers, once.")
    run("split", corpus, "--train", train, "--test", test, "--test-size", 0.33)
    run("train-br", train, "-o", model)
    run("predict-gfm", model, test, "-o", predictions)
    run("evaluate", predictions, test)
    print("\nAblation of binary relevance on the synthetic corpus\n", flush=True)
    scores = ablation(train, test)
    rows = [[name, meaning, f"{100 * scores[name]:.1f}"] for name, _, _, meaning in COLUMNS]
    print_table([["", "", "instance-F1"], *rows], left=2)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=Path("demo"))
    main(parser.parse_args().folder)

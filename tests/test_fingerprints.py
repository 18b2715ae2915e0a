"""A method's results may change only together with its revision, or stored cells would go stale.

After raising a revision in mlf/config/registry.py, or adding a method, rewrite the fingerprints:

    python tests/test_fingerprints.py
"""

import json
import sys
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest

from mlf.config.registry import METHODS, all_options, revision
from mlf.config.training import TrainingConfig
from mlf.core.arrays import dense
from mlf.core.rules import RULES
from mlf.errors import InputError
from mlf.tagger.build import build_tagger

FILE = Path(__file__).with_name("fingerprints.json")
# Processors differ in the last digits, and a solver may then stop a step sooner or later.
SCORE_TOLERANCE, MOST_FLIPS = 0.01, 2
# A change of these defaults changes the cells' settings, and not a revision.
PINNED = {"support": "on", "stop_words": True, "characters": False}
QUICK = {"cv": 2, "n_components": [2, 3], "n_iter": [1, 2], "hidden": 16, "rounds": 2}
CASES = {name: {"model": name} for name in METHODS if name != "encoder"}  # it needs weights
CASES |= {f"br {rule}": {"model": "br", "decode": rule} for rule in RULES if rule != "gfm"}
CASES |= {f"{name} mode": {"model": name, "decode": "mode"} for name in ("pcc", "cbm")}
CASES |= {f"microf {n}": {"model": "microf", "learner": n} for n in ("svmperf", "expected-f")}


def corpus():
    """160 short texts whose words hint at their labels, of which each has at least one."""
    rng = np.random.RandomState(0)
    Y = rng.rand(160, 5) < [0.3, 0.25, 0.2, 0.15, 0.1]
    Y[:, 1] |= Y[:, 0] & (rng.rand(160) < 0.5)
    Y[~Y.any(axis=1), rng.randint(5, size=(~Y.any(axis=1)).sum())] = True
    counts = rng.poisson(0.3 + Y @ (rng.rand(5, 30) < 0.2) * 0.8)
    words = ["the", "not", *(f"word{number}" for number in range(28))]
    texts = [" ".join(rng.permutation(np.repeat(words, row))) for row in counts]
    return texts, [[f"label{label}" for label in np.flatnonzero(row)] for row in Y]


def fingerprint(case):
    """Return the revision, each test row's labels, and the scores of a few rows."""
    method = METHODS[case["model"]]
    method.load()
    others = {key for each in METHODS.values() for key in each.keys} - set(method.keys)
    given = {k: v for k, v in (PINNED | QUICK).items() if k in all_options().keys() - others}
    tagger, (texts, labels) = build_tagger(TrainingConfig(**given | case, jobs=1)), corpus()
    if case["model"] == "spen":
        limits = {"local": 300, "energy": 30, "joint": 30}
        with patch.multiple("mlf.baselines.spen", CHECK_BATCHES=30, MOST_BATCHES=limits):
            tagger.fit(texts[:100], labels[:100])
    else:
        tagger.fit(texts[:100], labels[:100])
    decided = tagger.decide(texts[100:], scores=True)
    return {
        "revision": revision(case),
        "labels": np.packbits(dense(decided.labels)).tobytes().hex(),
        "scores": dense(decided.scores)[:4].astype(float).round(4).ravel().tolist(),
    }


def same_results(ours, stored):
    flips = (int(ours["labels"], 16) ^ int(stored["labels"], 16)).bit_count()
    gap = np.abs(np.subtract(ours["scores"], stored["scores"])).max()
    return flips <= MOST_FLIPS and gap <= SCORE_TOLERANCE * np.abs(stored["scores"]).max()


@pytest.mark.parametrize("name", CASES)
def test_results_change_only_with_the_revision(name):
    if extra := METHODS[CASES[name]["model"]].extra:
        pytest.importorskip(extra[1])
    stored = json.loads(FILE.read_text()).get(name, {})
    assert stored.get("revision") == revision(CASES[name]), "run python tests/test_fingerprints.py"
    assert same_results(fingerprint(CASES[name]), stored), "raise the revision in the registry"


def rewrite(force):
    """Write the fingerprints that are new or whose revision is; with --all, every one."""
    stored = json.loads(FILE.read_text()) if FILE.exists() else {}
    for name, case in CASES.items():
        if force or stored.get(name, {}).get("revision") != revision(case):
            try:
                stored[name] = fingerprint(case)
                print("wrote", name)
            except InputError as error:
                print(f"left {name}: {error}")
    lines = (f"{json.dumps(name)}: {json.dumps(stored[name])}" for name in CASES if name in stored)
    FILE.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    rewrite("--all" in sys.argv)

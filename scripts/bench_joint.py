"""Time the joint models beside BR. Run it on an idle machine.

python scripts/bench_joint.py [fits] [chain] [files]
"""

import os
import tempfile

from bench_br import COSTS, problem, strength
from bench_common import geometric_mean, print_table, run_mlf, timed, words_given
from sklearn.linear_model import LogisticRegression
from sklearn.multioutput import ClassifierChain

import mlf

NAMES = ("bibtex", "ohsumed", "rcv1-1")
CBM = {"n_components": 20, "blend": 0.35}


def penalty(name, l1_ratio=0.5):
    cost = COSTS[name][l1_ratio == 0]
    return {"strength": strength(cost, l1_ratio, len(problem(name)[1])), "l1_ratio": l1_ratio}


def models(name):
    return (
        mlf.BinaryRelevance(**penalty(name)),
        mlf.ClassifierChain(**penalty(name)),
        mlf.PairwiseCRF(**penalty(name)),
        *(mlf.BernoulliMixture(**penalty(name), **CBM, n_iter=n_iter) for n_iter in (1, 4)),
    )


def fits():
    rows, ratios = [], []
    for name in NAMES:
        br, *others = (timed(model.fit, *problem(name), repeats=2)[0] for model in models(name))
        ratios.append([seconds / br for seconds in others])
        rows.append((name, f"{br:.2f}", *(f"{ratio:.1f}×" for ratio in ratios[-1])))
    means = (f"{geometric_mean(column):.1f}×" for column in zip(*ratios, strict=True))
    header = ("One fit", "BR (s)", "PCC", "CRF", "CBM, 1 iteration", "CBM, 4 iterations")
    print_table(header, [*rows, ("geometric mean", "", *means)])


def chain():
    rows = []
    for name in NAMES:
        peer = LogisticRegression(C=COSTS[name][0], l1_ratio=1, solver="liblinear")
        theirs = timed(ClassifierChain(peer).fit, *problem(name))[0]
        ours = timed(mlf.ClassifierChain(**penalty(name, 1)).fit, *problem(name), repeats=2)[0]
        rows.append((name, f"{ours:.2f}", f"{theirs:.1f}", f"{theirs / ours:.1f}×"))
    print_table(("Chain with L1", "mlf (s)", "scikit-learn (s)", "faster by"), rows)


def files():
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for name in NAMES:
            sizes, peaks = [], []
            for l1_ratio in (0.5, 0.9, 0):
                settings = {**penalty(name, l1_ratio), **CBM, "n_iter": 1, "calibration": "none"}
                flags = [f"--{key.replace('_', '-')}={value}" for key, value in settings.items()]
                command = ("train", f"{name}:train", "--model=cbm", "-o", f"{folder}/m.mlf")
                peaks.append(run_mlf(*command, *flags)[1])
                sizes.append(os.path.getsize(f"{folder}/m.mlf") / 1e6)
            shares = (f"{size / sizes[-1]:.1%}" for size in sizes[:-1])
            rows.append((name, f"{sizes[-1]:.1f}", *shares, f"{max(peaks):.0f}"))
    print_table(("CBM file", "L2 (MB)", "α = 0.5", "α = 0.9", "peak memory (MB)"), rows)


if __name__ == "__main__":
    words = words_given(__doc__)
    parts = {part.__name__: part for part in (fits, chain, files)}
    for model in models("bibtex"):
        model.fit(*problem("emotions"))  # compiles
    for part in words or parts:
        parts[part]()

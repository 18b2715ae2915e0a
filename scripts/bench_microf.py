"""Measure the speed and memory of SVM-perf's micro-F training on reuters, on one thread.

python scripts/bench_microf.py
"""

import tempfile
import time

import numpy as np
from bench_common import liblinear_fit, print_table, run_mlf, timed, training_arrays, words_given
from scipy import sparse

from mlf import MicroFClassifier
from mlf.microf.loop import climb
from mlf.microf.retraining import COSTS, RetrainingLearner
from mlf.solvers.svmperf_oracle import Loss, most_violated
from mlf.splits.examples import Examples
from mlf.splits.split import Split

HOLDOUT = 0.2


def peak_megabytes(*options):
    """Return the peak resident memory of the whole command, from reading texts to saving."""
    with tempfile.TemporaryDirectory() as folder:
        command = ["optimize-microf", "reuters:train", "-o", f"{folder}/m", "--learner", "svmperf"]
        return run_mlf(*command, "--jobs", "1", *options)[1]


def oracle_seconds(n_rows):
    """Return the mean time over different scores, so that no branch can be learned."""
    rng = np.random.default_rng(0)
    truth, flipped = rng.random(n_rows) < 0.2, np.empty(n_rows, dtype=bool)
    draws = rng.normal(size=(2_000_000 // n_rows, n_rows)) + truth - 0.5
    loss = Loss(False, 1.0, 0.8 * n_rows, 1.0 * n_rows)
    seconds, _ = timed(lambda: [most_violated(loss, s, truth, flipped) for s in draws], repeats=5)
    return seconds / len(draws)


def later_loops(fold, warm_start):
    """Return the seconds of the loops after the first pass, and their number."""
    X, Y = fold.X_train, fold.Y_train
    learner = RetrainingLearner("svmperf", X, Y, [fold], Loss(), COSTS, warm_start=warm_start)
    first, start = learner.first_pass(), time.perf_counter()
    _, trace = climb(learner, first, np.arange(Y.shape[1]))
    return time.perf_counter() - start, trace["loops"] - 1


def liblinear_seconds(X, Y):
    """Return the time of the hinge SVM (-s 3) at the C that matches each cost."""
    Y = Y[:, Y.any(axis=0)]
    return sum(liblinear_fit(X, Y, f"-s 3 -c {100 * cost / len(Y)}")[0] for cost in COSTS)


def main():
    # This also compiles the kernels.
    memory = [peak_megabytes("--holdout", str(HOLDOUT)), peak_megabytes()]
    rows = []
    for n_rows in (1_000, 10_000, 100_000):
        small, large = oracle_seconds(n_rows), oracle_seconds(10 * n_rows)
        times = f"{1e3 * large:.3g} ms against {1e3 * small:.3g} ms"
        name = f"Oracle, {10 * n_rows:,} rows against {n_rows:,}"
        rows.append([name, times, f"{large / small:.1f}×", "at most 15×"])

    X, Y = training_arrays("reuters")
    split = Split(sparse.csr_array(Y))
    fold = Examples(X, split).fold(split.holdout(HOLDOUT, 0)).dense()
    (cold, n_cold), (warm, n_warm) = (min(later_loops(fold, w) for _ in range(2)) for w in (0, 1))
    times = f"{cold:.2f} s ({n_cold} loops) against {warm:.2f} s ({n_warm} loops)"
    rows.append(["Later loops, cold against warm", times, f"{cold / warm:.1f}×", "at least 3×"])

    model = MicroFClassifier(learner="svmperf", cost=COSTS, holdout=HOLDOUT)
    ours, _ = timed(model.fit, X, Y, repeats=2)
    theirs = min(liblinear_seconds(fold.X_train, fold.Y_train) for _ in range(2))
    name = "Whole run on an 80/20 split, against LIBLINEAR's five values of C on the 80%"
    rows.append(
        [name, f"{ours:.2f} s against {theirs:.2f} s", f"{ours / theirs:.1f}×", "at most 5×"]
    )

    ours, _ = timed(model.set_params(holdout=None).fit, X, Y)
    theirs = liblinear_seconds(X, Y)
    name = "Whole run with five folds and a refit, against LIBLINEAR's five values, once each"
    rows.append([name, f"{ours:.2f} s against {theirs:.2f} s", f"{ours / theirs:.1f}×", ""])

    for name, peak in zip(("on an 80/20 split", "with five folds"), memory, strict=True):
        rows.append([f"Peak memory of the command, {name}", f"{peak:.0f} MB", "", "under 1 GB"])
    print_table(["Measure", "Reading", "Ratio", "Target"], rows)


if __name__ == "__main__":
    words_given(__doc__, 0)
    main()

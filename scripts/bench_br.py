"""Time BR beside LIBLINEAR and saga. Run it on an idle machine.

python scripts/bench_br.py [fit] [path] [saga] [threads] [commands] [rows]
"""

import tempfile
import tracemalloc
import warnings
from functools import cache

import numpy as np
from bench_common import (
    folds_of,
    geometric_mean,
    liblinear_fit,
    print_table,
    run_mlf,
    timed,
    training_arrays,
    words_given,
)
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from mlf import BinaryRelevance, GFMClassifier
from mlf.solvers.linear import Penalty

# LIBLINEAR's C for L1 and for L2, near the best for instance-F1 in cross-validation.
COSTS = {"bibtex": (0.5, 0.25), "ohsumed": (4, 16), "rcv1-1": (64, 64), "reuters": (16, 32)}
SOLVERS = {1: ("-s 6 -R",), 0: ("-s 0 -R", "-s 7")}  # the dual solver cannot spare the intercept
PATH = 2.0 ** np.arange(-6, 4)  # multiples of C
STRIDE = 8  # on paths, LIBLINEAR fits every eighth label by frequency


@cache
def problem(name):
    X, Y = training_arrays(name)
    return X, Y[:, Y.any(axis=0) & ~Y.all(axis=0)]


def sample(Y, stride):
    """Return labels spread evenly over the order of frequency."""
    n_labels = max(4, Y.shape[1] // stride)
    places = (np.arange(n_labels) + 0.5) * Y.shape[1] / n_labels
    return np.argsort(Y.sum(axis=0), kind="stable")[places.astype(int)]


def strength(cost, l1_ratio, n_rows):
    """Return the λ at which our penalty is 1/C times that of the peers."""
    return 1 / (cost * n_rows * (2 - l1_ratio))


def objective(X, Y, weights, intercepts, lam, l1_ratio):
    weights = weights.toarray() if sparse.issparse(weights) else weights
    z = X @ weights.T.astype(np.float64) + intercepts
    penalty = Penalty.elastic_net(lam, l1_ratio, len(Y)).of(weights)
    return np.logaddexp(0, np.where(Y, -z, z)).sum() + penalty


def our_path(X, Y, strengths, l1_ratio, n_jobs=1):
    path = [{"strength": lam, "l1_ratio": l1_ratio} for lam in strengths]
    return [model.linear for model in BinaryRelevance().walk(X, Y, path, n_jobs)]


def excess(X, Y, labels, linear, theirs, lam, l1_ratio):
    """Return by what share our objective on `labels` lies above the peer's."""
    ours = linear.coef[labels], linear.intercept[labels]
    values = [objective(X, Y[:, labels], *each, lam, l1_ratio) for each in (ours, theirs)]
    return values[0] / values[1] - 1


def report(title, rows):
    """Print rows of (name, our seconds, the peer's seconds, excess of our objective)."""
    cells = [
        (name, f"{ours:.2f}", f"{theirs:.2f}", f"{theirs / ours:.2f}×", f"{above:+.2%}")
        for name, ours, theirs, above in rows
    ]
    mean = geometric_mean([theirs / ours for _, ours, theirs, _ in rows])
    cells.append(("geometric mean", "", "", f"{mean:.2f}×", ""))
    print_table((title, "mlf (s)", "peer (s)", "faster by", "our objective"), cells)


def against_liblinear(title, multiples, stride):
    for kind, l1_ratio in enumerate((1, 0)):
        rows = []
        for name, costs in COSTS.items():
            X, Y = problem(name)
            labels = sample(Y, stride) if stride > 1 else np.arange(Y.shape[1])
            costs = costs[kind] * multiples
            strengths = strength(costs, l1_ratio, len(Y))
            ours, models = timed(our_path, X, Y, strengths, l1_ratio, repeats=2)
            theirs, above = 0.0, -np.inf
            for cost, lam, linear in zip(costs, strengths, models, strict=True):
                fits = [liblinear_fit(X, Y[:, labels], f"{s} -c {cost}") for s in SOLVERS[l1_ratio]]
                seconds, *fit = min(fits, key=lambda each: each[0])
                theirs += seconds * Y.shape[1] / len(labels)
                above = max(above, excess(X, Y, labels, linear, fit, lam, l1_ratio))
            rows.append((name, ours, theirs, above))
        report(f"{title}, L{kind + 1}", rows)


def fit():
    against_liblinear("One fit", np.ones(1), 1)


def path():
    against_liblinear("Path of 10", PATH, STRIDE)


def saga():
    """saga is stopped after 15 passes, short of convergence, so its time is a lower bound."""
    rows = []
    for name, (cost, _) in COSTS.items():
        X, Y = problem(name)
        labels, lam = sample(Y, 1000)[1:3], strength(cost, 0.5, len(Y))
        ours, (linear,) = timed(our_path, X, Y, [lam], 0.5, repeats=2)
        peer = LogisticRegression(C=cost, l1_ratio=1 / 3, solver="saga", max_iter=15)
        theirs, weights, intercepts = 0.0, [], []
        for label in labels:
            with warnings.catch_warnings(action="ignore"):
                theirs += timed(peer.fit, X, Y[:, label])[0] * Y.shape[1] / len(labels)
            weights.append(peer.coef_[0])
            intercepts.append(peer.intercept_[0])
        found = np.array(weights), np.array(intercepts)
        rows.append((name, ours, theirs, excess(X, Y, labels, linear, found, lam, 0.5)))
    report("Elastic net, saga", rows)


def threads():
    rows, ratios = [], []
    for name, (cost, _) in COSTS.items():
        X, Y = problem(name)
        model = BinaryRelevance(strength=strength(cost, 0.5, len(Y)), l1_ratio=0.5)
        one, two = (timed(model.set_params(n_jobs=n).fit, X, Y, repeats=3)[0] for n in (1, 2))
        rows.append((name, f"{one:.2f}", f"{two:.2f}", f"{one / two:.2f}×"))
        ratios.append(one / two)
    rows.append(("geometric mean", "", "", f"{geometric_mean(ratios):.2f}×"))
    print_table(("One fit", "1 thread (s)", "2 threads (s)", "faster by"), rows)


def commands():
    """LIBLINEAR's time is that of one fold and a sample of the labels, scaled up."""
    rows = []
    for name, (cost, _) in COSTS.items():
        with tempfile.TemporaryDirectory() as folder:
            model, predictions = f"{folder}/model.mlf", f"{folder}/predictions.jsonl"
            runs = [
                run_mlf("fetch", name),
                run_mlf("train-br", f"{name}:train", "-o", model, "--jobs", "1"),
                run_mlf("predict-gfm", model, f"{name}:test", "-o", predictions),
                run_mlf("evaluate", predictions, f"{name}:test"),
            ]
        folds = folds_of(*problem(name))
        X, Y = folds[0].X_train, folds[0].Y_train
        Y = Y[:, Y.any(axis=0)]
        labels = sample(Y, STRIDE)
        theirs = sum(liblinear_fit(X, Y[:, labels], f"-s 6 -R -c {c}")[0] for c in cost * PATH)
        theirs *= len(folds) * Y.shape[1] / len(labels)
        ours, memory = sum(run[0] for run in runs), max(run[1] for run in runs)
        rows.append((name, f"{ours:.0f}", f"{memory:.0f}", f"{theirs:.0f}"))
    print_table(("Four commands", "mlf (s)", "peak (MB)", "tuning LIBLINEAR (s)"), rows)


def rows():
    table = []
    for name, (cost, _) in COSTS.items():
        X, Y = problem(name)
        model = BinaryRelevance(strength=strength(cost, 0.5, len(Y)), l1_ratio=0.5)
        more = sparse.vstack([X] * 10, format="csr"), np.tile(Y, (10, 1))
        few, many = (timed(model.fit, *data, repeats=3)[0] for data in ((X, Y), more))
        decoder, working = GFMClassifier(model, calibration="none").fit(X, Y), []
        for n_rows in (len(Y) // 2, 5 * len(Y)):
            asked = more[0][:n_rows]
            tracemalloc.start()
            decisions = decoder.decide(asked)
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            working.append(peak - decisions.labels.nbytes - decisions.expected_f.nbytes)
        table.append((name, f"{many / few:.1f}×", *(f"{size / 1e6:.0f}" for size in working)))
    print_table(("Ten times the rows", "fit time", "predicting (MB)", "ten times (MB)"), table)


def main():
    words = words_given(__doc__)
    parts = {part.__name__: part for part in (fit, path, saga, threads, commands, rows)}
    GFMClassifier().fit(*problem("emotions")).predict(problem("emotions")[0])  # compiles
    for part in words or parts:
        parts[part]()


if __name__ == "__main__":
    main()

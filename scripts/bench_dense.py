"""Time BR on wide dense rows against scikit-learn's L-BFGS, in CPU seconds on one thread.

    python scripts/bench_dense.py [--rows N] [--columns N] [--labels N] [--sparse-path]

The rows imitate embeddings: unit length, a common mean and a falling spectrum. The labels are
noisy, and from common to rare. L-BFGS gets the loosest tolerance, among powers of ten, at which
its summed objective is within 0.01% of ours.
"""

import argparse
import time

import numpy as np
from bench_common import print_table
from scipy import sparse
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits

from mlf import BinaryRelevance
from mlf.solvers.linear import Penalty


def embeddings(n_rows, n_columns, n_labels):
    rng = np.random.default_rng(0)
    hidden = rng.standard_normal((n_rows, n_columns), np.float32)
    hidden *= np.arange(1, n_columns + 1, dtype=np.float32) ** -0.5
    turn = np.linalg.qr(rng.standard_normal((n_columns, n_columns)))[0].astype(np.float32)
    X = hidden @ turn + 0.05
    logits = hidden @ rng.standard_normal((n_columns, n_labels), np.float32)
    logits = 2 * logits / logits.std(axis=0) + np.linspace(-1.5, -8, n_labels)
    return X / np.linalg.norm(X, axis=1, keepdims=True), rng.random(logits.shape) < expit(logits)


def objective(X, Y, coef, intercept, penalty):
    logits = (X @ coef.T + intercept).astype(float)
    return (np.logaddexp(0, logits) - Y * logits).sum() + penalty.of(coef)


def ours(X, Y, strength, l1_ratio):
    model = BinaryRelevance(strength=strength, l1_ratio=l1_ratio).fit(X, Y)
    return model.coef_.toarray(), model.intercept_


def theirs(X, Y, cost, tol):
    fits = [LogisticRegression(C=cost, tol=tol, max_iter=2000).fit(X, y) for y in Y.T]
    return np.vstack([fit.coef_ for fit in fits]), np.hstack([fit.intercept_ for fit in fits])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=35_000)
    parser.add_argument("--columns", type=int, default=768)
    parser.add_argument("--labels", type=int, default=28)
    parser.add_argument("--cost", type=float, default=4.0, help="scikit-learn's C")
    parser.add_argument("--sparse-path", action="store_true", help="also time the rows as sparse")
    given = parser.parse_args()
    X, Y = embeddings(given.rows, given.columns, given.labels)
    strength, rows = 1 / (2 * given.cost * len(X)), []
    for kind in (np.asarray, sparse.csr_array):  # loads the compiled kernels
        ours(kind(X[: 2 * given.columns]), Y[: 2 * given.columns, :2], 1e-3, 0.5)

    def measure(name, l1_ratio, fit, *arguments):
        started = time.process_time()
        fitted = fit(*arguments)
        seconds = time.process_time() - started
        value = objective(X, Y, *fitted, Penalty.elastic_net(strength, l1_ratio, len(X)))
        rows.append([name, l1_ratio, f"{seconds:.2f}", f"{value:.1f}"])
        return value

    for l1_ratio in (0.5, 0.0):
        reached = measure("mlf", l1_ratio, ours, X, Y, strength, l1_ratio)
        if given.sparse_path:
            measure("mlf, as sparse", l1_ratio, ours, sparse.csr_array(X), Y, strength, l1_ratio)
    for tol in (1e-4, 1e-5, 1e-6, 1e-7):
        if measure(f"L-BFGS, tol {tol:g}", 0.0, theirs, X, Y, given.cost, tol) < reached * 1.0001:
            break
    print_table(["solver", "L1 ratio", "CPU seconds", "objective"], rows)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()

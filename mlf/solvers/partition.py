"""The loss and the expectations of a log-linear model over a table of label sets."""

import numpy as np

from mlf.arrays import Floats, Ints
from mlf.parallel import thread_map
from mlf.solvers.lanes import LANES, at, exp_negative, kernel, larger, load, spread, store

_ROWS_PER_TASK = 1024  # fixed, so that sums round alike with any number of threads


def partition(
    z: Floats,
    targets: Floats,
    indptr: Ints,
    indices: Ints,
    bonus: Floats,
    derive: bool,
    n_jobs: int | None,
) -> tuple[float, Floats, Floats]:
    """Return the sum over rows of log Z - targets.z, and if `derive` the expectations.

    Parameters
    ----------
    z, targets : (n_blocks, n_rows, LANES)
        Label l is lane l % LANES of block l // LANES.
    indptr, indices, bonus
        The sets, and what each adds to its score.

    Returns
    -------
    means : like `z`
        The probability of each label.
    by_set : (2, n_sets)
        The sums over rows of each set's probability p, and of p (1 - p).
    """
    means = np.zeros_like(z)
    # Sets of one size in a run make the ends of the inner loops predictable.
    order = np.argsort(np.diff(indptr), kind="stable")

    def task(first: int) -> tuple[float, Floats]:
        last = min(first + _ROWS_PER_TASK, z.shape[1])
        return _rows(z, targets, first, last, indptr, indices, order, bonus, derive, means)

    parts = thread_map(task, range(0, z.shape[1], _ROWS_PER_TASK), n_jobs)
    by_set = np.sum([sums for _, sums in parts], axis=0).sum(axis=2, dtype=np.float64)
    return sum(loss for loss, _ in parts), means, by_set


@kernel
def _rows(
    z: Floats,
    targets: Floats,
    first: int,
    last: int,
    indptr: Ints,
    indices: Ints,
    order: Ints,
    bonus: Floats,
    derive: bool,
    means: Floats,
) -> tuple[float, Floats]:
    """Here the lanes are rows, not labels."""
    n_labels, n_sets = len(z) * LANES, len(bonus)
    logits = np.zeros((n_labels, LANES), np.float32)
    expected = np.empty((n_labels, LANES), np.float32)
    scores = np.empty((n_sets, LANES), np.float32)
    by_set = np.zeros((2, n_sets, LANES), np.float32)
    by_row = np.empty((3, LANES), np.float32)
    top, total, scale = by_row[0], by_row[1], by_row[2]
    loss = 0.0
    for row in range(first, last, LANES):
        n_rows = min(LANES, last - row)
        for block in range(len(z)):
            for i in range(n_rows):
                for lane in range(LANES):
                    logits[block * LANES + lane, i] = z[block, row + i, lane]
                    loss -= np.float64(targets[block, row + i, lane]) * z[block, row + i, lane]
        highest = spread(-np.inf)
        for s in order:
            score = spread(at(bonus, s))
            for k in range(at(indptr, s), at(indptr, s + 1)):
                score += load(logits, at(indices, k))
            store(scores, s, score)
            highest = larger(highest, score)
        mass = spread(0.0)
        for s in range(n_sets):
            store(scores, s, exp_negative(load(scores, s) - highest))
            mass += load(scores, s)
        store(top, 0, highest)
        store(total, 0, mass)
        for i in range(LANES):
            scale[i] = 1 / total[i] if i < n_rows else 0
            loss += top[i] + np.log(np.float64(total[i])) if i < n_rows else 0
        if not derive:
            continue
        expected[:] = 0
        for s in order:
            p = load(scores, s) * load(scale, 0)
            store(by_set, s, load(by_set, s) + p)
            store(by_set, n_sets + s, load(by_set, n_sets + s) + p * (1 - p))
            for k in range(at(indptr, s), at(indptr, s + 1)):
                store(expected, at(indices, k), load(expected, at(indices, k)) + p)
        for block in range(len(z)):
            for i in range(n_rows):
                for lane in range(LANES):
                    means[block, row + i, lane] = expected[block * LANES + lane, i]
    return loss, by_set

"""The loss and the expectations of a log-linear model over a table of label sets."""

import numpy as np

from mlf.core.arrays import Floats, Ints
from mlf.solvers.allocation import filled, unfilled
from mlf.solvers.lanes import (
    LANES,
    Lanes,
    at,
    exp_negative,
    inline,
    kernel,
    larger,
    load,
    spread,
    store,
)
from mlf.system.parallel import thread_map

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
        The probability of each label. Without `derive` it is not filled.
    by_set : (2, n_sets)
        The sums over rows of each set's probability p, and of p (1 - p).
    """
    means = np.empty_like(z)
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
    """Here the lanes are rows, not labels. Two vectors at once share the walk over each set."""
    n_labels, n_sets, width = len(z) * LANES, len(bonus), 2 * LANES
    logits = filled((n_labels, width), 0, np.float32)
    expected = unfilled((n_labels, width), np.float32)
    scores = unfilled((n_sets, width), np.float32)
    by_set = filled((2, n_sets, LANES), 0, np.float32)
    top, total = unfilled(width, np.float32), unfilled(width, np.float32)
    scale = unfilled(width, np.float32)
    loss = 0.0
    for row in range(first, last, width):
        n_rows = min(width, last - row)
        for block in range(len(z)):
            for i in range(n_rows):
                own = 0.0
                for lane in range(LANES):
                    logits[block * LANES + lane, i] = z[block, row + i, lane]
                    own += np.float64(targets[block, row + i, lane]) * z[block, row + i, lane]
                loss -= own
        top_a = top_b = spread(-np.inf)
        for s in order:
            a = b = spread(at(bonus, s))
            for k in range(at(indptr, s), at(indptr, s + 1)):
                a += load(logits, 2 * at(indices, k))
                b += load(logits, 2 * at(indices, k) + 1)
            _store_both(scores, s, a, b)
            top_a, top_b = larger(top_a, a), larger(top_b, b)
        mass_a = mass_b = spread(0.0)
        for s in range(n_sets):
            a = exp_negative(load(scores, 2 * s) - top_a)
            b = exp_negative(load(scores, 2 * s + 1) - top_b)
            _store_both(scores, s, a, b)
            mass_a, mass_b = mass_a + a, mass_b + b
        store(top, 0, top_a)
        store(top, 1, top_b)
        store(total, 0, mass_a)
        store(total, 1, mass_b)
        for i in range(width):
            scale[i] = 1 / total[i] if i < n_rows else 0
            loss += top[i] + np.log(np.float64(total[i])) if i < n_rows else 0
        if not derive:
            continue
        expected[:] = 0
        scale_a, scale_b = load(scale, 0), load(scale, 1)
        for s in order:
            a, b = load(scores, 2 * s) * scale_a, load(scores, 2 * s + 1) * scale_b
            store(by_set, s, load(by_set, s) + a + b)
            store(by_set, n_sets + s, load(by_set, n_sets + s) + a * (1 - a) + b * (1 - b))
            for k in range(at(indptr, s), at(indptr, s + 1)):
                j = at(indices, k)
                _store_both(expected, j, load(expected, 2 * j) + a, load(expected, 2 * j + 1) + b)
        for block in range(len(z)):
            for i in range(n_rows):
                for lane in range(LANES):
                    means[block, row + i, lane] = expected[block * LANES + lane, i]
    return loss, by_set


@inline
def _store_both(array: Floats, row: int, a: Lanes, b: Lanes) -> None:
    store(array, 2 * row, a)
    store(array, 2 * row + 1, b)

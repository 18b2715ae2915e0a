"""Drawing label sets, and the marginals of what was drawn."""

import numpy as np
from scipy import sparse

from mlf.core.arrays import Floats, Ints, Matrix
from mlf.decode.marginals import Marginals, pairs_of
from mlf.solvers.allocation import filled, unfilled
from mlf.solvers.lanes import LANES, any_less, kernel, load

N_SAMPLES = 500  # for each row, where marginals have no closed form


def choose(proba: Floats, n_samples: int, rng: np.random.Generator) -> Ints:
    """Return `n_samples` column numbers for each row, drawn by its probabilities."""
    draws = np.sort(rng.random(n_samples))
    totals = np.cumsum(proba, axis=1, dtype=np.float64)
    return np.stack([np.searchsorted(row / row[-1], draws, side="right") for row in totals])


def sample_labels(
    logits: Floats, components: Ints, rng: np.random.Generator, chain: Floats | None = None
) -> Matrix:
    """Draw the labels one by one.

    Parameters
    ----------
    logits : (n_rows, n_components, n_labels)
    components : (n_rows, n_samples)
        The component of each sample.
    chain : (n_labels, n_labels)
        What label m, when on, adds to the logit of each later label.
    """
    n_labels = logits.shape[2]
    # A label is on when its logit exceeds a logistic variate. The padding is never exceeded.
    noise = np.full((components.shape[1], -(-n_labels // LANES) * LANES), np.inf, np.float32)
    noise[:, :n_labels] = rng.logistic(size=(components.shape[1], n_labels))
    links = np.zeros((0, 0), np.float32) if chain is None else np.ascontiguousarray(chain, "f")
    indices, indptr = _draw(np.ascontiguousarray(logits, np.float32), components, noise, links)
    data = np.ones(len(indices), np.float32)
    return sparse.csr_array((data, indices, indptr), shape=(components.size, n_labels))


def sample_marginals(samples: Matrix, n_samples: int) -> Marginals:
    """Return the frequencies of (label, size) pairs in each row's `n_samples` sets."""
    set_sizes = np.diff(samples.indptr)
    labels, sizes, pair = pairs_of(samples.indices, np.repeat(set_sizes, set_sizes))
    n_rows = len(set_sizes) // n_samples
    rows = np.repeat(np.arange(n_rows), np.diff(samples.indptr[::n_samples]))
    counts = np.bincount(rows * len(labels) + pair, minlength=n_rows * len(labels))
    values = (counts.reshape(n_rows, len(labels)) / n_samples).astype(np.float32)
    empty = (set_sizes == 0).reshape(n_rows, n_samples).mean(axis=1, dtype=np.float32)
    return Marginals(values, labels, sizes, empty, samples.shape[1])


@kernel
def _draw(logits: Floats, components: Ints, noise: Floats, chain: Floats) -> tuple[Ints, Ints]:
    (n_rows, n_samples), n_labels = components.shape, logits.shape[2]
    indptr = filled(n_rows * n_samples + 1, 0, np.int32)
    indices = unfilled(n_rows * n_samples * n_labels, np.int32)  # pages never written cost nothing
    z = filled(noise.shape[1], 0, np.float32)
    n_blocks = len(z) // LANES
    count = 0
    for i in range(n_rows):
        for sample in range(n_samples):
            component = components[i, sample]
            for label in range(n_labels):
                z[label] = logits[i, component, label]
            for block in range(n_blocks):
                if not any_less(load(noise, sample * n_blocks + block), load(z, block)):
                    continue
                for label in range(block * LANES, (block + 1) * LANES):
                    if noise[sample, label] < z[label]:
                        indices[count] = label
                        count += 1
                        for other in range(len(chain)):
                            z[other] += chain[label, other]
            indptr[i * n_samples + sample + 1] = count
    return indices[:count].copy(), indptr

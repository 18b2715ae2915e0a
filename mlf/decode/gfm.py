"""The general F-measure maximiser (GFM) of Dembczyński et al."""

import numpy as np

from mlf.core.arrays import Floats, Ints, Labels
from mlf.decode.marginals import Marginals
from mlf.solvers.allocation import filled, unfilled
from mlf.solvers.lanes import at, inline, kernel
from mlf.system.kernels import takes


def gfm(marginals: Marginals, beta: float = 1.0) -> tuple[Labels, Floats]:
    """Return each row's label set of highest expected F_beta, and that expectation."""
    sizes, size_numbers = np.unique(marginals.sizes, return_inverse=True)
    labels, expected = _maximise(
        np.ascontiguousarray(marginals.values, np.float32),
        size_numbers * marginals.n_labels + marginals.labels,
        sizes.astype(np.float64),
        np.ascontiguousarray(marginals.empty, np.float64),
        marginals.n_labels,
        float(beta) ** 2,
    )
    # Calibrated marginals need not be those of any one distribution, and can promise over 1.
    return labels, np.minimum(expected, 1.0)


@takes("f4[][] i8[] f8[] f8[] i8 f8")
@kernel
def _maximise(
    values: Floats, cells: Ints, sizes: Floats, empty: Floats, n_labels: int, beta2: float
) -> tuple[Labels, Floats]:
    predicted = filled((len(values), n_labels), 0, np.bool_)
    expected = unfilled(len(values), np.float64)
    flat = filled(len(sizes) * n_labels, 0, np.float32)
    gains = unfilled(n_labels, np.float32)
    order = filled(n_labels, 0, np.int64)
    for i in range(len(values)):
        expected[i] = empty[i]
        for j in range(len(cells)):
            flat[cells[j]] = values[i, j]
        for k in range(1, n_labels + 1):
            # With the predicted size k fixed, F's denominator depends only on the true size, so
            # expected F splits by label: the best set takes the k labels that gain most.
            gains[:] = 0
            for s in range(len(sizes)):
                weight = np.float32((1 + beta2) / (beta2 * sizes[s] + k))
                for label in range(n_labels):
                    gains[label] += weight * at(flat, s * n_labels + label)
            total = _top(gains, order, k)
            if total > expected[i]:
                expected[i] = total
                predicted[i] = False
                for place in range(k):
                    predicted[i, order[place]] = True
            # A set of m > k labels gains at most (total + (m - k) * least) * (c + k) / (c + m),
            # where c is beta2 times the largest size. That lies between `total` and the bound
            # below.
            if len(sizes) == 0 or gains[order[k - 1]] * (beta2 * sizes[-1] + k) <= expected[i]:
                break
    return predicted, expected


@inline
def _top(gains: Floats, order: Ints, k: int) -> float:
    """Put the k labels that gain most at the start of `order`; return their total gain."""
    least = np.float32(-1)
    for label in range(len(gains)):
        if gains[label] > least:
            place = min(label, k - 1)
            while place and gains[order[place - 1]] < gains[label]:
                order[place] = order[place - 1]
                place -= 1
            order[place] = label
            if label >= k - 1:
                least = gains[order[k - 1]]
    total = 0.0
    for place in range(k):
        total += gains[order[place]]
    return total

"""The expected F of given label sets, from the labels' probabilities alone."""

import numpy as np
from scipy import sparse

from mlf.core.arrays import Floats, Ints, LabelSets, Matrix
from mlf.solvers.allocation import filled, unfilled
from mlf.solvers.columns import csr_parts
from mlf.solvers.lanes import inline, kernel
from mlf.system.kernels import takes

NEGLIGIBLE = 1e-12


def expected_f(labels: LabelSets, proba: Matrix, beta: float, allows_empty: bool = True) -> Floats:
    """Return each row's expected F_beta under a distribution that has just these probabilities.

    The labels are independent. Unless it `allows_empty`, they are so but for being conditioned on
    a set that is not empty, as far as their probabilities sum to 1.
    """
    proba = sparse.csr_array(proba, dtype=np.float32)
    given = sparse.csr_array(proba.multiply(labels))
    others = proba - given
    sizes = np.diff(labels.indptr).astype(np.int64)
    of_given, of_others = csr_parts(given), csr_parts(others)
    parts = of_given[0], of_given[2], of_others[0], of_others[2]
    return _expect(*parts, sizes, float(beta) ** 2, allows_empty)


@takes("i8[] f4[] i8[] f4[] i8[] f8 b1")
@kernel
def _expect(
    given_starts: Ints,
    given: Floats,
    other_starts: Ints,
    others: Floats,
    sizes: Ints,
    beta2: float,
    allows_empty: bool,
) -> Floats:
    expected = filled(len(sizes), 0, np.float64)
    for i in range(len(sizes)):
        own = given[given_starts[i] : given_starts[i + 1]]
        rest = others[other_starts[i] : other_starts[i + 1]]
        scale = 1.0 if allows_empty else _scale(own, rest)
        hits = unfilled(len(own) + 1, np.float64)
        misses = unfilled(len(rest) + 1, np.float64)
        most_hits = _count_distribution(own, scale, hits)
        most_misses = _count_distribution(rest, scale, misses)
        if sizes[i] == 0:
            expected[i] = max(0.0, 1 - (1 - misses[0]) / scale)
            continue
        for n_hits in range(1, most_hits + 1):
            for n_misses in range(most_misses + 1):
                f = (1 + beta2) * n_hits / (beta2 * (n_hits + n_misses) + sizes[i])
                expected[i] += hits[n_hits] * misses[n_misses] * f / scale
        expected[i] = min(expected[i], 1.0)
    return expected


@inline
def _scale(own: Floats, rest: Floats) -> float:
    """Return the c for which independent labels of probability c p are not empty with chance c.

    Given that they are not empty, each then has the probability p.
    """
    low, high = 1e-6, 1.0
    for _ in range(20):
        middle, empty = (low + high) / 2, 1.0
        for p in own:
            empty *= 1 - middle * p
        for p in rest:
            empty *= 1 - middle * p
        if 1 - empty >= middle:
            low = middle
        else:
            high = middle
    return high


@inline
def _count_distribution(proba: Floats, scale: float, counts: Floats) -> int:
    """Fill `counts` with the chance of each number of true labels. Return the highest number."""
    counts[0], top = 1.0, 0
    for each in proba:
        p = scale * each
        counts[top + 1] = 0.0
        for n in range(top + 1, 0, -1):
            counts[n] += p * (counts[n - 1] - counts[n])
        counts[0] *= 1 - p
        if counts[top + 1] > NEGLIGIBLE:
            top += 1
    return top

"""Growing gradient-boosted trees for the logistic loss, on features that are cut into bins.

Each tree takes a Newton step. It grows best leaf first, from histograms of the gradient, the
curvature and the count of cases; those of a larger child are its parent's less its sibling's.
"""

import numpy as np

from mlf.core.arrays import Floats, Ints, Labels
from mlf.solvers.lanes import LANES, at, inline, kernel, load, spread, store
from mlf.system.kernels import takes

N_BINS = 64
N_TREES, N_LEAVES, RATE = 80, 15, 0.1
LEAST_CASES, RIDGE = 40, 20.0  # of a leaf: its fewest cases, and the penalty on its value
FEATURE_SHARE = 0.5  # that one tree may split on, beside the last feature
N_NODES = 2 * N_LEAVES - 1


def grow_trees(
    bins: Ints, happened: Labels, weights: Floats, start: float, seed: int
) -> tuple[Ints, Ints, Ints, Ints, Ints, Floats]:
    """Return the trees' roots and depths, and each node's children, feature, bin and value.

    A case goes to the first child if its bin is at most the node's. A leaf is its own child.
    """
    (n_cases, n_features), rng = bins.shape, np.random.default_rng(seed)
    n_drawn = int(np.ceil(FEATURE_SHARE * (n_features - 1)))
    nodes, values = np.zeros((N_TREES, 5, N_NODES), np.int32), np.zeros((N_TREES, N_NODES), "f")
    logits, cases = np.full(n_cases, start, np.float32), np.zeros((n_cases, LANES), np.float32)
    histograms = np.empty((N_NODES * (n_drawn + 1) * N_BINS, LANES), np.float32)
    order, spans = np.empty((2, n_cases), np.int32), np.zeros((N_NODES, 2), np.int64)
    best, sizes = np.zeros((N_NODES, 4)), np.zeros(N_TREES, np.intp)
    cases[:, 2], weights = 1, weights.astype(np.float32)
    for tree in range(N_TREES):
        proba = 1 / (1 + np.exp(-logits))
        cases[:, 0], cases[:, 1] = weights * (proba - happened), weights * proba * (1 - proba)
        drawn = np.r_[np.sort(rng.permutation(n_features - 1)[:n_drawn]), n_features - 1]
        space = histograms, order, spans, best
        sizes[tree] = _grow(bins, drawn, cases, *space, nodes[tree], values[tree], logits)
    roots, used = np.cumsum(sizes) - sizes, np.arange(N_NODES) < sizes[:, None]
    left, right, features, last_bins, depths = np.moveaxis(nodes, 1, 0)
    children = np.stack([left, right], axis=2) + roots[:, None, None].astype(np.int32)
    return roots, depths.max(axis=1), children[used], features[used], last_bins[used], values[used]


@inline
def _count(
    bins: Ints, drawn: Ints, cases: Floats, order: Ints, span: Ints, histograms: Floats, first: int
) -> None:
    for cell in range(first, first + len(drawn) * N_BINS):
        store(histograms, cell, spread(0.0))
    for k in range(span[0], span[1]):
        case = at(order, k)
        terms, row = load(cases, case), case * bins.shape[1]
        for j in range(len(drawn)):
            cell = first + j * N_BINS + at(bins, row + at(drawn, j))
            store(histograms, cell, load(histograms, cell) + terms)


@inline
def _find_split(histograms: Floats, first: int, n_drawn: int, best: Floats) -> None:
    """Leave in `best` a split's gain, feature's place and bin, and the node's value."""
    slope = curvature = count = 0.0
    for cell in range(first, first + N_BINS):
        slope += histograms[cell, 0]
        curvature += histograms[cell, 1]
        count += histograms[cell, 2]
    best[0], best[3] = 0, -RATE * slope / (curvature + RIDGE)
    whole = slope**2 / (curvature + RIDGE)
    for j in range(n_drawn):
        g = h = n = 0.0
        for last in range(N_BINS - 1):
            cell = first + j * N_BINS + last
            g, h, n = g + histograms[cell, 0], h + histograms[cell, 1], n + histograms[cell, 2]
            if LEAST_CASES <= n <= count - LEAST_CASES:
                gain = g**2 / (h + RIDGE) + (slope - g) ** 2 / (curvature - h + RIDGE) - whole
                if gain > best[0]:
                    best[0], best[1], best[2] = gain, j, last


@takes("u1[][] i8[] f4[][] f4[][] i4[][] i8[][] f8[][] i4[][] f4[] f4[]")
@kernel
def _grow(
    bins: Ints,
    drawn: Ints,
    cases: Floats,
    histograms: Floats,
    order: Ints,
    spans: Ints,
    best: Floats,
    nodes: Ints,
    values: Floats,
    logits: Floats,
) -> int:
    """Grow one tree, add it to the `logits`, and return its number of nodes.

    A node's cases are its span of the first row of `order`; the second row is working space.
    """
    size, n_nodes = len(drawn) * N_BINS, 1
    root = np.int64(0)  # for a constant, numba would compile the steps below once more
    for case in range(len(logits)):
        order[0, case] = case
    spans[0, 0], spans[0, 1] = 0, len(logits)
    _count(bins, drawn, cases, order, spans[0], histograms, root)
    _find_split(histograms, root, len(drawn), best[0])
    while n_nodes < N_NODES:
        parent = 0
        for node in range(n_nodes):
            parent = node if best[node, 0] > best[parent, 0] else parent
        if best[parent, 0] <= 0:
            break
        feature, last, best[parent, 0] = drawn[int(best[parent, 1])], int(best[parent, 2]), 0
        middle, n_above = spans[parent, 0], 0
        for k in range(spans[parent, 0], spans[parent, 1]):
            case = order[0, k]
            is_above = at(bins, case * bins.shape[1] + feature) > last
            order[0, middle], order[1, n_above] = case, case
            middle, n_above = middle + 1 - is_above, n_above + is_above
        for k in range(n_above):
            order[0, middle + k] = order[1, k]
        left, right, n_nodes = n_nodes, n_nodes + 1, n_nodes + 2
        spans[left, 0], spans[left, 1] = spans[parent, 0], middle
        spans[right, 0], spans[right, 1] = middle, spans[parent, 1]
        nodes[0, parent], nodes[1, parent] = left, right
        nodes[2, parent], nodes[3, parent] = feature, last
        small, large = (left, right) if middle - spans[left, 0] < n_above else (right, left)
        _count(bins, drawn, cases, order, spans[small], histograms, small * size)
        for cell in range(size):
            rest = load(histograms, parent * size + cell) - load(histograms, small * size + cell)
            store(histograms, large * size + cell, rest)
        for child in range(left, right + 1):
            nodes[4, child] = nodes[4, parent] + 1
            _find_split(histograms, child * size, len(drawn), best[child])
    for node in range(n_nodes):
        if nodes[0, node] == 0:
            nodes[0, node], nodes[1, node], values[node] = node, node, best[node, 3]
            for k in range(spans[node, 0], spans[node, 1]):
                logits[order[0, k]] += values[node]
    return n_nodes

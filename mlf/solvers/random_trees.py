"""Growing extremely randomised trees (Geurts, Ernst and Wehenkel, 2006) for several labels."""

import numpy as np

from mlf.core.arrays import Floats, Ints
from mlf.solvers.allocation import filled, unfilled
from mlf.solvers.lanes import kernel

SEVERAL = -2


@kernel
def grow_random_tree(
    columns: Floats,
    starts: Ints,
    labels: Ints,
    weights: Floats,
    sources: Ints,
    least: int,
    draws: Floats,
) -> tuple[Ints, Floats, Ints]:
    """Return each node's children and feature, its threshold, and each row's leaf.

    A node tries the root of the number of features, each cut at a random value, and takes the cut
    that most lowers the labels' variance. A leaf is its own child. It holds at least `least`
    rows, and rows of two `sources` at least, so that it never describes one row.

    Parameters
    ----------
    columns : (n_features, n_rows)
    starts, labels
        Row i has the labels `labels[starts[i] : starts[i + 1]]`.
    draws
        Random numbers from 0 to 1, which are used in a circle.
    """
    (n_features, n_rows), n_labels = columns.shape, 1
    for label in labels:
        n_labels = max(n_labels, label + 1)
    nodes, thresholds = filled((2 * n_rows, 5), 0, np.int32), filled(2 * n_rows, 0, np.float32)
    order, leaves = unfilled(n_rows, np.int32), unfilled(n_rows, np.int32)
    features, sums = unfilled(n_features, np.int32), filled((2, n_labels), 0, np.float64)
    met = unfilled(2, np.int32)  # on each side of a cut: no source yet (-1), its one, or several
    for i in range(n_rows):
        order[i] = i
    for j in range(n_features):
        features[j] = j
    node, n_nodes, n_draws, nodes[0, 4] = 0, 1, 0, n_rows  # a node's last two are its span
    while node < n_nodes:
        first, end, n_tried, best = nodes[node, 3], nodes[node, 4], 0, 1e-9
        for place in range(n_features if end - first >= 2 * max(least, 2) else 0):
            other = place + int(draws[n_draws % len(draws)] * (n_features - place))
            features[place], features[other] = features[other], features[place]
            values, n_draws = columns[features[place]], n_draws + 2
            low = high = values[order[first]]
            for k in range(first, end):
                low, high = min(low, values[order[k]]), max(high, values[order[k]])
            cut = np.float32(low + draws[(n_draws - 1) % len(draws)] * (high - low))
            if not cut < high:
                continue
            n_above, above, total = 0, 0.0, 0.0
            met[0] = met[1] = -1
            for k in range(first, end):
                i = order[k]
                side = int(values[i] > cut)
                is_new = met[side] != -1 and met[side] != sources[i]
                met[side] = SEVERAL if is_new else sources[i]
                n_above, above, total = (
                    n_above + side,
                    above + side * weights[i],
                    total + weights[i],
                )
                for entry in range(starts[i], starts[i + 1]):
                    sums[side, labels[entry]] += weights[i]
            gain, below = 0.0, total - above
            for label in range(n_labels):
                gain += (
                    (sums[0, label] / below - sums[1, label] / above) ** 2 * below * above / total
                )
                sums[0, label] = sums[1, label] = 0
            is_mixed = met[0] == SEVERAL and met[1] == SEVERAL
            if gain > best and is_mixed and least <= n_above <= end - first - least:
                best, nodes[node, 2], thresholds[node] = gain, features[place], cut
            n_tried += 1
            if (n_tried + 1) ** 2 > n_features:
                break
        middle = first
        for k in range(first, end):
            leaves[order[k]] = node
            if columns[nodes[node, 2], order[k]] <= thresholds[node]:
                order[middle], order[k], middle = order[k], order[middle], middle + 1
        nodes[node, 0] = nodes[node, 1] = node
        if best > 1e-9:
            nodes[node, 0], nodes[node, 1] = n_nodes, n_nodes + 1
            nodes[n_nodes, 3], nodes[n_nodes, 4] = first, middle
            nodes[n_nodes + 1, 3], nodes[n_nodes + 1, 4] = middle, end
            n_nodes += 2
        node += 1
    return nodes[:n_nodes], thresholds[:n_nodes], leaves


@kernel
def find_leaves(X: Floats, roots: Ints, children: Ints, features: Ints, thresholds: Floats) -> Ints:
    """Return rows by trees. Children come after their parent, so a walk always ends."""
    leaves = unfilled((len(X), len(roots)), np.int32)
    for tree in range(len(roots)):
        for i in range(len(X)):
            node, child = -1, roots[tree]
            while child > node:
                node = child
                child = children[node, int(X[i, features[node]] > thresholds[node])]
            leaves[i, tree] = child
    return leaves

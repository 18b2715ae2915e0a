"""GFM among the label sets that keep a taxonomy's rules.

With the predicted size fixed, expected F is a sum of gains by label, so the best set that holds its
parents and no two rivals is a knapsack over the forest of the labels. That is exact where each
label has one parent at most and rivals are siblings. Otherwise its set is mended.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from mlf.core.arrays import Floats, Ints, LabelSets
from mlf.core.label_rules import LabelRules, label_sets
from mlf.decode.gfm import gfm
from mlf.decode.marginals import Marginals
from mlf.solvers.knapsack import tree_knapsack


def constrained_gfm(
    marginals: Marginals, beta: float, rules: LabelRules
) -> tuple[LabelSets, Floats]:
    """Return each row's best allowed set, and its expected F."""
    chosen, expected = gfm(marginals, beta)
    Y = marginals.label_sets(chosen)
    if not (is_broken := rules.broken(Y)).any():  # a best set that is allowed needs no search
        return Y, expected
    sets = [Y.indices[a:b].tolist() for a, b in pairwise(Y.indptr)]
    sizes, numbers = np.unique(marginals.sizes, return_inverse=True)
    every = np.arange(marginals.n_labels)
    for row in np.flatnonzero(is_broken):
        table = np.zeros((marginals.n_labels, len(sizes)))
        table[marginals.labels, numbers] = marginals.values[row]
        labels = marginals.candidates.labels[row] if marginals.candidates else every
        is_possible = (labels >= 0) & table.any(axis=1)
        own = labels[is_possible], table[is_possible], sizes, float(marginals.empty[row])
        expected[row], sets[row] = _best_set(*own, beta, rules)
    return label_sets(sets, Y.shape[1]), np.minimum(expected, 1.0)


def _best_set(
    labels: Ints, table: Floats, sizes: Ints, empty: float, beta: float, rules: LabelRules
) -> tuple[float, list[int]]:
    """`table` holds the marginals of these `labels` by `sizes`. Other labels gain nothing."""
    if not len(labels):
        return empty, []
    nodes = np.unique(rules.implied[labels].indices)
    tree = _Tree.of(nodes, rules)
    predicted = np.arange(1, len(nodes) + 1)
    gains = table @ ((1 + beta**2) / (beta**2 * sizes[:, None] + predicted))  # labels by sizes
    # No set of a size beats that of the labels that gain most, so few sizes need a knapsack.
    totals = np.cumsum(-np.sort(-gains, axis=0), axis=0)
    bounds = totals[np.minimum(predicted, len(labels)) - 1, predicted - 1]
    places = np.full(len(rules.rivals) + 1, len(labels))  # the last stands for the root
    places[labels] = np.arange(len(labels))
    gains = np.vstack([gains, np.zeros(len(nodes))]).T.copy()  # by size, then by place
    node_places = places[tree.labels]

    found: tuple[float, list[int]] = empty, []
    for size in (np.argsort(-bounds, kind="stable") + 1).tolist():
        if bounds[size - 1] <= found[0]:
            break
        own = gains[size - 1, node_places]
        taken = tree_knapsack(own, tree.depths, tree.starts, tree.children, tree.families, size)
        chosen = tree.labels[taken]
        if not rules.is_forest:
            best_first = chosen[np.argsort(-own[taken], kind="stable")]
            chosen = np.array(rules.allowed(best_first.tolist()))
        value = float(gains[len(chosen) - 1, places[chosen]].sum())
        if value >= found[0]:
            found = max(found, (value, sorted(chosen.tolist())))
    return found


class _Tree(NamedTuple):
    """Labels under their first parents, depth first from a root of -1, for `tree_knapsack`."""

    labels: Ints
    depths: Ints
    starts: Ints
    children: Ints
    families: Ints  # siblings that are rivals share a number

    @classmethod
    def of(cls, nodes: Ints, rules: LabelRules) -> "_Tree":
        by_parent: dict[int, dict[int, list[int]]] = {}
        parents = rules.first_parents[nodes].tolist()
        alone = len(rules.rivals) + nodes
        own_families = np.where(rules.rivals[nodes] >= 0, rules.rivals[nodes], alone).tolist()
        for label, parent, family in zip(nodes.tolist(), parents, own_families, strict=True):
            by_parent.setdefault(parent, {}).setdefault(family, []).append(label)

        visited: list[tuple[int, int, int, int]] = []  # label, depth, family, parent's number
        waiting = [(-1, 0, -1, -1)]
        while waiting:
            label, depth, _, _ = node = waiting.pop()
            for family, rivals in reversed(by_parent.get(label, {}).items()):
                waiting += [(child, depth + 1, family, len(visited)) for child in rivals[::-1]]
            visited.append(node)
        labels, depths, families, above = np.array(visited, np.int64).T.copy()
        children = np.argsort(above, kind="stable")[1:]
        starts = np.searchsorted(above[children], np.arange(len(labels) + 1))
        return cls(labels, depths, starts, children, families)

"""GFM among the label sets that keep a taxonomy's rules.

With the predicted size fixed, expected F is a sum of gains by label, so the best set that holds its
parents and no two rivals is a knapsack over the forest of the labels. That is exact where each
label has one parent at most and rivals are siblings. Otherwise its set is mended.
"""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from mlf.core.arrays import Floats, Ints, LabelSets
from mlf.core.label_rules import LabelRules, label_sets
from mlf.decode.gfm import gfm
from mlf.decode.marginals import Marginals

Options = dict[int, tuple[float, tuple[int, ...]]]  # by size: the best gain, and its labels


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
    nodes = np.unique(rules.implied[labels].indices).tolist()
    places = {label: place for place, label in enumerate(labels.tolist())}
    predicted = np.arange(1, len(nodes) + 1)
    gains = table @ ((1 + beta**2) / (beta**2 * sizes[:, None] + predicted))  # labels by sizes
    # No set of a size beats that of the labels that gain most, so few sizes need a knapsack.
    totals = np.cumsum(-np.sort(-gains, axis=0), axis=0)
    bounds = totals[np.minimum(predicted, len(labels)) - 1, predicted - 1]
    families: dict[int, dict[object, list[int]]] = defaultdict(lambda: defaultdict(list))
    for node in nodes:
        rivals = rules.rivals[node]
        families[rules.first_parents[node]][rivals if rivals >= 0 else (node,)].append(node)

    def below(parent: int, own: Sequence[float], most: int) -> Options:
        best: Options = {0: (0.0, ())}
        for rivals in families.get(parent, {}).values() if most else ():
            merged = dict(best)
            for child in rivals:
                gain = own[places[child]] if child in places else 0.0
                for size, (more, held) in below(child, own, most - 1).items():
                    for before, (total, earlier) in best.items():
                        at, value = before + size + 1, total + gain + more
                        if at <= most and value > merged.get(at, (-1,))[0]:
                            merged[at] = value, (*earlier, child, *held)
            best = merged
        return best

    found: tuple[float, list[int]] = empty, []
    for size in (np.argsort(-bounds, kind="stable") + 1).tolist():
        if bounds[size - 1] <= found[0]:
            break
        own = gains[:, size - 1].tolist()
        options = below(-1, own, size)
        chosen = sorted(
            options[max(options)][1], key=lambda m: -own[places[m]] if m in places else 0
        )
        allowed = rules.allowed(chosen)
        value = gains[[places[m] for m in allowed if m in places], len(allowed) - 1].sum()
        found = max(found, (float(value), sorted(allowed)))
    return found

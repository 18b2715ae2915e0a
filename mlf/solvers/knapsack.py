"""The knapsack over a tree: the nodes of most gain, where each needs its parent."""

import numpy as np

from mlf.core.arrays import Floats, Ints, Labels
from mlf.solvers.allocation import filled, unfilled
from mlf.solvers.lanes import kernel


@kernel
def tree_knapsack(
    gains: Floats, depths: Ints, starts: Ints, children: Ints, families: Ints, most: int
) -> Labels:
    """Mark the best `most` nodes below the root, or as many as can be taken together.

    Node 0 is the root, and a node comes before its children, which are
    `children[starts[node] : starts[node + 1]]`. Of neighbours in that list with one number in
    `families`, at most one is taken. Gains are not negative. It takes O(nodes × `most`) time.
    """
    n_nodes = len(gains)
    best = unfilled((n_nodes, most + 1), np.float64)  # below a node, by how many are taken there
    largest = filled(n_nodes, 0, np.int64)
    # By how many the parent has taken so far: those below this child, or -1 without the child.
    shares = filled((n_nodes, most + 1), -1, np.int32)
    before = unfilled(most + 1, np.float64)
    for node in range(n_nodes - 1, -1, -1):
        room = most - depths[node]
        best[node, 0] = 0.0
        n_before = 0
        for place in range(starts[node], starts[node + 1] if room > 0 else 0):
            child = children[place]
            if place == starts[node] or families[child] != families[children[place - 1]]:
                n_before = largest[node]
                for size in range(n_before + 1):
                    before[size] = best[node, size]
            for below in range(largest[child] + 1):
                for earlier in range(min(n_before + 1, room - below)):
                    size = earlier + below + 1
                    value = before[earlier] + gains[child] + best[child, below]
                    if size > largest[node] or value > best[node, size]:
                        best[node, size] = value
                        shares[child, size] = below
                        largest[node] = max(largest[node], size)

    taken = filled(n_nodes, 0, np.bool_)
    left = filled(n_nodes, 0, np.int64)
    left[0] = largest[0]
    for node in range(n_nodes):
        served = -1  # the family that has had its one
        for place in range(starts[node + 1] - 1, starts[node] - 1, -1):
            child = children[place]
            if families[child] != served and shares[child, left[node]] >= 0:
                taken[child] = True
                left[child] = shares[child, left[node]]
                left[node] -= left[child] + 1
                served = families[child]
    return taken

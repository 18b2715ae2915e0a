"""Gradient-boosted trees for the log-odds of an event, held as plain arrays."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mlf.core.arrays import Floats, Ints, Labels
from mlf.core.stored import require, require_indices, require_shape, stored
from mlf.solvers.allocation import filled, unfilled
from mlf.solvers.boosting import N_BINS, grow_trees
from mlf.solvers.lanes import kernel
from mlf.system.kernels import takes

ROWS_AT_ONCE = 64


@stored("BoostedTrees")
@dataclass(frozen=True)
class BoostedTrees:
    """The nodes of all trees. A leaf is its own child; `values` holds what it adds to `start`."""

    roots: Ints
    depths: Ints
    children: Ints  # nodes by (at most the threshold, above it)
    features: Ints
    thresholds: Floats
    values: Floats
    start: float

    @classmethod
    def fit(cls, X: Floats, happened: Labels, weights: Floats, seed: int) -> "BoostedTrees":
        ranked = np.sort(X[:: 1 + len(X) // 20_000].T, axis=1)
        edges = ranked[:, np.arange(1, N_BINS) * ranked.shape[1] // N_BINS].astype(float)
        bins = np.empty(X.shape, np.uint8)
        for feature, own in enumerate(edges):
            bins[:, feature] = np.searchsorted(own.astype(X.dtype), X[:, feature])
        start = float(np.log(weights[happened].sum() / weights[~happened].sum()))
        roots, depths, children, features, last_bins, values = grow_trees(
            bins, happened, weights, start, seed
        )
        return cls(roots, depths, children, features, edges[features, last_bins], values, start)

    @classmethod
    def mean(cls, parts: Sequence["BoostedTrees"]) -> "BoostedTrees":
        firsts = np.cumsum([0, *(len(part.values) for part in parts)], dtype=np.int32)
        shifted = list(zip(parts, firsts, strict=False))
        return cls(
            np.concatenate([part.roots + first for part, first in shifted]),
            np.concatenate([part.depths for part in parts]),
            np.concatenate([part.children + first for part, first in shifted]),
            np.concatenate([part.features for part in parts]),
            np.concatenate([part.thresholds for part in parts]),
            np.concatenate([part.values for part in parts]) / len(parts),
            float(np.mean([part.start for part in parts])),
        )

    def __call__(self, X: Floats) -> Floats:
        trees = self.roots, self.depths, self.children.ravel(), self.features, self.thresholds
        return self.start + _add_leaves(np.ascontiguousarray(X, np.float32), *trees, self.values)

    def check(self, n_features: int) -> None:
        n_nodes = len(self.values)
        require_shape("the leaves' values", self.values, None)
        require_shape("the splits' thresholds", self.thresholds, n_nodes)
        require_indices("roots", self.roots, n_nodes, None)
        require_indices("depths", self.depths, n_nodes, len(self.roots))
        require_indices("children", self.children, n_nodes, n_nodes, 2)
        require_indices("split features", self.features, n_features, n_nodes)
        require(np.abs(self.values).max() + abs(self.start) < 1e6, "a leaf's value is too large")


@takes("f4[][] i8[] i4[] i4[] i4[] f8[] f4[]")
@kernel
def _add_leaves(
    X: Floats,
    roots: Ints,
    depths: Ints,
    children: Ints,
    features: Ints,
    thresholds: Floats,
    values: Floats,
) -> Floats:
    sums, at = filled(len(X), 0, np.float32), unfilled(ROWS_AT_ONCE, np.uint32)
    for first in range(0, len(X), ROWS_AT_ONCE):
        rows = X[first : first + ROWS_AT_ONCE]
        for tree, root in enumerate(roots):
            # Rows go down side by side, so that no step waits for the one before.
            at[:] = root
            for _ in range(depths[tree]):
                for i in range(len(rows)):
                    above = rows[i, np.uint32(features[at[i]])] > thresholds[at[i]]
                    at[i] = children[np.uint32(2 * at[i] + above)]
            for i in range(len(rows)):
                sums[first + i] += values[at[i]]
    return sums

"""Label probabilities from extremely randomised trees, held as plain arrays."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import logit

from mlf.auto.facts import Facts
from mlf.auto.members.base import Member, Task, Trial
from mlf.auto.views import TABLE
from mlf.core.arrays import Floats, Ints, Matrix, Sparse, dense
from mlf.core.stored import require_indices, require_probabilities, require_shape, stored
from mlf.decode.joints.independent import Independent, smoothed_frequencies
from mlf.solvers.columns import csr_parts
from mlf.solvers.random_trees import find_leaves, grow_random_tree
from mlf.splits.split import Split
from mlf.system.parallel import thread_map

N_TREES = 200
N_DRAWS = 10_007  # random numbers for one tree; a prime, so that their uses do not recur
MOST_LEAVES = 2000  # about, in one tree: larger data get larger leaves
MOST_CELLS = 100_000  # leaves times labels
PRIOR = 0.01  # the share of the vote that goes to the labels' overall frequencies


@stored("Forest")
@dataclass(frozen=True)
class Forest:
    """The nodes of all trees. A leaf is its own child, and has its label shares in `votes`."""

    roots: Ints
    children: Ints  # nodes by (at most the threshold, above it)
    features: Ints
    thresholds: Floats
    votes: Sparse
    frequencies: Floats

    @classmethod
    def fit(cls, X: Matrix, split: Split, seed: int, n_jobs: int) -> "Forest":
        Y, counts, sources = split.Y, split.row_weights, split.members.astype(np.int32)
        (n_rows, n_labels), columns = Y.shape, np.ascontiguousarray(dense(X).T, np.float32)
        least = 1 + n_rows // min(MOST_LEAVES, 1 + MOST_CELLS // n_labels)
        sets = csr_parts(sparse.csr_array(Y))[:2]

        def grow(number: int) -> tuple[Ints, Floats, Ints]:
            draws = np.random.default_rng([seed, number]).random(N_DRAWS)
            return grow_random_tree(columns, *sets, counts, sources, least, draws)

        nodes, thresholds, leaves = zip(*thread_map(grow, range(N_TREES), n_jobs), strict=True)
        sizes, table = [*map(len, nodes)], np.concatenate(nodes)
        roots = np.cumsum([0, *sizes[:-1]])
        places = (np.array(leaves) + roots[:, None]).ravel(), np.tile(np.arange(n_rows), N_TREES)
        shares = np.tile(counts, N_TREES)
        shares = shares / np.bincount(places[0], shares)[places[0]]
        votes = sparse.csr_array((shares, places), (len(table), n_rows)) @ sparse.csr_array(Y)
        return cls(
            roots,
            (table[:, :2] + np.repeat(roots, sizes)[:, None]).astype(np.int32),
            table[:, 2].copy(),
            np.concatenate(thresholds),
            sparse.csr_array(votes, dtype=np.float32).sorted_indices(),
            smoothed_frequencies(Y),
        )

    @property
    def width(self) -> int:
        return max(4 * len(self.roots), len(self.frequencies))

    def given(self, X: Matrix) -> Independent:
        X, n_trees = np.ascontiguousarray(dense(X), np.float32), len(self.roots)
        nodes = find_leaves(X, self.roots, self.children, self.features, self.thresholds).ravel()
        parts = np.full(len(nodes), 1 / n_trees), nodes, np.arange(0, len(nodes) + 1, n_trees)
        leaves = sparse.csr_array(parts, shape=(len(X), len(self.features)))
        proba = (1 - PRIOR) * (leaves @ self.votes).toarray() + PRIOR * self.frequencies
        return Independent(logit(proba.clip(1e-7, 1 - 1e-7)).astype(np.float32))

    def check(self, n_features: int, n_labels: int) -> None:
        n_nodes = len(self.thresholds)
        require_shape("thresholds", self.thresholds, None)
        require_indices("roots", self.roots, n_nodes, None)
        require_indices("children", self.children, n_nodes, n_nodes, 2)
        require_indices("split features", self.features, n_features, n_nodes)
        require_shape("votes", self.votes, n_nodes, n_labels)
        require_probabilities("votes", self.votes.data, self.votes.nnz)
        require_probabilities("frequencies", self.frequencies, n_labels)


class RandomForest(Member):
    name = "forest"
    cost = 20.0

    def trials(self, facts: Facts) -> list[Trial]:
        return [Trial(self, TABLE)] if TABLE in facts.views and not facts.trees_pay else []

    def fit(self, task: Task, settings: Mapping[str, Any]) -> Forest:
        return Forest.fit(task.X, task.split, task.seed, task.n_jobs)

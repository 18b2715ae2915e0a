"""Clustering the labels into a shallow tree, by the rows that they occur in."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import sparse

from mlf.core.arrays import Floats, Ints, LabelSets, Matrix, Sparse
from mlf.core.stored import require, require_shape, stored
from mlf.solvers.allocation import filled, unfilled
from mlf.solvers.columns import csr_parts
from mlf.solvers.lanes import kernel
from mlf.system.parallel import thread_map

BRANCHING = 200  # the most children of a node
PROFILE_SIZE = 96  # the features that describe a label
MOST_FEATURES = 60_000  # that a node clusters by
N_ROUNDS, SETTLED = 10, 0.01  # of k-means; the share of labels that may still move
SPARE = 4  # a node has so many times the clusters that its labels need
MOST_SHARE = 0.5  # of a node's labels in one child, which bounds the depth


@stored("TreeShape")
@dataclass(frozen=True)
class Shape:
    """Nodes in breadth-first order. Node n has the children `firsts[n]` to `firsts[n + 1]` - 1.

    A node without children is the label `labels[n]`; the others have -1 there.
    """

    firsts: Ints
    labels: Ints

    @classmethod
    def fit(cls, X: Matrix, Y: LabelSets, branching: int, seed: int, n_jobs: int) -> "Shape":
        level, firsts, labels = [np.arange(Y.shape[1])], [1], [-1]
        profiles = _profiles(X, Y) if Y.shape[1] > branching else None
        while level:
            inner = [group for group in level if len(group) > 1 or len(labels) == 1]
            split = iter(thread_map(partial(_split, profiles, branching, seed), inner, n_jobs))
            below: list[Ints] = []
            for group in level:
                below += next(split) if len(group) > 1 or len(labels) == 1 else []
                firsts.append(len(labels) + len(below))
            labels += [group[0] if len(group) == 1 else -1 for group in below]
            level = below
        return cls(np.array(firsts, np.int32), np.array(labels, np.int32))

    @property
    def parents(self) -> Ints:
        """Each node's; the root's is -1."""
        return np.r_[-1, np.repeat(np.arange(len(self.labels)), np.diff(self.firsts))]

    def rows_under(self, Y: LabelSets) -> Sparse:
        """Return nodes by rows: which rows have a label under each node. The root has all."""
        parents, leaves = self.parents, np.flatnonzero(self.labels >= 0)
        rows, labels = Y.nonzero()
        nodes = leaves[np.argsort(self.labels[leaves])][labels]
        found = [(np.zeros(Y.shape[0], np.intp), np.arange(Y.shape[0]))]
        while len(nodes):
            found.append((nodes, rows))
            nodes, rows = parents[nodes[parents[nodes] > 0]], rows[parents[nodes] > 0]
        places = tuple(np.hstack(found))
        return sparse.csr_array((np.ones(len(places[0]), bool), places), (len(parents), Y.shape[0]))

    def labels_under(self) -> Sparse:
        """Return nodes by labels: which labels are under each node."""
        n_labels = int(self.labels.max()) + 1
        return self.rows_under(sparse.eye_array(n_labels, dtype=bool, format="csr"))

    def check(self, n_labels: int) -> None:
        n_nodes, firsts = len(self.labels), self.firsts
        require_shape("the tree's nodes", self.labels, None)
        require_shape("the tree's children", firsts, n_nodes + 1)
        is_tree = firsts[0] == 1 and firsts[-1] == n_nodes and (np.diff(firsts) >= 0).all()
        require(is_tree and (firsts[:-1] > np.arange(n_nodes)).all(), "the nodes form no tree")
        is_leaf = np.diff(firsts) == 0
        are_labels = np.array_equal(np.sort(self.labels[is_leaf]), np.arange(n_labels))
        require(are_labels and (self.labels[~is_leaf] == -1).all(), "the leaves are not the labels")


def _profiles(X: Matrix, Y: LabelSets) -> Sparse:
    """Return labels by features: the largest entries of the sum of each label's rows."""
    parts = _sum_rows(*csr_parts(Y.T)[:2], *csr_parts(X), X.shape[1], PROFILE_SIZE)
    return sparse.csr_array(parts, shape=(Y.shape[1], X.shape[1]))


def _split(profiles: Matrix, branching: int, seed: int, group: Ints) -> list[Ints]:
    """Return the groups of labels under a node's children."""
    if len(group) <= branching:
        return list(group[:, None])
    n_clusters = min(branching, max(2, -(-SPARE * len(group) // branching)))
    rng = np.random.default_rng([seed, group[0], len(group)])
    clusters = _k_means(profiles[group], n_clusters, rng)
    if np.bincount(clusters).max() > max(branching, MOST_SHARE * len(group)):
        clusters = np.argsort(np.argsort(clusters, kind="stable")) * n_clusters // len(group)
    return [group[clusters == cluster] for cluster in np.unique(clusters)]


def _k_means(points: Sparse, n_clusters: int, rng: np.random.Generator) -> Ints:
    """Return each row's cluster, by cosine."""
    held = np.bincount(points.indices, minlength=points.shape[1])
    shared = np.flatnonzero(held > 1)
    points = points[:, np.sort(shared[np.argsort(-held[shared], kind="stable")[:MOST_FEATURES]])]
    n_points = points.shape[0]
    centres = points[rng.choice(n_points, n_clusters, replace=False)].toarray()
    clusters = rng.integers(n_clusters, size=n_points)
    for _ in range(N_ROUNDS):
        centres /= np.linalg.norm(centres, axis=1, keepdims=True) + 1e-12
        cosines = points @ np.ascontiguousarray(centres.T)
        moved = np.where(cosines.any(axis=1), cosines.argmax(axis=1), clusters)
        clusters, n_moved = moved, (moved != clusters).sum()
        if n_moved <= SETTLED * n_points:
            break
        entries = np.ones(n_points, np.float32), (clusters, np.arange(n_points))
        centres = (sparse.csr_array(entries, shape=(n_clusters, n_points)) @ points).toarray()
    return clusters


@kernel
def _sum_rows(
    starts: Ints, rows: Ints, indptr: Ints, indices: Ints, data: Floats, width: int, n_kept: int
) -> tuple[Floats, Ints, Ints]:
    n_labels = len(starts) - 1
    values, features = (
        unfilled(n_labels * n_kept, np.float32),
        unfilled(n_labels * n_kept, np.int32),
    )
    ends, sums = filled(n_labels + 1, 0, np.int32), filled(width, 0, np.float32)
    met, last_met = unfilled(width, np.int32), filled(width, -1, np.int32)
    for label in range(n_labels):
        n_met, end = 0, ends[label]
        for row in rows[starts[label] : starts[label + 1]]:
            for k in range(indptr[row], indptr[row + 1]):
                if last_met[indices[k]] != label:
                    last_met[indices[k]], met[n_met], sums[indices[k]] = label, indices[k], 0
                    n_met += 1
                sums[indices[k]] += data[k]
        kept = met[:n_met]
        if n_met > n_kept:
            kept = kept[np.argpartition(-np.abs(sums[kept]), n_kept)[:n_kept]]
        length = np.sqrt((sums[kept].astype(np.float64) ** 2).sum()) + 1e-30
        for feature in np.sort(kept):
            values[end], features[end] = sums[feature] / length, feature
            end += 1
        ends[label + 1] = end
    return values[: ends[-1]], features[: ends[-1]], ends

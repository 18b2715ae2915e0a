"""A logistic regression for each node of a label tree, and the beam search through them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from mlf.core.arrays import Floats, Ints, Matrix, Sparse
from mlf.core.stored import require, require_shape, stored
from mlf.decode.candidates import Candidates
from mlf.models.tree.shape import Shape
from mlf.solvers.allocation import filled, unfilled
from mlf.solvers.columns import Columns, csr_parts, to_columns
from mlf.solvers.lanes import LANES, kernel
from mlf.solvers.linear import Linear, Penalty
from mlf.solvers.logistic import fit_logistic
from mlf.solvers.nearest import highest
from mlf.splits.split import Split
from mlf.system.workers import Workers

Problem = tuple[Ints, Floats, Matrix]  # rows, their weights or their cells', and their targets

TOLERANCE, MAX_STEPS = 1e-2, 20
# Labels are clustered by the very rows that then train the inner nodes, which makes those too sure.
SOFTNESS = 0.6
TASK_SIZE = 4_000_000  # entries of X, times blocks of lanes, that make one task


@stored("TreeNodes")
@dataclass(frozen=True)
class Nodes:
    """`weights`, features by nodes, give the odds of a label under a node if its parent has one."""

    shape: Shape
    weights: Sparse
    intercepts: Floats

    @classmethod
    def fit(
        cls,
        shape: Shape,
        X: Matrix,
        split: Split,
        penalty: Penalty,
        least_weight: float,
        workers: Workers,
    ) -> "Nodes":
        """Weights below `least_weight` are dropped."""
        under, unknown = shape.rows_under(split.Y), _unknown_shares(shape, split)
        tasks: list[tuple[list[Problem], Penalty, float]] = []
        row_size, work, weights = max(1, X.nnz / X.shape[0]), float(TASK_SIZE), split.row_weights
        for node in np.flatnonzero(np.diff(shape.firsts)):
            own = under.indices[under.indptr[node] : under.indptr[node + 1]]
            first, end = shape.firsts[node : node + 2]
            targets, size = _targets(under, own, first, end), row_size * (len(own) + 1)
            step = LANES * max(4, int(TASK_SIZE // size))
            for start in range(0, end - first, step):
                if work >= TASK_SIZE:
                    tasks.append(([], penalty, least_weight))
                    work = 0
                block, counts = targets[:, start : start + step], weights[own]
                if unknown is not None:
                    children = slice(first + start, first + start + block.shape[1])
                    doubts = unknown[children][:, own].T.toarray() * ~block.toarray()
                    counts = counts[:, None] * (1 - doubts).clip(0)
                tasks[-1][0].append((own, counts, block))
                work += size * min(step, end - first - start) / LANES
        root = Linear.constant(np.zeros(1, np.float32), X.shape[1])
        joined = Linear.stack([root, *workers.map(_train, X, tasks, "nodes")])
        return cls(shape, joined.coef.T.tocsr(), joined.intercept.astype(np.float32))

    @cached_property
    def _arrays(self) -> tuple[Ints | Floats, ...]:
        firsts, labels = (each.astype(np.int32) for each in (self.shape.firsts, self.shape.labels))
        return *csr_parts(self.weights), self.intercepts.astype(np.float32), firsts, labels

    def search(self, X: Matrix, beam_width: int, n_best: int) -> tuple[Candidates, Floats, Floats]:
        """Return each row's best labels, their probabilities, and their last nodes' logits."""
        labels, proba, logits = _search(*csr_parts(X), *self._arrays, beam_width, n_best)
        return Candidates(labels, self.n_labels), proba, logits

    @cached_property
    def n_labels(self) -> int:
        return int(self.shape.labels.max()) + 1

    def check(self, n_features: int, n_labels: int) -> None:
        self.shape.check(n_labels)
        require_shape("weights", self.weights, n_features, len(self.shape.labels))
        require(self.weights.has_canonical_format, "the weights are out of order")
        require_shape("intercepts", self.intercepts, len(self.shape.labels))


def _unknown_shares(shape: Shape, split: Split) -> Sparse | None:
    """Return nodes by rows: the share of the labels under a node that nobody has judged.

    A row counts as a negative of a node only by the rest.
    """
    if split.unknown is None:
        return None
    under = shape.labels_under().astype(np.float32)
    shares = under.multiply(1 - split.unknown_weights) / under.sum(axis=1)[:, None]
    return sparse.csr_array(shares @ split.unknown.T, dtype=np.float32)


def _targets(under: Sparse, own: Ints, first: int, end: int) -> Matrix:
    """Return which of a node's `own` rows belong to each of its children."""
    ends = under.indptr[first : end + 1]
    places = np.searchsorted(own, under.indices[ends[0] : ends[-1]])
    parts = np.ones(len(places), bool), places, ends - ends[0]
    return sparse.csc_array(parts, shape=(len(own), end - first))


def _train(X: Matrix, problems: list[Problem], penalty: Penalty, least_weight: float) -> Linear:
    return Linear.stack([_children(X, *problem, penalty, least_weight) for problem in problems])


def _children(
    X: Matrix, rows: Ints, weights: Floats, targets: Matrix, penalty: Penalty, least: float
) -> Linear:
    if not len(rows):
        return Linear.constant(np.zeros(targets.shape[1]), X.shape[1])
    columns = to_columns(X, rows)
    # Only the node's own features get a number, so that no work depends on how many X has.
    numbers = np.arange(len(columns.features), dtype=np.int32)
    own = Columns(*columns[:4], numbers, numbers, columns.n_rows)
    linear = fit_logistic(
        own, targets, penalty, row_weights=weights, tol=TOLERANCE, max_steps=MAX_STEPS
    )
    coef = linear.coef
    # The weight of a feature that is never 0 stays, since the intercept leans on it.
    coef.data[(np.abs(coef.data) < least) & (columns.centres[coef.indices] == 0)] = 0
    coef.eliminate_zeros()
    coef.data.view(np.uint32)[:] &= 0xFFFFFF00  # five digits are plenty, and the file is smaller
    parts = coef.data, columns.features[coef.indices], coef.indptr
    return Linear(sparse.csr_array(parts, shape=(targets.shape[1], X.shape[1])), linear.intercept)


@kernel
def _search(
    indptr: Ints,
    indices: Ints,
    data: Floats,
    starts: Ints,
    nodes: Ints,
    weights: Floats,
    intercepts: Floats,
    firsts: Ints,
    labels: Ints,
    beam_width: int,
    n_best: int,
) -> tuple[Ints, Floats, Floats]:
    n_rows, n_nodes = len(indptr) - 1, len(labels)
    best = filled((n_rows, n_best), -1, np.int32)
    proba, logits = filled((n_rows, n_best), 0, np.float32), filled((n_rows, n_best), 0, np.float32)
    z, reach = unfilled(n_nodes, np.float32), filled(n_nodes, 1, np.float32)
    inner, leaves = unfilled(n_nodes, np.int32), unfilled(n_nodes, np.int32)
    order = unfilled(min(beam_width, n_nodes), np.int32)
    for i in range(n_rows):
        beam, n_leaves = filled(1, 0, np.int32), 0
        # Nodes are met in rising order, so each feature's list is searched from where it was left.
        marks = starts[indices[indptr[i] : indptr[i + 1]]]
        while len(beam):
            n_inner = 0
            for parent in beam:
                first, end = firsts[parent], firsts[parent + 1]
                z[first:end] = intercepts[first:end]
                for k in range(len(marks)):
                    low, stop, value = (
                        marks[k],
                        starts[indices[indptr[i] + k] + 1],
                        data[indptr[i] + k],
                    )
                    size = stop - low
                    while size > 4:
                        half = size >> 1
                        low += half * (nodes[np.uint64(low + half)] < first)
                        size -= half
                    while low < stop and nodes[np.uint64(low)] < end:
                        if nodes[np.uint64(low)] >= first:
                            z[np.uint64(nodes[np.uint64(low)])] += value * weights[np.uint64(low)]
                        low += 1
                    marks[k] = low
                for child in range(first, end):
                    z[child] = min(z[child], 50.0) if z[child] > -50 else -50.0
                    softness = np.float32(1 if labels[child] >= 0 else SOFTNESS)
                    reach[child] = reach[parent] / (1 + np.exp(-softness * z[child]))
                    if labels[child] >= 0:
                        leaves[n_leaves] = child
                        n_leaves += 1
                    else:
                        inner[n_inner] = child
                        n_inner += 1
            beam = np.sort(inner[order[: highest(reach[inner[:n_inner]], order)]])
        for place in range(highest(reach[leaves[:n_leaves]], best[i])):
            leaf = leaves[best[i, place]]
            best[i, place], proba[i, place], logits[i, place] = labels[leaf], reach[leaf], z[leaf]
    return best, proba, logits

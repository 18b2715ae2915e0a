"""Label probabilities from extremely randomised trees, held as plain arrays."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import logit

from mlf.core.arrays import Floats, Ints, LabelSets, Matrix, Sparse, dense
from mlf.core.stored import require_indices, require_probabilities, require_shape, stored
from mlf.decode.joints.independent import Independent, smoothed_frequencies

N_TREES = 200
MOST_LEAVES = 2000  # about, in one tree: larger data get larger leaves
MOST_CELLS = 100_000  # leaves times labels, for which scikit-learn holds dense values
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
    def fit(
        cls, X: Matrix, Y: LabelSets, seed: int, n_jobs: int, weights: Floats | None = None
    ) -> "Forest":
        from sklearn.ensemble import ExtraTreesRegressor  # slow to import

        Y = dense(Y)
        leaf_size = 1 + Y.shape[0] // min(MOST_LEAVES, 1 + MOST_CELLS // Y.shape[1])
        forest = ExtraTreesRegressor(
            N_TREES, min_samples_leaf=leaf_size, max_features="sqrt", random_state=seed
        )
        forest.set_params(n_jobs=n_jobs).fit(X, Y if Y.shape[1] > 1 else Y[:, 0], weights)
        trees = [estimator.tree_ for estimator in forest.estimators_]
        roots = np.cumsum([0, *(tree.node_count for tree in trees[:-1])])
        children, votes = [], []
        for root, tree in zip(roots, trees, strict=True):
            pairs = np.column_stack([tree.children_left, tree.children_right])
            children.append(root + np.where(pairs < 0, np.arange(len(pairs))[:, None], pairs))
            votes.append(sparse.csr_array(tree.value[:, :, 0] * (pairs[:, :1] < 0), dtype="f"))
        return cls(
            roots,
            np.concatenate(children).astype(np.int32),
            np.concatenate([tree.feature.clip(0) for tree in trees]).astype(np.int32),
            np.concatenate([tree.threshold for tree in trees]).astype(np.float32),
            sparse.vstack(votes, format="csr"),
            smoothed_frequencies(Y),
        )

    @property
    def width(self) -> int:
        return max(4 * len(self.roots), len(self.frequencies))

    def given(self, X: Matrix) -> Independent:
        X = dense(X)
        rows = np.repeat(np.arange(len(X)), len(self.roots))
        nodes, moving = np.tile(self.roots, len(X)), np.arange(len(rows))
        while len(moving):
            at = nodes[moving]
            above = X[rows[moving], self.features[at]] > self.thresholds[at]
            nodes[moving] = self.children[at, above.astype(np.intp)]
            moving = moving[nodes[moving] > at]  # children come after their parent
        shares = np.full(len(rows), 1 / len(self.roots))
        leaves = sparse.csr_array((shares, (rows, nodes)), shape=(len(X), len(self.features)))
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

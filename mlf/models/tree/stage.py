"""The label tree as a first stage: it proposes each row's likeliest labels."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from mlf.core.arrays import LabelSets, Matrix
from mlf.core.stored import require, stored
from mlf.decode.candidates import Candidates, Window
from mlf.features.views import Rescaled, column_kinds, plain_view
from mlf.models.tree.nodes import Nodes
from mlf.models.tree.shape import Shape
from mlf.second_stage.pairs import FirstStage, Proposal
from mlf.solvers.linear import Penalty
from mlf.splits.examples import Examples, Fold
from mlf.system.workers import Workers
from mlf.tuning.penalties import row_variance

N_SCORED, MOST_CANDIDATES = 100, 60  # labels of a row
# For rows of length 1. L1 is only strong enough to spare the solver the idlest features.
PENALTY, LEAST_WEIGHT = Penalty(0.002, 0.02), 0.35


@stored("TreeStage")
@dataclass(frozen=True)
class TreeStage(FirstStage):
    """A trained label tree, which sees the features through `view`."""

    view: Rescaled
    nodes: Nodes
    beam_width: int

    def near(self, X: Matrix) -> Matrix:
        return self.view(X)

    def propose(self, X: Matrix, n_places: int) -> Proposal:
        """The logits are those of the leaves, given their parents."""
        near = self.view(X)
        best, proba, logits = self.nodes.search(near, self.beam_width, max(N_SCORED, n_places))
        candidates = Candidates(best.labels[:, :n_places].copy(), best.n_labels, best.spread(proba))
        return Proposal(candidates, [best.spread(logits)], near)

    def linear_weights(self) -> tuple[Matrix, NDArray[np.intp]]:
        nodes, weights = self.nodes, self.view.weights.astype(np.float32)
        return sparse.csr_array(nodes.weights.T * weights), nodes.shape.labels.astype(np.intp)

    def check(self, n_features: int, n_labels: int) -> int:
        self.nodes.check(n_near := self.view.check(n_features), n_labels)
        require(0 < self.beam_width < 2**31, "a wrong width of the beam")
        return n_near


class TreeTrainer:
    """Trains trees on the folds of some examples, with one view and one penalty."""

    def __init__(
        self, examples: Examples, branching: int, beam_width: int, seed: int, workers: Workers
    ) -> None:
        self.branching, self.beam_width = branching, beam_width
        self.seed, self.workers = seed, workers
        X = examples.take(examples.split.whole.train).X
        self.view = plain_view(X, column_kinds(X, examples.blocks))
        self.seen = self.view(examples.X)  # the workers get it once, for all folds
        self.scale = np.sqrt(row_variance(self.seen))
        self.is_selected = examples.select is not None

    def train(self, fold: Fold) -> TreeStage:
        X, trained = self.view(fold.X_train) if self.is_selected else self.seen, fold.trained
        rows = np.arange(len(trained)) if fold.rows is None else fold.rows
        own = X[rows] if len(rows) < X.shape[0] else X
        shape = Shape.fit(own, trained.Y, self.branching, self.seed, self.workers.n_jobs)
        del own
        penalty = Penalty(PENALTY.l1 * self.scale, PENALTY.l2 * self.scale**2)
        nodes = Nodes.fit(shape, X, rows, trained, penalty, LEAST_WEIGHT / self.scale, self.workers)
        return TreeStage(self.view, nodes, self.beam_width)


def tree_window(Y: LabelSets) -> Window:
    window = Window.of(Y)
    n_candidates = min(window.n_candidates, max(MOST_CANDIDATES, 3 * window.largest))
    return replace(window, n_candidates=n_candidates)

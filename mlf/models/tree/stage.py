"""The label tree as a first stage: it proposes each row's likeliest labels."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from mlf.core.arrays import Ints, LabelSets, Matrix, log_odds
from mlf.core.stored import require, stored
from mlf.decode.candidates import Candidates, Window
from mlf.decode.joints.independent import Independent
from mlf.features.views import Rescaled, column_kinds, plain_view
from mlf.models.tree.nodes import Nodes
from mlf.models.tree.shape import Shape
from mlf.second_stage.pairs import FirstStage, Proposal
from mlf.solvers.linear import Penalty
from mlf.splits.examples import Examples, Fold
from mlf.splits.split import Split
from mlf.system.workers import Workers
from mlf.tuning.penalties import row_variance

N_SCORED, MOST_CANDIDATES = 100, 60  # labels of a row
UNSCORED = 2e-5  # the probability of the others
# The penalty for rows of length 1, and the least weight that is kept. With many labels, most have
# few rows and the file would grow large: L1 then only spares the solver the idlest features.
FOR_FEW, FOR_MANY = (Penalty(0.03, 0.1), 0.05), (Penalty(0.002, 0.02), 0.35)
MANY_LABELS = 1500
BRANCHING, BEAM_WIDTH = 200, 10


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


@stored("TreeMember")
@dataclass(frozen=True)
class TreeMember:
    """A label tree as a model of independent labels, which can stand where BR does."""

    nodes: Nodes

    @property
    def width(self) -> int:
        return self.nodes.n_labels

    def given(self, X: Matrix) -> Independent:
        best, proba, _ = self.nodes.search(X, BEAM_WIDTH, N_SCORED)
        return Independent(log_odds(best.spread(proba).toarray().clip(UNSCORED)))

    def check(self, n_features: int, n_labels: int) -> None:
        self.nodes.check(n_features, n_labels)


def fit_nodes(
    X: Matrix, rows: Ints, split: Split, branching: int, seed: int, workers: Workers
) -> Nodes:
    """Train a tree on those `rows` of `X` that the `split` holds."""
    own = X[rows] if len(rows) < X.shape[0] else X
    (l1, l2), least = FOR_MANY if split.Y.shape[1] > MANY_LABELS else FOR_FEW
    shape, scale = (
        Shape.fit(own, split.Y, branching, seed, workers.n_jobs),
        np.sqrt(row_variance(own)),
    )
    del own
    return Nodes.fit(
        shape, X, rows, split, Penalty(l1 * scale, l2 * scale**2), least / scale, workers
    )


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
        self.is_selected = examples.select is not None

    def train(self, fold: Fold) -> TreeStage:
        X = self.view(fold.X_train) if self.is_selected else self.seen
        rows = np.arange(len(fold.trained)) if fold.rows is None else fold.rows
        settings = self.branching, self.seed, self.workers
        return TreeStage(self.view, fit_nodes(X, rows, fold.trained, *settings), self.beam_width)


def tree_window(Y: LabelSets) -> Window:
    window = Window.of(Y)
    n_candidates = min(window.n_candidates, max(MOST_CANDIDATES, 3 * window.largest))
    return replace(window, n_candidates=n_candidates)

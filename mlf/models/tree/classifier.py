"""The label tree as a classifier: its nodes, the rescoring of their candidates, and a decision."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from mlf.core.arrays import Ints, LabelSets, Matrix, Sparse, row_batches
from mlf.core.decisions import Decisions
from mlf.core.stored import require, stored
from mlf.decode.candidates import Candidates, Window
from mlf.decode.decoder import Decoder
from mlf.decode.policy import choose_policy
from mlf.decode.validation import HeldOut
from mlf.estimator import Classifier, Fold, as_seed
from mlf.features.views import Rescaled, column_kinds, plain_view
from mlf.measures.resampling import estimate
from mlf.models.tree.nodes import Nodes
from mlf.models.tree.shape import Shape
from mlf.second_stage.pairs import Context, Pairs
from mlf.second_stage.rescoring import MOST_PAIRS, N_PARTS, Rescored, Rescorer
from mlf.solvers.linear import Penalty
from mlf.system.parallel import n_threads, single_threaded_blas, thread_map
from mlf.system.workers import Workers
from mlf.tuning.folds import holdout_fold
from mlf.tuning.penalties import row_variance

RULES = ("gfm", "threshold", "mode")
HELD_OUT, MOST_HELD_OUT = 0.2, 10_000  # the share of the rows, and their number
N_SCORED, MOST_CANDIDATES = 100, 60  # labels of a row
# For rows of length 1. L1 is only strong enough to spare the solver the idlest features.
PENALTY, LEAST_WEIGHT = Penalty(0.002, 0.02), 0.35


@stored("Tree")
@dataclass(frozen=True)
class Tree:
    """A trained label tree, which sees the features through `view`."""

    view: Rescaled
    nodes: Nodes
    beam_width: int
    context: Context
    window: Window
    rescorer: Rescorer

    @property
    def width(self) -> int:
        return 64 * self.window.n_candidates

    def describe(self, X: Matrix) -> Pairs:
        X, n_places = self.view(X), self.window.n_candidates
        best, proba, logits = self.nodes.search(X, self.beam_width, max(N_SCORED, n_places))
        candidates = Candidates(best.labels[:, :n_places].copy(), best.n_labels, best.spread(proba))
        return self.context.describe(X, candidates, [logits[:, :n_places]])

    def given(self, X: Matrix) -> Rescored:
        pairs = self.describe(X)
        return Rescored(pairs, self.rescorer(pairs))

    def linear_weights(self) -> tuple[Matrix, NDArray[np.intp]]:
        nodes, weights = self.nodes, self.view.weights.astype(np.float32)
        return sparse.csr_array(nodes.weights.T * weights), nodes.shape.labels.astype(np.intp)

    def check(self, n_features: int, n_labels: int) -> None:
        self.nodes.check(self.view.check(n_features), n_labels)
        self.context.check(n_features, n_labels)
        self.window.check(n_labels)
        self.rescorer.check(1, n_labels)
        require(0 < self.beam_width < 2**31, "a wrong width of the beam")


class LabelTree(Classifier):
    """For up to hundreds of thousands of labels. Predictions and probabilities are sparse.

    A first tree leaves out some rows, on which the rescoring and the decision are fitted, and
    from which `estimate_` comes. A second tree then trains on all rows.

    Parameters
    ----------
    metric
        "instance-f1", "micro-f1" or "macro-f1", with `beta` in place of 1.
    branching
        The most children of a node.
    beam_width
        The nodes of each level that the search for a row's labels keeps.
    scheduler
        The address of a dask scheduler, whose workers then train the nodes.
    """

    BLOCKS = ("words",)
    CELL_BYTES = 0

    model_: Tree
    decoder_: Decoder
    rule_: str
    estimate_: dict[str, float]

    def __init__(
        self,
        *,
        metric: str = "instance-f1",
        beta: float = 1.0,
        branching: int = 200,
        beam_width: int = 10,
        scheduler: str | None = None,
        n_jobs: int | None = None,
        random_state: int | None = 0,
    ) -> None:
        self.metric = metric
        self.beta = beta
        self.branching = branching
        self.beam_width = beam_width
        self.scheduler = scheduler
        self.n_jobs = n_jobs
        self.random_state = random_state

    def predict(self, X: Any) -> Sparse:
        """Return a sparse 0/1 matrix, rows by labels."""
        return self.decide(X).labels.astype(np.int64)

    def predict_proba(self, X: Any) -> Sparse:
        """Return the probabilities of each row's 100 likeliest labels, as a sparse matrix."""
        return self.decide(X, "threshold", scores=True).scores

    def fit(
        self,
        X: Any,
        y: Any,
        *,
        folds: Sequence[Fold] | None = None,
        blocks: Mapping[str, Ints] | None = None,
    ) -> Self:
        """Train. Of given `folds`, the first takes the place of the rows that are left out."""
        X, Y = self._training_arrays(X, y)
        seed, n_jobs = as_seed(self.random_state), n_threads(self.n_jobs)
        share = min(HELD_OUT, MOST_HELD_OUT / Y.shape[0])
        view, window = plain_view(X, column_kinds(X, blocks)), Window.of(Y)
        n_candidates = min(window.n_candidates, max(MOST_CANDIDATES, 3 * window.largest))
        window, seen = replace(window, n_candidates=n_candidates), view(X)
        scale = np.sqrt(row_variance(seen))
        penalty = Penalty(PENALTY.l1 * scale, PENALTY.l2 * scale**2)

        def train(X: Matrix, Y: LabelSets, rows: Ints, rescorer: Rescorer) -> Tree:
            X_own, Y_own = (X[rows], Y[rows]) if len(rows) < X.shape[0] else (X, Y)
            shape = Shape.fit(X_own, Y_own, self.branching, seed, n_jobs)
            context = Context.of(X_own, Y_own)
            del X_own
            nodes = Nodes.fit(shape, X, Y, rows, penalty, LEAST_WEIGHT / scale, workers)
            return Tree(view, nodes, self.beam_width, context, window, rescorer)

        with single_threaded_blas(), Workers(n_jobs, self.scheduler) as workers:
            fold = folds[0] if folds else holdout_fold(X, Y, share, seed)
            X_valid, Y_valid, rows = fold.X_valid, fold.Y_valid, fold.rows
            everything, plain = np.arange(Y.shape[0]), Rescorer.passing(1, 1, Y.shape[1])
            is_whole = fold.X_train.shape == X.shape
            if rows is None and not is_whole:
                own = np.arange(fold.Y_train.shape[0])
                tree = train(view(fold.X_train), fold.Y_train, own, plain)
            else:
                del fold
                tree = train(seen, Y, everything if rows is None else rows, plain)
            rescorer = self._fit_decision(tree, X_valid, Y_valid, seed, n_jobs)
            if is_whole:
                self.model_ = replace(tree, rescorer=rescorer)
            else:
                del tree
                self.model_ = train(seen, Y, everything, rescorer)
        return self

    def _fit_decision(
        self, tree: Tree, X: Matrix, Y: LabelSets, seed: int, n_jobs: int
    ) -> Rescorer:
        batches = row_batches(X.shape[0], tree.width)
        pairs = Pairs.join(thread_map(lambda rows: tree.describe(X[rows]), batches, n_jobs))
        rescorer, logits = Rescorer.fit(pairs, Y, seed, n_jobs, MOST_PAIRS)
        marginals = Rescored(pairs, logits).marginals(tree.window)

        def decoder_of(rows: Any) -> tuple[Decoder, str]:
            held_out = HeldOut([(marginals.take(rows), Y[rows])], float(self.beta), n_jobs)
            policy = choose_policy(held_out, self.metric, seed)
            return policy.decoder(None, seed, tree.window), policy.rule

        # One part of the rows is scored by a rescorer and a decision that were fitted without it.
        part = np.arange(Y.shape[0]) % N_PARTS == 0
        decoder, rule = decoder_of(np.flatnonzero(~part) if len(part) > 1 else slice(None))
        predicted = decoder.apply(marginals.take(np.flatnonzero(part)), rule, self.beta).labels
        self.estimate_ = estimate(self.metric, Y[part], predicted, self.beta)
        self.decoder_, self.rule_ = decoder_of(slice(None))
        return rescorer

    def memory_needed(self, n_entries: int, Y: LabelSets, n_features: int) -> float:
        return 60.0 * n_entries + 600.0 * Y.nnz + 2000.0 * Y.shape[1]

    def _decide(self, X: Matrix, rule: str, beta: float | None, scores: bool) -> Decisions:
        return self.decoder_.decide(self.model_, X, rule, beta or self.beta, scores, self.n_jobs)

    def rules(self) -> tuple[str, ...]:
        return (self.rule_, *(rule for rule in RULES if rule != self.rule_))

    def chosen(self) -> dict[str, Any]:
        assert self.decoder_.calibrator
        return {
            "nodes": len(self.model_.nodes.intercepts),
            "calibration": self.decoder_.calibrator.kind,
            "rule": self.rule_,
            "estimate": self.estimate_,
        }

    def linear_weights(self) -> tuple[Matrix, NDArray[np.intp]]:
        return self.model_.linear_weights()

    def check(self) -> None:
        super().check()
        self.model_.check(self.n_features_in_, len(self.classes_))
        self.decoder_.check(len(self.classes_))
        require(self.rule_ in RULES and self.decoder_.calibrator, "no rule or no calibration")
        require(self.decoder_.window == self.model_.window, "the candidates do not fit")

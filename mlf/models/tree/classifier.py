"""The label tree as a classifier: its nodes, the rescoring of their candidates, and a decision."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from mlf.core.arrays import LabelSets, Matrix, Sparse
from mlf.core.stored import require
from mlf.estimator import as_seed
from mlf.models.label_rows import with_useful_label_rows
from mlf.models.tree.stage import (
    BEAM_WIDTH,
    BRANCHING,
    MANY_LABELS,
    TreeStage,
    TreeTrainer,
    tree_window,
)
from mlf.second_stage.classifier import TwoStageClassifier
from mlf.second_stage.model import TwoStageModel
from mlf.second_stage.stage import Decision, SecondStage
from mlf.splits.examples import Examples
from mlf.splits.split import N_FOLDS, Division, Split, leading
from mlf.system.parallel import single_threaded_blas
from mlf.system.workers import Workers

LEAST_HELD_OUT, MOST_HELD_OUT = 4000, 10_000  # rows


class TrainedTree(NamedTuple):
    """The second stage, and for each classifier of a group its decision and its model."""

    stage: SecondStage
    decisions: list[Decision]
    models: list[TwoStageModel]


class LabelTree(TwoStageClassifier):
    """For up to hundreds of thousands of labels. Predictions and probabilities are sparse.

    A first tree leaves out some rows, on which the rescoring and the decision are fitted, and
    from which `estimate_` comes; few rows are cross-validated. A last tree trains on all rows.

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
    RULES = ("gfm", "threshold", "mode")

    model_: TwoStageModel

    def __init__(
        self,
        *,
        metric: str = "instance-f1",
        beta: float = 1.0,
        branching: int = BRANCHING,
        beam_width: int = BEAM_WIDTH,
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

    def takes(self) -> tuple[str, ...]:
        return "weights", "a taxonomy"

    def _fit_together(self, group: Sequence[Self], examples: Examples, **more: Any) -> None:
        examples, seed = (
            with_useful_label_rows(examples.without_given(), self.n_jobs),
            as_seed(self.random_state),
        )
        trained = self.train(group, examples, tree_divisions(examples.split, seed), seed, **more)
        for each, decision, model in zip(group, *trained[1:], strict=True):
            each.adopt(model, decision, None, seed, examples.meanings.rules)

    def train(
        self,
        group: Sequence[TwoStageClassifier],
        examples: Examples,
        divisions: Sequence[Division],
        seed: int,
    ) -> TrainedTree:
        """Train with this tree's settings for a `group`'s measures, and set their estimates."""
        with single_threaded_blas(), Workers(self.n_jobs, self.scheduler) as workers:
            trainer = TreeTrainer(examples, self.branching, self.beam_width, seed, workers)
            folds, window = [*map(examples.fold, divisions)], tree_window(examples.Y)
            trees = [*map(trainer.train, folds)]
            stage = SecondStage.fit(folds, trees, window, seed, workers.n_jobs, examples.meanings)
            decisions = [stage.decision(each.aim()) for each in group]
            for each in group:
                each.estimate_ = stage.estimate(each.aim())
            whole = examples.whole()
            tree = trees[0] if len(folds[0].trained) == len(whole.trained) else None
            del folds, trees
            return TrainedTree(
                stage, decisions, stage.models(tree or trainer.train(whole), whole, decisions)
            )

    def memory_needed(self, n_entries: int, Y: LabelSets, n_features: int) -> float:
        return 60.0 * n_entries + 600.0 * Y.nnz + 2000.0 * Y.shape[1]

    def chosen(self) -> dict[str, Any]:
        return {"nodes": len(self._tree().nodes.intercepts), **super().chosen()}

    def linear_weights(self) -> tuple[Matrix, NDArray[np.intp]]:
        return self._tree().linear_weights()

    def _tree(self) -> Any:
        require(isinstance(self.model_.first, TreeStage), "the model holds no tree")
        return self.model_.first


def tree_divisions(split: Split, seed: int) -> list[Division]:
    """Return one division, or as many folds as it takes to hold out enough rows.

    A tree of many labels is dear, so a quarter as many rows must do.
    """
    if len(split) >= N_FOLDS * LEAST_HELD_OUT / (4 if split.Y.shape[1] > MANY_LABELS else 1):
        return [split.holdout(min(1 / N_FOLDS, MOST_HELD_OUT / len(split)), seed)]
    return leading(split.folds(N_FOLDS, seed), LEAST_HELD_OUT)

"""The label tree as a classifier: the plan whose only member it is."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np

from mlf.auto.facts import Request
from mlf.auto.members.tree import BEAM_WIDTH, Tree
from mlf.auto.planned import PlannedClassifier
from mlf.core.arrays import Sparse
from mlf.estimator import as_seed
from mlf.models.tree.shape import BRANCHING
from mlf.splits.examples import Examples
from mlf.system.parallel import n_threads


class LabelTree(PlannedClassifier):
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

    def request(self) -> Request:
        tree = {"branching": self.branching, "beam_width": self.beam_width}
        n_jobs = n_threads(self.n_jobs)
        return Request(support="off", tree=tree, scheduler=self.scheduler, n_jobs=n_jobs)

    def _fit_together(self, group: Sequence[Self], examples: Examples) -> None:  # type: ignore[override]
        self._train(group, examples, replace(self.request(), seed=as_seed(self.random_state)))

    def chosen(self) -> dict[str, Any]:
        members: Any = self.without_encoder().first
        trees = [each.model for each in members.members if isinstance(each.model, Tree)]
        return {"nodes": sum(len(tree.nodes.intercepts) for tree in trees), **super().chosen()}

"""A label tree, which trains and asks only a few of many labels' regressions for each row."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from mlf.auto.ensemble import Shortlist
from mlf.auto.facts import Facts
from mlf.auto.members.base import Member, Task, Trial
from mlf.auto.views import OTHER_VIEWS, PLAIN, SUPERVISED
from mlf.core.arrays import MANY_LABELS, Matrix, log_odds
from mlf.core.stored import require, stored
from mlf.decode.joints.independent import Independent
from mlf.models.tree.nodes import Nodes
from mlf.models.tree.shape import BRANCHING, Shape
from mlf.solvers.linear import Penalty
from mlf.system.workers import Workers
from mlf.tuning.penalties import row_variance

BEAM_WIDTH = 10
N_SCORED = 100  # labels of a row
UNSCORED = 2e-5  # the probability of the others
# The penalty for rows of length 1, and the least weight that is kept. With many labels, most have
# few rows and the file would grow large: L1 then only spares the solver the idlest features.
FOR_FEW, FOR_MANY = (Penalty(0.03, 0.1), 0.05), (Penalty(0.002, 0.02), 0.35)


@stored("TreeMember")
@dataclass(frozen=True)
class Tree:
    """One tree, or the mean of it and an `other`, whose labels are clustered differently."""

    nodes: Nodes
    beam_width: int = BEAM_WIDTH
    other: Nodes | None = None

    @property
    def width(self) -> int:
        return self.nodes.n_labels

    def given(self, X: Matrix) -> Independent:
        proba = self.shortlist(X, N_SCORED).proba.toarray()
        return Independent(log_odds(proba.clip(UNSCORED)))

    def shortlist(self, X: Matrix, n_places: int) -> Shortlist:
        """The logits are those of the leaves, given their parents."""
        n_best = max(N_SCORED, n_places)
        own = Shortlist.of(*self.nodes.search(X, self.beam_width, n_best))
        if self.other is None:
            return own
        other = Shortlist.of(*self.other.search(X, self.beam_width, n_best))
        shares = own.proba.sign() + other.proba.sign()
        shares.data = 1 / shares.data
        proba = (own.proba + other.proba) * np.float32(0.5)
        return Shortlist(proba, (own.logits + other.logits).multiply(shares))

    def check(self, n_features: int, n_labels: int) -> None:
        for nodes in filter(None, (self.nodes, self.other)):
            nodes.check(n_features, n_labels)
        require(0 < self.beam_width < 2**31, "a wrong width of the beam")


class LabelTrees(Member):
    name = "tree"
    cost = 0.5

    def suits(self, facts: Facts) -> bool:
        return facts.has_folds or (facts.is_sparse and facts.n_rows > 0)

    def trials(self, facts: Facts) -> list[Trial]:
        if facts.is_sparse:
            return [Trial(self, PLAIN)]
        if not facts.trees_pay:
            return []
        rescalings = [view for view in facts.views if view not in OTHER_VIEWS]
        return [Trial(self, view) for view in (*rescalings[:2], SUPERVISED)]

    def fit(self, task: Task, settings: Mapping[str, Any]) -> Tree:
        """Trees of many labels differ much, so the last keeps its fold's, which is paid for."""
        X, Y = task.X, task.split.Y
        has_many = Y.shape[1] > MANY_LABELS
        other = task.start.nodes if has_many and task.start else None
        (l1, l2), least_weight = FOR_MANY if has_many else FOR_FEW
        scale = np.sqrt(row_variance(X))
        penalty = Penalty(l1 * scale, l2 * scale**2)
        seed = task.seed if other is None else task.seed + 1
        shape = Shape.fit(X, Y, settings.get("branching", BRANCHING), seed, task.n_jobs)
        with Workers(task.n_jobs, task.scheduler) as workers:
            nodes = Nodes.fit(shape, X, task.split, penalty, least_weight / scale, workers)
        return Tree(nodes, settings.get("beam_width", BEAM_WIDTH), other)

"""Several models under one rescorer, and beside it their pool over the support."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import expit

from mlf.auto.pool import N_SET_TERMS, pooled
from mlf.auto.viewed import Viewed
from mlf.core.arrays import Floats, LabelSets, Matrix, log_odds
from mlf.core.stored import require, require_shape, stored
from mlf.decode.candidates import Candidates, Window
from mlf.decode.joints.independent import Independent
from mlf.decode.marginals import Marginals
from mlf.decode.support import Support
from mlf.features.views import Rescaled, Standardised
from mlf.models.crf import OverSupport
from mlf.second_stage.pairs import Context, Pairs
from mlf.second_stage.rescoring import Rescored, Rescorer


@stored("FirstStage")
@dataclass(frozen=True)
class FirstStage:
    """The members, the weights of their pool if they have one, and the training rows' context.

    `view` gives the features by which rows are near.
    """

    members: list[Viewed]
    weights: Floats | None
    support: Support
    view: Rescaled | Standardised
    context: Context
    window: Window

    @classmethod
    def of(
        cls,
        members: Sequence[Viewed],
        weights: Floats | None,
        view: Any,
        X: Matrix,
        Y: LabelSets,
        window: Window,
    ) -> "FirstStage":
        return cls(list(members), weights, Support.of(Y), view, Context.of(view(X), Y), window)

    @property
    def n_models(self) -> int:
        return len(self.members) + (self.weights is not None)

    @property
    def width(self) -> int:
        n_sets = 0 if self.weights is None else len(self.support.counts) * len(self.members)
        return max(n_sets, 32 * self.window.n_candidates, *(each.width for each in self.members))

    @cached_property
    def _views(self) -> list[Any]:
        """`view`, then the members'. Equal ones are one object, as they are not after loading."""
        views = [self.view, *(member.view for member in self.members)]
        return [next(first for first in views if _are_equal(first, view)) for view in views]

    def describe(self, X: Matrix) -> tuple[Pairs, OverSupport | None]:
        """Return the rows' pairs, and the pool's distribution."""
        seen = {key: view(X) for key, view in {id(view): view for view in self._views}.items()}
        viewed = zip(self.members, self._views[1:], strict=True)
        joints = [member.model.given(seen[id(view)]) for member, view in viewed]
        pool = None if self.weights is None else pooled(joints, self.weights, self.support)
        logits = [_label_logits(joint) for joint in (*joints, pool) if joint]
        proba = np.mean([expit(each) for each in logits], axis=0)
        candidates = Candidates.best(proba, self.window.n_candidates)
        own = [candidates.gather(each) for each in logits]
        return self.context.describe(seen[id(self.view)], candidates, own), pool

    def pooled_marginals(self, pool: OverSupport, candidates: Candidates) -> Marginals:
        marginals = self.support.marginals(pool.scores)
        table = marginals.within(candidates, self.window.largest)
        return Marginals.of_table(table, marginals.empty, candidates)

    def check(self, n_features: int, n_labels: int) -> None:
        require(self.members, "there is no model")
        for member in self.members:
            member.check(n_features, n_labels)
        if self.weights is not None:
            require_shape("the pool's weights", self.weights, len(self.members) + N_SET_TERMS)
        self.support.check(n_labels)
        self.context.check(self.view.check(n_features), n_labels)
        self.window.check(n_labels)


@stored("Stack")
@dataclass(frozen=True)
class Stack:
    """Its marginals are the pool's by the share `pooled`, and for the rest the rescorer's."""

    first: FirstStage
    rescorer: Rescorer
    pooled: float

    @property
    def width(self) -> int:
        return self.first.width

    def given(self, X: Matrix) -> "Stacked":
        pairs, pool = self.first.describe(X)
        return Stacked(self, Rescored(pairs, self.rescorer(pairs)), pool)

    def check(self, n_features: int, n_labels: int) -> None:
        self.first.check(n_features, n_labels)
        self.rescorer.check(self.first.n_models, n_labels)
        require(0 <= self.pooled <= (self.first.weights is not None), "a wrong share of the pool")


@dataclass(frozen=True)
class Stacked:
    """The `Joint` of a `Stack`. Questions about whole sets go to the pool, if it has a share."""

    stack: Stack
    rescored: Rescored
    pool: OverSupport | None

    def marginals(self, window: Window) -> Marginals:
        first = self.stack.first
        free = self.rescored.marginals(first.window)
        if not (self.pool and self.stack.pooled):
            return free
        known = first.pooled_marginals(self.pool, self.rescored.pairs.candidates)
        return mix(free, known, self.stack.pooled)

    @property
    def _sets(self) -> Any:
        return self.pool if self.stack.pooled else self.rescored

    def log_proba(self, sets: Matrix) -> Floats:
        return self._sets.log_proba(sets)

    def mode(self) -> Matrix:
        return self._sets.mode()

    def sample(self, n_samples: int, seed: int) -> Matrix:
        return self._sets.sample(n_samples, seed)


def mix(free: Marginals, known: Marginals, share: float) -> Marginals:
    """Return the marginals of a mixture in which `known` has this share."""
    values = (1 - share) * free.values + share * known.values
    return replace(free, values=values, empty=(1 - share) * free.empty + share * known.empty)


def _are_equal(one: Any, other: Any) -> bool:
    if not (isinstance(one, Rescaled) and isinstance(other, Rescaled)):
        return one is other
    return all(map(np.array_equal, vars(one).values(), vars(other).values()))


def _label_logits(joint: Any) -> Floats:
    return joint.logits if isinstance(joint, Independent) else log_odds(joint.label_proba())

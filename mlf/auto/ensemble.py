"""Several models as one first stage: each sees its own form of the features."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from scipy.special import expit

from mlf.auto.pool import N_SET_TERMS, pooled
from mlf.core.arrays import Floats, Matrix, log_odds
from mlf.core.stored import require, require_shape, stored
from mlf.decode.candidates import Candidates
from mlf.decode.joints.independent import Independent
from mlf.decode.joints.over_support import OverSupport
from mlf.decode.support import Support
from mlf.features.views import MOST_LANDMARKS, KernelMap, Rescaled, Standardised
from mlf.second_stage.pairs import FirstStage, Proposal

View: TypeAlias = Rescaled | Standardised | KernelMap


@stored("Viewed")
@dataclass(frozen=True)
class Viewed:
    """A model that was trained on a view of the features."""

    view: View
    model: Any

    @property
    def width(self) -> int:
        return max(self.model.width, MOST_LANDMARKS * isinstance(self.view, KernelMap))

    def given(self, X: Matrix) -> Independent | OverSupport:
        return self.model.given(self.view(X))

    def check(self, n_features: int, n_labels: int) -> None:
        self.model.check(self.view.check(n_features), n_labels)


@stored("Ensemble")
@dataclass(frozen=True)
class Ensemble(FirstStage):
    """The members, and the `weights` of their pool over the `support` if they have one.

    `view` gives the features by which rows are near.
    """

    members: list[Viewed]
    weights: Floats | None
    support: Support
    view: Rescaled | Standardised

    @property
    def is_pooled(self) -> bool:
        return self.weights is not None

    @property
    def n_models(self) -> int:
        return len(self.members) + self.is_pooled

    @property
    def width(self) -> int:
        n_sets = self.is_pooled * len(self.support.counts) * len(self.members)
        return max(n_sets, *(each.width for each in self.members))

    @cached_property
    def _views(self) -> list[View]:
        """`view`, then the members'. Equal ones are one object, as they are not after loading."""
        views = [self.view, *(member.view for member in self.members)]
        return [next(first for first in views if _are_equal(first, view)) for view in views]

    def near(self, X: Matrix) -> Matrix:
        return self.view(X)

    def propose(self, X: Matrix, n_places: int) -> Proposal:
        """The candidates are the likeliest labels by the mean of the members and the pool."""
        seen = {key: view(X) for key, view in {id(view): view for view in self._views}.items()}
        viewed = zip(self.members, self._views[1:], strict=True)
        joints = [member.model.given(seen[id(view)]) for member, view in viewed]
        pool = None if self.weights is None else pooled(joints, self.weights, self.support)
        logits = [label_logits(joint) for joint in (*joints, pool) if joint]
        candidates = Candidates.best(np.mean([expit(each) for each in logits], axis=0), n_places)
        return Proposal(candidates, logits, seen[id(self.view)], pool)

    def check(self, n_features: int, n_labels: int) -> int:
        require(self.members, "there is no model")
        for member in self.members:
            member.check(n_features, n_labels)
        if self.weights is not None:
            require_shape("the pool's weights", self.weights, len(self.members) + N_SET_TERMS)
        self.support.check(n_labels)
        return self.view.check(n_features)


def label_logits(joint: Independent | OverSupport) -> Floats:
    return joint.logits if isinstance(joint, Independent) else log_odds(joint.label_proba())


def _are_equal(one: View, other: View) -> bool:
    if not (isinstance(one, Rescaled) and isinstance(other, Rescaled)):
        return one is other
    return all(np.array_equal(getattr(one, f.name), getattr(other, f.name)) for f in fields(one))

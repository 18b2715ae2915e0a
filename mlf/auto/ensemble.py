"""Trained members as one first stage. Each sees its own view of the inputs."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from scipy.special import expit

from mlf.auto.pool import N_SET_TERMS, pooled
from mlf.core.arrays import Floats, Matrix, Sparse, log_odds
from mlf.core.named_inputs import Features, matrix_of, named
from mlf.core.stored import require, require_shape, stored
from mlf.decode.candidates import Candidates
from mlf.decode.joints.independent import Independent
from mlf.decode.support import Support
from mlf.features.views import MOST_LANDMARKS, KernelMap, Rescaled, Standardised
from mlf.second_stage.pairs import FirstStage, Proposal

View: TypeAlias = Rescaled | Standardised | KernelMap

SHORTLIST_WIDTH = 4096  # numbers that a member holds for a row while it makes a shortlist; about


class Shortlist(NamedTuple):
    """Rows by all labels, with entries only for each row's likeliest."""

    proba: Sparse
    logits: Sparse

    @classmethod
    def of(cls, best: Candidates, proba: Floats, logits: Floats) -> "Shortlist":
        logits = np.where(logits == 0, np.float32(1e-30), logits)  # a 0 would be no entry
        return cls(best.spread(proba), best.spread(logits * (proba > 0)))


@stored("Viewed")
@dataclass(frozen=True)
class Viewed:
    """A model, the name of the `input` that it takes, and any `view` that it sees that through."""

    view: View | None
    model: Any
    input: str = "matrix"

    @property
    def width(self) -> int:
        return max(self.model.width, MOST_LANDMARKS if isinstance(self.view, KernelMap) else 0)

    def seen(self, X: Features) -> Any:
        own = named(X, self.input)
        return own if self.view is None else self.view(own)

    def given(self, X: Features, seen: Any = None) -> Any:
        """`seen` spares it the view, where another member has the same."""
        return self.model.given(self.seen(X) if seen is None else seen)

    def check(self, n_features: int, n_labels: int, n_dimensions: int) -> None:
        usual = ("matrix", "embeddings") if n_dimensions else ("matrix",)
        require(self.input in getattr(self.model, "INPUTS", usual), "a member's input is wrong")
        require(self.view is None or self.input == "matrix", "a view of what is no matrix")
        width = n_dimensions if self.input == "embeddings" else n_features
        self.model.check(width if self.view is None else self.view.check(width), n_labels)


@dataclass(frozen=True)
class Validated(Viewed):
    """A fold's model. Several steps ask it about the fold's `held` rows, so it keeps its answer."""

    held: Features = None

    @cached_property
    def answer(self) -> Any:
        return super().given(self.held)

    def given(self, X: Features, seen: Any = None) -> Any:
        return self.answer if X is self.held else super().given(X, seen)


@stored("Ensemble")
@dataclass(frozen=True)
class Ensemble(FirstStage):
    """The members, and the `weights` of their pool over the `support` if they have one.

    `view` gives the features by which rows are near. If it `is_sparse`, each member gives only a
    shortlist of labels, and nothing is rows by all labels.
    """

    members: list[Viewed]
    weights: Floats | None = None
    support: Support | None = None
    view: Rescaled | Standardised | None = None
    is_sparse: bool = False

    @property
    def is_pooled(self) -> bool:
        return self.weights is not None

    @property
    def n_models(self) -> int:
        return len(self.members) + self.is_pooled

    @property
    def reads_tokens(self) -> bool:
        return any(member.input != "matrix" for member in self.members)

    @property
    def width(self) -> int:
        if self.is_sparse:
            return SHORTLIST_WIDTH
        n_sets = len(self.support.counts) if self.support and self.is_pooled else 0
        return max(n_sets * len(self.members), *(each.width for each in self.members))

    def near(self, X: Features) -> Matrix | None:
        return None if self.view is None else self.view(matrix_of(X))

    def propose(self, X: Features, n_places: int) -> Proposal:
        """The candidates are the likeliest labels by the mean of the members and the pool."""
        near = self.near(X)
        shared = [
            (m, near if has else None) for m, has in zip(self.members, self._has_view, strict=True)
        ]
        if self.is_sparse:
            seen = ((each.model, each.seen(X) if own is None else own) for each, own in shared)
            lists = [model.shortlist(own, n_places) for model, own in seen]
            proba = sum(each.proba for each in lists) * np.float32(1 / len(lists))
            return Proposal(Candidates.best(proba, n_places), [each.logits for each in lists], near)
        joints = [member.given(X, seen) for member, seen in shared]
        pool = None
        if self.support and self.weights is not None:
            pool = pooled(joints, self.weights, self.support)
        logits = [label_logits(joint) for joint in (*joints, pool) if joint]
        candidates = Candidates.best(np.mean([expit(each) for each in logits], axis=0), n_places)
        return Proposal(candidates, logits, near, pool)

    @cached_property
    def _has_view(self) -> list[bool]:
        """Whether each member's view equals `view`. After loading they are never one object."""
        return [_are_equal(self.view, member.view) for member in self.members]

    def check(self, n_features: int, n_labels: int, n_dimensions: int) -> int:
        require(self.members, "there is no model")
        for member in self.members:
            member.check(n_features, n_labels, n_dimensions)
            require(not self.is_sparse or hasattr(member.model, "shortlist"), "no shortlist")
        if self.weights is not None:
            require(self.support and not self.is_sparse, "a pool without a support")
            require_shape("the pool's weights", self.weights, len(self.members) + N_SET_TERMS)
        if self.support:
            self.support.check(n_labels)
        return 0 if self.view is None else self.view.check(n_features)


def label_logits(joint: Any) -> Floats:
    return joint.logits if isinstance(joint, Independent) else log_odds(joint.label_proba())


def _are_equal(one: View | None, other: View | None) -> bool:
    if not (isinstance(one, Rescaled) and isinstance(other, Rescaled)):
        return one is other and one is not None
    return all(np.array_equal(getattr(one, f.name), getattr(other, f.name)) for f in fields(one))

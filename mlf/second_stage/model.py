"""A trained model of two stages: one proposes labels, and the other rescores them."""

from dataclasses import dataclass, replace
from typing import Any, Protocol, runtime_checkable

from mlf.core.arrays import Floats, Matrix
from mlf.core.named_inputs import Features
from mlf.core.stored import require, stored
from mlf.decode.candidates import Candidates, Window
from mlf.decode.joints.over_support import OverSupport
from mlf.decode.marginals import Marginals
from mlf.second_stage.evidence.base import Evidence, Sizes
from mlf.second_stage.pairs import N_STANDING, FirstStage, Pairs
from mlf.second_stage.rescoring import Rescored, Rescorer


@runtime_checkable
class StagedModel(Protocol):
    """A model that may be given embeddings of `n_dimensions`, and decides within a window."""

    @property
    def window(self) -> Window: ...

    @property
    def width(self) -> int: ...

    def given(self, X: Features) -> Any: ...

    def check(self, n_features: int, n_labels: int, n_dimensions: int = 0) -> None: ...


@stored("TwoStageModel")
@dataclass(frozen=True)
class TwoStageModel:
    """Its marginals are the pool's by the share `pooled`, and for the rest the rescorer's."""

    first: FirstStage
    evidence: list[Evidence]
    window: Window
    rescorer: Rescorer
    pooled: float = 0.0

    @property
    def width(self) -> int:
        return max(self.first.width, 64 * self.window.n_candidates)

    @property
    def reads_tokens(self) -> bool:
        return self.first.reads_tokens

    def given(self, X: Features) -> "Rescored | PartlyPooled":
        proposal = self.first.propose(X, self.window.n_candidates)
        pairs = Pairs.of(X, proposal, self.evidence)
        rescored = Rescored(pairs, self.rescorer(pairs))
        if proposal.pool and self.pooled:
            return PartlyPooled(rescored, proposal.pool, self.pooled)
        return rescored

    def check(self, n_features: int, n_labels: int, n_dimensions: int = 0) -> None:
        n_near = self.first.check(n_features, n_labels, n_dimensions)
        sizes = Sizes(n_features, n_near, n_labels, n_dimensions)
        for each in self.evidence:
            each.check(sizes)
        self.window.check(n_labels)
        n_others = N_STANDING + sum(each.N_COLUMNS for each in self.evidence)
        self.rescorer.check(self.first.n_models, n_others, n_labels)
        require(0 <= self.pooled <= self.first.is_pooled, "a wrong share of the pool")


@dataclass(frozen=True)
class PartlyPooled:
    """A `Joint` in which the `pool` has a share. Questions about whole sets go to the pool."""

    rescored: Rescored
    pool: OverSupport
    share: float

    def marginals(self, window: Window) -> Marginals:
        pooled = pooled_marginals(self.pool, self.rescored.pairs.candidates, window)
        return mix(self.rescored.marginals(window), pooled, self.share)

    def log_proba(self, sets: Matrix) -> Floats:
        return self.pool.log_proba(sets)

    def mode(self) -> Matrix:
        return self.pool.mode()

    def sample(self, n_samples: int, seed: int) -> Matrix:
        return self.pool.sample(n_samples, seed)


def pooled_marginals(pool: OverSupport, candidates: Candidates, window: Window) -> Marginals:
    """Return the marginals that a distribution over the support gives to these candidates."""
    marginals = pool.support.marginals(pool.scores)
    table = marginals.within(candidates, window.largest)
    return Marginals.of_table(table, marginals.empty, candidates)


def mix(free: Marginals, pooled: Marginals, share: float) -> Marginals:
    """Return the marginals of a mixture in which `pooled` has this share."""
    values = (1 - share) * free.values + share * pooled.values
    return replace(free, values=values, empty=(1 - share) * free.empty + share * pooled.empty)

"""Describing each (row, candidate label) pair by numbers, for the rescorer."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from mlf.core.arrays import FARTHEST, Floats, Ints, Labels, Matrix, log_odds
from mlf.core.named_inputs import Features, named
from mlf.decode.candidates import Candidates
from mlf.decode.joints.over_support import OverSupport
from mlf.second_stage.evidence.base import Evidence, Query

N_STANDING = 8  # the features that say how a label stands among the row's others


class Proposal(NamedTuple):
    """A first stage's answer for some rows.

    Attributes
    ----------
    candidates
        Each row's likeliest labels. Their `scores` are probabilities.
    logits
        Each model's, rows by all labels. A sparse table has them for the labels with a score.
    near
        The rows, in the form in which they are compared with training rows.
    pool
        A distribution over whole label sets, if the first stage has one. Its logits come last.
    """

    candidates: Candidates
    logits: Sequence[Matrix]
    near: Matrix | None
    pool: OverSupport | None = None


class FirstStage(ABC):
    """Trained models that propose labels. If it `is_sparse`, they score only some of a row's."""

    is_sparse: bool

    @property
    @abstractmethod
    def n_models(self) -> int:
        """How many tables of logits it proposes."""

    @property
    @abstractmethod
    def is_pooled(self) -> bool: ...

    @property
    @abstractmethod
    def reads_tokens(self) -> bool: ...

    @property
    @abstractmethod
    def width(self) -> int:
        """How many numbers it holds for each row, which bounds the size of a batch."""

    @abstractmethod
    def near(self, X: Features) -> Matrix | None: ...

    @abstractmethod
    def propose(self, X: Features, n_places: int) -> Proposal: ...

    @abstractmethod
    def check(self, n_features: int, n_labels: int, n_dimensions: int) -> int:
        """Test what was loaded from a model file. Return the number of columns of `near`."""


@dataclass(frozen=True)
class Pairs:
    """`features` is rows by places by features.

    They are the logits of `n_models` models; the first stage's joint logit, its probability and
    six more on the label's standing in its row; and then the columns of the evidence. `rest` is the
    number of labels outside the candidates that the first stage expects in each row. No
    rescorer may give a pair less than its logit in `floors`.
    """

    candidates: Candidates
    features: Floats
    rest: Floats
    n_models: int
    floors: Floats | None = None

    @classmethod
    def of(
        cls,
        inputs: Features,
        proposal: Proposal,
        evidence: Sequence[Evidence],
        known: Labels | None = None,
    ) -> "Pairs":
        """If `known` marks some labels, the evidence may suggest no others."""
        candidates, near = proposal.candidates, proposal.near
        suggestions = (each.suggest(named(inputs, each.INPUT)) for each in evidence)
        if suggested := [each for each in suggestions if each]:
            if known is not None:
                suggested = [
                    (np.where(known[own], own, -1), p * known[own]) for own, p in suggested
                ]
            candidates = candidates.with_suggested(*_merged(suggested))
        assert candidates.scores is not None
        proba = candidates.gather(candidates.scores)
        own, total = log_odds(proba), np.asarray(candidates.scores.sum(axis=1))
        rival = np.repeat(own[:, :1], own.shape[1], axis=1)
        rival[:, 0] = own[:, min(1, own.shape[1] - 1)]
        n_features = (
            np.diff(near.indptr) if isinstance(near, sparse.csr_array) else np.zeros(len(own))
        )
        described = [
            each.describe(Query(named(inputs, each.INPUT), near, candidates, proba))
            for each in evidence
        ]
        least = (e.floors(candidates.labels, d) for e, d in zip(evidence, described, strict=True))
        floors = [each for each in least if each is not None]

        def logits(table: Matrix) -> Floats:
            found = np.clip(candidates.gather(table), -FARTHEST, FARTHEST)
            return np.where(found != 0, found, -FARTHEST) if sparse.issparse(table) else found

        columns = [
            *map(logits, proposal.logits),
            own,
            proba,
            np.log(1 + np.arange(own.shape[1])),
            own - rival,
            own[:, :1],
            np.log(total[:, None] + 0.01),
            np.log(total[:, None] - proba + 0.01),
            np.log1p(n_features)[:, None],
            *(column for each in described for column in each),
        ]
        features = np.empty((*own.shape, len(columns)), np.float32)
        for number, column in enumerate(columns):
            features[..., number] = column
        rest = np.maximum(total - proba.sum(axis=1), 0)
        return cls(
            candidates,
            features,
            rest,
            len(proposal.logits),
            np.max(floors, axis=0) if floors else None,
        )

    @classmethod
    def join(cls, parts: Sequence["Pairs"]) -> "Pairs":
        floors = [part.floors for part in parts if part.floors is not None]
        return cls(
            Candidates.join([part.candidates for part in parts]),
            np.concatenate([part.features for part in parts]),
            np.concatenate([part.rest for part in parts]),
            parts[0].n_models,
            np.concatenate(floors) if floors else None,
        )

    def take(self, rows: slice | Ints) -> "Pairs":
        candidates, floors = self.candidates.take(rows), self.floors
        floors = None if floors is None else floors[rows]
        return Pairs(candidates, self.features[rows], self.rest[rows], self.n_models, floors)


def _merged(suggested: Sequence[tuple[Ints, Floats]]) -> tuple[Ints, Floats]:
    """Return all suggestions side by side, or the later would take the places of the earlier.

    A label stays only where its probability is highest.
    """
    labels = np.hstack([own for own, _ in suggested])
    proba = np.hstack([own for _, own in suggested])
    ranks = np.argsort(np.argsort(-proba, axis=1, kind="stable"), axis=1)
    is_same = labels[:, :, None] == labels[:, None, :]
    is_repeat = (is_same & (ranks[:, :, None] > ranks[:, None, :])).any(axis=2)
    return np.where(is_repeat, -1, labels), np.where(is_repeat, 0, proba)

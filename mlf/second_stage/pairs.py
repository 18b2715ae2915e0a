"""Describing each (row, candidate label) pair by numbers, for the rescorer."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from mlf.core.arrays import FARTHEST, Floats, Ints, LabelSets, Matrix, Sparse, log_odds
from mlf.core.stored import require, require_shape, stored
from mlf.decode.candidates import Candidates
from mlf.second_stage.votes import N_VOTES, Voters
from mlf.solvers.columns import csr_parts
from mlf.solvers.lanes import kernel

N_COMPANIONS = 10  # a pair is set beside so many of the row's likeliest labels
N_CONTEXT = N_VOTES + 11  # the features beside the models' logits


@dataclass(frozen=True)
class Pairs:
    """`features` is rows by places by features: each model's logit, then the context.

    `rest` is the number of labels outside the candidates that the first stage expects in each row.
    """

    candidates: Candidates
    features: Floats
    rest: Floats

    @classmethod
    def join(cls, parts: Sequence["Pairs"]) -> "Pairs":
        return cls(
            Candidates.join([part.candidates for part in parts]),
            np.concatenate([part.features for part in parts]),
            np.concatenate([part.rest for part in parts]),
        )

    @property
    def n_models(self) -> int:
        return self.features.shape[2] - N_CONTEXT

    def take(self, rows: slice | Ints) -> "Pairs":
        return Pairs(self.candidates.take(rows), self.features[rows], self.rest[rows])


@stored("Context")
@dataclass(frozen=True)
class Context:
    """What the training rows know of a pair. `together[m, l]` is p(l | m); a label's `counts`.

    A row must never be described by a context that holds it.
    """

    voters: Voters
    counts: Ints
    together: Sparse

    @classmethod
    def of(cls, X: Matrix, Y: LabelSets) -> "Context":
        Y = sparse.csr_array(Y, dtype=np.float32)
        together, counts = (Y.T @ Y).tocsr(), np.bincount(Y.indices, minlength=Y.shape[1])
        together.data /= np.repeat(counts + 1, np.diff(together.indptr))
        together.sort_indices()
        return cls(Voters.of(X, Y), counts, together)

    def describe(self, X: Matrix, candidates: Candidates, logits: Sequence[Floats]) -> Pairs:
        """`logits` holds each model's, rows by places. The candidates' scores are probabilities."""
        assert candidates.scores is not None
        proba, labels = candidates.gather(candidates.scores), candidates.labels
        own, total = log_odds(proba), np.asarray(candidates.scores.sum(axis=1))
        votes, n_voters = self.voters(X, candidates), self.voters.labels.shape[0]
        votes[..., :2] = np.sqrt(votes[..., :2])
        rival = np.repeat(own[:, :1], own.shape[1], axis=1)
        rival[:, 0] = own[:, min(1, own.shape[1] - 1)]
        n_features = np.diff(X.indptr) if sparse.issparse(X) else np.zeros(len(own))
        columns = [
            *(np.clip(each, -FARTHEST, FARTHEST) for each in logits),
            own,
            proba,
            np.log(1 + np.arange(own.shape[1])),
            own - rival,
            own[:, :1],
            np.log(total[:, None] + 0.01),
            np.log(total[:, None] - proba + 0.01),
            np.log1p(n_features)[:, None],
            # As a share, so that it means the same for a fold's rows and for all.
            np.log((self.counts[labels] + 0.5) / n_voters),
            *np.sqrt(_company(labels, proba, *csr_parts(self.together))),
            *np.moveaxis(votes, 2, 0),
        ]
        features = np.empty((*own.shape, len(columns)), np.float32)
        for number, column in enumerate(columns):
            features[..., number] = column
        return Pairs(candidates, features, np.maximum(total - proba.sum(axis=1), 0))

    def check(self, n_features: int, n_labels: int) -> None:
        self.voters.check(n_features, n_labels)
        require_shape("the labels' counts", self.counts, n_labels)
        require_shape("the pairs of labels", self.together, n_labels, n_labels)
        require(min(self.counts.min(), self.together.min()) >= 0, "a count is below 0")


@kernel
def _company(labels: Ints, proba: Floats, indptr: Ints, indices: Ints, data: Floats) -> Floats:
    """Return the mean and the highest p(l | m) p(m | x) over a row's other likely labels m."""
    out = np.zeros((2, *labels.shape), np.float32)
    for i in range(len(labels)):
        companions = labels[i, :N_COMPANIONS]
        total = proba[i, :N_COMPANIONS].sum() + 0.1
        for k, other in enumerate(companions):
            if other < 0:
                break
            beside = indices[indptr[other] : indptr[other + 1]]
            for place, label in enumerate(labels[i]):
                at = np.searchsorted(beside, label)
                if place != k and at < len(beside) and beside[at] == label:
                    pull = proba[i, k] * data[indptr[other] + at]
                    out[0, i, place] += pull / (total - proba[i, place] * (place < N_COMPANIONS))
                    out[1, i, place] = max(out[1, i, place], pull)
    return out

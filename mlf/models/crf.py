"""The pairwise conditional random field (CRF), normalised over the support."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from mlf.core.arrays import Floats, Ints, LabelSets, Matrix, Sparse, dense
from mlf.core.stored import require_shape, stored
from mlf.decode.joints.independent import set_sums
from mlf.decode.joints.over_support import OverSupport
from mlf.decode.support import Support
from mlf.models.base import ProbabilisticModel
from mlf.solvers.columns import to_columns
from mlf.solvers.linear import Linear, Penalty
from mlf.solvers.softmax import PairTerms, fit_softmax
from mlf.splits.split import CV, N_FOLDS
from mlf.tuning.search import SettingsPath


@stored("Field")
@dataclass(frozen=True)
class CRFWeights:
    """A trained CRF. `links[l, m]`, for l < m, is the weight of having both labels."""

    linear: Linear
    links: Sparse
    support: Support

    @property
    def width(self) -> int:
        return max(self.support.sets.shape)

    def given(self, X: Matrix) -> "OverSupport":
        scores = set_sums(self.linear(X), self.support.sets)
        scores += self._linked
        return OverSupport(scores, self.support)

    @cached_property
    def _linked(self) -> Floats:
        return (self.support.sets @ self.links).multiply(self.support.sets).sum(axis=1)

    def check(self, n_features: int, n_labels: int) -> None:
        self.linear.check(n_features, n_labels)
        require_shape("links", self.links, n_labels, n_labels)
        self.support.check(n_labels)


class PairwiseCRF(ProbabilisticModel):
    """A log-linear model of the label sets seen in training; it predicts the most probable one.

    Parameters
    ----------
    pairs
        Whether each pair of labels has a weight of its own.
    """

    UNRESTRICTED = False

    model_: CRFWeights

    def __init__(
        self,
        *,
        strength: Any = None,
        l1_ratio: Any = None,
        pairs: bool = True,
        cv: CV = N_FOLDS,
        n_jobs: int | None = None,
        random_state: int | None = 0,
    ) -> None:
        super().__init__(
            strength=strength, l1_ratio=l1_ratio, cv=cv, n_jobs=n_jobs, random_state=random_state
        )
        self.pairs = pairs

    def walk(
        self, X: Matrix, Y: LabelSets, path: SettingsPath, n_jobs: int, max_steps: int | None = None
    ) -> Iterator[CRFWeights]:
        columns, support, fitted = to_columns(X), Support.of(Y), None
        membership, first, second = label_pairs(support.sets)
        terms = PairTerms(membership, support.counts) if self.pairs and len(first) else None
        for settings in path:
            penalty = Penalty.elastic_net(settings["strength"], settings["l1_ratio"], Y.shape[0])
            fitted = fit_softmax(
                columns,
                dense(Y),
                penalty,
                sets=support.sets,
                pairs=terms,
                start=fitted,
                max_steps=max_steps,
                n_jobs=n_jobs,
            )
            links = np.zeros((Y.shape[1], Y.shape[1]), np.float32)
            if fitted[1]:
                links[first, second] = fitted[1].coef.toarray()[0]
            yield CRFWeights(fitted[0], sparse.csr_array(links), support)

    def chosen(self) -> dict[str, Any]:
        return {**super().chosen(), "pair_weights": int(self.model_.links.nnz)}

    def linear_weights(self) -> tuple[Matrix, NDArray[np.intp]]:
        return self.model_.linear.coef, np.arange(len(self.classes_))


def label_pairs(sets: Matrix) -> tuple[Matrix, Ints, Ints]:
    """Return which sets hold each pair of labels that some set holds, and the pairs' labels."""
    sizes, rows, codes = np.diff(sets.indptr), [], []
    for size in np.unique(sizes):
        numbers = np.flatnonzero(sizes == size)
        labels = sets[numbers].indices.reshape(len(numbers), size).astype(np.intp)
        left, right = np.triu_indices(size, k=1)
        rows.append(np.repeat(numbers, len(left)))
        codes.append((labels[:, left] * sets.shape[1] + labels[:, right]).ravel())
    distinct, pair = np.unique(np.concatenate(codes), return_inverse=True)
    entries = (np.ones(len(pair), np.float32), (np.concatenate(rows), pair))
    membership = sparse.csr_array(entries, shape=(sets.shape[0], len(distinct)))
    return membership, distinct // sets.shape[1], distinct % sets.shape[1]

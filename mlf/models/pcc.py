"""The probabilistic classifier chain (PCC)."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from mlf.core.arrays import Ints, LabelSets, Matrix, Sparse
from mlf.core.stored import require, require_shape, stored
from mlf.decode.joints.chain import Chained
from mlf.decode.sampling import N_SAMPLES
from mlf.estimator import as_seed
from mlf.models.base import ProbabilisticModel
from mlf.models.order import label_order
from mlf.solvers.columns import to_columns
from mlf.solvers.linear import Linear, Penalty
from mlf.solvers.logistic import fit_logistic
from mlf.splits.split import CV, N_FOLDS
from mlf.tuning.search import SettingsPath


@stored("Chain")
@dataclass(frozen=True)
class Chain:
    """A trained PCC, in the chain's order. `links[m, k]` is place m's weight in place k."""

    linear: Linear
    links: Sparse
    order: Ints
    beam_width: int

    @property
    def width(self) -> int:
        return max(len(self.order), 8 * N_SAMPLES)

    def given(self, X: Matrix) -> Chained:
        links = np.ascontiguousarray(self.links.toarray(), np.float32)
        return Chained(self.linear(X), links, self.order, self.beam_width)

    def check(self, n_features: int, n_labels: int) -> None:
        self.linear.check(n_features, n_labels)
        require_shape("links", self.links, n_labels, n_labels)
        require(np.array_equal(np.sort(self.order), np.arange(n_labels)), "a wrong order of labels")
        require(0 < self.beam_width < 2**24, "a wrong width of the beam")


class ClassifierChain(ProbabilisticModel):
    """Regresses each label on the features and the labels before it; predicts by beam search.

    Parameters
    ----------
    order
        "given" (the data's), "frequency" (commonest first) or "random". Outputs keep the data's.
    beam_width
        How many partial sets the search keeps.
    """

    model_: Chain

    def __init__(
        self,
        *,
        strength: Any = None,
        l1_ratio: Any = None,
        order: str = "given",
        beam_width: int = 10,
        cv: CV = N_FOLDS,
        n_jobs: int | None = None,
        random_state: int | None = 0,
    ) -> None:
        super().__init__(
            strength=strength, l1_ratio=l1_ratio, cv=cv, n_jobs=n_jobs, random_state=random_state
        )
        self.order = order
        self.beam_width = beam_width

    def walk(self, X: Matrix, Y: LabelSets, path: SettingsPath, n_jobs: int) -> Iterator[Chain]:
        order, n_features = label_order(Y, self.order, as_seed(self.random_state)), X.shape[1]
        Y = sparse.csr_array(Y[:, order])
        Y.sort_indices()
        X = sparse.csr_array(X)
        # Beside features of size 0.1, as in tf-idf, labels of size 1 would all but escape the
        # penalty, and the chain would lean on true labels that prediction does not have.
        size = min(1.0, float(np.sqrt(np.square(X.data, dtype=float).sum() / max(X.nnz, 1)))) or 1.0
        blocks = [X, sparse.csr_array(Y, dtype=np.float32) * size]
        columns, linear = to_columns(sparse.hstack(blocks, format="csr")), None
        limits = n_features + np.arange(len(order))
        for settings in path:
            penalty = Penalty.elastic_net(settings["strength"], settings["l1_ratio"], Y.shape[0])
            linear = fit_logistic(columns, Y, penalty, start=linear, limits=limits, n_jobs=n_jobs)
            own = Linear(linear.coef[:, :n_features], linear.intercept)
            links = linear.coef[:, n_features:].T.tocsr() * size
            yield Chain(own, links, order, int(self.beam_width))

    def chosen(self) -> dict[str, Any]:
        return {**super().chosen(), "label_weights": int(self.model_.links.nnz)}

    def linear_weights(self) -> tuple[Matrix, NDArray[np.intp]]:
        return self.model_.linear.coef, self.model_.order.astype(np.intp)

"""Label square functions (LSF): direct estimates of the marginals that GFM needs."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import expit

from mlf.core.arrays import Ints, LabelSets, Matrix
from mlf.core.stored import require, require_indices, stored
from mlf.decode.marginals import Marginals, pairs_of
from mlf.decode.support import normalise
from mlf.models.base import ProbabilisticModel
from mlf.solvers.columns import to_columns
from mlf.solvers.linear import Linear, Penalty
from mlf.solvers.logistic import fit_logistic
from mlf.solvers.softmax import fit_softmax
from mlf.splits.split import CV, N_FOLDS
from mlf.system.parallel import thread_map
from mlf.tuning.penalties import PenaltyGrid, best_of, candidates
from mlf.tuning.search import Attempt, Outcome, Settings, SettingsPath

FORMS = ("factored", "direct")


@stored("Square")
@dataclass(frozen=True)
class LSFWeights:
    """A trained LSF model of the pairs (`labels[j]`, `sizes[j]`) seen in training.

    `binary` has a regression for each pair in the direct form, and for each label in the factored
    form, then one for the empty set. `by_size`, in the factored form, scores each pair among those
    of its label.
    """

    binary: Linear
    by_size: Linear | None
    labels: Ints
    sizes: Ints
    n_labels: int

    @property
    def width(self) -> int:
        return len(self.labels) + self.n_labels

    def given(self, X: Matrix) -> Marginals:
        proba = expit(np.maximum(self.binary(X), -60))
        values = proba[:, :-1]
        if self.by_size:
            values = self.by_size(X)
            for label in np.unique(self.labels):
                own = slice(*np.searchsorted(self.labels, [label, label + 1]))
                values[:, own] = proba[:, [label]] * normalise(values[:, own])
        return Marginals(values, self.labels, self.sizes, proba[:, -1], self.n_labels)

    def check(self, n_features: int, n_labels: int) -> None:
        n_pairs = len(self.labels)
        require(self.n_labels == n_labels, "the number of labels does not fit")
        require_indices("labels", self.labels, n_labels, n_pairs)
        require_indices("sizes", self.sizes - 1, n_labels, n_pairs)
        require((np.diff(self.labels) >= 0).all(), "the labels are out of order")
        self.binary.check(n_features, (n_labels if self.by_size else n_pairs) + 1)
        if self.by_size:
            self.by_size.check(n_features, n_pairs)


class LabelSquare(ProbabilisticModel):
    """Estimates p(y_l = 1, |y| = s | x) without a joint model, and predicts by GFM.

    Parameters
    ----------
    form
        "direct" is one regression for each (l, s). "factored" is p(y_l = 1) times a multinomial
        p(s | y_l = 1). None tunes over both.
    """

    RULES = ("gfm-support", "gfm", "threshold")
    UNRESTRICTED = False
    L1_RATIOS = (0.5, 0.1)

    model_: LSFWeights

    def __init__(
        self,
        *,
        strength: Any = None,
        l1_ratio: Any = None,
        form: Any = None,
        cv: CV = N_FOLDS,
        n_jobs: int | None = None,
        random_state: int | None = 0,
    ) -> None:
        super().__init__(
            strength=strength, l1_ratio=l1_ratio, cv=cv, n_jobs=n_jobs, random_state=random_state
        )
        self.form = form

    def _forms(self) -> list[str]:
        return candidates("form", self.form) or list(FORMS)

    def _given_settings(self, grid: PenaltyGrid) -> Settings | None:
        penalty, forms = super()._given_settings(grid), self._forms()
        return {**penalty, "form": forms[0]} if penalty and len(forms) == 1 else None

    def _plan(self, grid: PenaltyGrid, attempt: Attempt) -> Outcome:
        return best_of([grid.search(attempt, {"form": form}) for form in self._forms()])

    def walk(
        self, X: Matrix, Y: LabelSets, path: SettingsPath, n_jobs: int
    ) -> Iterator[LSFWeights]:
        X, Y, row_sizes = sparse.csr_array(X), sparse.csr_array(Y), Y.sum(axis=1)
        rows, true_labels = Y.nonzero()
        labels, sizes, pair = pairs_of(true_labels, row_sizes[rows])
        events = sparse.csr_array((Y.data, pair, Y.indptr), shape=(Y.shape[0], len(labels)))
        factored = path[0]["form"] == "factored" and len(labels) > 0
        targets = sparse.hstack(
            [Y if factored else events, sparse.csr_array(row_sizes[:, None] == 0)]
        )
        columns, binary = to_columns(X), None
        starts: dict[int, Any] = {}

        def size_model(label: int) -> Linear:
            own = rows[true_labels == label]
            classes = events[own][:, labels == label].toarray()
            if classes.shape[1] == 1:
                return Linear.constant(np.zeros(1), X.shape[1])
            start = starts.get(label)
            starts[label] = fit_softmax(to_columns(X, own), classes, penalty, start=start)
            return starts[label][0]

        for settings in path:
            penalty = Penalty.elastic_net(settings["strength"], settings["l1_ratio"], Y.shape[0])
            binary = fit_logistic(columns, targets, penalty, start=binary, n_jobs=n_jobs)
            parts = thread_map(size_model, np.unique(labels), n_jobs) if factored else []
            yield LSFWeights(
                binary, Linear.stack(parts) if parts else None, labels, sizes, Y.shape[1]
            )

    def linear_weights(self) -> tuple[Matrix, NDArray[np.intp]]:
        model = self.model_
        if model.by_size is None:
            return model.binary.coef, np.r_[model.labels, -1]
        owners = np.r_[self.classes_, np.full(len(model.labels) + 1, -1)]
        return Linear.stack([model.binary, model.by_size]).coef, owners

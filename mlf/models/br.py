"""Binary relevance (BR): one elastic-net logistic regression for each label."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from mlf.arrays import Floats, LabelSets, Matrix
from mlf.decode.joints.independent import Independent
from mlf.models.base import ProbabilisticModel
from mlf.solvers.columns import to_columns
from mlf.solvers.linear import Linear, Penalty
from mlf.solvers.logistic import fit_logistic
from mlf.stored import stored
from mlf.tuning.search import SettingsPath


@stored("Regressions")
@dataclass(frozen=True)
class Regressions:
    """A trained BR model."""

    linear: Linear

    @property
    def width(self) -> int:
        return len(self.linear.intercept)

    def given(self, X: Matrix) -> Independent:
        return Independent(self.linear(X))

    def check(self, n_features: int, n_labels: int) -> None:
        self.linear.check(n_features, n_labels)


class BinaryRelevance(ProbabilisticModel):
    """Treats the labels as independent, and predicts each one whose probability is above 0.5.

    `coef_` (sparse, labels by features) and `intercept_` hold the regressions.
    """

    model_: Regressions

    @property
    def coef_(self) -> Matrix:
        return self.model_.linear.coef

    @property
    def intercept_(self) -> Floats:
        return self.model_.linear.intercept

    def walk(
        self, X: Matrix, Y: LabelSets, path: SettingsPath, n_jobs: int
    ) -> Iterator[Regressions]:
        columns, linear = to_columns(X), None
        for settings in path:
            penalty = Penalty.elastic_net(settings["strength"], settings["l1_ratio"], Y.shape[0])
            linear = fit_logistic(columns, Y, penalty, start=linear, n_jobs=n_jobs)
            yield Regressions(linear)

    def _label_proba(self, X: Matrix) -> Floats:
        return expit(self.model_.linear(X).astype(np.float64))

    def linear_weights(self) -> tuple[Matrix, NDArray[np.intp]]:
        return self.coef_, np.arange(len(self.intercept_))

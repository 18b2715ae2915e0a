"""A model joined to the view of the features that it was trained on."""

from dataclasses import dataclass
from typing import Any

from mlf.core.arrays import Matrix
from mlf.core.stored import stored
from mlf.decode.marginals import Marginals
from mlf.decode.protocols import Joint
from mlf.features.views import MOST_LANDMARKS, KernelMap, Rescaled, Standardised


@stored("Viewed")
@dataclass(frozen=True)
class Viewed:
    """A model that was trained on a view of the features."""

    view: Rescaled | Standardised | KernelMap
    model: Any

    @property
    def width(self) -> int:
        return max(self.model.width, MOST_LANDMARKS)

    def given(self, X: Matrix) -> Joint | Marginals:
        return self.model.given(self.view(X))

    def check(self, n_features: int, n_labels: int) -> None:
        self.model.check(self.view.check(n_features), n_labels)

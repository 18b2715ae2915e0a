"""A model joined to the view of the features that it was trained on."""

from collections.abc import Callable
from dataclasses import dataclass

from mlf.arrays import Matrix
from mlf.decode.marginals import Marginals
from mlf.decode.protocols import Conditional, Joint
from mlf.features.views import MOST_LANDMARKS


@dataclass(frozen=True)
class Viewed:
    """A model that was trained on a view of the features."""

    view: Callable[[Matrix], Matrix]
    model: Conditional

    @property
    def width(self) -> int:
        return max(self.model.width, MOST_LANDMARKS)

    def given(self, X: Matrix) -> Joint | Marginals:
        return self.model.given(self.view(X))

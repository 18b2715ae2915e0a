"""What a model must give to each decision rule.

A trained model is a `Conditional`: given rows, it returns one of the two kinds of distribution.
Support inference derives `Marginals` from a `Joint`, and `Marginals.by_label` derives a score per
label from those. A joint that has marginals over all label sets, seen in training or not, also has
`marginals(window)`.
"""

from typing import Protocol, runtime_checkable

from mlf.core.arrays import Floats, Labels, Matrix
from mlf.decode.marginals import Marginals


@runtime_checkable
class Joint(Protocol):
    """p(y | x) for a batch of rows."""

    def log_proba(self, sets: Matrix) -> Floats:
        """Return log p, rows by sets, of the label sets in the rows of a `csr_array`."""

    def mode(self) -> Labels:
        """Return each row's most probable set."""

    def sample(self, n_samples: int, seed: int) -> Matrix:
        """Return a `csr_array` of sets: `n_samples` for the first row, then for the next.

        Every row uses the same random numbers, so its samples do not depend on its batch.
        """


class Conditional(Protocol):
    """The parameters of a trained model."""

    @property
    def width(self) -> int:
        """How many numbers `given` holds for each row, which bounds the size of a batch."""

    def given(self, X: Matrix) -> Joint | Marginals: ...

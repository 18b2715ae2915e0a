"""What a piece of evidence is fitted to, what it is asked, and what it answers."""

from typing import ClassVar, NamedTuple, Self

from mlf.core.arrays import Floats, Ints, Matrix
from mlf.core.meanings import NOTHING_KNOWN, Meanings
from mlf.decode.candidates import Candidates
from mlf.splits.split import Split


class TrainingRows(NamedTuple):
    """`X` is the evidence's `INPUT`, and `near` the form in which rows are compared."""

    X: Matrix
    near: Matrix
    split: Split
    meanings: Meanings = NOTHING_KNOWN


class Query(NamedTuple):
    """Rows that were not trained on, their candidate labels, and those labels' probabilities."""

    X: Matrix
    near: Matrix
    candidates: Candidates
    proba: Floats  # rows by places


class Sizes(NamedTuple):
    """The numbers of columns of `X`, of `near`, of labels, and of any embeddings."""

    n_features: int
    n_near: int
    n_labels: int
    n_dimensions: int = 0


class Evidence:
    """A subclass is a `@stored` dataclass. It is fitted anew to the training rows of each fold."""

    N_COLUMNS: ClassVar[int]
    INPUT: ClassVar[str] = "matrix"  # the named input that it is given as `X`

    @classmethod
    def fit(cls, rows: TrainingRows) -> Self | None:
        """Return None if such data have no evidence of this kind. All folds must agree on that."""
        raise NotImplementedError

    def describe(self, query: Query) -> list[Floats]:
        """Return `N_COLUMNS` tables of rows by places."""
        raise NotImplementedError

    def suggest(self, X: Matrix) -> tuple[Ints, Floats] | None:
        """Return labels to add to the candidates, and their probabilities; -1 and 0 for none."""
        return None

    def floors(self, labels: Ints, columns: list[Floats]) -> Floats | None:
        """Return the least logit of each candidate, given what `describe` has said of it."""
        return None

    def check(self, sizes: Sizes) -> None:
        """Test what was loaded from a model file."""

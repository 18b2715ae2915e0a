"""How many sources hold a term or a category. Repeats are one source, and so is a group's rows."""

from dataclasses import dataclass

import numpy as np

from mlf.core.arrays import Ints
from mlf.data.dataset import Dataset
from mlf.solvers.sequences import Sequences
from mlf.splits.building import group_numbers
from mlf.splits.repeats import count_repeated

LEAST_SOURCES = 3  # of what a model file holds in readable form
FEW_VALUES = 20


@dataclass(frozen=True)
class Sources:
    """Ways to number the rows by their source, of which the lowest count holds.

    Attributes
    ----------
    owners
        For each way, each row's source. Without any, each row is one.
    public
        The labels' names and descriptions, whose terms are no secret.
    """

    owners: tuple[Ints, ...] = ()
    public: tuple[str, ...] = ()

    @classmethod
    def of(cls, rows: Dataset, repeats: Ints, public: tuple[str, ...] = ()) -> "Sources":
        """`repeats` gives for each row the first that it repeats."""
        if rows.texts is None and _are_equal_by_chance(rows, repeats):
            repeats = np.arange(len(rows))
        if rows.groups is None:
            return cls((repeats,), public)
        groups = group_numbers(rows.groups)
        return cls((groups, groups[repeats]), public)

    def count(self, held: Sequences) -> Ints:
        """Return how many sources hold each item. Rows past the known ones are the first's."""
        if not self.owners:
            return held.n_holders()
        padded = (np.pad(each, (0, len(held) - len(each))) for each in self.owners)
        return np.minimum.reduce([held.n_holders(each) for each in padded])


def _are_equal_by_chance(rows: Dataset, repeats: Ints) -> bool:
    """Tell a table whose columns take so few values that most of its rows must equal another."""
    if count_repeated(repeats) < len(rows) / 2:
        return False
    return len(np.unique(rows.values.data)) <= FEW_VALUES

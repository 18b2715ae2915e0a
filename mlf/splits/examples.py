"""What a classifier trains on: features, their `Split`, and the folds that come of the two."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy import sparse

from mlf.core.arrays import (
    Ints,
    Labels,
    LabelSets,
    Matrix,
    as_labels,
    as_matrix,
    dense,
)
from mlf.core.meanings import NOTHING_KNOWN, Meanings
from mlf.core.named_inputs import Features, matrix_of, with_columns
from mlf.splits.split import CV, N_FOLDS, Division, Role, Split


@dataclass(frozen=True)
class Fold:
    """Rows to train on and rows to validate on. Every fold has the same columns and labels.

    `rows` are the numbers of the training rows, where they are rows of the whole `X` as they are.
    `splits` tell more of the training rows and of the validation rows than their labels.
    """

    X_train: Features
    Y_train: LabelSets
    X_valid: Features
    Y_valid: LabelSets
    rows: Ints | None = None
    splits: tuple[Split, Split] | None = None

    @property
    def trained(self) -> Split:
        return self.splits[0] if self.splits else Split(as_labels(self.Y_train))

    @property
    def held(self) -> Split:
        return self.splits[1] if self.splits else Split(as_labels(self.Y_valid))

    def dense(self) -> "Fold":
        """For a method that holds a score for every row and label anyway."""
        return replace(self, Y_train=dense(self.Y_train), Y_valid=dense(self.Y_valid), rows=None)

    def thinned(self, n_rows: int, seed: int) -> "Fold":
        """Return the fold with at most so many validation rows."""
        if self.Y_valid.shape[0] <= n_rows:
            return self
        rows = np.sort(self.held.order(seed)[:n_rows])
        splits = self.trained, self.held.take(rows)
        return replace(self, X_valid=self.X_valid[rows], Y_valid=self.Y_valid[rows], splits=splits)


@dataclass(frozen=True)
class Examples:
    """A row of `X` for each row of the `split`.

    Attributes
    ----------
    blocks
        The columns of each named block of the matrix, such as "words".
    select
        Takes training rows and their labels, and marks the columns to keep. Each fold asks it anew,
        or held-out labels would help to choose the columns.
    meanings
        The labels' texts and rules.
    """

    X: Features
    split: Split
    blocks: Mapping[str, Ints] = field(default_factory=dict)
    select: Callable[[Matrix, LabelSets], Labels] | None = None
    meanings: Meanings = NOTHING_KNOWN

    @classmethod
    def of(cls, X: Any, y: Any) -> "Examples":
        """Return rows of which nothing is known but their features and labels."""
        return cls(as_matrix(X), Split(as_labels(y)))

    @property
    def Y(self) -> LabelSets:
        return self.split.Y

    def take(self, rows: Ints) -> "Examples":
        """Return some rows, whose numbers rise."""
        if len(rows) == len(self.split):
            return self
        return replace(self, X=self.X[rows], split=self.split.take(rows))

    def fold(self, division: Division) -> Fold:
        trained, held, rows = self.take(division.train), self.split.take(division.held), None
        X_train, X_valid = trained.X, self.X[division.held]
        if self.select:
            kept = self.select(matrix_of(X_train), trained.Y)
            X_train, X_valid = with_columns(X_train, kept), with_columns(X_valid, kept)
        elif trained is not self:
            rows = division.train
        return Fold(X_train, trained.Y, X_valid, held.Y, rows, (trained.split, held))

    def folds(self, cv: CV = N_FOLDS, seed: int | None = 0, most: int | None = None) -> list[Fold]:
        """Return the folds of a cross-validation, or the `most` first."""
        return [self.fold(each) for each in self.split.folds(cv, seed)[:most]]

    def whole(self) -> Fold:
        """Return the fold that the final model trains on."""
        return self.fold(self.split.whole)


def with_validation(split: Split, valid: Split) -> Split:
    """Return the rows of `split`, followed by those of `valid` as validation rows."""
    return appended(split, valid, Role.VALIDATION)


def appended(split: Split, more: Split, role: Role) -> Split:
    """Return the rows of `split`, followed by `more` in a role that makes their times idle."""
    parts, first_group = [], 0
    for part, own_role in ((split, Role.EITHER), (more, role)):
        groups = first_group + (np.arange(len(part)) if part.groups is None else part.groups)
        times = np.zeros(len(part)) if part.times is None else part.times
        unknown = (
            sparse.csr_array(part.Y.shape, dtype=bool) if part.unknown is None else part.unknown
        )
        roles = np.full(len(part), own_role, np.int8) if part.roles is None else part.roles
        parts.append(Split(part.Y, groups, times, part.row_weights, unknown, roles))
        first_group = groups.max(initial=-1) + 1
    names = ("groups", "times", "weights", "unknown")
    unused = [name for name in names if getattr(split, name) is getattr(more, name) is None]
    return replace(Split.join(parts), **dict.fromkeys(unused))

"""The probabilities that GFM needs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from mlf.core.arrays import Floats, Ints, Labels, LabelSets, dense
from mlf.decode.candidates import Candidates
from mlf.solvers.allocation import unfilled
from mlf.solvers.lanes import kernel


@dataclass(frozen=True)
class Marginals:
    """p(y_l = 1, |y| = s | x) for the pairs (l, s) that can occur, and p(y is empty | x).

    `values` is rows by pairs, and pair j is (`labels[j]`, `sizes[j]`). After support inference,
    `mass` is the probability that each row's model gave to the whole support. With `candidates`,
    a label's number is its place among the row's own, and `n_labels` is the number of places.
    """

    values: Floats
    labels: Ints
    sizes: Ints
    empty: Floats
    n_labels: int
    mass: Floats | None = None
    candidates: Candidates | None = None

    @classmethod
    def of_table(cls, table: Floats, empty: Floats, candidates: Candidates) -> "Marginals":
        """`table` is rows by places by sizes from 1."""
        n_rows, n_places, largest = table.shape
        labels, sizes = np.divmod(np.arange(n_places * largest), largest)
        return cls(table.reshape(n_rows, -1), labels, sizes + 1, empty, n_places, None, candidates)

    @classmethod
    def join(cls, parts: Sequence["Marginals"]) -> "Marginals":
        """Return the rows of all parts, which have the same pairs."""
        values = np.empty((sum(len(part.empty) for part in parts), len(parts[0].labels)), "f")
        np.concatenate([part.values for part in parts], out=values)
        masses = [part.mass for part in parts if part.mass is not None]
        candidates = [part.candidates for part in parts if part.candidates]
        return replace(
            parts[0],
            values=values,
            empty=np.concatenate([part.empty for part in parts]),
            mass=np.concatenate(masses) if masses else None,
            candidates=Candidates.join(candidates) if candidates else None,
        )

    def take(self, rows: slice | Ints) -> "Marginals":
        mass = None if self.mass is None else self.mass[rows]
        taken = replace(self, values=self.values[rows], empty=self.empty[rows], mass=mass)
        return replace(taken, candidates=self.candidates and self.candidates.take(rows))

    def truth(self, Y: LabelSets) -> tuple[Labels, Ints]:
        """Return which of its labels are true in each row, and the size of each true set."""
        return self.candidates.gather(Y) if self.candidates else dense(Y), Y.sum(axis=1)

    def label_sets(self, chosen: Labels) -> LabelSets:
        return self.candidates.spread(chosen) if self.candidates else sparse.csr_array(chosen)

    def within(self, candidates: Candidates, largest: int) -> Floats:
        """Return the table of these candidates by sizes, as `of_table` takes it."""
        cells = self.labels * largest + np.minimum(self.sizes, largest) - 1
        values = np.ascontiguousarray(self.values, np.float32)
        return _within(values, cells, candidates.labels, self.n_labels, largest)

    def unnormalised(self) -> "Marginals":
        """Undo the renormalisation over the support, short of letting a row's values vanish."""
        if self.mass is None:
            return self
        mass = np.maximum(self.mass, 0.01)
        return replace(self, values=self.values * mass[:, None], empty=self.empty * mass, mass=None)

    def by_label(self) -> Floats:
        """Return p(y_l = 1 | x), rows by labels."""
        if self.candidates:
            return np.minimum(
                self.values.reshape(len(self.empty), self.n_labels, -1).sum(axis=2), 1
            )
        out = np.zeros((self.n_labels, len(self.empty)), np.float32)
        for label, column in zip(self.labels, self.values.T, strict=True):
            out[label] += column
        # Calibration treats each pair alone, so a label's sum can pass 1.
        return np.minimum(out.T, 1)

    def events(self, Y: Labels) -> Labels:
        """Return which pairs came true, rows by pairs."""
        Y, sizes = self.truth(Y)
        sizes = np.minimum(sizes, self.sizes[-1]) if self.candidates else sizes
        return Y[:, self.labels] & (sizes[:, None] == self.sizes)


def pairs_of(labels: Ints, sizes: Ints) -> tuple[Ints, Ints, Ints]:
    """Return the labels and sizes of the distinct pairs, and the number of each given pair."""
    base = int(sizes.max(initial=0)) + 1
    codes = labels.astype(np.intp) * base + sizes
    seen = np.bincount(codes) > 0
    distinct = np.flatnonzero(seen)
    return distinct // base, distinct % base, (np.cumsum(seen) - 1)[codes]


@kernel
def _within(values: Floats, cells: Ints, labels: Ints, n_labels: int, largest: int) -> Floats:
    table = unfilled((*labels.shape, largest), np.float32)
    flat = unfilled(n_labels * largest, np.float32)
    for i in range(len(values)):
        flat[:] = 0
        for j, cell in enumerate(cells):
            flat[cell] += values[i, j]
        for place, label in enumerate(labels[i]):
            for s in range(largest):
                table[i, place, s] = flat[label * largest + s]
    return table

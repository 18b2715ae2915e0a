"""The probabilities that GFM needs."""

from dataclasses import dataclass, replace

import numpy as np

from mlf.arrays import Floats, Ints, Labels


@dataclass(frozen=True)
class Marginals:
    """p(y_l = 1, |y| = s | x) for the pairs (l, s) that can occur, and p(y is empty | x).

    `values` is rows by pairs, and pair j is (`labels[j]`, `sizes[j]`). After support inference,
    `mass` is the probability that each row's model gave to the whole support.
    """

    values: Floats
    labels: Ints
    sizes: Ints
    empty: Floats
    n_labels: int
    mass: Floats | None = None

    def take(self, rows: slice | Ints) -> "Marginals":
        mass = None if self.mass is None else self.mass[rows]
        return replace(self, values=self.values[rows], empty=self.empty[rows], mass=mass)

    def unnormalised(self) -> "Marginals":
        """Undo the renormalisation over the support, short of letting a row's values vanish."""
        if self.mass is None:
            return self
        mass = np.maximum(self.mass, 0.01)
        return replace(self, values=self.values * mass[:, None], empty=self.empty * mass, mass=None)

    def by_label(self) -> Floats:
        """Return p(y_l = 1 | x), rows by labels."""
        out = np.zeros((self.n_labels, len(self.empty)), np.float32)
        for label, column in zip(self.labels, self.values.T, strict=True):
            out[label] += column
        # Calibration treats each pair alone, so a label's sum can pass 1.
        return np.minimum(out.T, 1)

    def events(self, Y: Labels) -> Labels:
        """Return which pairs came true, rows by pairs."""
        return Y[:, self.labels] & (Y.sum(axis=1)[:, None] == self.sizes)


def pairs_of(labels: Ints, sizes: Ints) -> tuple[Ints, Ints, Ints]:
    """Return the labels and sizes of the distinct pairs, and the number of each given pair."""
    base = int(sizes.max(initial=0)) + 1
    codes = labels.astype(np.intp) * base + sizes
    seen = np.bincount(codes) > 0
    distinct = np.flatnonzero(seen)
    return distinct // base, distinct % base, (np.cumsum(seen) - 1)[codes]

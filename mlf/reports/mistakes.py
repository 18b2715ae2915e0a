"""Where predictions go wrong: which labels are taken for which, and in which rows. All sparse."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from mlf.core.arrays import Floats, Ints, Labels, LabelSets, Matrix
from mlf.measures.sets import row_f

N_BINS = 10


@dataclass(frozen=True)
class Mistakes:
    """The true labels that were found and `missed`, and the `surplus` of the predictions."""

    hits: LabelSets
    missed: LabelSets
    surplus: LabelSets

    @classmethod
    def of(cls, truth: LabelSets, predicted: LabelSets) -> "Mistakes":
        return cls(
            sparse.csr_array(truth.multiply(predicted)), truth > predicted, predicted > truth
        )

    def confusions(self, most: int) -> list[tuple[int, int, int]]:
        """Return a missed label, one that the same rows got wrongly, and how many rows."""
        pairs = (self.missed.T.astype(np.int32) @ self.surplus.astype(np.int32)).tocoo()
        order = np.lexsort((pairs.col, pairs.row, -pairs.data))[:most]
        return [(int(pairs.row[k]), int(pairs.col[k]), int(pairs.data[k])) for k in order]

    def worst_rows(self, most: int) -> tuple[Ints, Floats]:
        """Return the rows of lowest F1, of equals those with most wrong labels, and their F1."""
        f = row_f(self.hits + self.missed, self.hits + self.surplus)
        n_wrong = self.missed.sum(axis=1) + self.surplus.sum(axis=1)
        rows = np.lexsort((-n_wrong, f))[: min(most, np.count_nonzero(n_wrong))]
        return rows, f[rows]


def scored_pairs(truth: LabelSets, scores: Matrix) -> tuple[Floats, Labels]:
    """Return each score that is given, and whether its label is true."""
    given = scores.tocoo()
    return given.data, np.asarray(truth[given.row, given.col], bool)


def reliability(proba: Floats, hit: Labels) -> tuple[Ints, Floats, Floats]:
    """Return, for each bin that holds any: its cases, their mean probability, their true share."""
    bins = np.minimum((proba * N_BINS).astype(np.intp), N_BINS - 1)
    cases, totals, hits = (np.bincount(bins, each, N_BINS) for each in (None, proba, hit))
    held = cases > 0
    return cases[held], totals[held] / cases[held], hits[held] / cases[held]

"""Where predictions go wrong: which labels are taken for which, and in which rows. All sparse."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from mlf.core.arrays import Floats, Ints, Labels, LabelSets, Matrix
from mlf.measures.sets import f_from_counts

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

    def row_f(self) -> Floats:
        return f_from_counts(*self._counts())

    def worst_rows(self) -> Ints:
        """Return the rows with errors: the lowest F1 first, and of equals the most errors."""
        n_wrong = self.missed.sum(axis=1) + self.surplus.sum(axis=1)
        return np.lexsort((-n_wrong, self.row_f()))[: np.count_nonzero(n_wrong)]

    def costs(self) -> Floats:
        """Return, for each label, what instance-F1 would gain if it were right in every row."""
        hits, n_true, n_predicted = self._counts()
        if_found = f_from_counts(hits + 1, n_true, n_predicted + 1) - self.row_f()
        if_dropped = f_from_counts(hits, n_true, np.maximum(n_predicted - 1, 0)) - self.row_f()
        return (if_found @ self.missed + if_dropped @ self.surplus) / len(hits)

    def _counts(self) -> tuple[Ints, Ints, Ints]:
        hits = self.hits.sum(axis=1)
        return hits, hits + self.missed.sum(axis=1), hits + self.surplus.sum(axis=1)


def rows_by_label(errors: LabelSets, scores: Matrix | None) -> list[Ints]:
    """Return each label's rows among the `errors`, the lowest score first."""
    rows, labels = errors.nonzero()
    own = scores[rows, labels] if scores is not None and len(rows) else np.zeros(len(rows))
    ends = np.cumsum(np.bincount(labels, minlength=errors.shape[1]))
    return np.split(rows[np.lexsort((own, labels))], ends[:-1])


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

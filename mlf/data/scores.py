"""The scores in a file of predictions, gathered row by row into a sparse matrix."""

import logging
from array import array
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from mlf.core.arrays import Matrix
from mlf.data.tables.label_forms import clean
from mlf.data.tables.numerals import Numerals
from mlf.errors import InputError

log = logging.getLogger("mlf")


class ScoreRows:
    """Scores are an extra: a fault in them costs them all, with a warning, and not the labels."""

    def __init__(self, source: str) -> None:
        self.source, self.names = source, dict[str, int]()
        self.values, self.columns, self.ends = array("d"), array("i"), array("q", [0])
        self.fault: InputError | None = None
        self.has_any = False

    def add(self, scores: object, line: int) -> None:
        """Take one row's mapping from label to score, or None."""
        self.has_any |= scores is not None
        if self.fault is not None:
            return
        if not isinstance(scores, dict) or not all(map(_is_finite, scores.values())):
            cause = 'expected "scores" with a finite number for each label'
            self.fault = InputError(cause, self.source, line)
            return
        self.values.extend(scores.values())
        self.columns.extend([self.names.setdefault(name, len(self.names)) for name in scores])
        self.ends.append(len(self.values))

    def add_cells(self, names: Sequence[str], cells: Sequence[str], line: int, mark: str) -> None:
        """Take one row of a table whose delimiter is `mark`. An empty cell has no score."""
        filled = {name: cell for name, cell in zip(names, cells, strict=True) if cell.strip()}
        written = list(filled.values())
        try:
            numerals = Numerals([written], self.source, semicolons=mark == ";")
            values = numerals.parse(written, "score", [line] * len(written)).tolist()
        except InputError as error:
            self.fault, values = self.fault or error, [0.0] * len(written)
        self.add(dict(zip(filled, values, strict=True)), line)

    def matrix(self, n_rows: int) -> tuple[Matrix, tuple[str, ...]]:
        """Return the scores, rows by labels, and the labels' names. There may be none."""
        if self.has_any and self.fault is not None:
            log.warning("%s; the scores are left out", self.fault)
        if self.fault is not None or not self.names:
            return sparse.csr_array((n_rows, 0)), ()
        parts = tuple(np.asarray(part) for part in (self.values, self.columns, self.ends))
        scores = sparse.csr_array(parts, shape=(n_rows, len(self.names)))
        return _renamed(scores, [clean(name) for name in self.names])


def _renamed(scores: Matrix, names: Sequence[str]) -> tuple[Matrix, tuple[str, ...]]:
    """Give the columns new names. Of those that now share one, the first stays."""
    places = {name: place for place, name in reversed(list(enumerate(names)))}
    kept = sorted(places.values())
    return scores if len(kept) == len(names) else scores[:, kept], tuple(names[at] for at in kept)


def _is_finite(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) < 1e308

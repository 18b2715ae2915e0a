"""Warnings of rows that are probably not one example each."""

import logging
from collections import Counter
from itertools import pairwise

import numpy as np

from mlf.data.dataset import Dataset

log = logging.getLogger("mlf")


def warn_of_repeated_rows(data: Dataset) -> None:
    """Warn of a table that has a row for each label of a text."""
    if data.ids is None and data.texts is None:
        return
    nothing = [None] * len(data)
    keys = list(zip(map(str, data.ids or nothing), data.texts or nothing, strict=True))
    counts, labels = Counter(keys), data.labels.sorted_indices()
    if len(counts) == 1 and not data.ids:  # one text throughout only fills the column
        return
    first: dict[object, tuple[int, bytes]] = {}
    differing = []
    for row, (start, stop) in enumerate(pairwise(labels.indptr.tolist())):
        if counts[keys[row]] > 1:
            held = labels.indices[start:stop].tobytes()
            other, theirs = first.setdefault(keys[row], (row, held))
            if theirs != held:
                differing.append((other, row))
    # Without ids, short texts recur by chance.
    if len(differing) > (0 if data.ids and data.texts else len(data) / 10):
        what = " and ".join(name for name, c in (("id", data.ids), ("text", data.texts)) if c)
        a, b = data.lines[list(differing[0])]
        cause = (
            f"lines {a} and {b} have the same {what} but different labels, and count as two rows"
        )
        advice = "give each one row, with its labels joined by | or --label-separator"
        log.warning("%s: %s; %s", data.source, cause, advice)


def warn_of_totals(data: Dataset) -> None:
    """Warn of a last row that holds the sums of the columns above it."""
    if not data.dense or len(data) < 4:
        return
    last = data.values[[len(data) - 1]]
    held = np.isfinite(last.data)
    columns, own = last.indices[held], last.data[held]
    above = np.bincount(data.values.indices, np.nan_to_num(data.values.data))[columns] - own
    if (np.abs(own) > 1).any() and np.allclose(own, above, rtol=1e-6):
        cause = f"line {data.lines[-1]} holds the sums of the rows above, and counts as a row"
        log.warning("%s: %s; delete it if it is a total", data.source, cause)

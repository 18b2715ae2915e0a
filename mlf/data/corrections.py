"""Rows of later files, which take the place of the same rows in earlier ones."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from mlf.core.arrays import Labels
from mlf.data.dataset import Dataset


def replaced_rows(parts: Sequence[Dataset], joined: Dataset) -> Labels:
    """Mark the rows of the `joined` parts that a later part has too.

    Two rows are the same if their text and values are, and their ids if both have one.
    """
    values = joined.values.sorted_indices()
    values.eliminate_zeros()
    texts = joined.texts or [""] * len(joined)
    keys = [
        (" ".join(text.split()), values.indices[a:b].tobytes(), values.data[a:b].tobytes())
        for text, (a, b) in zip(texts, pairwise(values.indptr), strict=True)
    ]
    ids = [
        None if name in (None, "") else str(name)
        for part in parts
        for name in part.ids or [None] * len(part)
    ]
    is_replaced = np.zeros(len(joined), bool)
    later: dict[object, set[str | None]] = defaultdict(set)
    starts = np.cumsum([0, *map(len, parts)])
    for start, end in reversed([*pairwise(starts)]):
        for row in range(start, end):
            others = later.get(keys[row], ())
            is_replaced[row] = bool(others) and (
                not ids[row] or None in others or ids[row] in others
            )
        for row in range(start, end):
            later[keys[row]].add(ids[row])
    return is_replaced

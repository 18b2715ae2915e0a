"""The columns of the training data, and finding the same in other rows."""

from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
from scipy import sparse

from mlf.core.arrays import Ints, Matrix
from mlf.core.stored import require, stored
from mlf.data.dataset import Dataset, align, move_columns
from mlf.data.options import ReadOptions
from mlf.data.tables.cells import folded, shown
from mlf.errors import InputError
from mlf.features.identifiers import masked, masked_texts
from mlf.features.sources import Sources
from mlf.solvers.sequences import Sequences

# Past this many numbered features, only those that the training rows use get a column.
MAX_UNUSED_WIDTH = 2**20

stored("ReadOptions")(ReadOptions)


@stored("Inputs")
@dataclass(frozen=True)
class Inputs:
    """Named `columns`, or else `indices` among `n_numbered` features from `first_index` on."""

    layout: ReadOptions
    has_text: bool
    columns: tuple[str, ...] | None
    indices: Ints | None
    first_index: int
    n_numbered: int

    @classmethod
    def of(cls, data: Dataset) -> "Inputs":
        first, stop, indices = data.first_index, data.values.shape[1], None
        if data.columns is None:
            wide = stop - first > MAX_UNUSED_WIDTH
            indices = np.unique(data.values.indices) if wide else np.arange(first, stop)
        layout = replace(data.layout, categories=data.layout.categories or ())
        layout = replace(layout, columns=(), label_names=None, partial=False)
        layout = replace(layout, groups=None, time=None, weights=None)
        return cls(layout, data.texts is not None, data.columns, indices, first, stop - first)

    def names(self) -> list[str]:
        return list(self.columns or ()) if self.indices is None else [*map(str, self.indices)]

    @property
    def width(self) -> int:
        return len(self.columns or ()) if self.indices is None else len(self.indices)

    def select(self, data: Dataset) -> Dataset:
        """Return the rows with the training data's columns, matched by name or by index."""
        if self.has_text and data.texts is None:
            raise InputError("the model needs text, and there is none", data.source)
        return replace(data, values=self._values(data))

    def _values(self, data: Dataset) -> Matrix:
        if self.columns == ():
            return sparse.csr_array((len(data), 0))
        if (self.columns is None) != (data.columns is None):
            trained = "numbered features" if self.columns is None else "named columns"
            raise InputError(f"the model was trained on {trained}, unlike these", data.source)
        if self.indices is not None:
            places = np.searchsorted(self.indices, data.values.indices)
            seen = np.append(self.indices, -1)[places] == data.values.indices
            return move_columns(data.values, np.where(seen, places, -1), self.width)
        if data.columns == self.columns:
            return data.values
        own = self.names()
        spelling = {folded(name): name for name in own} | {name: name for name in own}
        names = [spelling.get(n) or spelling.get(folded(n), n) for n in data.columns or ()]
        there = {*names, *(self.layout.categories or ())} if data.layout.features else set()
        for name in self.layout.features:
            if name not in there:
                raise InputError(f"there is no feature column {shown(name)}", data.source)
        return align(data.values, names, own)

    def check(self) -> None:
        require((self.columns is None) != (self.indices is None), "no columns and no indices")
        require(self.first_index in (0, 1) and self.n_numbered >= -1, "a wrong first index")
        require(self.layout.categories is not None, "the columns have no roles")
        if self.indices is not None:
            rising = self.indices.ndim == 1 and (np.diff(self.indices, prepend=-1) > 0).all()
            require(rising, "the features' indices are out of order")


def without_identifiers(rows: Dataset) -> Dataset:
    """Return the rows with their texts and categories masked. Categories may so become one."""
    if rows.texts is not None:
        rows = replace(rows, texts=masked_texts(rows.texts))
    if not (categories := _categories(rows)):
        return rows
    names = list(rows.columns or ())
    for at, (column, value) in categories.items():
        names[at] = column + masked(value)
    columns = tuple(dict.fromkeys(names))
    return replace(rows, columns=columns, values=align(rows.values, names, columns))


def without_rare_categories(rows: Dataset, sources: Sources, min_count: int) -> Dataset:
    """Return the rows without the categories that have fewer sources."""
    if min_count == 1 or not (categories := [*_categories(rows)]):
        return rows
    held = rows.values[:, categories] > 0
    sequences = Sequences(held.indices.astype(np.int32), held.indptr.astype(int), len(categories))
    is_kept = np.ones(rows.values.shape[1], bool)
    is_kept[categories] = sources.count(sequences) >= min_count
    columns = tuple(compress(rows.columns or (), is_kept))
    return replace(rows, columns=columns, values=align(rows.values, rows.columns or (), columns))


def _categories(rows: Dataset) -> dict[int, tuple[str, str]]:
    """Return by their places the columns that stand for a category, as "colour=" and "red"."""
    starts = tuple(f"{name}=" for name in rows.layout.categories or ())
    found = {}
    for at, name in enumerate(rows.columns or ()):
        if name.startswith(starts) and name not in rows.layout.features:
            column = next(filter(name.startswith, starts))
            found[at] = column, name.removeprefix(column)
    return found

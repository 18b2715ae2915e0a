"""Labels that a Python caller holds. All but a 0/1 matrix go through the parser of the files."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from mlf.core.arrays import Matrix, as_labels
from mlf.data.dataset import Dataset, Unsure, align, concatenate, indicators
from mlf.data.in_memory import LabelLists
from mlf.data.load import settle_labels
from mlf.data.options import ReadOptions
from mlf.data.tables.label_cells import sort_labels
from mlf.data.tables.label_forms import clean
from mlf.data.tables.label_names import numbered_like, rejoined
from mlf.data.tables.records import Record, read_records
from mlf.data.tables.values import native
from mlf.errors import InputError

SOURCE = "y"
_LISTS = 'give each row\'s labels as a list of names, such as ["billing"]'


def is_frame(value: object) -> bool:
    return hasattr(value, "columns") and hasattr(value, "isna")


def python_labels(y: Any, known: Sequence[str] = (), *, partial: bool = False) -> Dataset:
    """Return rows that have only labels. A matrix without names has a model's `known` ones."""
    if isinstance(y, LabelLists):
        return _as_read(y, known)
    if is_frame(y):
        names, cells = [clean(str(name)) for name in y.columns], y.astype(object).to_numpy()
        rows: Any = native(cells)
        if _are_flags(rows, partial) and names != ["labels"]:
            is_numbered = names == [*map(str, range(len(names)))] and len(known) == len(names)
            return _from_flags(rows, known if is_numbered else names, partial)
        records = [dict(zip(names, row, strict=True)) for row in rows]
        return _parsed(records, known, partial)
    if sparse.issparse(y):
        return _from_flags(y, _names_by_place(y.shape[-1], known), partial)
    if not isinstance(y, Iterable) or isinstance(y, str | bytes | Mapping):
        raise InputError(_LISTS)
    rows = native(y if isinstance(y, np.ndarray) else [_whole(row) for row in y])
    if _are_flags(rows, partial) and (len(rows[0]) > 1 or _is_one_column(y, known)):
        return _from_flags(rows, _names_by_place(len(rows[0]), known), partial)
    for name in (name for row in rows for name in (row if isinstance(row, list) else [row])):
        is_whole = isinstance(name, float) and name.is_integer()
        if not is_whole and not isinstance(name, str | bytes | int | dict | None):
            raise InputError(f"a label's name must be a string or a whole number, not {name!r:.40}")
    return _parsed([{"labels": row} for row in rows], known, partial)


def _whole(row: object) -> object:
    """Return a row that is a generator, a dict's keys or the like as a list."""
    is_plain = isinstance(row, str | bytes | Mapping) or hasattr(row, "tolist")
    return list(row) if isinstance(row, Iterable) and not is_plain else row


def _are_flags(rows: list[Any], partial: bool) -> bool:
    if not rows or not all(isinstance(row, list) and len(row) == len(rows[0]) > 0 for row in rows):
        return False
    if not all(cell in (0, 1, None) for row in rows for cell in row):
        return False
    cells = {cell for row in rows for cell in row}
    return partial or None not in cells or cells == {1, None}


def _is_one_column(y: object, known: Sequence[str]) -> bool:
    return isinstance(y, np.ndarray) and len(known) == 1


def _names_by_place(width: int, known: Sequence[str]) -> Sequence[str]:
    if len(known) == width:
        return known
    if [*known] != [*map(str, range(len(known)))]:
        cause = f"y has {width} columns without names, but the model has {len(known)} labels"
        raise InputError(f"{cause}; give a DataFrame, or a list of names for each row")
    return [*map(str, range(width))]


def _only_labels(labels: Matrix, names: Sequence[str]) -> Dataset:
    lines, nothing = np.arange(1, labels.shape[0] + 1), sparse.csr_array((labels.shape[0], 0))
    return Dataset(SOURCE, lines, labels, tuple(names), nothing)


def _from_flags(y: Any, names: Sequence[str], partial: bool) -> Dataset:
    if sparse.issparse(y):
        return _only_labels(as_labels(y), names)
    flags = np.array(y, float)
    data = _only_labels(as_labels(flags == 1), names)
    is_ticked = (flags == 1).any() and not (flags == 0).any()  # then a blank means no
    unsure = Unsure(as_labels(np.isnan(flags) & ~is_ticked), data.label_names)
    return replace(data, unsure=unsure) if partial else data


def _as_read(y: LabelLists, known: Sequence[str]) -> Dataset:
    """Return what `mlf.read` has parsed already, with its labels in their order."""
    data = _only_labels(*indicators(filter(None, (clean(str(n)) for n in row)) for row in y))
    if set(data.label_names) <= set(y.names):
        data = _only_labels(align(data.labels, data.label_names, y.names), y.names)
    else:
        data = sort_labels(data)
    data = replace(data, numbered=y.numbered, lists_labels=True)
    return rejoined(numbered_like(data, known), known)


def _parsed(records: list[Record], known: Sequence[str], partial: bool) -> Dataset:
    if not records:
        return _only_labels(sparse.csr_array((0, 0), dtype=bool), ())
    options = ReadOptions(labels=tuple(records[0]), partial=partial)
    batch = (list(range(1, len(records) + 1)), records)
    data = concatenate(list(read_records([batch], SOURCE, options)))
    data = settle_labels(data, known, labelled=False)
    if data.unlabelled:
        raise InputError(f"{data.unlabelled}; Tagger(partial=True) takes such rows")
    return data

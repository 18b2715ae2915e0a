"""Rows that a Python caller holds: a list of strings, a matrix or a pandas table."""

import json
from collections.abc import Iterable, Mapping, Sized
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.utils import check_array

from mlf.core.arrays import Matrix, as_labels
from mlf.core.plain import plain
from mlf.data.dataset import Dataset, Unsure, align, indicators, move_columns, whole_cells
from mlf.data.in_memory import LabelLists
from mlf.data.options import ReadOptions
from mlf.data.tables.label_cells import sort_labels, split_joined
from mlf.data.tables.label_forms import clean
from mlf.data.tables.table import Table
from mlf.errors import InputError
from mlf.features.inputs import Inputs
from mlf.splits.building import per_row

SOURCE = "X"


def training_rows(
    X: Any,
    y: Any,
    roles: ReadOptions | None = None,
    *,
    partial: bool = False,
    groups: ArrayLike | None = None,
    times: ArrayLike | None = None,
    weights: ArrayLike | None = None,
) -> Dataset:
    """Return `X` and its labels as a file of the same rows would have been read."""
    if _is_table(X):
        roles = roles if roles and (roles.text or roles.features) else X.attrs.get("mlf_layout")
        rows = _from_table(X, roles or ReadOptions())
    elif (texts := _texts(X)) is not None:
        rows = text_rows(texts)
    else:
        rows = _from_matrix(X)
    told: dict[str, Any] = {"groups": groups, "times": times, "weights": weights}
    told = {name: per_row(own, name, len(rows)) for name, own in told.items() if own is not None}
    return with_labels(replace(rows, layout=replace(rows.layout, partial=partial), **told), y)


def with_labels(rows: Dataset, y: Any) -> Dataset:
    given = _labels(y, rows.layout.partial)
    labels, names = given.labels, given.label_names
    if labels.shape[0] != len(rows):
        raise InputError(f"X has {len(rows)} rows but the labels have {labels.shape[0]}")
    own = {name: getattr(given, name) for name in ("unsure", "unknown", "lists_labels")}
    rows = replace(rows, labels=labels, label_names=names, joined=False, unlabelled=None, **own)
    if isinstance(y, LabelLists) and set(names) <= set(y.names):
        return replace(rows, labels=align(labels, names, y.names), label_names=y.names)
    return rows if _is_table(y) else sort_labels(rows)


def rows_like(X: Any, inputs: Inputs) -> Dataset:
    """Return `X` as rows of the kind that a tagger was trained on."""
    if _is_empty(X):
        return text_rows([])
    if _is_table(X) and inputs.columns is not None:
        return _from_table(X, inputs.layout)
    if not inputs.has_text:
        rows, first = _from_matrix(X), inputs.first_index
        values, width = rows.values, rows.values.shape[1]
        # A sparse matrix read from a LIBSVM file is as wide as that file's highest index.
        if width != inputs.n_numbered and not (inputs.columns is None and sparse.issparse(X)):
            raise InputError(f"X has {width} features, but the model takes {inputs.n_numbered}")
        values = move_columns(values, values.indices + first, width + first)
        return replace(rows, values=values, columns=inputs.columns)
    if inputs.columns != ():
        raise InputError("this model takes text and other columns: pass a pandas DataFrame")
    if (texts := _texts(X)) is None:
        raise InputError("this model was trained on text: pass a list of strings")
    return text_rows(texts)


def with_true_labels(rows: Dataset, y: Any, *, partial: bool = False) -> Dataset:
    """Return rows to measure a tagger on."""
    if not len(rows):
        raise InputError("there are no rows to measure on")
    return with_labels(replace(rows, layout=replace(rows.layout, partial=partial)), y)


def _is_empty(X: Any) -> bool:
    if sparse.issparse(X) or isinstance(X, np.ndarray):
        return X.shape[:1] == (0,)
    return isinstance(X, Sized) and not isinstance(X, str | bytes) and not len(X)


def _is_table(X: Any) -> bool:
    return hasattr(X, "columns") and hasattr(X, "isna")


def _texts(X: Any) -> list[str] | None:
    if isinstance(X, str) or sparse.issparse(X) or not isinstance(X, Iterable):
        return None
    texts = list(X)
    wrong = [row for row, text in enumerate(texts) if not isinstance(text, str)]
    if 0 < len(wrong) < len(texts):
        raise InputError(f"pass a list of strings; item {wrong[0]} is {texts[wrong[0]]!r:.40}")
    return None if wrong else texts


def text_rows(texts: list[str]) -> Dataset:
    nothing = sparse.csr_array((len(texts), 0))
    return Dataset(SOURCE, 1 + np.arange(len(texts)), nothing, (), nothing, texts=texts)


def _from_table(frame: Any, layout: ReadOptions) -> Dataset:
    names = [str(name) for name in frame.columns]
    cells = frame.astype(object).where(~frame.isna(), "")
    columns = [[str(cell) for cell in column] for _, column in cells.items()]
    table = Table(names, columns, SOURCE, layout)
    return table.convert(list(range(1, len(frame) + 1)), columns)


def _from_matrix(X: Any) -> Dataset:
    checked = check_array(X, accept_sparse="csr", dtype=np.float64, ensure_all_finite="allow-nan")
    values, n_rows = sparse.csr_array(checked, copy=True), checked.shape[0]
    values.sum_duplicates()
    no_labels, dense = sparse.csr_array((n_rows, 0)), not sparse.issparse(X)
    return Dataset(SOURCE, 1 + np.arange(n_rows), no_labels, (), values, None, dense=dense)


def _labels(y: Any, partial: bool) -> Dataset:
    """Take lists of names, maps of flags, or a 0/1 matrix whose columns' names or numbers serve."""
    rows = [] if sparse.issparse(y) or _is_table(y) or y is None else list(y)
    if any(isinstance(row, Mapping) for row in rows):
        return _from_maps(rows, partial)
    if any(isinstance(row, str) or not isinstance(row, Iterable) for row in rows):
        raise InputError('give each row\'s labels as a list of names, such as ["billing"]')
    rows = [list(row) for row in rows]
    cells = [cell for row in rows for cell in row]
    flags = all(
        not isinstance(c, str) and (c in (0, 1) or (partial and _is_unknown(c))) for c in cells
    )
    if not rows or (cells and flags and len({*map(len, rows)}) == 1 and len(rows[0]) > 1):
        return _from_flags(y, partial)
    for cell in cells:
        if not isinstance(cell, str | Integral):
            raise InputError(f"a label's name must be a string or a whole number, not {cell!r:.40}")
    labels, names = indicators((clean(str(name)) for name in row) for row in rows)
    return replace(_only_labels(labels, names), lists_labels=True)


def _only_labels(labels: Matrix, names: tuple[str, ...]) -> Dataset:
    n_rows = labels.shape[0]
    return Dataset("y", np.arange(1, n_rows + 1), labels, names, sparse.csr_array((n_rows, 0)))


def _is_unknown(flag: object) -> bool:
    return str(flag).lower() in ("none", "nan", "<na>")


def _from_maps(rows: list[Any], partial: bool) -> Dataset:
    def cell(row: Any) -> str:
        return json.dumps(
            plain(dict(row) if isinstance(row, Mapping) else row), default=lambda _: None
        )

    data = _only_labels(*whole_cells("?" if row is None else cell(row) for row in rows))
    data = split_joined(replace(data, layout=ReadOptions(partial=partial)))
    if data.unlabelled:
        raise InputError(f"{data.unlabelled}; Tagger(partial=True) takes such rows")
    return data


def _from_flags(y: Any, partial: bool) -> Dataset:
    names, unsure = [*map(str, y.columns)] if _is_table(y) else None, None
    if partial and not sparse.issparse(y):
        y = np.array(y, object)
        unsure = np.vectorize(_is_unknown, [bool])(y)
        y = np.where(unsure, 0, y)
    labels = as_labels(y)
    data = _only_labels(labels, tuple(names or map(str, range(labels.shape[1]))))
    return (
        data
        if unsure is None
        else replace(data, unsure=Unsure(as_labels(unsure), data.label_names))
    )

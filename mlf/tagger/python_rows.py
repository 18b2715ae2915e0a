"""Rows that a Python caller holds: strings, a matrix, a pandas table or a list of dicts."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence, Sized
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from mlf.data.dataset import Dataset, concatenate, move_columns
from mlf.data.load import without_keys
from mlf.data.options import ReadOptions
from mlf.data.tables.cells import shown
from mlf.data.tables.records import read_records
from mlf.data.tables.values import is_vector, native
from mlf.errors import InputError
from mlf.features.inputs import Inputs
from mlf.splits.building import per_row
from mlf.tagger.python_labels import is_frame, python_labels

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
    known: Sequence[str] = (),
) -> Dataset:
    """Return `X` and its labels as a file of the same rows would have been read.

    `known` are the labels of the model that is refitted.
    """
    rows, roles = _with_roles(X, roles)
    told: dict[str, Any] = {"groups": groups, "times": times, "weights": weights}
    told = {name: per_row(own, name, len(rows)) for name, own in told.items() if own is not None}
    rows = replace(rows, layout=replace(rows.layout, partial=partial), **told)
    return without_keys([with_labels(rows, y, known)], roles)[0]


def unlabelled_rows(X: Any) -> Dataset:
    """Return `X` as a file of the same rows, without labels, would have been read."""
    rows, roles = _with_roles(X, None)
    return without_keys([rows], roles)[0]


def _with_roles(X: Any, roles: ReadOptions | None) -> tuple[Dataset, ReadOptions]:
    """Return the rows, and the roles that were given for their columns."""
    X = _listed(X)
    if _is_table(X):
        if not roles or not (roles.text or roles.features):
            roles = X.attrs.get("mlf_layout") if is_frame(X) else None
        rows = _from_table(X, roles or ReadOptions(), alone=False)
    elif (texts := _texts(X)) is not None:
        rows = text_rows(texts)
    else:
        rows = _from_matrix(X)
    return rows, roles or ReadOptions()


def with_labels(rows: Dataset, y: Any, known: Sequence[str] = ()) -> Dataset:
    given = python_labels(y, known, partial=rows.layout.partial)
    if len(given) != len(rows):
        raise InputError(f"X has {len(rows)} rows but the labels have {len(given)}")
    fields = ("labels", "label_names", "unsure", "unknown", "lists_labels", "blanks", "levels")
    return replace(rows, joined=False, unlabelled=None, **{n: getattr(given, n) for n in fields})


def rows_like(X: Any, inputs: Inputs) -> Dataset:
    """Return `X` as rows of the kind that a tagger was trained on."""
    if _is_empty(X := _listed(X)):
        return text_rows([])
    if _is_table(X) and inputs.columns is not None:
        return _from_table(X, inputs.layout, alone=not is_frame(X))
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


def with_true_labels(
    rows: Dataset, y: Any, known: Sequence[str] = (), *, partial: bool = False
) -> Dataset:
    """Return rows to measure a tagger on, whose labels are `known`."""
    if not len(rows):
        raise InputError("there are no rows to measure on")
    return with_labels(replace(rows, layout=replace(rows.layout, partial=partial)), y, known)


def _is_empty(X: Any) -> bool:
    if sparse.issparse(X) or isinstance(X, np.ndarray):
        return X.shape[:1] == (0,)
    return isinstance(X, Sized) and not isinstance(X, str | bytes) and not len(X)


def _is_table(X: Any) -> bool:
    """Tell a DataFrame that has rows, or a list of dicts."""
    if is_frame(X) or not isinstance(X, list):
        return is_frame(X) and bool(len(X))
    wrong = [row for row, item in enumerate(X) if not isinstance(item, Mapping)]
    if 0 < len(wrong) < len(X):
        raise InputError(f"pass a list of dicts; item {wrong[0]} is {X[wrong[0]]!r:.40}")
    return bool(X) and not wrong


def _listed(X: Any) -> Any:
    """Return a Series, a tuple, an iterator or an array of objects as a list."""
    is_column = getattr(X, "ndim", 0) == 1 and not sparse.issparse(X) and X.dtype.kind == "O"
    return list(X) if is_column or isinstance(X, tuple | Iterator) else X


def _texts(X: Any) -> list[str] | None:
    if isinstance(X, str) or is_frame(X) or sparse.issparse(X) or not isinstance(X, Iterable):
        return None
    texts = list(X)
    wrong = [row for row, text in enumerate(texts) if not isinstance(text, str)]
    if 0 < len(wrong) < len(texts):
        raise InputError(f"pass a list of strings; item {wrong[0]} is {texts[wrong[0]]!r:.40}")
    return None if wrong else texts


def text_rows(texts: list[str]) -> Dataset:
    nothing = sparse.csr_array((len(texts), 0))
    return Dataset(SOURCE, 1 + np.arange(len(texts)), nothing, (), nothing, texts=texts)


def _from_table(X: Any, layout: ReadOptions, *, alone: bool) -> Dataset:
    """Return a DataFrame as the commands read it from Parquet, or dicts as they do from JSON."""
    records: Any = _frame_records(X, layout) if is_frame(X) else native(list(X))
    batch = (list(range(1, len(records) + 1)), records)
    return concatenate(list(read_records([batch], SOURCE, layout, alone=alone)))


def _frame_records(frame: Any, layout: ReadOptions) -> list[dict[str, object]]:
    names = [str(name) for name in frame.columns]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"two columns are called {shown(repeated[0])}", SOURCE)
    numeric = () if layout.categories is None else {*layout.features} - {*layout.categories}

    def value(cell: object, name: str) -> object:
        own = native(cell)
        # As in a CSV file of it, a column of True and False holds categories.
        is_word = isinstance(own, bool) and name not in numeric
        return str(cell) if is_word or (name in layout.text and is_vector(own)) else own

    rows = frame.astype(object).itertuples(index=False, name=None)
    return [dict(zip(names, map(value, row, names), strict=True)) for row in rows]


def _from_matrix(X: Any) -> Dataset:
    from sklearn.utils import check_array  # slow to import

    checked = check_array(X, accept_sparse="csr", dtype=np.float64, ensure_all_finite="allow-nan")
    values, n_rows = sparse.csr_array(checked, copy=True), checked.shape[0]
    values.sum_duplicates()
    no_labels, dense = sparse.csr_array((n_rows, 0)), not sparse.issparse(X)
    return Dataset(SOURCE, 1 + np.arange(n_rows), no_labels, (), values, None, dense=dense)

"""Rows that a Python caller holds: a list of strings, a matrix or a pandas table."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_array

from mlf.data.dataset import Dataset, move_columns
from mlf.data.options import ReadOptions
from mlf.data.tables.table import Table
from mlf.errors import InputError
from mlf.features.featurizer import Featurizer

SOURCE = "X"


def as_dataset(X: Any, featurizer: Featurizer) -> Dataset:
    """Return `X` as a file of the same rows would have been read."""
    is_table = hasattr(X, "columns") and hasattr(X, "isna")
    if is_table and featurizer.columns_ is not None:
        return _from_table(X, featurizer.layout_)
    if not featurizer.reads_text_:
        return _from_matrix(X, featurizer)
    if featurizer.columns_ != ():
        raise InputError("this model takes text and other columns: pass a pandas DataFrame")
    texts = [X] if isinstance(X, str) or sparse.issparse(X) else list(X)
    if isinstance(X, str) or not all(isinstance(text, str) for text in texts):
        raise InputError("this model was trained on text: pass a list of strings")
    nothing = sparse.csr_array((len(texts), 0))
    return Dataset(SOURCE, np.arange(len(texts)), nothing, (), nothing, texts=texts)


def _from_table(frame: Any, layout: ReadOptions) -> Dataset:
    names = [str(name) for name in frame.columns]
    cells = frame.astype(object).where(~frame.isna(), "")
    columns = [[str(cell) for cell in column] for _, column in cells.items()]
    table = Table(names, columns, SOURCE, layout)
    return table.convert(list(range(1, len(frame) + 1)), columns)


def _from_matrix(X: Any, featurizer: Featurizer) -> Dataset:
    checked = check_array(X, accept_sparse="csr", dtype=np.float64, ensure_all_finite="allow-nan")
    values = sparse.csr_array(checked)
    n_rows, width = values.shape
    # A sparse matrix read from a LIBSVM file is as wide as that file's highest index.
    if width != featurizer.n_inputs_ and not (featurizer.columns_ is None and sparse.issparse(X)):
        raise InputError(f"X has {width} features, but the model takes {featurizer.n_inputs_}")
    first = featurizer.first_index_
    values = move_columns(values, values.indices + first, width + first)
    no_labels = sparse.csr_array((n_rows, 0))
    return Dataset(SOURCE, np.arange(n_rows), no_labels, (), values, featurizer.columns_)

"""A data file as the Python objects that a `Tagger` takes."""

from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from mlf.data.dataset import Dataset, move_columns
from mlf.data.load import load_data
from mlf.data.options import ReadOptions
from mlf.system.files import PathLike


class LabelLists(list[list[str]]):
    """Each row's labels. `names` lists all the data's labels, in the order that a model gets."""

    names: tuple[str, ...] = ()
    numbered: tuple[str, ...] = ()  # as in a `Dataset`


def read_rows(spec: PathLike, options: ReadOptions) -> tuple[Any, LabelLists | None]:
    """Return the features, and the labels unless the file has no column for them."""
    data = load_data(spec, options, labelled=False)
    if data.unlabelled and (data.label_names or options.labels):
        raise data.unlabelled
    names = [data.label_names[label] for label in data.labels.sorted_indices().indices]
    labels = LabelLists(names[a:b] for a, b in pairwise(data.labels.indptr))
    labels.names, labels.numbered = data.label_names, data.numbered
    return _features(data), None if data.unlabelled else labels


def _features(data: Dataset) -> Any:
    values = data.values
    if data.texts is not None and not values.shape[1]:
        return data.texts
    if data.columns is None:  # column k is index k, however the file seems to count
        return move_columns(values, values.indices, values.shape[1])
    if data.texts is None and not data.layout.categories and not data.dense:
        return values
    return _table(data)


def _table(data: Dataset) -> Any:
    """Return a DataFrame whose `attrs` hold the roles that its columns had in the file."""
    import pandas as pd

    layout, names = data.layout, data.columns or ()
    text = () if data.texts is None else layout.text[:1] or ("text",)
    columns: dict[str, Any] = dict.fromkeys(text, data.texts)
    by_column = data.values.tocsc()
    for name in layout.features or names:
        if name in (layout.categories or ()):
            own = [at for at, each in enumerate(names) if each.startswith(f"{name}=")]
            cells, held = np.full(len(data), None), by_column[:, own].tocoo()
            chosen = held.data == 1
            levels = np.array([names[at][len(name) + 1 :] for at in own], object)
            cells[held.row[chosen]] = levels[held.col[chosen]]
            columns[name] = cells
        else:
            columns[name] = by_column[:, [names.index(name)]].toarray().ravel()
    frame = pd.DataFrame(columns)
    frame.attrs["mlf_layout"] = replace(
        layout, text=text, features=layout.features or names, categories=layout.categories or ()
    )
    return frame

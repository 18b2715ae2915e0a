"""Several files as one data set."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse

from mlf.data.dataset import Dataset, Unsure, concatenate
from mlf.data.tables.cells import folded, shown
from mlf.data.tables.label_cells import sort_labels
from mlf.errors import InputError


def join(parts: Sequence[Dataset]) -> Dataset:
    """Return the rows of all parts in order, with the first part's roles of columns."""
    first, *others = parts
    if not others:
        return first
    for part in others:
        ours, theirs = _kinds(part), _kinds(first)
        for key in [key for key in ours | theirs if (key in ours) != (key in theirs)][:1]:
            has = f"has {ours[key]}" if key in ours else f"lacks {theirs[key]}"
            advice = "files that are read together need the same features (see --text, --features)"
            raise InputError(f"it {has}, unlike {first.source}; {advice}", part.source)
    if first.layout.partial:
        names = tuple(dict.fromkeys(name for part in parts for name in part.label_names))
        first, *others = (_unsure_of_unnamed(part, names) for part in parts)
    data = concatenate([first, *(_spelt_as(first, part) for part in others)])
    data = replace(data, source=" + ".join(part.source for part in parts))
    return data if data.label_names == first.label_names else sort_labels(data)


def _unsure_of_unnamed(part: Dataset, names: tuple[str, ...]) -> Dataset:
    """A label that a file never names was not on its annotators' list."""
    unnamed = sparse.csr_array([[name not in part.label_names for name in names]])
    cells = part.unknown_as(names) + sparse.csr_array(np.ones((len(part), 1), bool)) @ unnamed
    return replace(part, unsure=Unsure(cells, names))


def _kinds(data: Dataset) -> dict[str, str]:
    """Return each kind of feature that `data` has in words, by a key that ignores spelling."""
    kinds = [] if data.texts is None else ["text"]
    kinds += ["numbered features"] if data.columns is None else []
    categories = set(data.layout.categories or ())
    for name in data.layout.features:
        kinds.append(f"the {'category' if name in categories else 'numeric'} column {name}")
    return {folded(kind): kind if kind.isprintable() else shown(kind) for kind in kinds}


def _spelt_as(first: Dataset, part: Dataset) -> Dataset:
    if not part.columns:
        return part
    exact = set(first.layout.features)
    spelling = {folded(name): name for name in first.layout.features}
    names = {n: n if n in exact else spelling[folded(n)] for n in part.layout.features}
    categories = sorted(part.layout.categories or (), key=len, reverse=True)

    def respelt(column: str) -> str:
        own = column if column in names else next(n for n in categories if column.startswith(n))
        return names[own] + column[len(own) :]

    return replace(part, columns=tuple(map(respelt, part.columns)))

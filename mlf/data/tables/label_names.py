"""Giving labels their final names: cleaned, taken from a list, or as a model knows them."""

import logging
import re
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse

from mlf.data.dataset import Dataset, align, move_columns
from mlf.data.lines import read_lines
from mlf.data.tables.cells import shown
from mlf.data.tables.label_cells import sort_labels
from mlf.data.tables.label_forms import clean
from mlf.errors import InputError

log = logging.getLogger("mlf")


def read_label_names(path: str) -> tuple[str, ...]:
    """Return the names in a file that has one a line."""
    names = [clean(line) for _, line in read_lines(path)]
    while names and not names[-1]:
        names.pop()
    if not names:
        raise InputError("the file is empty", path)
    seen = set()
    for number, name in enumerate(names, 1):
        if not name or name in seen:
            fault = f"{shown(name)} occurs twice" if name else "the line is empty"
            raise InputError(f"{fault}; each line names the label of its number", path, number)
        seen.add(name)
    return tuple(names)


def by_number(names: Sequence[str], listed: Sequence[str], source: str) -> list[str]:
    """Return the `listed` name of each numbered label. Labels that have those names keep them."""
    numbered = {str(number): name for number, name in enumerate(listed)}
    if all(name in numbered for name in names):
        return [numbered[name] for name in names]
    if strangers := set(names) - set(listed):
        name = shown(min(strangers - numbered.keys() or strangers))
        cause = f"label {name} is not a number from 0 to {len(listed) - 1}"
        raise InputError(f"{cause}, so --label-names cannot name it", source)
    return list(names)


def name_labels(data: Dataset, listed: Sequence[str] = ()) -> Dataset:
    """Return `data` with clean names, or with the `listed` labels in their order."""
    names = [clean(name) for name in data.label_names]
    if listed:
        names = by_number(names, listed, data.source)
    if data.unsure:
        final = dict(zip(data.label_names, names, strict=True))
        renamed = tuple(final.get(name, name) for name in data.unsure.names)
        data = replace(data, unsure=data.unsure._replace(names=renamed))
    places = {name: place for place, name in enumerate(dict.fromkeys(listed or names))}
    if tuple(places) == tuple(names) == data.label_names:
        return data
    targets = np.array([places[name] for name in names], dtype=np.int64)
    labels = move_columns(data.labels, targets[data.labels.indices], len(places))
    return replace(
        data,
        labels=labels,
        label_names=tuple(places),
        lists_labels=data.lists_labels and not listed,
    )


def are_numbers_of(names: Collection[str], numbered: Sequence[str]) -> bool:
    """Tell whether a model or its predictions know by their numbers the labels so named."""
    return set(names) <= set(map(str, range(len(numbered)))) and not set(names) <= set(numbered)


def numbered_like(data: Dataset, known: Collection[str]) -> Dataset:
    """Return a file that gives both numbers and names by its numbers, if those are `known`."""
    if not are_numbers_of(known, data.numbered):
        return data
    numbers = {name: str(number) for number, name in enumerate(data.numbered)}
    names = tuple(numbers.get(name, name) for name in data.label_names)
    return sort_labels(replace(data, label_names=names))


def rejoined(data: Dataset, known: Collection[str]) -> Dataset:
    """Mend a `known` label, such as "fees, refunds", that its own separator has cut into parts."""
    found, known = set(data.label_names), set(known)
    for name in sorted(known):
        parts = {part for piece in re.split("[|;；,，、]", name) if (part := piece.strip())}
        if len(parts) < 2 or not parts <= found or parts <= known:
            continue
        is_part = np.array([each in parts for each in data.label_names])
        holds = sparse.csr_array((data.labels[:, is_part].sum(axis=1) == len(parts))[:, None])
        if not holds.nnz:
            continue
        cause = f"{shown(name)} was read as {len(parts)} labels, but is one to the model"
        log.warning("%s: %s, and counts as one; --label-separator settles it", data.source, cause)
        labels = sparse.hstack([data.labels > holds @ sparse.csr_array([is_part]), holds], "csr")
        names, counts = (*data.label_names, name), labels.sum(axis=0)
        left = (each for each, n in zip(names, counts, strict=True) if n or each not in parts)
        kept = tuple(dict.fromkeys(left))
        data = replace(data, labels=align(labels, names, kept), label_names=kept)
    return data

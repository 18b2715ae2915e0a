"""Cells that hold a row's labels: joined by a separator, or a Python or JSON list."""

import ast
import json
import logging
import re
import warnings
from collections.abc import Collection, Sequence
from dataclasses import replace

from mlf.data.dataset import Dataset, align, indicators
from mlf.data.tables.cells import folded, shown
from mlf.errors import InputError

log = logging.getLogger("mlf")

SEPARATORS = ("|", ";", ",", "\n")
_LIST = re.compile(r"""\[\s*(?:\]$|['"]|[-0-9][-0-9.,\s]*\]$)""")
_STRING = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_ITEM = re.compile(rf"{_STRING}|-?[0-9.]++")
_ITEMS = re.compile(rf"\[\s*+(?:(?:{_ITEM.pattern})[\s,]*+)*+\]")


def split_joined(data: Dataset, known: Collection[str] = ()) -> Dataset:
    """Replace whole cells by their labels. One separator holds for the whole file.

    A cell that is one of the `known` names, such as a model's, is not taken apart.
    """
    cells = data.label_names
    plain = [cell for cell in cells if cell not in known and not _LIST.match(cell)]
    separator = data.layout.label_separator or _separator(plain, data.source)
    lists = []
    for column, cell in enumerate(cells):
        try:
            lists.append([cell] if cell in known else split_cell(cell, separator))
        except InputError as error:
            line = data.lines[data.labels[:, [column]].nonzero()[0][0]]
            raise InputError(error.cause, data.source, line) from None
    parts, names = indicators(lists)
    return replace(data, labels=data.labels @ parts, label_names=names, joined=False)


def split_cell(cell: str, separator: str | None) -> list[str]:
    """Return the labels in one cell."""
    if not _LIST.match(cell):
        parts = cell.split(separator) if separator else [cell]
        return [name for part in parts if (name := part.strip())]
    try:
        if _ITEMS.fullmatch(cell):  # commas are optional, as NumPy prints none
            return [name for item in _ITEM.findall(cell) if (name := _item(item))]
    except (SyntaxError, ValueError):
        pass
    raise InputError(f"{shown(cell)} is not a well-formed list of labels")


def _item(item: str) -> str:
    if item[0] not in "'\"":
        return item
    try:
        name = json.loads(item)
    except ValueError:
        with warnings.catch_warnings(action="ignore"):  # an unknown escape stands for itself
            name = ast.literal_eval(item)
    name.encode()  # half a surrogate pair could never be written out
    return name


def _separator(cells: Sequence[str], source: str) -> str | None:
    found = [mark for mark in SEPARATORS if any(mark in cell for cell in cells)]
    # Another mark is part of names, unless what it would divide are labels in their own right.
    names = {name for cell in cells for name in split_cell(cell, found[0] if found else None)}
    for mark in (*found[1:], " ", "/"):
        for name in sorted(names):
            if mark in name and all(part in names for part in split_cell(name, mark)):
                advice = f"if {mark!r} joins labels, use it throughout and give --label-separator"
                log.warning("%s: %s is read as one label; %s", source, shown(name), advice)
                break
    return found[0] if found else None


def warn_of_look_alikes(names: Sequence[str], source: str) -> None:
    """Point out labels that are probably one label typed in two ways. Both stay as typed."""
    seen: dict[str, str] = {}
    for name in names:
        plain = folded(name).rstrip(".")
        if (other := seen.setdefault(plain, name)) != name:
            log.warning("%s: %a and %a count as two labels", source, other, name)
            return


def sort_labels(data: Dataset) -> Dataset:
    """Put labels that no header orders by name, numbers by value: the rows' order is no guide."""
    names = sorted(data.label_names, key=lambda s: (0, len(s), s) if s.isdecimal() else (1, 0, s))
    labels = align(data.labels, data.label_names, names)
    labels.sort_indices()
    return replace(data, labels=labels, label_names=tuple(names))

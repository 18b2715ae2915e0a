"""A taxonomy: a table that says what the labels mean, and how they relate."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from typing import Any

import numpy as np
from scipy import sparse

from mlf.core.label_rules import LabelRules, label_sets
from mlf.core.stored import require, stored
from mlf.data.arrivals import as_they_arrive
from mlf.data.load import read_batches
from mlf.data.options import ReadOptions
from mlf.data.tables.cells import folded, shown, suggestion
from mlf.data.tables.label_forms import clean, parse_form
from mlf.errors import InputError

_ROLES = {"labels": "label", "parents": "parent", "descriptions": "description"}
_WORD_STARTS = re.compile(r"(?<=[a-z])(?=[A-Z])|_")

Row = tuple[int, Mapping[str, object]]  # its line, and its cells by column


@stored("Taxonomy")
@dataclass(frozen=True)
class Taxonomy:
    """Each list has an entry for each of `labels`. Several names or parents are lines of one."""

    labels: list[str]
    names: list[str]
    descriptions: list[str]
    parents: list[str]
    exclusive: list[str]

    @classmethod
    def of(cls, given: Any) -> "Taxonomy":
        """Take a file's path, a DataFrame, or a taxonomy."""
        if isinstance(given, Taxonomy):
            return given
        if isinstance(given, str | os.PathLike):
            return _from_rows(_read(given), os.fspath(given))
        if not hasattr(given, "to_dict"):
            raise InputError(f"taxonomy must be a file or a DataFrame, not {type(given).__name__}")
        frame = given.reset_index() if given.index.name else given
        records = frame.astype(object).where(frame.notna(), None).to_dict("records")
        return _from_rows(enumerate(records, 1), "taxonomy")

    def rules(self, labels: Sequence[str]) -> LabelRules | None:
        """Return the rules among these `labels`, which include the taxonomy's; None for none."""
        if not any(self.parents) and not any(self.exclusive):
            return None
        places, sets = {label: at for at, label in enumerate(labels)}, dict[str, int]()
        parents, rivals = [list[int]() for _ in labels], np.full(len(labels), -1)
        for label, own, value in zip(self.labels, self.parents, self.exclusive, strict=True):
            parents[places[label]] = sorted(places[each] for each in own.split("\n") if each)
            if value:
                rivals[places[label]] = sets.setdefault(value, len(sets))
        return LabelRules(sparse.csr_array(label_sets(parents, len(labels)), dtype="f"), rivals)

    def first_names(self) -> dict[str, str]:
        pairs = zip(self.labels, self.names, strict=True)
        return {label: names.partition("\n")[0] for label, names in pairs if names}

    def check(self) -> None:
        columns = self.labels, self.names, self.descriptions, self.parents, self.exclusive
        require({*map(len, columns)} == {len({*self.labels})}, "the taxonomy's columns do not fit")
        named = {parent for own in self.parents for parent in own.split("\n") if parent}
        require(named <= {*self.labels}, "the taxonomy has an unknown parent")


def label_texts(labels: Sequence[str], taxonomy: Taxonomy | None) -> list[tuple[int, str, bool]]:
    """Return for each name and description its label's number, its text, and if it is a name.

    A label without a name is its own, as words, unless it is a code such as 7 or C01.
    """
    listed = taxonomy or Taxonomy([], [], [], [], [])
    told = dict(
        zip(listed.labels, zip(listed.names, listed.descriptions, strict=True), strict=True)
    )
    found = []
    for number, label in enumerate(labels):
        names, description = told.get(label, ("", ""))
        if not names and (re.search(r"[^\W\d_]{2}", label) or not label.isascii()):
            names = _WORD_STARTS.sub(" ", label).replace("-", " ")
        found += [(number, name, True) for name in names.split("\n") if name]
        found += [(number, description, False)] * bool(description)
    return found


def _read(path: str | os.PathLike[str]) -> list[Row]:
    """Read it as rows to predict are read, whose own columns are kept as they are."""
    rows: list[Row] = []
    with as_they_arrive(with_input=True):
        for batch in read_batches(
            path, ReadOptions(labels=("\0",), text=("label",), categories=())
        ):
            if batch.refusal:
                raise batch.refusal
            rows += zip(batch.lines.tolist(), batch.inputs or (), strict=True)
    return rows


def _cell(value: object) -> str:
    value = int(value) if isinstance(value, float) and value.is_integer() else value
    return "" if value is None else clean(" ".join(str(value).split()))


def _items(value: object) -> Iterator[str]:
    if isinstance(value, str) and value.startswith(("['", '["', "[]")):
        value = (labelling := parse_form(value)) and labelling.held
    listed = value if isinstance(value, list | tuple | np.ndarray) else [value]
    return filter(None, map(_cell, listed))


def _from_rows(rows: Iterable[Row], source: str) -> Taxonomy:
    lines: dict[str, int] = {}
    taxonomy, named = Taxonomy([], [], [], [], []), []
    for line, row in rows:
        cells = {_ROLES.get(key := folded(str(name)), key): cell for name, cell in row.items()}
        if "label" not in cells:
            raise InputError("there is no column label", source)
        if not (label := _cell(cells["label"])):
            raise InputError("the label is empty", source, line)
        if lines.setdefault(label, line) != line:
            cause = f"the label {shown(label)} is given twice, first in line {lines[label]}"
            raise InputError(cause, source, line)
        names = (n for key, cell in cells.items() if key.startswith("name") for n in _items(cell))
        taxonomy.labels.append(label)
        taxonomy.names.append("\n".join(dict.fromkeys(names)))
        taxonomy.descriptions.append(_cell(cells.get("description")))
        taxonomy.exclusive.append(_cell(cells.get("exclusive")).casefold().removesuffix(".0"))
        named.append([*_items(cells.get("parent"))])
    if not lines:
        raise InputError("it has no labels", source)
    graph = {
        label: _parents(own, lines, source, label) for label, own in zip(lines, named, strict=True)
    }
    taxonomy.parents.extend("\n".join(parents) for parents in graph.values())
    _check_rules(taxonomy, graph, source, lines)
    return taxonomy


def _parents(cells: list[str], lines: dict[str, int], source: str, label: str) -> list[str]:
    parents = [p.strip() for cell in cells for p in ([cell] if cell in lines else cell.split("|"))]
    # A column of numbers with gaps is often saved as 33.0.
    parents = [each if each in lines else each.removesuffix(".0") for each in parents if each]
    for unknown in (each for each in parents if each not in lines):
        cause = f"the parent {shown(unknown)} is no label{suggestion(unknown, list(lines))}"
        raise InputError(cause, source, lines[label])
    return list(dict.fromkeys(parents))


def _check_rules(
    taxonomy: Taxonomy, graph: dict[str, list[str]], source: str, lines: dict[str, int]
) -> None:
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        cycle = error.args[1][::-1]
        cause = f"the parents form a cycle: {' > '.join(map(shown, cycle[:8]))}"
        raise InputError(cause, source, lines[cycle[0]]) from None
    if rules := taxonomy.rules(taxonomy.labels):
        for at in np.flatnonzero(rules.has_rivals(rules.implied))[:1]:
            implied = [each for each in rules.implied[[at]].indices if rules.rivals[each] >= 0]
            commonest = np.bincount(rules.rivals[implied]).argmax()
            a, b, *_ = (shown(taxonomy.labels[m]) for m in implied if rules.rivals[m] == commonest)
            label = taxonomy.labels[at]
            cause = f"the rules contradict each other: a row with {shown(label)} would have"
            raise InputError(f"{cause} {a} and {b}, which are exclusive", source, lines[label])

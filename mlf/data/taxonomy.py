"""A taxonomy: a table that says what the labels mean, and how they relate."""

import os
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from typing import Any

import numpy as np
from scipy import sparse

from mlf.core.label_rules import LabelRules, label_sets
from mlf.core.stored import require, stored
from mlf.data.limits import MAX_DEPTH
from mlf.data.tables.cells import shown
from mlf.data.taxonomies.entries import Entry, too_deep
from mlf.data.taxonomies.files import read_entries
from mlf.data.taxonomies.table import Row, from_table, settle_exclusive
from mlf.errors import InputError

_WORD_STARTS = re.compile(r"(?<=[a-z])(?=[A-Z])|_")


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
        is_file = isinstance(given, str | os.PathLike)
        if not is_file and not hasattr(given, "to_dict"):
            raise InputError(f"taxonomy must be a file or a DataFrame, not {type(given).__name__}")
        source = os.fspath(given) if is_file else "taxonomy"
        try:
            entries = read_entries(source) if is_file else from_table(_rows(given), source)
        except InputError as error:
            raise InputError(error.cause, error.file or source, error.line) from None
        return _assemble(entries, source)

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

    def without(self, gone: Collection[str]) -> "Taxonomy":
        """Return the taxonomy of the other labels. A child loses a parent that is gone."""
        kept = [at for at, label in enumerate(self.labels) if label not in gone]
        parents = ["\n".join(p for p in own.split("\n") if p not in gone) for own in self.parents]
        columns = self.labels, self.names, self.descriptions, parents, self.exclusive
        return Taxonomy(*([column[at] for at in kept] for column in columns))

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


def _rows(frame: Any) -> list[Row]:
    frame = (frame.reset_index() if frame.index.name else frame).rename(columns=str)
    return list(enumerate(frame.astype(object).where(frame.notna(), None).to_dict("records"), 1))


def _assemble(entries: list[Entry], source: str) -> Taxonomy:
    if not entries:
        raise InputError("it has no labels", source)
    by_label: dict[str, Entry] = {}
    for entry in entries:
        if (first := by_label.setdefault(entry.label, entry)) is not entry:
            where = "" if first.line is None else f", first in line {first.line}"
            cause = f"the label {shown(entry.label)} is given twice{where}"
            raise InputError(cause, source, entry.line)
    settle_exclusive(entries, source)
    _check_tree(by_label, source)
    taxonomy = Taxonomy(
        labels=list(by_label),
        names=["\n".join(dict.fromkeys(entry.names)) for entry in entries],
        descriptions=[entry.description for entry in entries],
        parents=["\n".join(dict.fromkeys(entry.parents)) for entry in entries],
        exclusive=[entry.exclusive for entry in entries],
    )
    _check_rivals(taxonomy, by_label, source)
    return taxonomy


def _check_tree(entries: dict[str, Entry], source: str) -> None:
    """Refuse a cycle, and a depth past the limit."""
    graph = {label: entry.parents for label, entry in entries.items()}
    try:
        downward = list(TopologicalSorter(graph).static_order())
    except CycleError as error:
        cycle = error.args[1][::-1]
        cause = f"the parents form a cycle: {' > '.join(map(shown, cycle[:8]))}"
        raise InputError(cause, source, entries[cycle[0]].line) from None
    depths: dict[str, int] = {}
    for label in downward:
        depths[label] = 1 + max((depths[parent] for parent in graph[label]), default=0)
        if depths[label] > MAX_DEPTH:
            raise too_deep(source, entries[label].line)


def _check_rivals(taxonomy: Taxonomy, entries: dict[str, Entry], source: str) -> None:
    if rules := taxonomy.rules(taxonomy.labels):
        for at in np.flatnonzero(rules.has_rivals(rules.implied))[:1]:
            implied = [each for each in rules.implied[[at]].indices if rules.rivals[each] >= 0]
            commonest = np.bincount(rules.rivals[implied]).argmax()
            a, b, *_ = (shown(taxonomy.labels[m]) for m in implied if rules.rivals[m] == commonest)
            label = taxonomy.labels[at]
            cause = f"the rules contradict each other: a row with {shown(label)} would have"
            raise InputError(
                f"{cause} {a} and {b}, which are exclusive", source, entries[label].line
            )

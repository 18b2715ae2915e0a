"""A taxonomy as a table with a row for each label, under the headers that people give it."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from mlf.data.tables.cells import TRUTH, UNKNOWN, folded, shown, suggestion
from mlf.data.tables.label_forms import clean, parse_form
from mlf.data.tables.values import whole
from mlf.data.taxonomies.entries import Entry, from_list, from_paths, from_tree
from mlf.errors import InputError

log = logging.getLogger("mlf")

Row = tuple[int | None, Mapping[str, object]]  # its line, and its cells by column

# Of these, the first that a table has holds the labels. The others may be what parents refer to.
LABEL_COLUMNS = ["label", "labels", "id", "unique id", "uri", "code", "key", "identifier"]
LABEL_COLUMNS += ["label id", "concept id", "category id", "tag", "topic", "category", "class"]
LABEL_COLUMNS += ["path", "notation"]
_ROLES = {
    "parent": r"(?:parent|broader).*|sub ?class of",
    "description": r"desc|descr.*|definition.*|scope ?note.*",
    "exclusive": r"(?:mutually )?exclusive.*",
    "synonym": r"synonym.*|alias.*|alt ?label.*",
    "name": r"name.*|.* name|title|term|pref ?label.*|label [a-z]{2,3}(?:-\w+)?",
    "level": r"(?:level|tier|l|cat|category) ?[0-9]+",
}
_NOTHING = (*UNKNOWN, "-", "–", "—", "no", "false", "nein", "falsch", "non", "faux", "falso")


def role_of(column: str) -> str | None:
    name = folded(column)
    if name in LABEL_COLUMNS:
        return "label"
    return next((role for role, names in _ROLES.items() if re.fullmatch(names, name)), None)


def text_of(value: object) -> str:
    return "" if value is None else clean(" ".join(str(whole(value)).split()))


def indent_of(value: object) -> int:
    text = value.expandtabs(4) if isinstance(value, str) else ""
    return len(text) - len(text.lstrip())


def by_role(columns: Sequence[str]) -> dict[str | None, list[str]]:
    roles = defaultdict(list)
    for column in columns:
        roles[role_of(column)].append(column)
    roles["label"].sort(key=lambda column: LABEL_COLUMNS.index(folded(column)))
    return roles


def entry_of(label: str, row: Row, roles: Mapping[str | None, list[str]]) -> Entry:
    """Return all that a row says of its label, but for its parents."""
    line, cells = row
    if not label:
        raise InputError("the label is empty", line=line)
    names = [name for column in roles["name"] for name in _items(cells.get(column))]
    for column in roles["synonym"]:
        names += [name for item in _items(cells.get(column)) for name in re.split("[|;]", item)]
    described = (text_of(cells.get(column)) for column in roles["description"])
    exclusive = text_of(cells.get(roles["exclusive"][0])) if roles["exclusive"] else ""
    return Entry(
        label,
        line,
        names=list(filter(None, map(clean, names))),
        description=" ".join(filter(None, described)),
        exclusive=exclusive.casefold().removesuffix(".0"),
    )


def from_table(rows: Sequence[Row], source: str) -> list[Entry]:
    columns = list(dict.fromkeys(column for _, cells in rows for column in cells if column))
    roles = by_role(columns)
    if roles["parent"] and not roles["label"]:
        roles["label"] = roles["name"][:1]
    if roles["level"] and not roles["label"]:
        _check_unread(roles[None], rows, set(), source)
        return _from_levels(rows, roles)
    if not roles["label"]:
        raise InputError(f"there is no column label{suggestion('label', columns)}", source)
    main, *others = roles["label"]
    entries = [entry_of(text_of(row[1].get(main)), row, roles) for row in rows]
    if roles["parent"]:
        _check_unread(roles[None], rows, set(), source)
        return _with_parents(entries, rows, roles, source)
    labels = {entry.label for entry in entries}
    paths = [column for column in others if folded(column) == "path"] or roles["level"]
    _check_unread([c for c in (*others, *roles[None]) if c not in paths], rows, labels, source)
    if paths:
        steps = ([text_of(cells.get(column)) for column in paths] for _, cells in rows)
        return from_paths(entries, [" > ".join(filter(None, each)) for each in steps], source)
    return from_list(entries, [indent_of(cells.get(main)) for _, cells in rows], source)


def settle_exclusive(entries: Sequence[Entry], source: str) -> None:
    """Clear the values that say no, as they would make rivals of all labels that have them."""
    values = {entry.exclusive for entry in entries} - set(_NOTHING)
    are_flags = values <= TRUTH.keys()
    if "0" in values and not are_flags and all(map(str.isdecimal, values)):
        cause = "0 under exclusive may be a set of labels, or none"
        raise InputError(f"{cause}; leave it empty for none, or count from 1", source)
    for entry in entries:
        is_no = are_flags and not TRUTH.get(entry.exclusive)
        if is_no or entry.exclusive in (*_NOTHING, "0"):
            entry.exclusive = ""


def _items(value: object) -> Iterator[str]:
    if isinstance(value, str) and value.startswith(("['", '["', "[]")):
        value = (labelling := parse_form(value)) and labelling.held
    if isinstance(value, dict):  # by language
        value = list(value.values())
    listed = value if isinstance(value, list | tuple | np.ndarray) else [value]
    return filter(None, map(text_of, listed))


def _check_unread(columns: list[str], rows: Sequence[Row], labels: set[str], source: str) -> None:
    """Refuse a column that may hold the parents under another name, and tell of the others."""
    unread = []
    for column in columns:
        items = [item for _, cells in rows for item in _items(cells.get(column))]
        is_alias = len(set(items)) == len(rows)  # such as a second id
        if not is_alias and sum(item in labels for item in items) > 0.8 * len(items):
            cause = f"the column {shown(column)} holds labels, but has no known role"
            raise InputError(f"{cause}; call it parent if it holds those, or remove it", source)
        if items and role_of(column) is None and not column.startswith("Unnamed: "):
            unread.append(shown(column))
    if unread:
        roles = "label, name, description, parent and exclusive"
        log.warning("%s: left out %s; a taxonomy has %s", source, ", ".join(unread), roles)


def _with_parents(
    entries: list[Entry], rows: Sequence[Row], roles: Mapping[str | None, list[str]], source: str
) -> list[Entry]:
    """A column of parents refers to labels, or else to ids or names: whichever fits it best."""
    lookups = []
    for key in (*roles["label"], *roles["name"]):
        found = defaultdict(list)
        for entry, (_, cells) in zip(entries, rows, strict=True):
            found[text_of(cells.get(key))].append(entry.label)
        lookups.append({cell: labels[0] for cell, labels in found.items() if len(set(labels)) == 1})
    columns = [column for column in roles["parent"] if "name" not in folded(column)]
    for column in columns or roles["parent"]:
        named = [list(_items(cells.get(column))) for _, cells in rows]
        items = [item for own in named for item in own]
        lookup = max(lookups, key=lambda each: sum(item in each for item in items))
        for entry, own in zip(entries, named, strict=True):
            for item in own:
                entry.parents += _parents(item, lookup, source, entry.line)
    return entries


def _parents(cell: str, lookup: dict[str, str], source: str, line: int | None) -> Iterator[str]:
    for part in [cell] if cell in lookup else filter(None, map(str.strip, cell.split("|"))):
        # A column of numbers with gaps is often saved as 33.0.
        name = part if part in lookup else part.removesuffix(".0")
        if name in lookup:
            yield lookup[name]
        elif name.lower() not in (*_NOTHING, "0", "root"):
            cause = f"the parent {shown(name)} is no label{suggestion(name, list(lookup))}"
            raise InputError(cause, source, line)


def _from_levels(rows: Sequence[Row], roles: Mapping[str | None, list[str]]) -> list[Entry]:
    """Read a column for each level. A row that starts with empty cells continues the one above."""
    nodes: dict[tuple[str, ...], Entry] = {}
    path: tuple[str, ...] = ()
    for row in rows:
        steps = [text_of(row[1].get(column)) for column in roles["level"]]
        first = next((level for level, step in enumerate(steps) if step), 0)
        path = (*path[:first], *filter(None, steps))
        for depth in range(1, len(path)):
            nodes.setdefault(path[:depth], Entry(path[depth - 1], row[0]))
        nodes[path] = entry_of(path[-1] if path else "", row, roles)
    return from_tree(list(nodes.items()))

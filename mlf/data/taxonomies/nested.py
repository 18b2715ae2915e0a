"""A taxonomy as nested JSON: objects with their children, or names that map to theirs."""

from collections.abc import Iterator
from typing import Any

from mlf.data.limits import MAX_DEPTH
from mlf.data.tables.cells import folded
from mlf.data.taxonomies.entries import Entry, Node, from_list, from_tree, too_deep
from mlf.data.taxonomies.table import by_role, entry_of, from_table, text_of
from mlf.errors import InputError


def from_json(value: Any, source: str) -> list[Entry]:
    """A list of objects without children is a table."""
    if isinstance(value, dict) and len(value) == 1 and _is_wrapper(*value):
        [value] = value.values()
    is_table = isinstance(value, list) and all(isinstance(item, dict) for item in value)
    if is_table and not any(_children(item) for item in value):
        named = by_role(list(value[0])) if value else {}
        if not value or named["label"] or named["parent"] or not named["name"]:
            return from_table([(None, item) for item in value], source)
    ids: set[str] = set()
    nodes = list(_nodes(value, (), ids, source))
    if not any(path[1:] for path, _ in nodes):
        return from_list([entry for _, entry in nodes], [0] * len(nodes), source)
    return from_tree(nodes, has_ids=all(entry.label in ids for _, entry in nodes))


def _is_wrapper(key: str) -> bool:
    return folded(key) in ("labels", "taxonomy", "categories", "concepts", "items", "data", "tree")


def _children(fields: dict[str, Any]) -> list[Any]:
    """Return the lists of children that an object has."""
    keys = ("children", "narrower", "items", "nodes")
    own = (value for key, value in fields.items() if folded(key) in keys or key.startswith("sub"))
    nested = (v for v in fields.values() if isinstance(v, list) and v and isinstance(v[0], dict))
    return [value for value in own if isinstance(value, list | dict) and value] or list(nested)


def _nodes(value: Any, above: tuple[str, ...], ids: set[str], source: str) -> Iterator[Node]:
    """Yield a value's nodes, and add to `ids` the labels that are not mere names."""
    if isinstance(value, list):
        for item in value:
            if isinstance(item, list):
                raise InputError("a list holds a list; give each label its children", source)
            yield from _nodes(item, above, ids, source)
        return
    for entry, children in _entries(value, ids):
        if len(above) == MAX_DEPTH:
            raise too_deep(source)
        path = (*above, entry.label)
        yield path, entry
        for each in children:
            yield from _nodes(each, path, ids, source)


def _entries(value: Any, ids: set[str]) -> Iterator[tuple[Entry, list[Any]]]:
    """Yield the one entry of a name or an object, or the several of a map, with their children."""
    if not isinstance(value, dict):
        yield entry_of(text_of(value), (None, {}), by_role([])), []
        return
    roles = by_role(list(value))
    keys = [*roles["label"], *roles["name"], "value", "text"]
    key = next((key for key in keys if isinstance(value.get(key), str | int)), None)
    if key is not None:
        if any(folded(other) not in ("label", "labels") for other in roles["label"]):
            ids.add(text_of(value[key]))
        roles["name"] = [column for column in roles["name"] if column != key]
        yield entry_of(text_of(value[key]), (None, value), roles), _children(value)
        return
    if [name for name, inner in value.items() if inner is not None] == ["children"]:
        raise InputError("an object has children, but no name or id")
    for name, inner in value.items():
        fields = {"description": inner} if isinstance(inner, str) else {}
        children = [inner] if isinstance(inner, list | dict) else []
        if isinstance(inner, dict) and ("children" in inner or _describes(inner)):
            fields = inner
            children = _children(inner)
        yield entry_of(text_of(name), (None, fields), by_role(list(fields))), children


def _describes(fields: dict[str, Any]) -> bool:
    roles = by_role([key for key, value in fields.items() if isinstance(value, str)])
    return bool(roles["description"] or roles["name"])

"""What a taxonomy says of one label, and the trees that paths and indents spell."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from mlf.data.limits import MAX_DEPTH
from mlf.errors import InputError

_SEPARATORS = ("##", "::", "->", ">>", ">", "→", "»", "›", "--", "|", "/", "\\")
_BULLET = re.compile(r"[-*+•◦–] +")


@dataclass
class Entry:
    """`parents` are labels. `line` is None where the form has no lines to speak of."""

    label: str
    line: int | None = None
    names: list[str] = field(default_factory=list)
    description: str = ""
    parents: list[str] = field(default_factory=list)
    exclusive: str = ""


Node = tuple[tuple[str, ...], Entry]  # an entry, and the labels from the root down to its own


def too_deep(source: str, line: int | None = None) -> InputError:
    return InputError(f"the taxonomy is past the limit of {MAX_DEPTH} levels", source, line)


def from_tree(nodes: Sequence[Node], *, has_ids: bool = False) -> list[Entry]:
    """Give the nodes their parents. A name that stands in several places is called by its path.

    An id that does so is one label with several parents.
    """
    places = Counter(path[-1] for path in {path for path, _ in nodes})

    def label(path: tuple[str, ...]) -> str:
        return path[-1] if has_ids or places[path[-1]] == 1 else "/".join(path)

    entries: dict[str, Entry] = {}
    for path, own in nodes:
        entry = entries.setdefault(label(path), own)
        if entry.label != label(path):
            entry.names = entry.names or [entry.label]
            entry.label = label(path)
        if path[1:]:
            entry.parents.append(label(path[:-1]))
    return list(entries.values())


def from_list(entries: list[Entry], indents: Sequence[int], source: str) -> list[Entry]:
    """Find the tree in labels that name no parents: in their indents, or else in their paths."""
    if max(indents, default=0) - min(indents, default=0) < 2:  # one space may be a slip
        return from_paths(entries, [entry.label for entry in entries], source)
    nodes: list[Node] = []
    above: list[tuple[int, str]] = []
    for entry, indent in zip(entries, indents, strict=True):
        while above and above[-1][0] > indent - 2:
            above.pop()
        above.append((indent, entry.label))
        if len(above) > MAX_DEPTH:
            raise too_deep(source, entry.line)
        nodes.append((tuple(label for _, label in above), entry))
    return from_tree(nodes)


def without_bullet(label: str) -> str:
    return label[bullet.end() :] if (bullet := _BULLET.match(label)) else label


def from_paths(entries: list[Entry], paths: Sequence[str], source: str) -> list[Entry]:
    """Give each entry the parent that its path starts with. One that is not listed is added."""
    separator = next((mark for mark in _SEPARATORS if _divides(mark, paths)), None)
    if separator is None:
        return entries
    by_path = {_steps(path, separator): entry for path, entry in zip(paths, entries, strict=True)}
    waiting = list(zip(paths, entries, strict=True))
    for path, entry in waiting:
        steps = _steps(path, separator)
        if len(steps) > MAX_DEPTH:
            raise too_deep(source, entry.line)
        if path != entry.label or steps[1:]:
            entry.names = [name for name in entry.names if name != path] or [steps[-1]]
        if not steps[1:]:
            continue
        if steps[:-1] not in by_path:
            start = path.rpartition(separator)[0].strip()
            by_path[steps[:-1]] = Entry(start, entry.line)
            waiting.append((start, by_path[steps[:-1]]))
        entry.parents.append(by_path[steps[:-1]].label)
    return [entry for _, entry in waiting]


def _steps(path: str, separator: str) -> tuple[str, ...]:
    steps = tuple(step.strip() for step in path.split(separator))
    return steps if all(steps) else (path,)  # as are URIs, and >50


def _divides(separator: str, paths: Sequence[str]) -> bool:
    """Tell paths from names such as I/O: their parents are listed, or most labels share one."""
    listed = {_steps(path, separator) for path in paths}
    parents = Counter(steps[:-1] for steps in listed if steps[1:])
    n_listed = sum(count for parent, count in parents.items() if parent in listed)
    n_shared = sum(count for count in parents.values() if count > 1)
    return n_listed > parents.total() / 2 or n_shared > len(listed) / 2

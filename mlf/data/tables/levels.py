"""Label columns that are the levels of a tree, in which one name may stand under two parents."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from dataclasses import replace

from mlf.data.dataset import Dataset, indicators
from mlf.data.tables.label_columns import NO_NAME, named_in
from mlf.data.tables.label_forms import clean

Path = tuple[str, ...]


def settle_levels(data: Dataset, known: Collection[str]) -> Dataset:
    """Call a name that stands in several places by its path, as Home/Other and Money/Other.

    A model's `known` names come first, since a few rows may show only one of the places.
    """
    if data.levels is None:
        return data
    rows = [_paths(cells) for cells in data.levels]
    counts = Counter(path for row in rows for path in row)
    places: dict[str, set[Path]] = defaultdict(set)
    for path in counts:
        places[path[-1]].add(path)
    is_tree = _is_tree(places, counts)
    renamed = {}
    for path in (path for path in counts if path[1:]):
        is_shared = is_tree and len(places[path[-1]]) > 1 and path[-1] not in known
        if is_shared or "/".join(path) in known:
            renamed[path] = "/".join(path)
    cells = data.levels.copy()
    for row, paths in enumerate(rows):
        for level, path in enumerate(paths):
            cells[row, level] = renamed.get(path, cells[row, level])
    labels, names = indicators(named_in(cells.T.tolist()))
    return replace(data, labels=labels, label_names=names, levels=None)


def _paths(cells: Collection[str]) -> list[Path]:
    """Return the path to each of a row's names, up to the first cell that holds no one name."""
    paths: list[Path] = []
    path: Path = ()
    for cell in map(clean, cells):
        if cell.lower() in NO_NAME or any(mark in cell for mark in "|;["):
            break
        path = (*path, cell)
        paths.append(path)
    return paths


def _is_tree(places: Mapping[str, set[Path]], counts: Mapping[Path, int]) -> bool:
    """In a tree, most names that recur keep their place. In a row's list of tags they do not."""
    tops = [paths for name, paths in places.items() if (name,) in paths]
    lower = [paths for name, paths in places.items() if (name,) not in paths]
    recurring = [paths for paths in lower if sum(counts[path] for path in paths) > 1]
    n_fixed = sum(len(paths) == 1 for paths in recurring)
    are_tops_fixed = sum(len(paths) == 1 for paths in tops) > len(tops) / 2
    return are_tops_fixed and n_fixed >= max(1, len(recurring) / 2)

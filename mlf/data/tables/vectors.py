"""A list of numbers in one cell, such as an embedding, gives a column for each of its entries."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

from mlf.data.options import ReadOptions
from mlf.data.tables.cells import MISSING, folded, shown
from mlf.data.tables.label_columns import is_label_name
from mlf.errors import InputError

_ENTRY = r"(?:[-+]?(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[eE][-+]?[0-9]++)?|nan|NaN|null|None)"
_WRAPPER = re.compile(r"(?:np\.\w+|array|tensor)\(|,\s*dtype=[\w.]+")  # as Python prints them
_LIST = re.compile(rf"[\[({{]\s*+(?:(?:{_ENTRY}|\.\.\.)(?:[\s,;)]++|(?=[\]}}])))++[\])}}]*+")
_BARE = re.compile(r"(?:-?[0-9]*+\.[0-9]++(?:[eE][-+]?[0-9]++)?(?:[\s,;]++|$)){4,}+")
_ABSENT = ("nan", "NaN", "null", "None")


def entries(cell: str) -> list[str] | None:
    """Return the numbers that a cell lists, with "" for a missing one, or None for other cells."""
    cell = cell.strip()
    if cell.endswith((")", ")]")):
        cell = _WRAPPER.sub("", cell)
    if not _BARE.fullmatch(cell) and not (cell.endswith(tuple("])}")) and _LIST.fullmatch(cell)):
        return None
    found = re.findall(r"[^\s,;\[\](){}]+", cell)
    return ["" if entry in _ABSENT else entry for entry in found] if len(found) > 1 else None


def may_be_vector(name: str, options: ReadOptions) -> bool:
    """Tell whether a column of text may be read as a vector. A model's roles settle that."""
    if options.categories is not None:
        return any(folded(feature) == folded(f"{name}[0]") for feature in options.features)
    taken = ("", "id", "text", *options.text, *options.ignore, *options.about_rows().values())
    return folded(name) not in map(folded, taken) and not is_label_name(name, options)


class Vectors:
    """Spreads the vectors of a sheet, whose first rows settle which columns hold one how long."""

    def __init__(
        self, names: Sequence[str], sample: Sequence[Sequence[str]], options: ReadOptions
    ) -> None:
        self.header = names
        self.lengths: dict[int, int] = {}
        self.names: list[str] = []
        for place, name in enumerate(names):
            length = _usual_length(sample[place])
            if options.categories is not None and (length or not _filled(sample[place])):
                start = folded(f"{name}[")
                length = sum(folded(feature).startswith(start) for feature in options.features)
            if length and may_be_vector(name, options):
                self.lengths[place] = length
                self.names += [f"{name}[{at}]" for at in range(length)]
            else:
                self.names.append(name)

    def sample(self, columns: Sequence[Sequence[str]]) -> list[Sequence[str]]:
        """Return the spread columns to judge roles by. A vector's are numbers whatever it holds."""
        spread: list[Sequence[str]] = []
        for place, column in enumerate(columns):
            if place in self.lengths:
                spread += [["0.5"]] * self.lengths[place]
            else:
                spread.append(column)
        return spread

    def spread(self, row: list[str], source: str, line: int) -> list[str]:
        if not self.lengths:
            return row
        parts = [[cell] for cell in row]
        for place, length in self.lengths.items():
            numbers = entries(row[place]) if _filled([row[place]]) else [""] * length
            if numbers is None or len(numbers) != length or "..." in numbers:
                cause = f"value {shown(row[place])} in column {shown(self.header[place])}"
                what = "is cut short" if "..." in row[place] else f"does not list {length} numbers"
                raise InputError(f"{cause} {what}; --ignore leaves the column out", source, line)
            parts[place] = numbers
        return list(chain.from_iterable(parts))


def _filled(column: Sequence[str]) -> list[str]:
    return [cell for cell in column if cell.strip().lower() not in (*MISSING, "[]")]


def _usual_length(column: Sequence[str]) -> int:
    """Return the length of the vectors that most cells hold, or 0."""
    cells = _filled(column[:200])
    lengths = Counter(len(entries(cell) or ()) for cell in cells)
    return next((length for length, count in lengths.items() if count > len(cells) / 2), 0)


def spread_roles(options: ReadOptions, keys: Sequence[str]) -> ReadOptions:
    """Let --features and --ignore name a list of numbers, or an object, by its key."""
    there = set(map(folded, keys))

    def parts(name: str) -> list[str]:
        inner = [] if name in keys else [k for k in keys if k.startswith((f"{name}[", f"{name}."))]
        return inner or [name]

    def spread(given: tuple[str, ...]) -> tuple[str, ...]:
        listed = ([entry] if folded(entry) in there else entry.split(",") for entry in given)
        return tuple(key for names in listed for name in names for key in parts(name))

    features = options.features if options.categories is not None else spread(options.features)
    return replace(options, features=features, ignore=spread(options.ignore))

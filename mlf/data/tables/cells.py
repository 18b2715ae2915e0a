"""What single cells mean, in any format: numbers, truth values and names of columns."""

import unicodedata
from collections.abc import Callable, Sequence
from difflib import get_close_matches

import numpy as np

from mlf.core.arrays import Floats
from mlf.data.limits import MAX_VALUE
from mlf.errors import InputError

TRUTH = dict.fromkeys(("1", "1.0", "1,0", "1.00", "1,00", "1.000", "true", "yes", "y", "t"), True)
TRUTH |= dict.fromkeys(("0", "0.0", "0,0", "0.00", "0,00", "0.000", "false", "no", "n", "f"), False)
CHECK_MARKS = ("✓", "✔", "✔\ufe0f", "☑", "☑\ufe0f", "☒", "✅", "√", "○", "〇", "●")
FLAGS = TRUTH | dict.fromkeys(("x", *CHECK_MARKS), True) | {"☐": False}  # in a label's own column
MISSING = ("", "?", "na", "n/a", "#n/a", "null")
UNKNOWN = (*MISSING, "none", "nan", "-1", "-1.0", "-1,0")  # in place of a label's flag


def shown(cell: str) -> str:
    """Return a cell as it can stand in a one-line message."""
    cell = cell if len(cell) <= 40 else cell[:37] + "..."
    return cell if cell and cell.isprintable() else repr(cell)


def to_numbers(
    cells: Sequence[str], refuse: Callable[[int, str], InputError], missing: Sequence[str] = ()
) -> Floats:
    """Return the cells as numbers, NaN where `missing`; `refuse` words a fault at a position."""
    try:
        numbers = np.fromiter(map(float, cells), np.float64, len(cells))
        if (np.abs(numbers) <= MAX_VALUE).all():
            return numbers
    except ValueError:
        pass
    numbers = np.full(len(cells), np.nan)
    for position, cell in enumerate(cells):
        if cell.strip().lower() in missing:
            continue
        try:
            numbers[position] = number = float(cell)
        except ValueError:
            raise refuse(position, "is not a number") from None
        if not np.isfinite(number):
            raise refuse(position, "is not a finite number")
        if abs(number) > MAX_VALUE:
            raise refuse(position, f"is past the limit of {MAX_VALUE:g}")
    return numbers


def folded(name: str) -> str:
    """Return a column's name without the case and spacing that typists vary."""
    return " ".join(unicodedata.normalize("NFKC", name).replace("_", " ").split()).casefold()


def find_columns(wanted: Sequence[str], names: Sequence[str], source: str) -> list[int]:
    """Return where each wanted name stands, as typed or else in any letter case.

    An entry that names no column may list several, with commas between them.
    """
    places = {folded(name): place for place, name in enumerate(names)}
    places |= {name: place for place, name in enumerate(names)}
    found = []
    for entry in wanted:
        for name in [entry] if entry in places or folded(entry) in places else entry.split(","):
            place = places.get(name, places.get(folded(name)))
            if place is None:
                listed = ", ".join(map(shown, names[:8])) + (", ..." if len(names) > 8 else "")
                hint = suggestion(name, names) or f"; the columns are {listed}"
                raise InputError(f"there is no column {shown(name)}{hint}", source)
            found.append(place)
    return list(dict.fromkeys(found))


def present(wanted: Sequence[str], names: Sequence[str]) -> tuple[str, ...]:
    """Return those of `wanted` that `find_columns` would find."""
    there = set(map(folded, names))
    listed = ([entry] if folded(entry) in there else entry.split(",") for entry in wanted)
    return tuple(name for entry in listed for name in entry if folded(name) in there)


def suggestion(word: str, choices: Sequence[str]) -> str:
    """Return "; did you mean ...?" with the nearest spelling, or nothing if none is near."""
    by_case = {choice.lower(): choice for choice in choices}
    near = get_close_matches(word.lower(), by_case, n=1)
    return f"; did you mean {shown(by_case[near[0]])}?" if near else ""

"""Finding a table's label columns: by their names, or by labels that are known from elsewhere."""

import logging
import re
from collections.abc import Iterator, Sequence

from mlf.data.options import LabelHints, ReadOptions
from mlf.data.tables.cells import FLAGS, MISSING, UNKNOWN, find_columns, folded, present, shown
from mlf.data.tables.label_forms import clean
from mlf.data.tables.numerals import looks_numeric

log = logging.getLogger("mlf")

LABEL_NAMES = ("labels", "label", "tags")
_WORD = re.compile(r"[^\W_]+")
_NUMBER = re.compile(r"[ .#(-]*[0-9]{1,4}\)?$")
NO_NAME = (*MISSING, "none", "nan", "-", "-1")


def stem(name: str) -> str:
    """Return a column's name without its number, as Label 2 is one of the columns Label."""
    return _NUMBER.sub("", folded(name))


def is_label_name(name: str, options: ReadOptions) -> bool:
    """Tell whether a column of this name may hold labels, whatever its cells are."""
    if folded(name) in map(folded, (*options.text, *options.features)):
        return False
    given = [part for entry in options.labels for part in (entry, *entry.split(","))]
    return not {folded(name), stem(name)}.isdisjoint(map(folded, given or (*LABEL_NAMES, "tag")))


def label_columns(
    names: Sequence[str], sample: Sequence[Sequence[str]], source: str, options: ReadOptions
) -> list[int]:
    """Return the places of the label columns. One brings along its numbered kin that are alike."""
    wanted = options.labels or present(LABEL_NAMES, names)[:1]
    is_needed = options.categories is None
    found = find_columns(wanted if is_needed else present(wanted, names), names, source)
    if len(found) > 1 or (wanted and not found):
        return found
    taken = set(map(folded, options.named()))
    free = [at for at, name in enumerate(names) if folded(name) not in taken and at not in found]
    if not found:
        found = [at for at in free if stem(names[at]) in (*LABEL_NAMES, "tag")]
        found = found[:1] if len(found) > 1 else []
    if not found or (options.labels and stem(names[found[0]]) != folded(names[found[0]])):
        return found
    head, are_flags = stem(names[found[0]]), holds_flags(sample[found[0]])
    kin = [at for at in free if stem(names[at]) == head and at not in found]
    return found + [at for at in kin if are_flags or not _are_mostly_flags(sample[at], least=0.5)]


def _are_mostly_flags(column: Sequence[str], least: float = 0.0) -> bool:
    """Tell flags despite a typo. They must be at least this share of all cells, the empty too."""
    cells = [cell for raw in column if (cell := raw.strip().lower()) not in ("", "?")]
    mostly = sum(cell in FLAGS or cell in UNKNOWN for cell in cells) > 0.8 * len(cells)
    return mostly and sum(cell in FLAGS for cell in cells) > least * len(column)


def hold_names(names: Sequence[str], columns: Sequence[Sequence[str]]) -> bool:
    """Tell label columns whose cells name labels from those that are each one label's flags."""
    if len(names) == 1:
        return folded(names[0]) in LABEL_NAMES or not _are_mostly_flags(columns[0])
    if not names or _are_mostly_flags([cell for column in columns for cell in column]):
        return False
    rows = [row for row in named_in(columns) if row and row[0].lower() not in NO_NAME]
    cells, are_kin = {cell for row in rows for cell in row}, len(set(map(stem, names))) == 1
    if any(
        looks_numeric(cell) and not (are_kin and cell.removesuffix(".0").isdecimal())
        for cell in cells
    ):
        return are_kin and not all(map(looks_numeric, cells))
    # Ticks and ratings recur within a row, and names hardly do.
    is_varied = len(cells) > 1 or (are_kin and len(rows) == 1)
    return is_varied and sum(len(set(row)) < len(row) for row in rows) <= len(rows) / 5


def named_in(columns: Sequence[Sequence[str]]) -> Iterator[list[str]]:
    """Yield each row's cells that hold labels. If none does, the first tells what that means."""
    for row in zip(*columns, strict=True):
        cells = [cell for raw in row if (cell := raw.strip()).lower() not in NO_NAME]
        yield cells or [*filter(None, [row[0].strip()])]


def hinted_columns(
    names: Sequence[str], flags: Sequence[bool], hints: LabelHints, source: str
) -> list[str]:
    """Return the 0/1 columns that are named like labels, with those that seem to be labels too.

    If some labels may be unknown, they are the other 0/1 columns in the same stretch. Where those
    far outnumber the named columns they may well be features, and nothing is returned.
    """
    known = set(map(folded, hints.names))
    named = {at for at, name in enumerate(names) if flags[at] and folded(clean(name)) in known}
    if not named:
        return []
    start, stop = min(named), max(named) + 1
    while start and flags[start - 1]:
        start -= 1
    while stop < len(names) and flags[stop]:
        stop += 1
    places = [at for at in range(start, stop) if flags[at]]
    others = [shown(names[at]) for at in places if at not in named]
    are_many = sum(not min(named) <= at <= max(named) for at in places) > 2 * len(named)
    if others and not are_many:
        listed = ", ".join(others[:8]) + ", ..." * (len(others) > 8)
        taken = "not taken for labels" if hints.complete else "taken for labels too"
        log.warning("%s: %s: %s; --labels names the label columns", source, taken, listed)
    return [names[at] for at in (sorted(named) if hints.complete else [] if are_many else places)]


def holds_flags(column: Sequence[str]) -> bool:
    cells = {cell.strip().lower() for cell in column}
    return all(cell in FLAGS or cell in UNKNOWN for cell in cells) and any(
        cell in FLAGS for cell in cells - {""}
    )


def listing_column(columns: dict[str, Sequence[str]], hints: LabelHints) -> list[str]:
    """Return the column whose cells consist of the labels' names, if just one does."""
    known = {word for name in hints.names for word in _WORD.findall(name.casefold())}

    def lists_labels(column: Sequence[str]) -> bool:
        words = _WORD.findall(" ".join(column[:500]).casefold())
        is_varied = len(known.intersection(words)) >= min(len(known), 3)
        return is_varied and sum(word in known for word in words) > len(words) / 2

    found = [name for name, column in columns.items() if lists_labels(column)]
    return found if len(found) == 1 else []

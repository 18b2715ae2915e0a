"""Telling a table's label columns from the names of labels that are known from elsewhere."""

import logging
import re
from collections.abc import Sequence

from mlf.data.options import ABOUT_ROWS, LabelHints, ReadOptions
from mlf.data.tables.cells import TRUTH, UNKNOWN, find_columns, folded, present, shown
from mlf.data.tables.label_forms import clean

log = logging.getLogger("mlf")

_WORD = re.compile(r"[^\W_]+")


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
    return all(cell in TRUTH or cell in UNKNOWN for cell in cells) and any(
        cell in TRUTH for cell in cells - {""}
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


def about_columns(options: ReadOptions, names: Sequence[str], source: str) -> dict[str, int]:
    """Return the places of the columns of groups, times and weights, by the `Dataset`'s field.

    Rows whose roles come from training data need not have them.
    """
    found = {}
    for role, name in options.about_rows().items():
        if options.categories is None or present([name], names):
            found[ABOUT_ROWS[role]], *others = find_columns([name], names, source)
            if others:
                raise InputError(f"--{role} takes one column, not {name}", source)
    return found

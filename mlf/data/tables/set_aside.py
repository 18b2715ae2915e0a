"""The columns that options set aside: those that tell of the rows, and those that are ignored."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from mlf.data.options import ABOUT_ROWS, ReadOptions
from mlf.data.tables.cells import find_columns, present, shown
from mlf.errors import InputError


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


def without_ignored(
    names: Sequence[str], options: ReadOptions, source: str
) -> tuple[list[str], ReadOptions]:
    """Return the names with those that are ignored blank, and the roles that are left."""
    is_settled = options.categories is not None
    wanted = present(options.ignore, names) if is_settled else options.ignore
    if not wanted:
        return list(names), options
    places = set(find_columns(wanted, names, source))
    gone = [names[place] for place in places]
    roles: dict[str, Any] = {}
    for role in ("labels", "text", "features", *(["categories"] if is_settled else [])):
        roles[role] = tuple(name for name in getattr(options, role) if not present([name], gone))
        if not is_settled and (both := present(getattr(options, role), gone)):
            raise InputError(f"column {shown(both[0])} is given to --ignore and --{role}", source)
    return ["" if at in places else name for at, name in enumerate(names)], replace(
        options, **roles
    )

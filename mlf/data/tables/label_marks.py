"""Labels that are written with a flag or a weight: door-1, leak:no, 7::0.5."""

import logging
import re
from collections.abc import Collection

from mlf.data.tables.cells import TRUTH, shown
from mlf.data.tables.label_forms import Labelling

log = logging.getLogger("mlf")

_VALUE = r"[01](?:\.0*)?|true|false|yes|no|\?|-1|nan|none|null|n/?a"
FLAGGED = re.compile(
    rf"(?P<name>.*?[^\s:=_-])(?P<mark>\s*(?:::?|=>?|[-_#])\s*|\s+|\s*\()(?P<value>{_VALUE})\)?",
    re.IGNORECASE,
)
_NUMBER = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
WEIGHTED = re.compile(rf"(?P<name>.*?[^\s:=])\s*(?P<mark>::?|=)\s*(?P<value>{_NUMBER})")
MAX_LENGTH = 500  # of a name with its mark


def without_marks(
    said: dict[str, Labelling], known: Collection[str], source: str
) -> dict[str, Labelling] | None:
    """Return the cells without flags or weights, if they show that these are no part of the names.

    A name that is `known`, such as an older model's, shows that they are.
    """
    lists = {cell: each.held for cell, each in said.items() if each.held and not each.flags}
    items = {item for held in lists.values() for item in held}
    if not items or any(item in known or len(item) > MAX_LENGTH for item in items):
        return None
    found = _flags(lists, items, known) or _weights(lists, items, source)
    return found and said | found


def _flags(
    lists: dict[str, list[str]], items: set[str], known: Collection[str]
) -> dict[str, Labelling] | None:
    marked = {item: found for item in items if (found := FLAGGED.fullmatch(item))}
    if len(marked) < len(items):
        return None
    flags = {
        cell: {marked[i]["name"]: TRUTH.get(marked[i]["value"].lower().split(".")[0]) for i in held}
        for cell, held in lists.items()
    }
    # level-0 and level-1 may be names. Flags come for the same labels in most cells.
    names = {name for own in flags.values() for name in own}
    are_listed = len(names) > 1 and sum(map(len, flags.values())) > 0.8 * len(names) * len(flags)
    are_listed &= any(False in own.values() for own in flags.values())
    are_mapped = all(found["mark"].strip()[:1] in (":", "=") for found in marked.values())
    is_sure = are_listed or are_mapped or not names.isdisjoint(known)
    if not is_sure or any(len(flags[cell]) < len(set(held)) for cell, held in lists.items()):
        return None
    return {cell: Labelling.of_flags(own) for cell, own in flags.items()}


def _weights(
    lists: dict[str, list[str]], items: set[str], source: str
) -> dict[str, Labelling] | None:
    marked = {item: found for item in items if (found := WEIGHTED.fullmatch(item))}
    # After one colon, whole numbers may be part of a name, as in 16:9.
    if not any(found["mark"] == "::" or "." in found["value"] for found in marked.values()):
        return None
    are_doubled = all(found["mark"] == "::" for found in marked.values())
    if len(marked) < len(items) / (2 if are_doubled else 1):
        return None
    if not are_doubled and max(float(found["value"]) for found in marked.values()) <= 1:
        cause = f"the number in {shown(min(marked))} is read as a weight, so any above 0 holds"
        log.warning("%s: %s; if they are scores, turn them into 0/1 flags", source, cause)
    pairs = {item: (found["name"], float(found["value"]) > 0) for item, found in marked.items()}
    return {
        cell: Labelling([name for name, holds in (pairs.get(i, (i, True)) for i in held) if holds])
        for cell, held in lists.items()
    }

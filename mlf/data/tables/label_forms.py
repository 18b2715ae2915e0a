"""What one cell says of a row's labels, if it is a list, a map or a vector."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from mlf.data.tables.cells import TRUTH, UNKNOWN, shown
from mlf.data.tables.literals import literal
from mlf.data.tables.numerals import looks_numeric
from mlf.errors import InputError

# The keys under which an object holds a list of labels, names one label, and says if it holds.
_LIST_KEYS = ("choices", "labels", "tags")
_NAME_KEYS = ("uri", "label", "name", "tag", "term", "title", "text", "code", "value", "id")
_FLAG_KEYS = ("value", "flag", "present", "is_present", "selected", "checked", "answer")
_ANSWERS = {"accept": "1", "reject": "0", "ignore": "?"}  # Prodigy's
# Unlike [draft] or (other), these cannot be a name.
_MEANT_AS_LITERAL = re.compile(
    r"""\[\s*(?:['"]|\{\s*['"]|[-0-9][-0-9.,\s]*\]$)|\(\s*['"].*\)$|\{\s*['"].*['"]\s*:"""
)
DISAGREEMENT = "annotations disagree; a label holds if at least half of them give it"
NESTED = "the labels are lists within a list, and not one for each annotator; give a list of names"
_INVISIBLE = "\u200b\u200e\u200f\ufeff"  # which pasted text brings along
_ONE_WORD = re.compile(r"""[({][^,'":\s]+[)}]""")


class Labelling(NamedTuple):
    """The labels that a row has (None if they are unknown), and those that it is said to lack.

    A cell that gives labels their flags one by one also has those, with None for unknown. One with
    a list for each annotator has those `answers`.
    """

    held: list[str] | None
    lacked: tuple[str, ...] = ()
    flags: dict[str, bool | None] | None = None
    answers: Sequence[list[str]] = ()

    @classmethod
    def of_flags(cls, flags: dict[str, bool | None]) -> "Labelling":
        held = None if None in flags.values() else [name for name, flag in flags.items() if flag]
        return cls(held, tuple(name for name, flag in flags.items() if not flag), flags)


def clean(name: str) -> str:
    """Return a label's name trimmed and in Unicode's composed form."""
    return unicodedata.normalize("NFC", name.strip().strip(_INVISIBLE).strip())


def parse_form(cell: str) -> Labelling | None:
    """Return what a cell says if it is a literal, and None if it is plain text."""
    value = None if _ONE_WORD.fullmatch(cell) else literal(cell)
    if value is None:
        if _MEANT_AS_LITERAL.match(cell):
            raise InputError(f"{shown(cell)} is not a well-formed list of labels")
        return None
    try:
        labelling = _labelling(value)
        "".join(labelling.held or ()).encode()  # half a surrogate pair could never be written out
    except (UnicodeEncodeError, RecursionError):
        raise InputError(f"{shown(cell)} is not a well-formed list of labels") from None
    return labelling


def _labelling(value: list[Any] | dict[str, Any]) -> Labelling:
    if isinstance(value, dict):
        if (inner := _inner(value)) is not None:
            return _labelling(inner)
        named = any(key in _NAME_KEYS and _is_name(value[key]) for key in value)
        return _from_objects([value]) if named else _from_map(value)
    if len(value) == 1 and isinstance(value[0], list):
        return _labelling(value[0])
    if any(isinstance(item, list) for item in value):
        return _from_annotators(value)
    if any(isinstance(item, dict) for item in value):
        return _from_objects(value)
    if None in value or value == ["?"]:
        return Labelling(None)
    return Labelling([name for item in value if (name := clean(str(item)))])


def _from_annotators(lists: list[Any]) -> Labelling:
    answers = []
    for answer in (each for each in lists if each is not None):
        if not isinstance(answer, list) or not all(isinstance(name, str) for name in answer):
            raise InputError(NESTED)
        # Neither flags, nor spans such as [0, 5, "place"], nor names with their scores.
        if len(set(answer)) < len(answer) or len(set(map(looks_numeric, answer))) > 1:
            raise InputError(NESTED)
        answers.append([name for name in map(clean, answer) if name])
    return Labelling(majority(answers), answers=answers)


def majority(answers: Sequence[list[str]]) -> list[str]:
    """Return the labels that at least half of the annotators give."""
    votes = Counter(name for answer in answers for name in dict.fromkeys(answer))
    return [name for name, count in votes.items() if 2 * count >= len(answers)]


def _inner(fields: dict[str, Any]) -> Any:
    """Return the list or map of labels that an object holds, or None."""
    for key in ("taxonomy", "choices"):  # Label Studio gives nested ones as paths
        paths = fields.get(key)
        if isinstance(paths, list) and all(isinstance(path, list) for path in paths):
            return ["/".join(map(str, path)) for path in paths]
    for key in _LIST_KEYS:
        if isinstance(fields.get(key), list | dict):
            return fields[key]
    return _inner(fields["value"]) if isinstance(fields.get("value"), dict) else None


def _is_name(value: object) -> bool:
    return isinstance(value, str) and value.lower() not in TRUTH and value.lower() not in UNKNOWN


def _flag(name: str, value: object) -> bool | None:
    word = str(value).strip().lower().removesuffix(".")
    if word not in TRUTH and word not in UNKNOWN:
        advice = "; turn scores into flags first" if looks_numeric(word) else ""
        raise InputError(f"value {shown(str(value))} of label {shown(name)} is not 0 or 1{advice}")
    return TRUTH.get(word)


def _from_map(value: dict[str, Any]) -> Labelling:
    return Labelling.of_flags({clean(str(name)): _flag(str(name), v) for name, v in value.items()})


def _from_objects(items: list[Any]) -> Labelling:
    flags: dict[str, Any] = {}
    for item in items:
        fields = item if isinstance(item, dict) else {"name": item}
        fields = {str(key).lower(): value for key, value in fields.items()}
        if (inner := _inner(fields)) is not None:
            if (held := _labelling(inner).held) is None:
                return Labelling(None)
            flags |= dict.fromkeys(held, 1)
            continue
        named = [key for key in _NAME_KEYS if isinstance(fields.get(key), str)]
        key = min(named, key=lambda key: fields[key].isdecimal(), default=None)
        if key is None and len(fields) == 1 and _is_name(*fields.values()):
            [key] = fields
        if key is None:
            keys = ", ".join(_NAME_KEYS[:3])
            raise InputError(f"an object among the labels names none; give it one of {keys}")
        flag: Any = next((fields[k] for k in _FLAG_KEYS if k in fields and k != key), 1)
        flag = _ANSWERS.get(str(flag), flag)
        # As in {"label": "Red", "value": "red"}.
        is_second_name = _is_name(flag) and not looks_numeric(flag)
        flags[fields[key]] = 1 if is_second_name else flag
    return _from_map(flags)

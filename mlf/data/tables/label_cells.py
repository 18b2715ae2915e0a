"""The one parser of the cells that hold a row's labels, whatever file they came from.

Some forms cannot be told from one cell: [0, 1] may be flags or names, and (other) a tuple or a
name. So the cells of a whole file are judged together, and each distinct cell is parsed once.
"""

import logging
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace

import numpy as np

from mlf.data.dataset import Dataset, Unsure, align, indicators, unknown_rows
from mlf.data.tables.cells import TRUTH, shown
from mlf.data.tables.label_forms import DISAGREEMENT, NESTED, Labelling, clean, parse_form
from mlf.data.tables.label_marks import FLAGGED, MAX_LENGTH, WEIGHTED, without_marks
from mlf.errors import InputError

log = logging.getLogger("mlf")

SEPARATORS = ("|", ";", "；", ",", "，", "、", "\n")
_COMMAS = (",", "，", "、")
_WRAPPED = {
    "[": re.compile(r"\[[^\[\]]*+\]"),
    "(": re.compile(r"\((?:[^()]|\([^()]*+\))*+\)"),
    "{": re.compile(r"\{[^{}]*+\}"),
    "<": re.compile(r"(?:<[^<>]++>\s*+)++"),
}
_FLAG = re.compile(r"[01](?:\.0*)?|true|false|yes|no|[yntf]|-1(?:\.0*)?|nan|none", re.IGNORECASE)
_FLOAT = re.compile(r"[0-9]+\.0*")
_BULLETS = re.compile(r"(?:^|[\n|;,]) *+[-*+–—][ \t]|[\n|;,]? ?[•◦▪‣●]")
_SCORE = re.compile(r"0?\.[0-9]*|[01](?:\.0*)?|[0-9.]+e-[0-9]+")
# What a spreadsheet shows for a formula that failed, in its commonest languages.
_FORMULA_ERROR = re.compile(
    r"#(?:N/A|NV|[¡¿]?(?:REF|BEZUG|RIF|VALUE|WERT|VALEUR|VALORE?|DIV/0|NAME|NOM|NOME|NOMBRE|NUM"
    r"|ZAHL|NULL|SPILL|CALC|FIELD|ERROR)[!?])|Err:[57][0-9]{2}"
)


class _CellError(Exception):
    """Holds a cell and what is wrong with it."""


def split_joined(data: Dataset, known: Collection[str] = (), width: int | None = None) -> Dataset:
    """Replace whole cells by their labels.

    A cell that is one of the `known` names, such as a model's, is not taken apart. `width` is the
    number of labels, if the user has listed them.
    """
    cells = data.label_names
    try:
        said = _parse(data, known)
        _refuse_errors(said, known)
        _check_annotators(said, data.source)
        said = _as_flags(said, data, known, width) or _as_whole(said, known) or said
        said = without_marks(said, known, data.source) or said
    except _CellError as error:
        cell, cause = error.args
        line = data.lines[data.labels[:, [cells.index(cell)]].nonzero()[0][0]]
        raise InputError(cause, data.source, line) from None
    _warn_of_repeats(said, data.source)
    lacked = [name for each in said.values() for name in each.lacked]
    if data.layout.partial:
        data, said = _with_unsure(data, said)
    parts, names = indicators([*(said[cell].held or () for cell in cells), lacked])
    unknown = data.labels @ np.array([said[cell].held is None for cell in cells], dtype=bool)
    data = replace(
        data, labels=data.labels @ parts[:-1], label_names=names, joined=False, lists_labels=True
    )
    return unknown_rows(data, unknown, "the labels are unknown (?) or withheld")


def _refuse_errors(said: dict[str, Labelling], known: Collection[str]) -> None:
    for cell, each in said.items():
        for name in each.held or ():
            if _FORMULA_ERROR.fullmatch(name) and name not in known:
                raise _CellError(cell, f"the cell holds an error, {name}, in place of a label")


def _check_annotators(said: dict[str, Labelling], source: str) -> None:
    """Refuse lists that are paths: all have several names, and first names never come later."""
    voted = {cell: each.answers for cell, each in said.items() if each.answers}
    if all(len(set(map(frozenset, answers))) == 1 for answers in voted.values()):
        return
    lists = [answer for answers in voted.values() for answer in answers if answer]
    firsts = {answer[0] for answer in lists}
    if all(answer[1:] and firsts.isdisjoint(answer[1:]) for answer in lists):
        raise _CellError(next(iter(voted)), NESTED)
    log.warning("%s: %s", source, DISAGREEMENT)


def _with_unsure(data: Dataset, said: dict[str, Labelling]) -> tuple[Dataset, dict[str, Labelling]]:
    """Take the known flags of cells that also have unknown ones.

    Where cells say 0 of some labels, a label that one does not mention is unknown too.
    """
    flagged = {cell: each.flags for cell, each in said.items() if each.flags is not None}
    names = list(dict.fromkeys(name for flags in flagged.values() for name in flags))
    absent = None if any(False in flags.values() for flags in flagged.values()) else False
    unsure = {
        cell: [n for n in names if flags.get(n, absent) is None] for cell, flags in flagged.items()
    }
    parts, named = indicators(unsure.get(cell, ()) for cell in data.label_names)
    known = {
        cell: Labelling([n for n, on in flags.items() if on]) for cell, flags in flagged.items()
    }
    return replace(data, unsure=Unsure(data.labels @ parts, named)), said | known


def _warn_of_repeats(said: dict[str, Labelling], source: str) -> None:
    """Point out cells that hold a value for each label, in words that are not known as flags."""
    lists = {cell: each.held for cell, each in said.items() if each.held}
    repeating = [cell for cell, names in lists.items() if len(set(names)) < len(names)]
    if len(repeating) > len(lists) / 2:
        cause = f"most cells repeat a label, as {shown(repeating[0])} does"
        advice = "if they hold a value for each label, write 0/1 flags and give --label-names"
        log.warning("%s: %s; %s", source, cause, advice)


def _parse(data: Dataset, known: Collection[str]) -> dict[str, Labelling]:
    said, plain = {}, {}
    withheld = len(data) == data.labels.nnz > 1 and data.label_names in (("NONE",), ("-1",))
    for cell in data.label_names:
        try:
            if cell == "?" or withheld:
                said[cell] = Labelling(None)
            elif clean(cell) in known:
                said[cell] = Labelling([clean(cell)])
            elif (labelling := parse_form(cell)) is not None:
                said[cell] = labelling
            else:
                plain[cell] = clean(cell)
        except InputError as error:
            raise _CellError(cell, error.cause) from None
    for cell in _wrapped(data.label_names, plain):
        text = plain[cell]
        if text[0] == "<":
            tags = re.findall("<[^<>]+>", plain.pop(cell))
            said[cell] = Labelling([tag if tag in known else clean(tag[1:-1]) for tag in tags])
        elif '"' in text:  # as PostgreSQL writes arrays: only some names are quoted
            items = re.findall(r'\s*"([^"]*)"|([^,]+)', plain.pop(cell)[1:-1])
            said[cell] = Labelling([name for item in items if (name := clean("".join(item)))])
        else:
            plain[cell] = text[1:-1].strip()
    if not data.separators and not data.layout.label_separator:
        for cell in [cell for cell, text in plain.items() if _BULLETS.match(text)]:
            said[cell] = Labelling([*filter(None, map(clean, _BULLETS.split(plain.pop(cell))))])
    divide = _divider(list(plain.values()), data, known)
    for cell, text in plain.items():
        names = divide(text)
        said[cell] = Labelling(None if data.separators and "?" in names else names)
    return said


def _wrapped(cells: Sequence[str], plain: dict[str, str]) -> list[str]:
    """Return the plain cells whose brackets make a list: all cells have them, or one must be so."""
    found = []
    for opener, pattern in _WRAPPED.items():
        own = [cell for cell, text in plain.items() if pattern.fullmatch(text)]
        several = r">\s*<" if opener == "<" else r",|^.\s*.$"
        alike = [cell for cell in cells if cell[0] == opener and pattern.fullmatch(cell)]
        if len(alike) == len(cells) - ("?" in cells) or any(re.search(several, c) for c in alike):
            found += own
    return found


def _divider(
    texts: Sequence[str], data: Dataset, known: Collection[str]
) -> Callable[[str], list[str]]:
    """Return the function that divides joined names. One separator holds for the whole file."""
    given = data.layout.label_separator
    marks = [*data.separators, *([given] if given else [])]
    if not marks:
        whole = "\0".join(texts)
        # Where each label has a column, a comma is part of its name.
        usable = [mark for mark in SEPARATORS if mark not in _COMMAS or not data.layout.labels[1:]]
        marks = [mark for mark in usable if mark in whole][:1]
        if marks and marks[0] in _COMMAS:  # typists mix these, but names hold them too
            names = {name for text in texts for name in _divide(text, marks)} | set(known)
            marks += [
                mark
                for mark in _COMMAS
                if any(mark in n and not names.isdisjoint(_divide(n, [mark])) for n in names)
            ]
        elif all(" " in text and all(map(_FLAG.fullmatch, text.split())) for text in texts) or (
            not marks and all(_has_mark(word) for text in texts for word in text.split())
        ):
            marks = [" "]
    if " " not in data.separators:
        return lambda text: _divide(text, marks)
    # People put commas between the labels even where spaces alone divide them.
    return lambda text: [
        name if name in known else name.rstrip(",") or name for name in _divide(text, marks)
    ]


def _has_mark(word: str) -> bool:
    return len(word) <= MAX_LENGTH and bool(FLAGGED.fullmatch(word) or WEIGHTED.fullmatch(word))


def _divide(text: str, marks: Sequence[str]) -> list[str]:
    parts = [text]
    for mark in marks:
        parts = [piece for part in parts for piece in part.split(mark)]
    return [name for part in parts if (name := part.strip())]


def _as_flags(
    said: dict[str, Labelling], data: Dataset, known: Collection[str], width: int | None
) -> dict[str, Labelling] | None:
    """Return the cells as vectors of flags, named by their places, if that is what they are."""
    if any(each.lacked for each in said.values()):
        return None
    vectors = {cell: each.held for cell, each in said.items() if each.held}
    if _are_bit_strings(vectors, data, known, width):
        vectors = {cell: list(items[0]) for cell, items in vectors.items()}
    lengths = {len(items) for items in vectors.values()}
    if max(lengths, default=0) < 2:
        return None
    if not all(_FLAG.fullmatch(item) for items in vectors.values() for item in items):
        if len(lengths) == 1 and all(_SCORE.fullmatch(i) for v in vectors.values() for i in v):
            cell = next(c for c, items in vectors.items() if not all(map(_FLAG.fullmatch, items)))
            raise _CellError(cell, f"{shown(cell)} holds scores; turn them into 0/1 flags first")
        return None
    repeats = any(len(set(items)) < len(items) for items in vectors.values())
    in_words = any(item.isalpha() and len(item) < 4 for v in vectors.values() for item in v)
    are_floats = all("." in item for items in vectors.values() for item in items)
    if not repeats and (len(lengths) > 1 or (len(vectors) == 1 and not are_floats) or in_words):
        return None  # the labels are called 0 and 1, or T and F
    usual = width or len(next(iter(vectors.values())))
    flagged = dict(said)
    for cell, items in vectors.items():
        if len(items) != usual:
            others = "--label-names lists" if width else "the first row has"
            raise _CellError(cell, f"{shown(cell)} has {len(items)} flags, but {others} {usual}")
        flags = [TRUTH.get(item.lower().partition(".")[0]) for item in items]
        held = None if None in flags else [str(place) for place, flag in enumerate(flags) if flag]
        flagged[cell] = Labelling(held, (), {str(place): flag for place, flag in enumerate(flags)})
    flagged[""] = Labelling([], tuple(map(str, range(usual))))
    return flagged


def _as_whole(said: dict[str, Labelling], known: Collection[str]) -> dict[str, Labelling] | None:
    """Return the labels' numbers as whole numbers, if arrays of floats hold them: [0. 3.]."""
    lists = {cell: each.held for cell, each in said.items() if each.held}
    items = {item for held in lists.values() for item in held}
    if not all(_FLOAT.fullmatch(item) and item not in known for item in items):
        return None
    if not all(cell[-1] in "])" for cell in lists):
        return None
    return said | {c: Labelling([item.split(".")[0] for item in held]) for c, held in lists.items()}


def _are_bit_strings(
    vectors: dict[str, list[str]], data: Dataset, known: Collection[str], width: int | None
) -> bool:
    words = [items[0] for items in vectors.values()]
    if data.layout.label_separator or any(len(items) > 1 for items in vectors.values()):
        return False
    if len(set(map(len, words))) != 1 or "".join(words).strip("01") or len(words[0]) < 2:
        return False
    if width:
        return len(words[0]) == width
    if any(word in known for word in words) or (len(words[0]) < 4 and min(words)[0] == "1"):
        return False
    advice = "--label-names names them; with --label-separator each string is one name"
    log.warning("%s: %s is read as a 0/1 flag for each label; %s", data.source, words[0], advice)
    return True


def in_label_order(names: Iterable[str]) -> list[str]:
    return sorted(names, key=lambda s: (0, len(s), s) if s.isdecimal() else (1, 0, s))


def sort_labels(data: Dataset) -> Dataset:
    """Put labels that no header orders by name, numbers by value: the rows' order is no guide."""
    names = in_label_order(data.label_names)
    labels = align(data.labels, data.label_names, names)
    labels.sort_indices()
    return replace(data, labels=labels, label_names=tuple(names))

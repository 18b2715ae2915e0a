"""Telling a column that only identifies its rows. In a sorted file it gives the labels away."""

import logging
import re
from collections import Counter
from collections.abc import Sequence
from itertools import groupby, pairwise

from mlf.data.tables.cells import MISSING, folded, shown

log = logging.getLogger("mlf")

MIN_ROWS = 10  # to judge by the values alone
_SURE_NAME = re.compile(
    r"(?:.* )?(?:id|ids|uid|uuid|guid|pk|identifier|pmid|isbn|doi|sku|idx|rownum)|id .*|index"
    r"|(?:row|doc|user|item|movie|ticket|order|case|record|post|tweet|product|customer|object)id"
)
_LIKELY_NAME = re.compile(r"(?:.*[ -])?(?:no|nr|num|number|nummer|key|code|ref|reference|row)|.*#")
_WHOLE = re.compile(r"[0-9]{1,30}")
_FRACTION = re.compile(r"-?[0-9]*[.,]0*[1-9][0-9]*")
_WITH_DIGIT = re.compile(r"(?<![^\W_])[^\W\d_]*+[0-9][^\W_]*+")


def is_key(name: str, column: Sequence[str]) -> bool:
    """Judge by the name, and by the cells of the first rows."""
    cells = [cell for raw in column if (cell := raw.strip()).lower() not in MISSING]
    distinct = list(dict.fromkeys(cells))
    if len(distinct) < 2 or any(len(cell.split()) > 2 for cell in distinct):
        return False
    words = folded(re.sub(r"(?<=[a-z0-9])(?=[A-Z])|[.-]", " ", name))
    if len(distinct) >= MIN_ROWS and _repeats_as_key(words, cells, distinct):
        return True
    if len(distinct) <= len(cells) / 2:
        return False
    if _SURE_NAME.fullmatch(words):
        return sum(map(bool, map(_FRACTION.fullmatch, cells))) < len(cells) / 2
    is_likely = bool(_LIKELY_NAME.fullmatch(words))
    if len(distinct) < max(0.95 * len(column), 3 if is_likely else MIN_ROWS):
        return False
    if len(cells) < len(column) and not is_likely:  # a key is never missing
        return False
    if all(map(_WHOLE.fullmatch, distinct)):
        is_even = len(set(map(len, distinct))) == 1 and len(distinct[0]) > 3
        numbers = [*map(int, distinct)]
        return (is_likely and is_even) or _count_rows(numbers, is_likely)
    return _are_codes(distinct)


def _repeats_as_key(name: str, cells: list[str], distinct: list[str]) -> bool:
    """Tell the key of a thread or a customer, which several rows share."""
    if all(map(_WHOLE.fullmatch, distinct)):  # as a number it would mean nothing
        return bool(_SURE_NAME.fullmatch(name))
    n_runs = sum(1 for _ in groupby(cells))
    return len(distinct) < len(cells) and n_runs <= 1.05 * len(distinct) and _are_codes(distinct)


def _count_rows(numbers: list[int], is_likely: bool) -> bool:
    """Tell numbers that are a run, or that are in order and so close that measures would repeat."""
    n, span = len(numbers), max(numbers) - min(numbers) + 1
    rising = sum(a < b for a, b in pairwise(numbers)) / (n - 1)
    is_ordered = not 0.1 < rising < 0.9
    return span <= 1.1 * n or (is_ordered and (is_likely or n * n > 20 * span))


def _are_codes(cells: list[str]) -> bool:
    """Tell cells of one pattern around their digits, as T-4101 and hashes are. 12cm is none."""
    if not all(cell.isascii() and " " not in cell for cell in cells):
        return False
    [(shape, count)] = Counter(_WITH_DIGIT.sub("0", cell) for cell in cells).most_common(1)
    are_amounts = sum(bool(re.fullmatch(r"\W*[0-9][-+0-9.,:/eE]*\D{0,6}", c)) for c in cells)
    return "0" in shape and count > 0.8 * len(cells) > are_amounts


def warn_of_keys(names: Sequence[str], source: str) -> None:
    if names:
        cause = f"left out {', '.join(map(shown, names))}: a key of the rows is no feature"
        log.warning(
            "%s: %s; --features brings it in, and --ignore ends this warning", source, cause
        )

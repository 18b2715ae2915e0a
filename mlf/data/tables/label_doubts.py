"""Warnings of labels that were probably misread, for the forms that the parser does not know."""

import logging
import re
from collections import defaultdict
from collections.abc import Collection, Sequence

import numpy as np

from mlf.data.dataset import Dataset
from mlf.data.tables.cells import folded, shown

log = logging.getLogger("mlf")

MIN_ROWS = 8  # fewer may well have a label each
_MARK = re.compile(r"\s*[^\w\s]+\s*|\s+(?:and|und|et|y)\s+|\s+|_+")
_WITHIN_NAMES = ("-", "_", ".")
_ENCLOSED = re.compile(
    r"""^['"“”„‘’«]|^[\[({<【（].*[\])}>】）]$|><|__label__|[,;|]$|&(?:lt|gt|quot|amp|#[0-9]+)$"""
)
_AFFIXED = re.compile(r"(?:\W+|(?:and|und|et|y) )(\w.*)|(.*\w)\W+")
_PLACEHOLDERS = ("NONE", "None", "nan", "NaN", "null", "NULL", "NA", "N/A", "#N/A", "<NA>", "-1")
_WITH_VALUE = re.compile(r".*\D\s*[-_:=]\s*(?:[01](?:\.[0-9]*)?|true|false|yes|no)", re.IGNORECASE)


def warn_of_misreading(data: Dataset, known: Collection[str] = ()) -> None:
    """Warn of the first sign that cells were not divided as their writer meant."""
    names = data.label_names
    doubt = _stray_marks(names) or _joined(names) or _run_together(names) or _affixed(names)
    doubt = doubt or _flag_strings(names) or _placeholder(data, known)
    if doubt is None and not known:  # a few test rows may well have a label each
        doubt = _own_labels(data) or _all_labels(data)
    if doubt:
        log.warning("%s: %s", data.source, doubt)


def _stray_marks(names: Sequence[str]) -> str | None:
    advice = "write the labels as a JSON list, or join plain names and give --label-separator"
    for name in names:
        unpaired = any(name.count(a) != name.count(b) for a, b in ("[]", "()", "{}"))
        if unpaired or name.count('"') % 2 or _ENCLOSED.search(name):
            return f"the label {shown(name)} holds a stray bracket, quote or separator; {advice}"
    if names[2:] and all(map(_WITH_VALUE.fullmatch, names)):
        return f"each label ends in a flag or score, as {shown(names[0])} does; {advice}"
    return None


def _joined(names: Sequence[str]) -> str | None:
    holders = defaultdict(list)
    for name in names:
        marks = {found.strip() or found[0] for found in _MARK.findall(name)}
        for mark in marks | ({" "} if " #" in name else set()):
            holders[f" {mark} " if mark.isalpha() else mark].append(name)
    labels = set(names)
    for mark, held in sorted(holders.items(), key=lambda item: (-len(item[1]), item[0])):
        split = {n: [p for part in n.split(mark) if (p := part.strip())] for n in held}
        split = {name: parts for name, parts in split.items() if len(parts) > 1}
        made = [name for name, parts in split.items() if labels.issuperset(parts)]
        # Among thousands of names, a few are made of others by chance.
        if len(made) > len(names) * (0.3 if mark in _WITHIN_NAMES else 0.02):
            return _as_one(min(made), mark)
        # The parts of joined labels recur, and unlike a hierarchy's they change places.
        firsts = {parts[0] for parts in split.values()}
        others = {part for parts in split.values() for part in parts[1:]}
        few = len(firsts | others) <= len(split) or mark in "|;,，、#"
        if len(split) > len(names) / 2 and few and (firsts & (others | labels) or others & labels):
            return _as_one(min(split), mark)
    return None


def _as_one(name: str, mark: str) -> str:
    advice = f"if {mark!r} joins labels, use it throughout and give --label-separator"
    return f"{shown(name)} is read as one label; {advice}"


def _run_together(names: Sequence[str]) -> str | None:
    labels = {name for name in names if len(name) < 100 and not name.isdecimal()}
    made = sorted(
        name
        for name in labels
        if any(name[:at] in labels and name[at:] in labels for at in range(1, len(name)))
    )
    if len(made) < max(2, 0.4 * len(names)):
        return None
    advice = "put a mark between them and give --label-separator"
    return f"many labels are made of other labels, as {shown(made[0])} is; {advice}"


def _affixed(names: Sequence[str]) -> str | None:
    """Find what is left of a separator of several characters, as of ;# or of ", and"."""
    labels = set(names)
    found = (_AFFIXED.fullmatch(name) for name in names)
    pairs = [(f[0], bare) for f in found if f and (bare := f[1] or f[2]) in labels]
    if len({bare for _, bare in pairs}) < max(2, 0.2 * len(names)):
        return None
    longer, bare = map(shown, min(pairs))
    advice = "give all that joins the labels as --label-separator"
    return f"many labels differ by a mark alone, as {longer} and {bare} do; {advice}"


def _flag_strings(names: Sequence[str]) -> str | None:
    if len(names) < 4 or not all(re.fullmatch("(?:0b)?[01]+", name) for name in names):
        return None
    if len(set(map(len, names))) == 1 and not names[0].startswith("0b"):
        return None  # the parser has judged these
    advice = "give each row a 0 or 1 for every label, leading zeros too, and --label-names"
    return f"{max(names, key=len)} is read as one label; if it is a string of flags, {advice}"


def _placeholder(data: Dataset, known: Collection[str]) -> str | None:
    sizes = np.diff(data.labels.indptr)
    for name in _PLACEHOLDERS:
        if name in data.label_names and name not in known:
            rows = data.labels[:, [data.label_names.index(name)]].nonzero()[0]
            if len(rows) and sizes[rows].max() == 1:
                advice = "leave the cell empty for no labels, or write ? for unknown ones"
                return f"{name} is read as a label's name; {advice}"
    return None


def _all_labels(data: Dataset) -> str | None:
    n_rows, n_labels = data.labels.shape
    if n_rows < 3 or n_labels < 2 or data.labels.nnz < n_rows * n_labels:
        return None
    advice = "list only those that hold, or map each name to 0 or 1; --labels names the column"
    return f"every row has all {n_labels} labels; {advice}"


def _own_labels(data: Dataset) -> str | None:
    alone = np.bincount(data.labels.indices, minlength=len(data.label_names)) == 1
    if len(data) < MIN_ROWS or (data.labels @ alone).mean() < 0.85:
        return None
    advice = "--labels names the right column, and --label-separator what joins its labels"
    example = shown(data.label_names[alone.argmax()])
    return f"nearly every row has a label of its own, such as {example}; {advice}"


def warn_of_look_alikes(names: Sequence[str], source: str) -> None:
    """Point out labels that are probably one label typed in two ways. Both stay as typed."""
    seen: dict[str, str] = {}
    for name in names:
        plain = folded(name).rstrip(".")
        if (other := seen.setdefault(plain, name)) != name:
            log.warning("%s: %a and %a count as two labels", source, other, name)
            return

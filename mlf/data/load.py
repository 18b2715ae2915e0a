"""From a path, or the name of a known data set, to its rows."""

import io
import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from mlf.data.arrivals import look_ahead
from mlf.data.catalogue.entries import CATALOGUE
from mlf.data.catalogue.fetch import split_file
from mlf.data.dataset import Dataset, concatenate
from mlf.data.formats import READERS, function, with_suffix
from mlf.data.joining import join
from mlf.data.limits import MAX_LINE
from mlf.data.lines import content_suffix, open_bytes, read_lines
from mlf.data.options import ABOUT_ROWS, ReadOptions
from mlf.data.readers.spreadsheet import NO_HEADER
from mlf.data.tables.cells import shown, suggestion
from mlf.data.tables.label_cells import sort_labels, split_joined
from mlf.data.tables.label_doubts import warn_of_look_alikes, warn_of_misreading
from mlf.data.tables.label_forms import clean
from mlf.data.tables.label_names import name_labels, read_label_names
from mlf.data.tables.row_doubts import warn_of_repeated_rows, warn_of_totals
from mlf.errors import InputError
from mlf.system.files import STANDARD, PathLike

_HEAD_LINES = 30


def load_data(
    spec: PathLike,
    options: ReadOptions | None = None,
    *,
    labelled: bool = True,
    known_labels: Collection[str] = (),
    usual_format: str | None = None,
) -> Dataset:
    """Read all of a file, or of a split such as "bibtex:train".

    With `labelled`, rows whose labels are absent or unknown are refused.
    """
    listed = read_label_names(options.label_names) if options and options.label_names else ()
    data = concatenate(list(read_batches(spec, options, usual_format)))
    if data.label_fault:
        raise data.label_fault
    known, joined = frozenset(map(clean, known_labels)), data.joined
    if joined:
        data = sort_labels(split_joined(data, known, len(listed) or None))
    if labelled and data.unlabelled:
        raise data.unlabelled
    if joined and not listed:
        warn_of_misreading(data, known)
        warn_of_look_alikes(data.label_names, data.source)
    warn_of_repeated_rows(data)
    warn_of_totals(data)
    return name_labels(data, listed if data.label_names else ())


def load_several(
    specs: Sequence[PathLike],
    options: ReadOptions | None = None,
    known_labels: Collection[str] = (),
) -> Dataset:
    """Read labelled files as one data set. Their labels are united; their features must agree."""
    parts: list[Dataset] = []
    for spec in specs:
        known = {*known_labels, *(name for part in parts for name in part.label_names)}
        parts.append(load_data(spec, options, known_labels=known))
        require_about_rows(parts[-1], options or ReadOptions())
    return join(parts)


def require_about_rows(data: Dataset, options: ReadOptions) -> None:
    """Refuse rows that lack a column of groups, times or weights that the options name."""
    for role, name in options.about_rows().items():
        if getattr(data, ABOUT_ROWS[role]) is None:
            raise InputError(f"there is no column {shown(name)}, for --{role}", data.source)


def load_like(spec: PathLike, training: Dataset) -> Dataset:
    """Read validation or test rows with the columns in the roles that they had in `training`."""
    options, usual = replace(training.layout, format=None), training.layout.format
    return load_data(spec, options, known_labels=training.label_names, usual_format=usual)


def read_batches(
    spec: PathLike, options: ReadOptions | None = None, usual_format: str | None = None
) -> Iterator[Dataset]:
    """Yield the rows in batches of bounded size; `usual_format` serves if the file shows none."""
    options = options or ReadOptions()
    path = STANDARD if spec == STANDARD else str(locate(spec))
    empty = True
    with _opened(path, options, usual_format) as (name, content):
        chosen = options.categories is None and options.named()
        if chosen and not READERS[name].columns:
            flags = ", ".join(f"--{role}" for role in options.about_rows())
            flags = flags or "--labels, --text, --features or --ignore"
            raise InputError(f"{name} has no columns for {flags}", path)
        if options.columns and options.categories is None and not READERS[name].sheet:
            raise InputError(f"--columns is for tables without a header, not for {name}", path)
        given: dict[str, Any] = {"format": name, "label_names": options.label_names, "hints": None}
        given["partial"] = options.partial
        for batch in function(READERS[name].reader)(content, path, replace(options, format=name)):
            empty = False
            layout = replace(batch.layout, label_separator=options.label_separator, **given)
            yield replace(batch, layout=layout)
    if empty:
        raise InputError("the file has no rows", path)


@contextmanager
def _opened(path: str, options: ReadOptions, usual: str | None) -> Iterator[tuple[str, Any]]:
    """Yield a file's format, and its content as that format's reader takes it."""
    suffix = content_suffix(path)
    if suffix in (".xls", ".ods") and not options.format:
        raise InputError(f"{suffix} files are not read; save the table as .xlsx or CSV", path)
    possible = [options.format] if options.format else with_suffix(suffix)
    if possible and READERS[possible[0]].binary:
        with open_bytes(path) as file:
            yield possible[0], file if file.seekable() else io.BytesIO(file.read())
        return
    longest = None if "json" in possible else MAX_LINE  # an array is often written on one line
    with closing(read_lines(path, longest=longest, returns=True)) as lines:
        head = look_ahead(lines, _HEAD_LINES)
        written = [line for _, line in head if line.strip()]
        if not written and len(head) < _HEAD_LINES:
            spent = "stdin is empty, or another argument has read it"
            raise InputError(spent if path == STANDARD else "the file is empty", path)
        name = _detect(possible, written, options) or _usual(usual, written, path)
        content = chain(head, lines)
        if READERS[name].returns:
            yield name, content
        else:
            yield name, ((n, s[:-1] + "\n" if s[-1] == "\r" else s) for n, s in content)


def _detect(possible: list[str], head: list[str], options: ReadOptions) -> str | None:
    rows = [line for line in head if not line.lstrip().startswith(("#", "%"))] or head
    for name in possible[:-1] if possible else READERS:
        if rows and (sign := READERS[name].sign) and function(sign)(rows, options):
            return name
    return possible[-1] if possible else None


def _usual(name: str | None, head: list[str], path: str) -> str:
    """Return the format of a file that shows none, unless it is a table without a header."""
    is_table = sum("\t" in line.strip() for line in head) > len(head) / 2
    if name and not READERS[name].binary and not (is_table and name == "fasttext"):
        return name
    cause = "the lines have tabs but no header" if is_table else "cannot tell the format"
    raise InputError(f"{cause}; {NO_HEADER}, and for other formats --format", path)


def locate(spec: PathLike) -> Path:
    """Return the file that `spec` stands for, fetching a known data set if need be."""
    path = Path(spec)
    if spec == STANDARD:
        return Path(os.devnull)  # like any pipe, it is no file to read a second time
    if path == Path(STANDARD):  # as in ./-
        path = path.absolute()
    name, _, split = str(spec).partition(":")
    if name in CATALOGUE and not path.is_file():
        return split_file(name, split)
    if not path.exists():
        hint = suggestion(name, list(CATALOGUE)) if split else ""
        raise InputError(f"no such file or known data set{hint}", spec)
    return path

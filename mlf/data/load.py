"""From a path, or the name of a known data set, to its rows."""

import logging
import os
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any

from mlf.data.arrivals import wants_input
from mlf.data.catalogue.entries import CATALOGUE
from mlf.data.catalogue.fetch import split_file
from mlf.data.corrections import replaced_rows
from mlf.data.dataset import Dataset, align, concatenate
from mlf.data.formats import READERS, function
from mlf.data.joining import join
from mlf.data.opening import opened
from mlf.data.options import ABOUT_ROWS, ReadOptions
from mlf.data.row_order import row_keys, without_columns
from mlf.data.tables.cells import shown, suggestion
from mlf.data.tables.flags import settle_flags
from mlf.data.tables.label_cells import sort_labels, split_joined
from mlf.data.tables.label_doubts import warn_of_look_alikes, warn_of_misreading
from mlf.data.tables.label_forms import clean
from mlf.data.tables.label_names import name_labels, numbered_like, read_label_names, rejoined
from mlf.data.tables.levels import settle_levels
from mlf.data.tables.row_doubts import warn_of_repeated_rows, warn_of_totals
from mlf.errors import InputError
from mlf.system.files import STANDARD, PathLike

log = logging.getLogger("mlf")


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
    data = _load(spec, options or ReadOptions(), labelled, known_labels, usual_format)
    return without_keys([data], options or ReadOptions())[0]


def without_keys(parts: Sequence[Dataset], options: ReadOptions) -> list[Dataset]:
    """Leave out of all parts what is a key of the rows in any, unless the features are given."""
    is_open = options.categories is None and not options.features
    keys = {key for part in parts if is_open for key in row_keys(part)}
    return [without_columns(part, keys) for part in parts]


def _load(
    spec: PathLike,
    options: ReadOptions,
    labelled: bool,
    known_labels: Collection[str],
    usual_format: str | None = None,
) -> Dataset:
    listed = read_label_names(options.label_names) if options.label_names else ()
    data = concatenate(list(read_batches(spec, options, usual_format)))
    data = replace(data, layout=replace(data.layout, listed_labels=listed or options.listed_labels))
    if not listed and _are_numbered(data):
        listed = options.listed_labels
    data = settle_labels(data, known_labels, listed, labelled=labelled)
    warn_of_repeated_rows(data)
    warn_of_totals(data)
    return data


def _are_numbered(data: Dataset) -> bool:
    """Whether the labels are numbers, which a model's list of names may then stand for."""
    return not any(character.isalpha() for name in data.label_names for character in name)


def settle_labels(
    data: Dataset,
    known_labels: Collection[str] = (),
    listed: Sequence[str] = (),
    *,
    labelled: bool = True,
) -> Dataset:
    """Turn the label cells of all rows into labels, with the `listed` names if they are numbers."""
    if data.label_fault:
        raise data.label_fault
    known, joined = frozenset(map(clean, (*known_labels, *data.numbered))), data.joined
    data = settle_levels(settle_flags(data), known)
    if joined:
        data = sort_labels(rejoined(split_joined(data, known, len(listed) or None), known))
    if labelled and (error := data.unlabelled):
        advice = "" if data.unknown is None else "; training with --partial takes such rows"
        raise InputError(error.cause + advice, error.file, error.line)
    if data.numbered:
        labels = align(data.labels, data.label_names, data.numbered)
        data = replace(data, labels=labels, label_names=data.numbered, lists_labels=False)
        return sort_labels(data)
    if joined and not listed:
        warn_of_misreading(data, known)
        warn_of_look_alikes(data.label_names, data.source)
    return name_labels(data, listed if data.label_names else ())


def load_several(
    specs: Sequence[PathLike],
    options: ReadOptions | None = None,
    known_labels: Collection[str] = (),
    *,
    corrects: bool = False,
) -> Dataset:
    """Read labelled files as one data set. Their labels are united; their features must agree.

    If it `corrects`, a row of a later file replaces the same row of an earlier one.
    """
    options = options or ReadOptions()
    parts: list[Dataset] = []
    for spec in specs:
        known = {*known_labels, *(name for part in parts for name in part.label_names)}
        parts.append(numbered_like(_load(spec, options, True, known), known))
        require_about_rows(parts[-1], options)
    joined = join(without_keys(parts, options))
    if not corrects or len(parts) == 1 or not (is_replaced := replaced_rows(parts, joined)).any():
        return joined
    n_replaced = int(is_replaced.sum())
    rows = "1 row was" if n_replaced == 1 else f"{n_replaced:,} rows were"
    log.info("%s replaced from a later file", rows)
    return joined.only(~is_replaced)


def require_about_rows(data: Dataset, options: ReadOptions) -> None:
    """Refuse rows that lack a column of groups, times or weights that the options name."""
    for role, name in options.about_rows().items():
        if getattr(data, ABOUT_ROWS[role]) is None:
            raise InputError(f"there is no column {shown(name)}, for --{role}", data.source)


def load_like(spec: PathLike, training: Dataset) -> Dataset:
    """Read validation or test rows with the columns in the roles that they had in `training`."""
    options, usual = replace(training.layout, format=None), training.layout.format
    data = load_data(spec, options, known_labels=training.label_names, usual_format=usual)
    return numbered_like(data, training.label_names)


def read_batches(
    spec: PathLike, options: ReadOptions | None = None, usual_format: str | None = None
) -> Iterator[Dataset]:
    """Yield the rows in batches of bounded size; `usual_format` serves if the file shows none."""
    options = options or ReadOptions()
    path = STANDARD if spec == STANDARD else str(locate(spec))
    empty = True
    with opened(path, options, usual_format) as (name, content):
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
            if error := batch.refusal:
                yield replace(batch, refusal=InputError(error.cause, path, error.line))
                continue
            layout = replace(batch.layout, label_separator=options.label_separator, **given)
            inputs = batch.inputs or (_own_columns(batch) if wants_input() else None)
            yield replace(batch, layout=layout, inputs=inputs)
    if empty:
        raise InputError("the file has no rows", path)


def _own_columns(data: Dataset) -> list[dict[str, object]]:
    """Return the rows of a format without columns: the text, or the index:value pairs."""
    if data.texts is not None:
        return [{"text": text} for text in data.texts]
    pairs = [*map("{}:{!r}".format, data.values.indices, data.values.data.tolist())]
    return [{"features": " ".join(pairs[a:b])} for a, b in pairwise(data.values.indptr)]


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

"""From a path, or the name of a known data set, to its rows."""

import re
from collections.abc import Collection, Iterator
from contextlib import closing
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

from mlf.data.catalogue.entries import CATALOGUE
from mlf.data.catalogue.fetch import split_file
from mlf.data.dataset import Dataset, concatenate
from mlf.data.lines import plain_name, read_lines
from mlf.data.options import ReadOptions
from mlf.data.readers.arff import read_arff
from mlf.data.readers.jsonl import read_jsonl
from mlf.data.readers.libsvm import XC_HEADER, read_libsvm, read_xc
from mlf.data.readers.spreadsheet import read_csv
from mlf.data.readers.tagged_text import FASTTEXT_LABEL, read_fasttext, read_libmultilabel
from mlf.data.tables.cells import folded, suggestion
from mlf.data.tables.label_cells import sort_labels, split_joined, warn_of_look_alikes
from mlf.data.tables.table import LABEL_NAMES, TEXT_NAMES
from mlf.errors import InputError
from mlf.files import PathLike

_READERS = {
    "arff": read_arff,
    "libsvm": read_libsvm,
    "xc": read_xc,
    "csv": read_csv,
    "tsv": read_csv,
    "jsonl": read_jsonl,
    "fasttext": read_fasttext,
    "libmultilabel": read_libmultilabel,
}
SUFFIXES = {".arff": "arff", ".csv": "csv", ".tsv": "tsv", ".jsonl": "jsonl", ".ndjson": "jsonl"}
_WITH_COLUMNS = ("arff", "csv", "tsv", "jsonl")
_LIBSVM_ROW = re.compile(r"\s*+(?:[^\s:,]++(?:,\s*+[^\s:,]++)*+\s++)?(?:qid|[0-9]++):\S++")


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
    data = concatenate(list(read_batches(spec, options, usual_format)))
    if labelled and data.unlabelled:
        raise data.unlabelled
    declared = data.layout.format == "arff" or (bool(data.layout.labels) and not data.joined)
    if data.joined:
        data = split_joined(data, frozenset(known_labels))
    if declared:
        return data
    warn_of_look_alikes(data.label_names, data.source)
    return sort_labels(data)


def load_like(spec: PathLike, training: Dataset) -> Dataset:
    """Read validation or test rows with the columns in the roles that they had in `training`."""
    options, usual = replace(training.layout, format=None), training.layout.format
    return load_data(spec, options, known_labels=training.label_names, usual_format=usual)


def read_batches(
    spec: PathLike, options: ReadOptions | None = None, usual_format: str | None = None
) -> Iterator[Dataset]:
    """Yield the rows in batches of bounded size; `usual_format` serves if the file shows none."""
    options = options or ReadOptions()
    path = str(locate(spec))
    with closing(read_lines(path)) as lines:
        head = list(islice(lines, 30))
        written = [line for _, line in head if line.strip()]
        if not written and len(head) < 30:
            raise InputError("the file is empty", path)
        name = options.format or _detect(path, written, options) or usual_format
        if name is None:
            raise InputError("cannot tell the format; give --format", path)
        chosen = options.categories is None and (options.labels or options.text or options.features)
        if chosen and name not in _WITH_COLUMNS:
            raise InputError(f"{name} has no columns for --labels, --text or --features", path)
        empty = True
        for batch in _READERS[name](chain(head, lines), path, replace(options, format=name)):
            empty = False
            yield replace(batch, layout=replace(batch.layout, format=name))
    if empty:
        raise InputError("the file has no rows", path)


def locate(spec: PathLike) -> Path:
    """Return the file that `spec` stands for, fetching a known data set if need be."""
    path = Path(spec)
    name, _, split = str(spec).partition(":")
    if name in CATALOGUE and not path.is_file():
        return split_file(name, split)
    if not path.exists():
        hint = suggestion(name, list(CATALOGUE)) if split else ""
        raise InputError(f"no such file or known data set{hint}", spec)
    return path


def _detect(path: str, head: list[str], options: ReadOptions) -> str | None:
    suffix = plain_name(path).suffix.lower()
    if suffix in (".xlsx", ".xls", ".ods", ".parquet"):
        raise InputError(f"{suffix} files are not read; save the table as CSV", path)
    if suffix in SUFFIXES:
        return SUFFIXES[suffix]
    rows = [line for line in head if not line.lstrip().startswith(("#", "%"))]
    first = rows[0].strip() if rows else ""
    if first.lower().startswith("@relation"):
        return "arff"
    if XC_HEADER.fullmatch(first):
        return "xc"
    if suffix in (".svm", ".libsvm"):
        return "libsvm"
    if suffix == ".json" or first.startswith('{"'):
        return "jsonl"
    if any(FASTTEXT_LABEL.search(line) for line in head):
        return "fasttext"
    columns = (*LABEL_NAMES, *TEXT_NAMES, *options.labels, *options.text, *options.features)
    if set(map(folded, columns)) & set(map(folded, re.split('[\t,;"]', first))):
        return "tsv" if "\t" in first else "csv"
    if sum(bool(_LIBSVM_ROW.match(line)) for line in rows) > len(rows) / 2:
        return "libsvm"
    if sum(line.rstrip().count("\t") == 2 for line in rows) > len(rows) / 2:
        return "libmultilabel"
    return None

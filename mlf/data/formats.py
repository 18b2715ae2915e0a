"""The registry of formats. Light, so that the commands can import it at once."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import Any


@dataclass(frozen=True)
class Format:
    """A file format. Its functions are named as module:function, and imported on first use.

    reader(content, source, options) yields batches of rows as `Dataset`s.
    sign(first_lines, options) tells whether a file whose name leaves it open has this format.
    copier(data, mask, file) writes some rows of the data's file, where these are not its lines.
    """

    reader: str
    suffixes: tuple[str, ...] = ()
    sign: str | None = None
    copier: str | None = None
    columns: bool = False  # its columns have names, and so can be given roles
    sheet: bool = False  # the names are in a header, for which --columns can stand
    binary: bool = False  # `content` is a binary file or a folder's path, not numbered lines
    magic: bytes = b""  # the first four bytes, which tell a binary format under any name
    pieces: bool = False  # a line may be of any length, and comes in pieces
    returns: bool = False  # a line may end in a lone carriage return, which the reader judges


# Signs are tried in this order. Of formats that share a suffix, the last needs no sign.
READERS = {
    "arff": Format("arff:read_arff", (".arff",), "arff:is_arff", columns=True),
    "xc": Format("libsvm:read_xc", (".svm", ".libsvm"), "libsvm:is_xc"),
    "json": Format(
        "json_array:read_json",
        (".json",),
        "json_array:is_json",
        "json_array:copy",
        columns=True,
        pieces=True,
    ),
    "jsonl": Format(
        "jsonl:read_jsonl", (".jsonl", ".ndjson", ".json"), "jsonl:is_jsonl", columns=True
    ),
    "fasttext": Format("fasttext:read_fasttext", (), "fasttext:is_fasttext", returns=True),
    "tsv": Format(
        "spreadsheet:read_csv", (".tsv",), "spreadsheet:is_tsv", columns=True, sheet=True
    ),
    "csv": Format(
        "spreadsheet:read_csv", (".csv",), "spreadsheet:is_csv", columns=True, sheet=True
    ),
    "libsvm": Format("libsvm:read_libsvm", (".svm", ".libsvm"), "libsvm:is_libsvm"),
    "libmultilabel": Format(
        "libmultilabel:read_libmultilabel", (), "libmultilabel:is_libmultilabel"
    ),
    "xlsx": Format(
        "xlsx:read_xlsx",
        (".xlsx", ".xlsm", ".xltx", ".xltm"),
        None,
        "xlsx:copy",
        columns=True,
        sheet=True,
        binary=True,
        magic=b"PK\3\4",
    ),
    "parquet": Format(
        "parquet:read_parquet",
        (".parquet", ".pq", ".parq"),
        None,
        "parquet:copy",
        columns=True,
        binary=True,
        magic=b"PAR1",
    ),
    "documents": Format("documents:read_documents", copier="documents:copy", binary=True),
    "text": Format("text:read_text"),
}


def function(name: str) -> Callable[..., Any]:
    """Return what module:function names. A module without a package is in `readers`."""
    module, _, attribute = name.partition(":")
    package = "" if "." in module else "mlf.data.readers."
    return getattr(import_module(package + module), attribute)


def with_suffix(suffix: str) -> list[str]:
    """Return the formats that a file with this suffix may have."""
    return [name for name, format in READERS.items() if suffix.lower() in format.suffixes]


def with_magic(head: bytes) -> list[str]:
    """Return the binary format that starts with these four bytes, if any does."""
    return [name for name, format in READERS.items() if head and format.magic == head]

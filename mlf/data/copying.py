"""Dividing one data file into training and test files of the same format."""

import codecs
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import IO

import numpy as np
from numpy.typing import NDArray

from mlf.data.dataset import Dataset
from mlf.data.formats import READERS, function, with_suffix
from mlf.data.lines import open_bytes, plain_name, read_lines, write_bytes, write_text
from mlf.data.readers.arff_header import label_file
from mlf.errors import InputError
from mlf.system.files import STANDARD, atomic_write


def random_fifth(n_rows: int) -> NDArray[np.bool_]:
    """Return the mask of test rows for a known data set that is published without a split."""
    test = np.zeros(n_rows, dtype=bool)
    test[np.random.RandomState(0).permutation(n_rows)[: round(n_rows / 5)]] = True
    return test


def write_split(data: Dataset, test: NDArray[np.bool_], train_path: str, test_path: str) -> None:
    """Write each row of `data`'s file to one of two files of the same format."""
    tables, paths = ("csv", "tsv"), (train_path, test_path)
    kind = str(data.layout.format)
    for path in paths:
        if kind == "documents":
            if path != STANDARD and plain_name(path).suffix.lower() != ".jsonl":
                raise InputError("documents are written as JSON Lines; name a .jsonl file", path)
            continue
        implied, *others = with_suffix(plain_name(path).suffix) or [kind]
        if not others and implied != kind and not (implied in tables and kind in tables):
            raise InputError(f"the name says {implied}, but the data stay {kind}", path)
        if kind == "xlsx" and plain_name(path).suffix.lower() in READERS[kind].suffixes[1:]:
            raise InputError("only the cells are copied, and no macros; name an .xlsx file", path)
    with ExitStack() as stack:
        suffix = ".jsonl" if kind == "documents" else "".join(READERS[kind].suffixes[:1])
        if copier := READERS[kind].copier:
            for path, rows in zip(paths, (~test, test), strict=True):
                function(copier)(data, rows, stack.enter_context(write_bytes(path, suffix)))
            return
        files = [stack.enter_context(write_text(path, suffix)) for path in paths]
        with open_bytes(data.source) as source:
            marked = source.read(3) == codecs.BOM_UTF8
        for file, count in zip(files, (len(test) - test.sum(), test.sum()), strict=True):
            if kind in tables and marked:
                file.write("\ufeff")  # without it Excel assumes a local code page
            if kind == "xc":
                file.write(f"{count} {data.values.shape[1]} {len(data.label_names)}\n")
        divide_lines(data.source, kind, data.lines.tolist(), test, files)
        if kind == "arff" and (xml := label_file(data.source)):
            for path in (train_path, test_path):
                found = label_file(path)
                if found is None or found.read_bytes() != xml.read_bytes():
                    copy = atomic_write(Path(plain_name(path)).with_suffix(".xml"), binary=True)
                    stack.enter_context(copy).write(xml.read_bytes())


def divide_lines(
    source: str, kind: str, starts: list[int], test: NDArray[np.bool_], files: Sequence[IO[str]]
) -> None:
    """Copy the header to the training and the test file, and each row's lines to one of them."""
    starts, row = [*starts, 0], -1
    for number, line in read_lines(source, returns=READERS[kind].returns):
        if number == starts[row + 1]:
            row += 1
        elif kind == "xc":
            continue
        runs_on = line.endswith("\r") and number + 1 != starts[row + 1]
        for file in files if row < 0 else [files[int(test[row])]]:
            file.write(line if runs_on else line.rstrip("\r\n") + "\n")

"""Dividing one data file into training and test files of the same format."""

import codecs
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import IO

import numpy as np
from numpy.typing import NDArray

from mlf.core.arrays import Matrix
from mlf.data.dataset import Dataset
from mlf.data.formats import READERS, function, with_suffix
from mlf.data.lines import open_bytes, plain_name, read_lines, write_bytes, write_text
from mlf.data.readers.arff_header import label_file
from mlf.errors import InputError
from mlf.system.files import atomic_write


def choose_test_rows(labels: Matrix, share: float, seed: int) -> NDArray[np.bool_]:
    """Return a mask of about `share` of the rows, and of each label's rows.

    Rare labels choose first, as they have the fewest rows to choose from. A label with one row
    goes to training, and one with more to both sides, as far as the other labels allow.
    """
    rng = np.random.default_rng(seed)
    n_rows = labels.shape[0]
    by_label = labels.tocsc()
    totals = np.diff(by_label.indptr)
    test, free = np.zeros(n_rows, dtype=bool), np.ones(n_rows, dtype=bool)
    for label in np.argsort(totals, kind="stable"):
        rows = by_label.indices[by_label.indptr[label] : by_label.indptr[label + 1]]
        wanted = _portion(len(rows), share) - test[rows].sum()
        test[rng.permutation(rows[free[rows]])[: max(0, wanted)]] = True
        free[rows] = False
    unlabelled = rng.permutation(np.flatnonzero(free))
    test[unlabelled[: round(share * len(unlabelled))]] = True

    # Settle the total by moving rows: at first only those whose labels all stay on their side.
    excess = int(test.sum()) - _portion(n_rows, share)
    crowded = excess > 0
    remaining = labels[test == crowded].sum(axis=0)
    for careful in (True, False):
        for row in rng.permutation(np.flatnonzero(test == crowded)):
            if excess == 0:
                return test
            held = labels.indices[labels.indptr[row] : labels.indptr[row + 1]]
            if not careful or (remaining[held] > 1).all():
                test[row] = not crowded
                remaining[held] -= 1
                excess += -1 if crowded else 1
    return test


def random_fifth(n_rows: int) -> NDArray[np.bool_]:
    """Return the mask of test rows for a known data set that is published without a split."""
    test = np.zeros(n_rows, dtype=bool)
    test[np.random.RandomState(0).permutation(n_rows)[: round(n_rows / 5)]] = True
    return test


def _portion(n_rows: int, share: float) -> int:
    return min(max(1, round(share * n_rows)), n_rows - 1)


def write_split(data: Dataset, test: NDArray[np.bool_], train_path: str, test_path: str) -> None:
    """Write each row of `data`'s file to one of two files of the same format."""
    tables, paths = ("csv", "tsv"), (train_path, test_path)
    kind = str(data.layout.format)
    for path in paths:
        implied, *others = with_suffix(plain_name(path).suffix) or [kind]
        if not others and implied != kind and not (implied in tables and kind in tables):
            raise InputError(f"the name says {implied}, but the data stay {kind}", path)
    with ExitStack() as stack:
        if copier := READERS[kind].copier:
            for path, rows in zip(paths, (~test, test), strict=True):
                function(copier)(data, rows, stack.enter_context(write_bytes(path)))
            return
        files = [stack.enter_context(write_text(path)) for path in paths]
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

"""Dividing one data file into training and test files of the same format."""

import codecs
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from mlf.arrays import Matrix
from mlf.data.dataset import Dataset
from mlf.data.lines import plain_name, read_lines, write_text
from mlf.data.load import SUFFIXES
from mlf.data.readers.arff_header import label_file
from mlf.errors import InputError
from mlf.files import atomic_write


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


def _portion(n_rows: int, share: float) -> int:
    return min(max(1, round(share * n_rows)), n_rows - 1)


def write_split(data: Dataset, test: NDArray[np.bool_], train_path: str, test_path: str) -> None:
    """Copy the lines of `data`'s file: the header to both files, and each row to one."""
    tables = ("csv", "tsv")
    kind = data.layout.format
    for path in (train_path, test_path):
        implied = SUFFIXES.get(plain_name(path).suffix.lower(), kind)
        if implied != kind and not (implied in tables and kind in tables):
            raise InputError(f"the name says {implied}, but the data stay {kind}", path)
    with ExitStack() as stack:
        files = [stack.enter_context(write_text(path)) for path in (train_path, test_path)]
        with open(data.source, "rb") as source:
            if kind in tables and source.read(3) == codecs.BOM_UTF8:
                for file in files:
                    file.write("\ufeff")  # without it Excel assumes a local code page
        if kind == "xc":
            for file, count in zip(files, (len(test) - test.sum(), test.sum()), strict=True):
                file.write(f"{count} {data.values.shape[1]} {len(data.label_names)}\n")
        starts, row = [*data.lines.tolist(), 0], -1
        for number, line in read_lines(data.source):
            if number == starts[row + 1]:
                row += 1
            elif kind == "xc":
                continue
            for file in files if row < 0 else [files[int(test[row])]]:
                file.write(line.removesuffix("\n") + "\n")
        if kind == "arff" and (xml := label_file(data.source)):
            for path in (train_path, test_path):
                found = label_file(path)
                if found is None or found.read_bytes() != xml.read_bytes():
                    copy = atomic_write(Path(plain_name(path)).with_suffix(".xml"), binary=True)
                    stack.enter_context(copy).write(xml.read_bytes())

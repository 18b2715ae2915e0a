"""Label probabilities that another tool wrote: NumPy files, tables, or JSON Lines of scores."""

import logging
import math
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import Any

import numpy as np
from scipy import sparse

from mlf.core.arrays import MANY_LABELS, Matrix
from mlf.data.dataset import Dataset, align
from mlf.data.faults import sound
from mlf.data.limits import MAX_LABEL_CELLS
from mlf.data.lines import Lines, plain_name
from mlf.data.matching import check_rows, rows_by_id
from mlf.data.predictions import SCORE
from mlf.data.readers.spreadsheet import open_sheet
from mlf.data.reading_predictions import open_output
from mlf.data.scores import ScoreRows
from mlf.data.tables.cells import folded, shown, suggestion
from mlf.data.tables.numerals import Numerals, looks_numeric
from mlf.data.tables.records import Records
from mlf.errors import InputError
from mlf.system.files import from_spreadsheet_text

log = logging.getLogger("mlf")

LEAST_SCORED = 100  # of so few labels, `mlf predict --scores` leaves none out


@dataclass(frozen=True)
class Probabilities:
    """Rows by labels. `names` is None where the file does not name its columns.

    In a `partial` file each row names its likeliest labels, and the others count as 0.
    """

    source: str
    values: Matrix
    names: tuple[str, ...] | None = None
    ids: list[Any] | None = None
    lines: Sequence[int] | None = None
    partial: bool = False

    def with_names(self, names: Sequence[str]) -> "Probabilities":
        """Return a `partial` file with a column for each of these labels too."""
        if not self.partial:
            return self
        own = tuple(self.names or ())
        wider = tuple(dict.fromkeys([*own, *names]))
        return replace(self, values=align(self.values, own, wider), names=wider)

    def in_order(self, names: Sequence[str], of: str) -> Matrix:
        """Return the columns in the order of `names`, which are those `of` another file."""
        if self.values.shape[1] != len(names):
            cause = f"there are {self.values.shape[1]} labels, but {of} has {len(names)}"
            raise InputError(cause, self.source)
        if self.names is None:
            return self.values
        places = {folded(name): at for at, name in enumerate(self.names)}
        places |= {name: at for at, name in enumerate(self.names)}
        for name in names:
            if name not in places and folded(name) not in places:
                raise InputError(f"there is no column {shown(name)}, as in {of}", self.source)
        return self.values[:, [places.get(name, places.get(folded(name), 0)) for name in names]]

    def truth(self, data: Dataset) -> tuple[tuple[str, ...], Matrix]:
        """Return each column's name as `data` spells it, and the true labels of the same rows."""
        data = rows_by_id(self.source, self.ids, self.lines, data)
        check_rows(self.source, self.values.shape[0], self.ids, self.lines, data, "rows")
        names = self._own_names(data) if self.names else _names_by_place(self, data)
        Y = align(data.labels, data.label_names, names)
        return names, Y if sparse.issparse(self.values) else Y.toarray()

    def _own_names(self, data: Dataset) -> tuple[str, ...]:
        own = self.names or ()
        spelling = {folded(name): name for name in data.label_names if name not in own}
        names = tuple(n if n in data.label_names else spelling.get(folded(n), n) for n in own)
        if not set(names).isdisjoint(data.label_names):
            return names
        if own == tuple(map(str, range(len(own)))):  # as pandas names the columns of a matrix
            return _names_by_place(self, data)
        cause = f"no column is named like a label of {data.source}"
        raise InputError(cause + suggestion(own[0], list(data.label_names)), self.source)


def _names_by_place(probabilities: Probabilities, data: Dataset) -> tuple[str, ...]:
    width, names = probabilities.values.shape[1], data.label_names
    if len(names) == width:
        return data.numbered if set(data.numbered) == set(names) else names
    # Numbered labels may be missing from a few rows, but the count must clearly start at 0 or 1.
    numbers = {int(name) if name.isdecimal() and len(name) < 10 else -1 for name in names}
    starts = [s for s in (0, 1) if numbers and s <= min(numbers) and max(numbers) < s + width]
    if len(starts) == 1:
        return tuple(map(str, range(starts[0], starts[0] + width)))
    cause = f"{width} unnamed columns, but {data.source} has {len(names)} labels"
    raise InputError(f"{cause}; name the columns in the header of a CSV file", probabilities.source)


def read_probabilities(path: str) -> Probabilities:
    """Read a file by its suffix, and refuse any value outside 0 to 1."""
    suffix = plain_name(path).suffix.lower()
    if suffix in (".npy", ".npz"):
        found = Probabilities(path, _read_numpy(path, suffix))
    else:
        with open_output(path, any_table=True) as (kind, content):
            found = (_read_records if kind == "records" else _read_table)(content, path)
    if 0 in found.values.shape:
        raise InputError("the file has no rows", path)
    entries = found.values.data if sparse.issparse(found.values) else found.values.ravel()
    wrong = ~((entries >= 0) & (entries <= 1 + 1e-6))
    if wrong.any():
        row, column = divmod(int(wrong.argmax()), found.values.shape[1])
        if sparse.issparse(found.values):
            row, column = (int(each[wrong.argmax()]) for each in found.values.tocoo().coords)
        value, name = (
            found.values[row, column],
            shown(found.names[column]) if found.names else column + 1,
        )
        fault = "is missing" if np.isnan(value) else f"is {value:g}, not a probability from 0 to 1"
        if found.lines:
            raise InputError(f"the value in column {name} {fault}", path, found.lines[row])
        raise InputError(f"the value in row {row + 1}, column {name} {fault}", path)
    return found


def _read_numpy(path: str, suffix: str) -> Matrix:
    try:
        array = sparse.load_npz(path) if suffix == ".npz" else np.load(path, mmap_mode="r")
        if array.ndim != 2 or array.dtype.kind not in "biuf":
            raise ValueError(f"it has the shape {array.shape} and the type {array.dtype}")
        stays_sparse = sparse.issparse(array) and array.shape[1] > MANY_LABELS
        if (max(array.shape) * 100 if stays_sparse else math.prod(array.shape)) > MAX_LABEL_CELLS:
            raise ValueError(f"it is past the limit of {MAX_LABEL_CELLS:,} cells")
        if sparse.issparse(array):
            array = array if array.format in ("csr", "csc") else array.tocsr()
            array.check_format(full_check=True)
            if stays_sparse:
                array = sparse.csr_array(array, dtype=np.float32)
                array.sum_duplicates()
                return array
            array = array.toarray()
    except OSError as error:
        raise InputError(error.strerror or str(error), path) from None
    except (ValueError, LookupError, EOFError, AttributeError, zipfile.BadZipFile) as error:
        writer = "scipy.sparse.save_npz" if suffix == ".npz" else "numpy.save"
        raise InputError(f"not a matrix of numbers from {writer}: {error}", path) from None
    return np.array(array, np.float32)


def _read_records(batches: Records, source: str) -> Probabilities:
    numbers, ids, rows = [], [], ScoreRows(source)
    for lines, records in batches:
        for number, record in zip(lines, sound(records), strict=True):
            rows.add(record.get("scores"), number)
            if rows.fault:
                raise rows.fault
            numbers.append(number)
            ids.append(record.get("id"))
    values, names = rows.matrix(len(numbers))
    values.data = values.data.clip(-1e30, 1e30)
    values, sizes = values.astype(np.float32).sorted_indices(), np.diff(values.indptr)
    partial = bool((sizes < len(names)).any())
    if partial and len(names) <= LEAST_SCORED:
        odd = next(at for at in range(len(sizes)) if _keys(values, at) != _keys(values, 0))
        raise InputError("the labels are not those of the first row", source, numbers[odd])
    values = values if partial else values.toarray()
    return Probabilities(source, values, names, None if None in ids else ids, numbers, partial)


def _keys(values: Matrix, row: int) -> list[int]:
    return values.indices[values.indptr[row] : values.indptr[row + 1]].tolist()


def _read_table(lines: Lines, source: str) -> Probabilities:
    lines = ((number, line) for number, line in lines if line.strip(",;\t\n "))
    head = list(islice(lines, 1))
    first = head[0][1].strip() if head else ""
    mark = next((mark for mark in ";\t" if mark in first), "," if "," in first else None)
    cells = [cell.strip(' "') for cell in first.rstrip(",;").split(mark)]
    # Whole numbers can be the names of labels; a fraction cannot.
    unnamed = all(map(looks_numeric, cells)) and (
        not "".join(cells).isdecimal() or len(set(cells)) < len(cells)
    )
    lines = chain(head, lines)
    if unnamed:
        if mark is None:
            mark, lines = "\t", ((number, "\t".join(line.split()) + "\n") for number, line in lines)
        header = mark.join(f"number {place + 1}" for place in range(len(cells)))
        lines = chain([(0, f"sep={mark}\n"), (0, header + "\n")], lines)
    sheet = open_sheet(lines, source, ())
    records = list(sheet.rows)
    if not records:
        raise InputError("the file has no rows", source)
    numbers, columns = [n for n, _ in records], [*zip(*sound([r for _, r in records]), strict=True)]
    by_name = {name: column for name, column in zip(sheet.names, columns, strict=True) if name}
    ids = next((by_name.pop(name) for name in list(by_name) if folded(name) == "id"), None)
    scored = {n[len(SCORE) :]: c for n, c in by_name.items() if n.lower().startswith(SCORE)}
    by_name = scored or by_name
    words = [n for n, c in by_name.items() if any(c) and not any(map(looks_numeric, c))]
    if words and len(words) < len(by_name):
        log.warning("%s: leaving out the column %s, which has no number", source, ", ".join(words))
        by_name = {name: column for name, column in by_name.items() if name not in words}
    numerals = Numerals(list(by_name.values()), source, semicolons=sheet.delimiter == ";")
    values = np.array([numerals.parse(column, n, numbers) for n, column in by_name.items()], "f").T
    names = None if unnamed else tuple(by_name)
    return Probabilities(
        source, values, names, [*map(from_spreadsheet_text, ids)] if ids else None, numbers
    )


def alike(asked: Probabilities, known: Probabilities) -> tuple[Probabilities, Probabilities]:
    """Return two files of one tool with the same labels, and both sparse if either is."""
    if not any(sparse.issparse(each.values) for each in (asked, known)):
        return asked, known
    partial = (asked.partial or known.partial) and bool(asked.names and known.names)
    asked, known = (
        replace(each, values=sparse.csr_array(each.values), partial=partial)
        for each in (asked, known)
    )
    return asked.with_names(known.names or ()), known.with_names(asked.names or ())

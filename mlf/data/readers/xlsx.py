"""Excel workbooks. The first sheet is read as the CSV file that it would be saved as."""

import csv
import io
from collections.abc import Container, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import IO

from mlf.core.arrays import Labels
from mlf.data.dataset import Dataset
from mlf.data.lines import Lines, open_bytes
from mlf.data.options import ReadOptions
from mlf.data.readers.number_formats import as_shown
from mlf.data.readers.spreadsheet import TITLE_ROWS, read_csv
from mlf.data.readers.workbook import MAX_COLUMNS, Cell, Cells, cell_name, read_cells, write_cells
from mlf.data.tables.cells import present
from mlf.data.tables.label_columns import is_label_name
from mlf.data.tables.values import whole
from mlf.errors import InputError


def read_xlsx(file: IO[bytes], source: str, options: ReadOptions) -> Iterator[Dataset]:
    """Yield batches. A row's number in the sheet stands for its line."""
    cells = read_cells(file, source)
    headings, doubtful = _headings(cells, options), {column for _, column in cells.unsaved}

    def unsaved(columns: set[int]) -> InputError | None:
        for row, column in (place for place in cells.unsaved if place[1] in columns):
            return _unsaved(row, column, source)
        return None

    def named(names: Sequence[str]) -> set[int]:
        return {column for column in doubtful if present(names, headings.get(column, ()))}

    needed = doubtful - named(options.ignore)
    if options.categories is not None:
        needed = named(options.text + options.features or ("text",))
    if error := unsaved(needed):
        raise error
    labels = {c for c, own in headings.items() if any(is_label_name(n, options) for n in own)}
    for batch in read_csv(as_csv(cells, labels, bool(options.columns)), source, options):
        yield replace(batch, label_fault=unsaved(named(batch.layout.labels)) or batch.label_fault)


def shown_lines(file: IO[bytes], source: str) -> list[tuple[int, str]]:
    """Return a sheet as CSV lines, in which every number is as the sheet shows it."""
    cells = read_cells(file, source)
    if cells.unsaved:
        raise _unsaved(*cells.unsaved[0], source)
    return list(as_csv(cells, labels=range(MAX_COLUMNS + 1)))


def _unsaved(row: int, column: int, source: str) -> InputError:
    cause = f"cell {cell_name(row, column)} holds a formula with no saved value"
    return InputError(f"{cause}; open the workbook and save it", source, row)


def copy(data: Dataset, rows: Labels, file: IO[bytes]) -> None:
    with open_bytes(data.source) as original:
        cells = read_cells(original, data.source).rows
    kept = (cells[number] for number in sorted(cells.keys() - set(data.lines[~rows].tolist())))
    write_cells(file, ([*map(row.get, range(1, max(row) + 1))] for row in kept), data.source)


def _headings(cells: Cells, options: ReadOptions) -> dict[int, list[str]]:
    """Return what may be each column's name, as the header has yet to be found."""
    if options.columns:
        return {at: [name] for at, name in enumerate(",".join(options.columns).split(","), 1)}
    found: dict[int, list[str]] = {}
    for row in islice(cells.rows.values(), TITLE_ROWS):
        for column, cell in row.items():
            found.setdefault(column, []).append(str(cell.value))
    return found


def as_csv(cells: Cells, labels: Container[int] = (), by_place: bool = False) -> Lines:
    """Empty columns are left out, unless the columns are named `by_place`."""
    filled = {column for row in cells.rows.values() for column in row}
    columns = range(1, max(filled, default=0) + 1) if by_place else sorted(filled)
    yield 0, "sep=,\n"
    for number, row in sorted(cells.rows.items()):
        line = io.StringIO()
        csv.writer(line).writerow(_text(row[c], c in labels) if c in row else "" for c in columns)
        yield number, line.getvalue()


def _text(cell: Cell, is_label: bool) -> str:
    """A label is named as the sheet shows it. So is any number, if its value is the same."""
    value = cell.value
    if isinstance(value, int | float) and not isinstance(value, bool) and cell.form != "General":
        shown = as_shown(value, cell.form)
        if shown and (float(shown) == value if shown.replace(".", "", 1).isdecimal() else is_label):
            return shown
    return str(whole(value))

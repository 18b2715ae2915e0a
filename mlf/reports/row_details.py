"""What the page of errors shows of a row beside its labels: its columns, and a model's reasons.

Only the rows on show are kept, so the files are read a second time. A named pipe cannot be.
"""

import os
from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import chain

from mlf.data.arrivals import as_they_arrive
from mlf.data.dataset import Dataset
from mlf.data.faults import sound
from mlf.data.load import read_batches
from mlf.data.readers.spreadsheet import open_sheet
from mlf.data.reading_predictions import open_output
from mlf.data.tables.cells import folded
from mlf.system.files import from_spreadsheet_text


def columns_of(true: Dataset, places: Collection[int]) -> dict[int, dict[str, object]]:
    """Return the columns, but for labels, text and id, of the rows at these places in the file."""
    if not (true.layout.format and _can_be_read_again(true)):
        return {place: _features(true, place) for place in places if place < len(true)}
    layout = true.layout
    shown_apart = {"id", *map(folded, (*layout.labels, *(layout.text or ("text",))))}
    with as_they_arrive(with_input=True):
        batches = read_batches(true.source, replace(layout, label_names=None))
        rows = chain.from_iterable(batch.inputs or () for batch in batches)
        return {
            place: {name: cell for name, cell in row.items() if folded(name) not in shown_apart}
            for place, row in enumerate(rows)
            if place in places
        }


def _features(true: Dataset, row: int) -> dict[str, object]:
    """Return the values, other than 0, of a row that a Python caller gave."""
    own = slice(*true.values.indptr[row : row + 2])
    cells = zip(true.values.indices[own].tolist(), true.values.data[own].tolist(), strict=True)
    return {true.columns[at] if true.columns else str(at): value for at, value in cells}


def reasons_of(file: Dataset, places: Collection[int]) -> dict[int, list[str]]:
    """Return what `predict --explain` wrote for the rows at these places: a line for each label."""
    if not _can_be_read_again(file):
        return {}
    cells = enumerate(_explain_cells(file.source))
    return {place: _lines(cell) for place, cell in cells if place in places}


def _explain_cells(source: str) -> Iterator[object]:
    with open_output(source) as (kind, content):
        if kind == "records":
            for _, records in content:
                yield from (record.get("explain") for record in sound(records))
            return
        sheet = open_sheet(content, source, ["expected_f"], strict=True)
        if "explain" in sheet.names:
            column = sheet.names.index("explain")
            for _, row in sheet.rows:
                assert isinstance(row, list)
                yield from_spreadsheet_text(row[column])


def _lines(cell: object) -> list[str]:
    if isinstance(cell, str):
        return [line for line in cell.split(" | ") if line and not line.rstrip().endswith(":")]
    lines = []
    for label, reasons in cell.items() if isinstance(cell, dict) else ():
        pairs = reasons if isinstance(reasons, list) else []
        words = [f"{p[0]} ({p[1]})" for p in pairs if isinstance(p, list) and len(p) == 2]
        if words:
            lines.append(f"{label}: {', '.join(words)}")
    return lines


def _can_be_read_again(rows: Dataset) -> bool:
    return os.path.isfile(rows.source) or os.path.isdir(rows.source)

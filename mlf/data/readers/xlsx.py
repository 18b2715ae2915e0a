"""Excel workbooks. The first sheet is read as the CSV file that it would be saved as."""

import csv
import io
import logging
import warnings
from collections.abc import Iterator
from typing import IO, Any

from mlf.core.arrays import Labels
from mlf.data.dataset import Dataset
from mlf.data.lines import Lines, open_bytes
from mlf.data.options import ReadOptions
from mlf.data.readers.spreadsheet import read_csv
from mlf.errors import InputError

try:
    import openpyxl
except ImportError:
    raise InputError("Excel files need openpyxl: pip install 'mlf[tables]'") from None

log = logging.getLogger("mlf")


def read_xlsx(file: IO[bytes], source: str, options: ReadOptions) -> Iterator[Dataset]:
    """Yield batches. A row's number in the sheet stands for its line."""
    return read_csv(_as_csv(_rows(file, source)), source, options)


def copy(data: Dataset, rows: Labels, file: IO[bytes]) -> None:
    book, left_out = openpyxl.Workbook(), set(data.lines[~rows].tolist())
    with open_bytes(data.source) as whole:
        for number, row in enumerate(_rows(whole, data.source), 1):
            if number not in left_out:
                book.active.append(row)
    for row in book.active.iter_rows():
        for cell in row:
            if cell.data_type == "f":  # text that starts with =
                cell.data_type = "s"
    book.save(file)


def _rows(file: IO[bytes], source: str) -> list[tuple[Any, ...]]:
    try:
        with warnings.catch_warnings(action="ignore"):  # of styles and extensions
            sheets = openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets
            sheet = next((each for each in sheets if each.sheet_state == "visible"), sheets[0])
            sheet.reset_dimensions()  # some writers state them wrongly
            rows = list(sheet.values)
    except Exception as error:  # openpyxl passes on whatever its zip and XML parsers raise
        raise InputError(f"damaged, or not an Excel workbook ({error})", source) from None
    if len(sheets) > 1:
        log.warning("%s: of %d sheets, only %s is read", source, len(sheets), sheet.title)
    return rows


def _as_csv(rows: list[tuple[Any, ...]]) -> Lines:
    width = max(map(len, rows), default=0)
    yield 0, "sep=,\n"
    for number, row in enumerate(rows, 1):
        line = io.StringIO()
        csv.writer(line).writerow([*row, *[None] * (width - len(row))])
        yield number, line.getvalue()

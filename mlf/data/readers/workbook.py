"""The cells of an Excel workbook's first visible sheet: reading and writing them."""

import logging
import re
import warnings
import zipfile
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import IO, Any, NamedTuple

from mlf.data.limits import check_expansion
from mlf.errors import InputError
from mlf.system.files import PathLike

try:
    import openpyxl
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.cell.read_only import ReadOnlyCell
    from openpyxl.utils import get_column_letter
    from openpyxl.worksheet._reader import FORMULA_TAG, WorkSheetParser
except ImportError:
    raise InputError("Excel files need openpyxl: pip install 'mlf[tables]'") from None

log = logging.getLogger("mlf")

MAX_ROWS, MAX_COLUMNS, MAX_CHARACTERS = 2**20, 2**14, 2**15 - 1  # Excel's own limits
_ESCAPE = re.compile("_x(00[01][0-9A-F]|005F|FFF[EF])_", re.IGNORECASE)
_TO_ESCAPE = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


class Cell(NamedTuple):
    value: object
    form: str = "General"


@dataclass
class Cells:
    """Only those that hold something. Rows and columns count from 1."""

    rows: dict[int, dict[int, Cell]] = field(default_factory=dict)
    unsaved: list[tuple[int, int]] = field(default_factory=list)  # formulas without a value


class _Parser(WorkSheetParser):
    """openpyxl's private parser, which is why its version is pinned.

    Of its public readers, the streaming one knows no merged cells, and the other makes every cell
    up to the furthest styled one. Neither gives both a formula and its value, by which a formula
    that was never computed is refused.
    """

    def parse_cell(self, element: Any) -> dict[str, Any]:
        return super().parse_cell(element) | {"is_formula": element.find(FORMULA_TAG) is not None}


def cell_name(row: int, column: int) -> str:
    return f"{get_column_letter(column)}{row}"


def read_cells(file: IO[bytes], source: str) -> Cells:
    """A cell that is merged down over rows holds for each of them."""
    try:
        with zipfile.ZipFile(file) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
            check_expansion(unpacked, sum(m.compress_size for m in archive.infolist()), source)
            is_uncomputed = b'fullCalcOnLoad="1"' in _main_part(archive, source)
        with warnings.catch_warnings(action="ignore"):  # of styles and extensions
            sheets = openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets
            sheet = next((each for each in sheets if each.sheet_state == "visible"), sheets[0])
            cells = _cells(sheet, is_uncomputed)
    except InputError:
        raise
    except Exception as error:  # openpyxl passes on whatever its zip and XML parsers raise
        cause = " ".join(str(error).split())
        raise InputError(f"damaged, or not an Excel workbook ({cause})", source) from None
    if len(sheets) > 1:
        log.warning("%s: of %d sheets, only %s is read", source, len(sheets), sheet.title)
    return cells


def _main_part(archive: zipfile.ZipFile, source: str) -> bytes:
    """Return the XML that describes a workbook, and refuse other archives for what they are."""
    names = archive.namelist()
    main = next((archive.read(name) for name in names if name.endswith("workbook.xml")), None)
    if main is None:
        are_arrays = all(name.endswith(".npy") for name in names)
        what = "NumPy arrays, which only decode reads" if are_arrays else "no .xlsx workbook"
        raise InputError(f"is a zip archive that holds {what}", source)
    if b"purl.oclc.org/ooxml/spreadsheetml" in main:
        raise InputError("is a Strict Open XML workbook; save it as an Excel Workbook", source)
    return main


def _cells(sheet: Any, is_uncomputed: bool) -> Cells:
    book, cells, formulas = sheet.parent, Cells(), {}
    dates = book.epoch, book._date_formats, book._timedelta_formats
    with sheet._get_source() as xml:
        parser = _Parser(xml, sheet._shared_strings, True, *dates)
        for found in (found for _, row in parser.parse() for found in row):
            row, column, value = found["row"], found["column"], found["value"]
            if found.pop("is_formula") and (value is not None or found["data_type"] != "str"):
                formulas[row, column] = value
            if isinstance(value, str):
                value = _ESCAPE.sub(lambda code: chr(int(code[1], 16)), value).replace("\r\n", "\n")
            if value not in (None, ""):
                has_form = found["style_id"] and not isinstance(value, str)
                form = ReadOnlyCell(sheet, **found).number_format if has_form else "General"
                cells.rows.setdefault(row, {})[column] = Cell(value, form)
    # XlsxWriter, which pandas uses, saves 0 for each formula and asks that all be computed.
    are_zeros = is_uncomputed and all(type(v) is int and not v for v in formulas.values())
    cells.unsaved = [place for place, value in formulas.items() if value is None or are_zeros]
    numbers = sorted(cells.rows)
    for merged in parser.merged_cells.mergeCell if parser.merged_cells else ():
        if top := cells.rows.get(merged.min_row, {}).get(merged.min_col):
            below = bisect_left(numbers, merged.min_row), bisect_right(numbers, merged.max_row)
            for number in numbers[slice(*below)]:
                cells.rows[number][merged.min_col] = top
    return cells


def write_cells(file: IO[bytes], rows: Iterable[Sequence[Cell | None]], path: PathLike) -> None:
    """Write a workbook of one sheet, in which text is text whatever it looks like."""
    book, advice = openpyxl.Workbook(write_only=True), "write CSV or JSON Lines"
    sheet = book.create_sheet()

    def written(cell: Cell) -> Any:
        if not isinstance(cell.value, str):
            made = WriteOnlyCell(sheet, cell.value)
            if cell.form != "General":
                made.number_format = cell.form
            return made
        text = _TO_ESCAPE.sub(lambda found: f"_x{ord(found[0]):04X}_", cell.value)
        if len(text) > MAX_CHARACTERS:
            raise InputError(f"a cell holds at most {MAX_CHARACTERS:,} characters; {advice}", path)
        made = WriteOnlyCell(sheet, text)
        made.data_type = "s"  # and no formula or error
        return made

    try:
        for number, row in enumerate(rows, 1):
            if number > MAX_ROWS or len(row) > MAX_COLUMNS:
                most = f"{MAX_ROWS:,} rows and {MAX_COLUMNS:,} columns"
                raise InputError(f"a sheet holds at most {most}; {advice}", path)
            sheet.append([cell and written(cell) for cell in row])
    finally:
        sheet.close()
    book.save(file)

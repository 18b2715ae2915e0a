"""Writing rows as the table that a file's name says. Text stays text in each."""

import csv
import json
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator
from importlib import import_module
from itertools import chain, islice
from typing import Any, NamedTuple

from mlf.data.formats import with_suffix
from mlf.data.lines import BATCH_ROWS, plain_name, write_bytes, write_text
from mlf.errors import InputError
from mlf.system.files import STANDARD, PathLike, as_spreadsheet_text

_NEEDS = {"xlsx": "workbook", "parquet": "parquet_rows"}  # modules that name a missing extra
_NEGATIVE = re.compile(r"-[0-9]+(?:[.,][0-9]+)?")


class _Table(NamedTuple):
    """Each column's types of values, and the rows."""

    columns: dict[str, set[type]]
    rows: Iterator[list[Any]]
    is_ascii: bool


def table_format(path: PathLike | None) -> str | None:
    """Return the kind of table that a name asks for, or None for JSON Lines."""
    suffix = plain_name(path or STANDARD).suffix.lower()
    kind = next((kind for kind in with_suffix(suffix) if kind in _WRITERS), None)
    if suffix in (".xls", ".xlsb", ".ods") or (kind == "xlsx" and suffix != ".xlsx"):
        raise InputError(f"{suffix} files are not written; name an .xlsx or .csv file", path)
    if kind in _NEEDS:
        import_module(f"mlf.data.readers.{_NEEDS[kind]}")
    return kind


def write_table(
    path: PathLike, rows: Iterable[dict[str, Any]], is_last: Callable[[str], bool] = lambda _: False
) -> int:
    """Write rows of JSON's values, and return how many. A key that a row lacks is an empty cell.

    They wait in a temporary file until all columns are known. Those that `is_last` tells go last.
    """
    write, columns = _WRITERS[str(table_format(path))], dict[str, set[type]]()
    count, is_ascii = 0, True
    with tempfile.TemporaryFile("w+", encoding="utf-8", newline="\n") as waiting:
        for row in rows:
            for name, value in row.items():
                columns.setdefault(name, set()).add(_type_of(value))
            waiting.write(line := json.dumps(row, ensure_ascii=False) + "\n")
            count, is_ascii = count + 1, is_ascii and line.isascii()
        waiting.seek(0)
        columns = {name: columns[name] for name in sorted(columns, key=is_last)}
        cells = ([*map(json.loads(line).get, columns)] for line in waiting)
        write(path, _Table(columns, cells, is_ascii))
    return count


class _Long:
    """The type of a whole number that an int64 holds and a float would round."""


def _type_of(value: object) -> Any:
    if isinstance(value, list):
        kinds = set(map(_type_of, value))
        return list[str] if kinds <= {str} else list[float] if kinds <= {int, float} else object
    if isinstance(value, int) and abs(value) > 2**53:
        return _Long if abs(value) < 2**63 else str
    return type(value)


def _as_text(value: object) -> object:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, list | dict) else value


def _write_delimited(path: PathLike, table: _Table) -> None:
    def cell(value: object, name: str) -> object:
        if not isinstance(value, str) or (name != "id" and _NEGATIVE.fullmatch(value)):
            return _as_text(value)
        return as_spreadsheet_text(value)

    with write_text(path) as file:
        if not table.is_ascii:
            file.write("\ufeff")  # without it Excel assumes a local code page
        writer = csv.writer(file, delimiter="\t" if table_format(path) == "tsv" else ",")
        writer.writerow(map(as_spreadsheet_text, table.columns))
        writer.writerows(map(cell, row, table.columns) for row in table.rows)


def _write_xlsx(path: PathLike, table: _Table) -> None:
    from mlf.data.readers.workbook import Cell, write_cells

    def cell(value: object) -> Cell | None:
        is_long = isinstance(value, int) and abs(value) >= 10**15  # a sheet would round it
        return None if value is None else Cell(str(value) if is_long else _as_text(value))

    with write_bytes(path) as file:
        write_cells(file, ([*map(cell, row)] for row in chain([table.columns], table.rows)), path)


def _write_parquet(path: PathLike, table: _Table) -> None:
    import pyarrow.parquet

    types: list[tuple[set[Any], Any]] = [
        ({bool}, pyarrow.bool_()),
        ({int, _Long}, pyarrow.int64()),
        ({int, float}, pyarrow.float64()),
        ({list[str]}, pyarrow.list_(pyarrow.string())),
        ({list[float]}, pyarrow.list_(pyarrow.float64())),
    ]
    text, held = pyarrow.string(), [kinds - {type(None)} for kinds in table.columns.values()]
    chosen = [next((t for kinds, t in types if own and own <= kinds), text) for own in held]
    schema = pyarrow.schema(zip(table.columns, chosen, strict=True))

    def array(values: Iterable[object], kind: Any) -> Any:
        if kind == text:
            values = [None if value is None else str(_as_text(value)) for value in values]
        return pyarrow.array(values, kind)

    with write_bytes(path) as file, pyarrow.parquet.ParquetWriter(file, schema) as writer:
        while rows := list(islice(table.rows, BATCH_ROWS)):
            arrays = [*map(array, zip(*rows, strict=True), chosen)]
            writer.write_batch(pyarrow.record_batch(arrays, schema=schema))


_WRITERS: dict[str, Callable[[PathLike, _Table], None]] = {
    "csv": _write_delimited,
    "tsv": _write_delimited,
    "xlsx": _write_xlsx,
    "parquet": _write_parquet,
}

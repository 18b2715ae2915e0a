"""A pile of rows that need no labels: reading it, and writing some of its rows as they were."""

import json
from collections.abc import Sequence

from mlf.data.arrivals import as_they_arrive
from mlf.data.dataset import Dataset, concatenate
from mlf.data.formats import with_suffix
from mlf.data.lines import plain_name, write_text
from mlf.data.load import read_batches, without_keys
from mlf.data.options import ReadOptions
from mlf.data.writing import table_format, write_table
from mlf.errors import InputError

Row = dict[str, object]


def read_pile(spec: str, options: ReadOptions, usual_format: str | None) -> Dataset:
    """Read all rows, whatever is wrong with their labels."""
    rows = concatenate(list(read_batches(spec, options, usual_format)))
    return without_keys([rows], options)[0]


def rows_at(
    positions: Sequence[int], spec: str, options: ReadOptions, usual_format: str | None
) -> list[Row]:
    """Read the pile again, and return all columns of these rows, in this order."""
    wanted = set(positions)
    found: dict[int, Row] = {}
    n_read = 0
    with as_they_arrive(with_input=True):
        for batch in read_batches(spec, options, usual_format):
            if batch.refusal:
                raise batch.refusal
            for at, columns in enumerate(batch.inputs or ()):
                if n_read + at in wanted:
                    found[n_read + at] = _with_id(columns, batch.ids[at]) if batch.ids else columns
            n_read += len(batch)
    if len(found) < len(wanted):
        raise InputError("the file changed while it was read", spec)
    return [found[position] for position in positions]


def _with_id(columns: Row, row_id: object) -> Row:
    """Some formats keep a row's id apart from its columns."""
    has_one = any(name.strip().lower() == "id" for name in columns)
    return columns if has_one else {"id": row_id, **columns}


def check_row_format(path: str) -> None:
    """Refuse a name that says a format in which rows are not written."""
    suffix = plain_name(path).suffix.lower()
    if not table_format(path) and with_suffix(suffix) and "jsonl" not in with_suffix(suffix):
        raise InputError(f"{suffix} files are not written; name a .csv or .jsonl file", path)


def write_rows(path: str, rows: list[Row]) -> None:
    """Write a table, a JSON array or lines of text if the name says so, and else JSON Lines."""
    if table_format(path):
        write_table(path, rows)
        return
    suffix = plain_name(path).suffix.lower()
    lines = [json.dumps(row, ensure_ascii=False) for row in rows]
    if suffix == ".json":
        lines = ["[", ",\n".join(lines), "]"]
    elif suffix == ".txt":
        if any(len(row) > 1 for row in rows):
            raise InputError("the rows have several columns; name a .csv or .jsonl file", path)
        lines = [" ".join(str(text).splitlines()) for row in rows for text in row.values()]
    with write_text(path, ".jsonl") as file:
        file.writelines(f"{line}\n" for line in lines)

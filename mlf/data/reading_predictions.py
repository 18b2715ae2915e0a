"""Reading a file of predictions. Its content tells its format, as older files' names may not."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from io import BytesIO
from itertools import chain, islice
from typing import Any

import numpy as np

from mlf.data.dataset import Dataset, indicators
from mlf.data.faults import sound
from mlf.data.formats import with_magic
from mlf.data.lines import Lines, content_suffix, first_bytes, line_pieces, open_bytes, whole_lines
from mlf.data.predictions import SCORE
from mlf.data.readers.jsonl import json_records
from mlf.data.readers.spreadsheet import open_sheet
from mlf.data.scores import ScoreRows
from mlf.data.tables.cells import find_columns, folded, shown
from mlf.data.tables.label_forms import clean
from mlf.data.tables.literals import literal
from mlf.data.tables.records import Record, Records
from mlf.errors import InputError
from mlf.system.files import STANDARD, PathLike, from_spreadsheet_text

_Rows = Iterator[tuple[int, object, list[str]]]  # each with its line, id and labels


def read_predictions(path: PathLike) -> Dataset:
    """Return the ids and labels of a file of predictions; any scores are its `values`."""
    source = str(path)
    scores = ScoreRows(source)
    with open_output(source) as (kind, content):
        if kind == "records":
            rows = list(_from_records(content, source, scores))
        else:
            rows = list(_from_sheet(content, source, scores, is_escaped=kind == "text"))
    if not rows:
        raise InputError("the file has no rows", source)
    numbers, ids, labels = zip(*rows, strict=True)
    return Dataset(
        source,
        np.array(numbers),
        *indicators(labels),
        *scores.matrix(len(rows)),
        ids=None if None in ids else list(ids),
    )


@contextmanager
def open_output(source: str, *, any_table: bool = False) -> Iterator[tuple[str, Any]]:
    """Yield "records" and their batches, or "text" or "xlsx" and the lines of a table."""
    with open_bytes(source) as file:
        if binary := with_magic(first_bytes(file)):
            whole = file if file.seekable() else BytesIO(file.read())
            if binary == ["xlsx"]:
                from mlf.data.readers.workbook import read_cells
                from mlf.data.readers.xlsx import as_csv

                yield "xlsx", as_csv(read_cells(whole, source))
            else:
                from mlf.data.readers.parquet_rows import parquet_rows

                batches = parquet_rows(whole, source)
                yield "records", ((lines, [*map(_nested, rows)]) for lines, rows, _ in batches)
            return
        with closing(line_pieces(file, source)) as pieces:
            head = list(islice(pieces, 1))
            lines, suffix = whole_lines(chain(head, pieces), source), content_suffix(source)
            may_be_table = any_table or source == STANDARD or suffix in (".csv", ".tsv")
            if may_be_table and head and head[0][1][0] != "{" and "json" not in suffix:
                yield "text", lines
            else:
                yield "records", json_records(lines, source)


def _nested(row: Record) -> Record:
    scores = {name[len(SCORE) :]: score for name, score in row.items() if name.startswith(SCORE)}
    return row | {"scores": scores} if scores else row


def _from_records(batches: Records, source: str, scores: ScoreRows) -> _Rows:
    for numbers, records in batches:
        for number, record in zip(numbers, sound(records), strict=True):
            labels = record.get("labels")
            if labels is None and "error" in record:
                cause = "this row has an error in place of a prediction; mend it and predict again"
                raise InputError(cause, source, number)
            if not isinstance(labels, list) or not all(type(n) in (str, int) for n in labels):
                raise InputError('expected "labels" with a list of names', source, number)
            scores.add(record.get("scores"), number)
            yield number, record.get("id"), [clean(str(name)) for name in labels]


def _from_sheet(lines: Lines, source: str, scores: ScoreRows, *, is_escaped: bool) -> _Rows:
    sheet = open_sheet(lines, source, ["expected_f"], strict=True)
    [labels] = find_columns(["labels"], sheet.names, source)
    ids = next((place for place, name in enumerate(sheet.names) if folded(name) == "id"), None)
    scored = [at for at, name in enumerate(sheet.names) if name.lower().startswith(SCORE)]
    scored_names = [sheet.names[at].partition(":")[2] for at in scored]
    for number, row in sheet.rows:
        assert isinstance(row, list)
        if scored:
            scores.add_cells(scored_names, [row[at] for at in scored], number, sheet.delimiter)
        cell = row[labels].strip()
        listed = literal(cell) if cell.startswith("[") else cell.split("|")
        if not isinstance(listed, list) or not all(isinstance(name, str) for name in listed):
            raise InputError(f"{shown(cell)} is not a well-formed list of labels", source, number)
        own = None if ids is None else from_spreadsheet_text(row[ids]) if is_escaped else row[ids]
        yield number, own, [*filter(None, map(clean, listed))]

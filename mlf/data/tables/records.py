"""Rows that are objects, from JSON or Parquet: their keys are a table's columns."""

import json
import logging
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, TypeAlias

from mlf.data.dataset import Dataset
from mlf.data.limits import MAX_BATCH_CELLS, MAX_COLUMNS
from mlf.data.options import ReadOptions
from mlf.data.tables.cells import folded, shown
from mlf.data.tables.label_columns import LABEL_NAMES
from mlf.data.tables.table import Table
from mlf.errors import InputError

Records: TypeAlias = Iterator[tuple[list[int], list[dict[str, Any]]]]  # batches, with their lines

log = logging.getLogger("mlf")


def read_records(batches: Records, source: str, options: ReadOptions) -> Iterator[Dataset]:
    """Yield batches. A list of numbers is a column for each entry; an absent key is missing."""
    table = None
    label_keys = {folded(name) for name in options.labels or LABEL_NAMES}
    for numbers, records in batches:
        for number, record in zip(numbers, records, strict=True):
            width = sum(len(v) if isinstance(v, list | dict) else 1 for v in record.values())
            if width > MAX_COLUMNS:
                raise InputError(f"past the limit of {MAX_COLUMNS:,} columns", source, number)
        rows = [_flat(record, label_keys) for record in records]
        keys = list(dict.fromkeys(key for row in rows for key in row))
        width = len(table.names if table else keys)
        if width > MAX_COLUMNS or width * len(rows) > MAX_BATCH_CELLS:
            advice = "give sparse features in the LIBSVM format, or words as text"
            raise InputError(f"{width:,} keys are too many to be columns; {advice}", source)
        if table is None:
            cells = (row.get(key) for key in keys if folded(key) in label_keys for row in rows)
            lists = any(isinstance(cell, list | dict) for cell in cells)
            sample = [[_cell(row.get(key)) for row in rows] for key in keys]
            chosen = _spread(options, keys)
            table = Table(keys, sample, source, chosen, lists=lists)
        _check_keys(table, keys, rows, numbers, options)
        columns = [[_cell(row.get(key)) for row in rows] for key in table.names]
        for place in table.labels:
            key = table.names[place]
            columns[place] = [_label_cell(row.get(key)) for row in rows]
        ids = None if table.id is None else [_id(row.get(table.names[table.id])) for row in rows]
        yield table.convert(numbers, columns, ids)


def _spread(options: ReadOptions, keys: list[str]) -> ReadOptions:
    """Let --features name a list of numbers by its key."""
    if options.categories is not None:
        return options
    spread = ([k for k in keys if k.startswith(f"{name}[")] or [name] for name in options.features)
    return replace(options, features=tuple(key for found in spread for key in found))


def _check_keys(
    table: Table, keys: list[str], rows: list[dict], numbers: list[int], options: ReadOptions
) -> None:
    """Let no value be lost in silence to a second spelling, or to a key that shows late."""
    spellings = {folded(name): name for name in table.names[::-1]}
    for key in keys:
        usual = spellings.get(folded(key))
        if usual is None and options.categories is None and not options.features:
            log.warning("%s: left out %s, which the first rows lack", table.source, shown(key))
        elif usual not in (None, key) and not any(key in row and usual in row for row in rows):
            line = next(n for n, row in zip(numbers, rows, strict=True) if key in row)
            raise InputError(f"key {shown(key)} is spelt {usual} above", table.source, line)


def _flat(record: dict[str, Any], label_keys: set[str]) -> dict[str, Any]:
    flat = {}
    for key, value in record.items():
        numbers = isinstance(value, list) and value and isinstance(value[0], int | float)
        if numbers and folded(key) not in label_keys:
            flat.update({f"{key}[{place}]": entry for place, entry in enumerate(value)})
        elif isinstance(value, dict) and folded(key) not in label_keys:
            flat.update({f"{key}.{inner}": entry for inner, entry in value.items()})
        else:
            flat[key] = value
    return flat


def _cell(value: object) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return str(int(value))
    if isinstance(value, list):
        return " ".join(map(str, value))
    return "" if value is None else str(value)


def _id(value: object) -> object:
    """Return what JSON can hold: Parquet also has dates and decimals."""
    return value if isinstance(value, str | int | float | list | None) else str(value)


def _label_cell(value: object) -> str:
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    return "?" if value is None or value != value else _cell(value)

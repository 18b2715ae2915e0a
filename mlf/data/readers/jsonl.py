"""JSON Lines: an object a line, whose keys are the columns."""

import json
import logging
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from mlf.data.dataset import Dataset
from mlf.data.limits import MAX_BATCH_CELLS, MAX_COLUMNS
from mlf.data.lines import Lines, batched
from mlf.data.options import ReadOptions
from mlf.data.tables.cells import folded, shown
from mlf.data.tables.table import LABEL_NAMES, Table
from mlf.errors import InputError

log = logging.getLogger("mlf")


def json_records(lines: Lines, source: str) -> Iterator[tuple[list[int], list[dict[str, Any]]]]:
    """Yield batches of line numbers and the objects on them."""
    for numbers, batch in batched(((n, line) for n, line in lines if line.strip()), len):
        yield numbers, [_record(line, source, n) for n, line in zip(numbers, batch, strict=True)]


def _record(line: str, source: str, number: int) -> dict[str, Any]:
    try:
        record = json.loads(line.rstrip())
        if "\\ud" in line or "\\uD" in line:
            json.dumps(record, ensure_ascii=False).encode()
    except json.JSONDecodeError as error:
        fault = f"{error.msg.removesuffix(' at')} at character {error.pos + 1}"
        if error.msg.startswith("Unterminated string"):
            fault = "a string is never closed"
        elif line.strip() in ("[", "{"):
            fault = "JSON Lines has one whole object on each line"
        raise InputError(f"not valid JSON: {fault}", source, number) from None
    except UnicodeEncodeError:
        raise InputError("not valid JSON: half of a surrogate pair", source, number) from None
    except (RecursionError, ValueError):
        raise InputError(
            "the JSON is nested too deep or a number too long", source, number
        ) from None
    if not isinstance(record, dict):
        raise InputError("expected one JSON object, {...}, on each line", source, number)
    return record


def read_jsonl(lines: Lines, source: str, options: ReadOptions) -> Iterator[Dataset]:
    """Yield batches. A list of numbers is a column for each entry; an absent key is missing."""
    table = None
    label_keys = {folded(name) for name in options.labels or LABEL_NAMES}
    for numbers, records in json_records(lines, source):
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
            lists = any(isinstance(row[k], list) for row in rows for k in row.keys() & label_keys)
            sample = [[_cell(row.get(key)) for row in rows] for key in keys]
            chosen = _spread(options, keys)
            table = Table(keys, sample, source, chosen, lists=lists)
        _check_keys(table, keys, rows, numbers, options)
        columns = [[_cell(row.get(key)) for row in rows] for key in table.names]
        for place in table.labels:
            key = table.names[place]
            columns[place] = [
                _label_cell(row.get(key), source, n) for n, row in zip(numbers, rows, strict=True)
            ]
        ids = None if table.id is None else [row.get(table.names[table.id]) for row in rows]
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


def _cell(value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return str(int(value))
    if isinstance(value, list):
        return " ".join(map(str, value))
    return "" if value is None else str(value)


def _label_cell(value: Any, source: str, line: int) -> str:
    if value is None or value == ["?"]:
        return "?"
    names = value if isinstance(value, list) else [value]
    if not all(isinstance(name, str | int | float) for name in names):
        raise InputError("labels must be a list of names", source, line)
    if not isinstance(value, list):
        return _cell(value)
    if len(names) > len(set(names)) and set(names) <= {0, 1}:
        raise InputError("labels must be a list of names, not of 0/1 flags", source, line)
    return json.dumps([str(name) for name in names])

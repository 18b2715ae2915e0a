"""JSON Lines: an object a line, whose keys are the columns."""

import json
import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

from mlf.data.dataset import Dataset
from mlf.data.faults import in_place_of_row, sound
from mlf.data.lines import Lines, batched
from mlf.data.options import ReadOptions
from mlf.data.tables.records import Record, Records, read_records
from mlf.errors import InputError

_OPENING = re.compile(r"""\s*\{\s*(?:["'}]|\w+\s*:)""")


def is_jsonl(head: list[str], options: ReadOptions) -> bool:
    """Tell it even if the first line is malformed."""
    return bool(_OPENING.match(head[0])) or 2 * sum(s.startswith('{"') for s in head) > len(head)


def read_jsonl(lines: Lines, source: str, options: ReadOptions) -> Iterator[Dataset]:
    """Yield batches."""
    batches = json_records(lines, source)
    head = list(islice(batches, 1))
    if head and len(head[0][1]) == 1 and any(map(_is_whole_table, sound(head[0][1]))):
        advice = 'give one array of objects, as pandas writes with orient="records"'
        raise InputError(f"one object holds the whole table; {advice}", source)
    return read_records(chain(head, batches), source, options)


def _is_whole_table(record: dict[str, Any]) -> bool:
    """Tell a table that is kept by column, by row number, or under the key "data"."""
    rows, values = record.get("data"), list(record.values())
    if isinstance(rows, list) and rows and isinstance(rows[0], list | dict):
        return True
    if not values or not all(isinstance(value, dict) for value in values):
        return False
    return any("".join(keys).isdecimal() for keys in (record, values[0]))


def json_records(lines: Lines, source: str) -> Records:
    """Yield batches of line numbers and the objects on them."""
    return parse_records(((n, line) for n, line in lines if line.strip()), source)


def parse_records(objects: Lines, source: str) -> Records:
    """The same, from the text of each object."""
    for numbers, batch in batched(objects, len):
        yield numbers, [_record(line, source, n) for n, line in zip(numbers, batch, strict=True)]


def _record(line: str | InputError, source: str, number: int) -> Record | InputError:
    try:
        return line if isinstance(line, InputError) else _object(line, source, number)
    except InputError as error:
        return in_place_of_row(error)


def _object(line: str, source: str, number: int) -> Record:
    if line.strip() in ("[", "{"):
        advice = "give one array of objects, or one whole object on each line"
        raise InputError(f"not valid JSON Lines; {advice}", source, number)
    record = parse_json(line.rstrip(), source, number)
    if not isinstance(record, dict):
        raise InputError("expected one JSON object, {...}, on each line", source, number)
    return record


def parse_json(text: str, source: str, number: int) -> Any:
    """Return the value in `text`, which starts on line `number`."""
    try:
        value = json.loads(text)
        if "\\ud" in text or "\\uD" in text:
            json.dumps(value, ensure_ascii=False).encode()
    except json.JSONDecodeError as error:
        fault = f"{error.msg.removesuffix(' at')} at character {error.colno}"
        if error.msg.startswith("Unterminated string"):
            fault = "a string is never closed"
        raise InputError(f"not valid JSON: {fault}", source, number + error.lineno - 1) from None
    except UnicodeEncodeError:
        raise InputError("not valid JSON: half of a surrogate pair", source, number) from None
    except (RecursionError, ValueError):
        cause = "the JSON is nested too deep or a number too long"
        raise InputError(cause, source, number) from None
    return value

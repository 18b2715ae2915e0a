"""A JSON file that holds one array of objects, whose keys are the columns."""

import json
import re
from collections.abc import Iterator
from itertools import compress
from typing import IO, Any

from mlf.core.arrays import Labels
from mlf.data.dataset import Dataset
from mlf.data.lines import Lines, batched, read_lines
from mlf.data.options import ReadOptions
from mlf.data.readers.jsonl import parse_json
from mlf.data.tables.records import read_records
from mlf.errors import InputError

_BETWEEN = re.compile(r"[\s,]*")


def is_json(head: list[str], options: ReadOptions) -> bool:
    return bool(re.match(r'\s*\[\s*(?:\{\s*["}]|\]\s*$)', "".join(line[:99] for line in head)))


def read_json(lines: Lines, source: str, options: ReadOptions) -> Iterator[Dataset]:
    """Yield batches. The file is held in memory whole."""
    return read_records(batched(_records(lines, source), len), source, options)


def copy(data: Dataset, rows: Labels, file: IO[bytes]) -> None:
    records = compress(_records(read_lines(data.source, longest=None), data.source), rows)
    written = ",\n".join(json.dumps(record, ensure_ascii=False) for _, record in records)
    file.write(f"[\n{written}\n]\n".encode())


def _records(lines: Lines, source: str) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yield each object with the line on which it starts."""
    text = "".join(line for _, line in lines)
    records = parse_json(text, source, 1)
    if not isinstance(records, list):
        raise InputError("expected one JSON array of objects, [{...}, ...]", source)
    decoder, number, start, stop = json.JSONDecoder(), 1, 0, text.index("[") + 1
    for record in records:
        before, start = start, _BETWEEN.match(text, stop).end()  # type: ignore[union-attr]
        number += text.count("\n", before, start)
        if not isinstance(record, dict):
            raise InputError("expected an object, {...}, for each row", source, number)
        stop = decoder.raw_decode(text, start)[1]
        yield number, record

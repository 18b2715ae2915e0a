"""A JSON file that holds one array of objects, whose keys are the columns.

`json` parses each object. ijson would stream them too, but tells neither an object's line, which
messages name, nor its size, which is limited.
"""

import io
import json
import re
from collections.abc import Iterator
from contextlib import closing
from itertools import compress
from typing import IO

from mlf.core.arrays import Labels
from mlf.data.dataset import Dataset
from mlf.data.limits import MAX_LINE, MAX_ROWS
from mlf.data.lines import Lines, line_pieces, open_bytes
from mlf.data.options import ReadOptions
from mlf.data.readers.jsonl import parse_json, parse_records
from mlf.data.tables.records import read_records
from mlf.errors import InputError

_SPACE = re.compile(r"\s*")
_DECODER = json.JSONDecoder()


def is_json(head: list[str], options: ReadOptions) -> bool:
    return bool(re.match(r'\s*\[\s*(?:\{\s*["}]|\]\s*$)', "".join(line[:99] for line in head)))


def read_json(pieces: Lines, source: str, options: ReadOptions) -> Iterator[Dataset]:
    """Yield batches. An object may be as long as a line of JSON Lines."""
    return read_records(parse_records(_objects(pieces, source), source), source, options)


def copy(data: Dataset, rows: Labels, file: IO[bytes]) -> None:
    with open_bytes(data.source) as whole, closing(line_pieces(whole, data.source)) as pieces:
        written = ",\n".join(text for _, text in compress(_objects(pieces, data.source), rows))
    file.write(f"[\n{written}\n]\n".encode())


def _objects(pieces: Lines, source: str) -> Lines:
    """Yield the text of each object with the line on which it starts."""
    window = _Window(pieces, source)
    if window.next_mark() != "[":
        raise InputError("expected one JSON array of objects, [{...}, ...]", source)
    window.take(1)
    count = 0
    while window.next_mark() != "]":
        if count and window.take(1) != ",":
            cause = "not valid JSON: expected , or ] after an object"
            raise InputError(cause, source, window.number)
        if (mark := window.next_mark()) != "{":
            cause = "expected an object, {...}, for each row"
            cause = "not valid JSON: no object follows a comma" if count and mark in "]" else cause
            raise InputError(cause, source, window.number)
        if (count := count + 1) > MAX_ROWS:
            raise InputError(f"the file is past the limit of {MAX_ROWS:,} rows", source)
        yield window.number, window.take(window.value_size())
    window.take(1)
    if window.next_mark():
        raise InputError("not valid JSON: more follows the array", source, window.number)


class _Window:
    """The text from a place on: to the file's end, or further than an object may reach."""

    def __init__(self, pieces: Lines, source: str) -> None:
        self.pieces, self.source = pieces, source
        self.text, self.at, self.number, self.has_ended = "", 0, 1, False

    def take(self, size: int) -> str:
        taken = self.text[self.at : self.at + size]
        self.at, self.number = self.at + len(taken), self.number + taken.count("\n")
        if not self.has_ended and len(self.text) - self.at <= MAX_LINE:
            self._read_on()
        return taken

    def _read_on(self) -> None:
        text = io.StringIO()
        size = text.write(self.text[self.at :])
        for _, piece in self.pieces:
            if (size := size + text.write(piece)) > 1.5 * MAX_LINE:
                break
        else:
            self.has_ended = True
        self.text, self.at = text.getvalue(), 0

    def next_mark(self) -> str:
        """Skip white space, and return the next character, or nothing at the end."""
        self.take(0)
        while (space := _SPACE.match(self.text, self.at)) and space[0]:
            self.take(len(space[0]))
        return self.text[self.at : self.at + 1]

    def value_size(self) -> int:
        try:
            size = _DECODER.raw_decode(self.text, self.at)[1] - self.at
        except (ValueError, RecursionError) as error:
            size = getattr(error, "pos", self.at) - self.at
            runs_on = not self.has_ended and "Unterminated string" in str(error)
            if not runs_on and size <= MAX_LINE:
                parse_json(self.text[self.at :], self.source, self.number)  # words the fault
            size = MAX_LINE + 1
        if size > MAX_LINE:
            cause = f"the object is past the limit of {MAX_LINE:,} characters"
            raise InputError(cause, self.source, self.number)
        return size

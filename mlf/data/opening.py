"""Opening a data file, and telling its format."""

import io
import logging
import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import Any

from mlf.data.arrivals import look_ahead
from mlf.data.folders import folder_format
from mlf.data.formats import READERS, function, with_magic, with_suffix
from mlf.data.lines import content_suffix, first_bytes, line_pieces, open_bytes, whole_lines
from mlf.data.options import ReadOptions
from mlf.data.readers.spreadsheet import NO_HEADER
from mlf.data.tables.cells import shown
from mlf.errors import InputError
from mlf.system.files import STANDARD

log = logging.getLogger("mlf")

_HEAD_LINES = 30
_UNREAD = {  # by their first four bytes
    b"\x93NUM": "a NumPy array, which only decode reads; save a table, or use mlf from Python",
    b"\xd0\xcf\x11\xe0": "an .xls or encrypted workbook; save it as plain .xlsx or CSV",
    b"%PDF": "a PDF document, and no table or text file",
    b"\x28\xb5\x2f\xfd": "compressed by Zstandard; unpack it",
} | {b"\x1f\x8b\x08" + flags: "compressed; unpack it, or name it .gz" for flags in (b"\0", b"\b")}


@contextmanager
def opened(path: str, options: ReadOptions, usual: str | None) -> Iterator[tuple[str, Any]]:
    """Yield a file's format, and its content as that format's reader takes it."""
    if path != STANDARD and Path(path).is_dir():
        name = folder_format(Path(path))
        if options.format not in (None, name):
            raise InputError(f"is a folder, and not {options.format}; name a file", path)
        yield name, Path(path)
        return
    suffix = content_suffix(path)
    if suffix in (".xls", ".xlsb", ".ods") and not options.format:
        raise InputError(f"{suffix} files are not read; save the table as .xlsx or CSV", path)
    with open_bytes(path) as file:
        if what := _UNREAD.get(first_bytes(file)):
            raise InputError(f"is {what}", path)
        possible = [options.format] if options.format else with_magic(first_bytes(file))
        possible = possible or with_suffix(suffix)
        if possible and READERS[possible[0]].binary:
            yield possible[0], file if file.seekable() else io.BytesIO(file.read())
            return
        with closing(line_pieces(file, path, returns=True)) as pieces:
            head = [*islice(pieces, 1)] if possible == ["text"] else look_ahead(pieces, _HEAD_LINES)
            name = _format(head, possible, path, options, usual)
            content: Iterator[tuple[int, str]] = chain(head, pieces)
            if not READERS[name].pieces:
                content = whole_lines(content, path)
            if not READERS[name].returns:
                content = ((n, s[:-1] + "\n" if s[-1] == "\r" else s) for n, s in content)
            yield name, content


def _format(
    head: list[tuple[int, str]],
    possible: list[str],
    path: str,
    options: ReadOptions,
    usual: str | None,
) -> str:
    written = [line for _, line in head if line.strip()]
    if not head or (not written and len(head) < _HEAD_LINES and options.format != "text"):
        spent = "stdin is empty, or another argument has read it"
        raise InputError(spent if path == STANDARD else "the file is empty", path)
    name = _detect(possible, written, options)
    if name in ("csv", "tsv") and usual == "fasttext" and not possible and not options.columns:
        _doubt_header(written[0].strip(), path)
    return name or _usual(usual, written, path)


def _doubt_header(line: str, path: str) -> None:
    """Warn if a model of text is given what may be plain lines, and the first is not answered."""
    cells = re.split("[\t,;]", line)
    if len(cells) == 1 or any(cell[:1] == " " or cell.count(" ") > 1 for cell in cells):
        advice = "--format text reads each line as a text, and --format csv ends this warning"
        log.warning("%s: the first line, %s, is taken for a header; %s", path, shown(line), advice)


def _detect(possible: list[str], head: list[str], options: ReadOptions) -> str | None:
    rows = [line for line in head if not line.lstrip().startswith(("#", "%"))] or head
    for name in possible[:-1] if possible else READERS:
        if rows and (sign := READERS[name].sign) and function(sign)(rows, options):
            return name
    return possible[-1] if possible else None


def _usual(name: str | None, head: list[str], path: str) -> str:
    """Return the format of a file that shows none, unless it is a table without a header."""
    is_table = sum("\t" in line.strip() for line in head) > len(head) / 2
    if name and not READERS[name].binary and not (is_table and name == "fasttext"):
        return name
    cause = "the lines have tabs but no header" if is_table else "cannot tell the format"
    raise InputError(f"{cause}; {NO_HEADER}, and for other formats --format", path)

"""Telling which form a taxonomy's file has."""

import csv
import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice

from mlf.data.faults import sound
from mlf.data.formats import with_magic
from mlf.data.lines import content_suffix, first_bytes, line_pieces, open_bytes
from mlf.data.readers.jsonl import json_records, parse_json
from mlf.data.readers.spreadsheet import TITLE_ROWS, open_sheet
from mlf.data.tables.records import Records
from mlf.data.taxonomies.entries import Entry, from_list, from_paths, without_bullet
from mlf.data.taxonomies.nested import from_json
from mlf.data.taxonomies.table import Row, from_table, indent_of, role_of, text_of
from mlf.errors import InputError

_RDF = {".ttl": "turtle", ".nt": "turtle", ".rdf": "xml", ".xml": "xml", ".owl": "xml"}
_ANNIF = re.compile(r'\s*"?<([^<>\s]+)>"?\s*[\t;,]\s*([^\t]*)')
_NUMBERED = re.compile(r"([0-9]+) - (.+)")  # as in Google's product taxonomy

NumberedLines = Sequence[tuple[int, str]]


def read_entries(path: str) -> list[Entry]:
    suffix = content_suffix(path)
    if suffix in (".yaml", ".yml", ".jsonld", ".xls", ".ods"):
        raise InputError(f"{suffix} files are not read; save it as CSV, JSON or Turtle", path)
    with open_bytes(path) as file:
        binary = with_magic(first_bytes(file))
        if binary == ["parquet"]:
            from mlf.data.readers.parquet_rows import parquet_rows

            return _from_records((batch[:2] for batch in parquet_rows(file, path)), path)
        if binary == ["xlsx"]:
            from mlf.data.readers.xlsx import shown_lines

            return _from_lines(shown_lines(file, path), path, ".csv")
        text = "".join(piece for _, piece in line_pieces(file, path))
    if syntax := _RDF.get(suffix) or _rdf_syntax(text):
        from mlf.data.taxonomies.skos import from_skos

        return from_skos(text, syntax, path)
    lines = [(number, line + "\n") for number, line in enumerate(text.split("\n"), 1)]
    written = [line.strip() for _, line in lines if line.strip()]
    is_json = "json" in suffix or re.match(r'\s*(?:\{\s*"|\[\s*["{])', text)
    if not is_json or not written:
        return _from_lines(lines, path, suffix)
    if written[1:] and written[0].startswith("{") and written[0].endswith("}"):
        return _from_records(json_records(iter(lines), path), path)
    return from_json(parse_json(text, path, 1), path)


def _rdf_syntax(text: str) -> str | None:
    if re.match(r"\s*<(?:\?xml|rdf:RDF)", text):
        return "xml"
    return "turtle" if re.search(r"^(?:@prefix|PREFIX) ", text[:2000], re.MULTILINE) else None


def _from_records(batches: Records, source: str) -> list[Entry]:
    rows: list[Row] = []
    for numbers, records in batches:
        rows += zip(numbers, sound(records), strict=True)
    return from_table(rows, source)


def _from_lines(lines: NumberedLines, source: str, suffix: str) -> list[Entry]:
    """Read a table, Annif's TSV file, or a label on each line."""
    lines = [(number, line) for number, line in lines if not line.startswith("```")]
    written = [(number, line) for number, line in lines if line.strip(' \t\n,;"')]
    written = [(n, line) for n, line in written if not re.match('# |"?sep=', line)]
    if not written:
        return []
    if _ANNIF.match(written[0][1]):
        return [_annif_entry(number, line, source) for number, line in written]
    for at, (_, line) in enumerate(islice(written, TITLE_ROWS)):
        cells = [cell for raw in re.split("[\t,;|]", line) if (cell := raw.strip(' "\n'))]
        known = [cell for cell in cells if role_of(cell)]
        if known and cells[1:]:
            return _from_sheet(lines, known, source, suffix == ".tsv")
        # Further down a list, a label may well be called Topic.
        if known and (at == 0 or known[0].lower() in ("label", "labels")):
            return _from_outline(written[at + 1 :], source, is_quoted=suffix in (".csv", ".tsv"))
    marks = "\t,;" if suffix in (".csv", ".tsv") else "\t"
    rows = (re.sub('"[^"]*"', "", line).strip(" \t\n,;") for _, line in written)
    if sum(any(mark in row for mark in marks) for row in rows) > len(written) / 2:
        raise InputError("there is no column label; a table needs a header that names it", source)
    return _from_outline(written, source, is_quoted=suffix in (".csv", ".tsv"))


def _annif_entry(number: int, line: str, source: str) -> Entry:
    found = _ANNIF.match(line)
    if not found:
        raise InputError("expected a URI in angle brackets, a tab and a name", source, number)
    return Entry(found[1], number, [name] if (name := text_of(found[2])) else [])


def _from_sheet(lines: NumberedLines, known: list[str], source: str, tabs: bool) -> list[Entry]:
    sheet = open_sheet(iter(lines), source, known, tabs=tabs, is_ragged=True)
    written = dict(lines)
    rows: list[Row] = []
    for number, row in sheet.rows:
        assert isinstance(row, list)
        cells = dict(zip(sheet.names, row, strict=True))
        for name in (name for name in known if role_of(name) == "label" and cells.get(name)):
            # The reader of sheets has dropped the spaces before a cell, which may be an indent.
            before = f"(?:^|[{sheet.delimiter}])( *){re.escape(cells[name])}"
            if spaces := re.search(before, written[number]):
                cells[name] = spaces[1] + cells[name]
        rows.append((number, cells))
    return from_table(rows, source)


def _from_outline(lines: NumberedLines, source: str, *, is_quoted: bool) -> list[Entry]:
    """In a sheet, empty cells before a label indent it."""
    entries = []
    indents = []
    for number, line in lines:
        if is_quoted:
            line = re.sub("^[,;]+", lambda marks: "\t" * len(marks[0]), line).rstrip(" \t\n,;")
            label = line.lstrip("\t")
            with suppress(csv.Error):
                unquoted = next(csv.reader([label], delimiter="\t", strict=True))[0]
                line = line.removesuffix(label) + unquoted
        entries.append(Entry(without_bullet(text_of(line)), number))
        indents.append(indent_of(line))
    numbered = [found for entry in entries if (found := _NUMBERED.fullmatch(entry.label))]
    if len(numbered) == len(entries) and any(" > " in found[2] for found in numbered):
        for entry, found in zip(entries, numbered, strict=True):
            entry.label = found[1]
        return from_paths(entries, [found[2] for found in numbered], source)
    return from_list(entries, indents, source)

"""CSV and TSV files as spreadsheets save them: finding the separator, the header and the rows."""

import csv
import logging
import re
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import TypeAlias

from mlf.data.arrivals import is_piped, look_ahead, wants_input
from mlf.data.dataset import Dataset
from mlf.data.faults import converted, in_place_of_row, sound
from mlf.data.limits import MAX_COLUMNS, MAX_LINE
from mlf.data.lines import Lines, batched
from mlf.data.options import ReadOptions
from mlf.data.tables.cells import folded, shown
from mlf.data.tables.label_columns import LABEL_NAMES
from mlf.data.tables.numerals import looks_numeric
from mlf.data.tables.table import TEXT_NAMES, Table
from mlf.data.tables.vectors import Vectors, spread_roles
from mlf.errors import InputError

Rows: TypeAlias = Iterator[tuple[int, list[str] | InputError]]

log = logging.getLogger("mlf")

NO_HEADER = "for a table without a header give --columns, such as --columns text,labels"
_LABEL_CELL = re.compile(r"[0-9]+(?:[,;|][0-9]+)+|\[.*,.*\]|<.*>")
_HEAD_LINES = 50
_UNCLOSED = re.compile(r'(?<![^\t])"(?:[^"\t\n]|"")*+(?=\t[^"]*$)')
TITLE_ROWS = 10


@dataclass(frozen=True)
class Sheet:
    """A header, and the rows below it with their line numbers; each is as wide as the header."""

    names: list[str]
    rows: Rows
    delimiter: str


def is_csv(head: list[str], options: ReadOptions) -> bool:
    names = set(map(folded, (*LABEL_NAMES, *TEXT_NAMES, *options.named())))
    return bool(options.columns or names & set(map(folded, re.split('[\t,;"]', head[0]))))


def is_tsv(head: list[str], options: ReadOptions) -> bool:
    return "\t" in head[0] and is_csv(head, options)


def read_csv(lines: Lines, source: str, options: ReadOptions) -> Iterator[Dataset]:
    """Yield batches of a CSV or TSV file."""
    tabs = options.format == "tsv"
    if options.columns:
        sheet = _open_headless(lines, source, options, tabs)
    else:
        sheet = open_sheet(lines, source, options.named(), tabs=tabs, of_data=True)
    table: Table | None = None
    vectors: Vectors | None = None

    def convert(numbers: list[int], rows: list[list[str]]) -> Dataset:
        assert table and vectors
        spread = [vectors.spread(row, source, n) for n, row in zip(numbers, rows, strict=True)]
        data = table.convert(numbers, list(zip(*spread, strict=True)))
        if not wants_input():
            return data
        named = [(at, name) for at, name in enumerate(sheet.names) if name]
        return replace(data, inputs=[{name: row[at] for at, name in named} for row in rows])

    for numbers, rows in batched(sheet.rows, lambda row: sum(map(len, row)) + len(row)):
        if table is None and (sample := list(zip(*sound(rows), strict=True))):
            vectors = Vectors(sheet.names, sample, options)
            table = Table(
                vectors.names,
                vectors.sample(sample),
                source,
                spread_roles(options, vectors.names) if vectors.lengths else options,
                semicolons=sheet.delimiter == ";",
                alone=is_piped(),
            )
        yield from converted(numbers, rows, convert)


def _head(lines: Lines, tabs: bool) -> tuple[list[tuple[int, str]], str]:
    """Return the first lines, and the delimiters to try."""
    csv.field_size_limit(MAX_LINE)
    head = look_ahead(lines, _HEAD_LINES)
    delimiters = "\t,;|" if tabs else ",;\t|"
    if head and (stated := re.fullmatch(r'"?sep=([,;\t|])"?\s*', head[0][1])):  # Excel's hint
        delimiters, head = stated[1], head[1:]
    return head, delimiters


def _open_headless(lines: Lines, source: str, options: ReadOptions, tabs: bool) -> Sheet:
    given = [name.strip() for entry in options.columns for name in entry.split(",")]
    names = [name or f"Unnamed: {place}" for place, name in enumerate(given)]
    if len(set(map(folded, names))) < len(names):
        raise InputError("--columns holds a name twice; leave empty the columns to skip")
    head, delimiters = _head(lines, tabs or len(names) == 1)

    def fit(delimiter: str) -> tuple[int, int]:
        rows = [re.sub('"[^"\t]*"', "q", line).split(delimiter) for _, line in head]
        fits = (len(row) >= len(names) and not "".join(row[len(names) :]).strip() for row in rows)
        return sum(fits), sum(len(row) > 1 for row in rows)

    delimiter = max(delimiters, key=fit) if len(names) > 1 else delimiters[0]
    known = {*LABEL_NAMES, *TEXT_NAMES, "id", *map(folded, names)}
    opening = {folded(cell) for _, line in head[:1] for cell in re.split('[\t,;|"]', line)}
    if options.hints and len(known & opening) > 1:  # the columns are those of a model's own data
        return open_sheet(chain(head, lines), source, options.named(), tabs=tabs, of_data=True)
    records = _records(chain(head, lines), delimiter, source, len(names))
    first = list(islice(records, 1))
    for number, row in [(n, row) for n, row in first if isinstance(row, list)]:
        cells = [folded(cell) for cell in row]
        if all(folded(name) in ("", cell) for name, cell in zip(given, cells, strict=False)):
            first = []
        elif len(known & set(cells)) > 1:
            raise InputError("this row is a header, so leave out --columns", source, number)
        elif cells[1:] and not any(cells[1:]) and (cells[2:] or folded(names[-1]) in TEXT_NAMES):
            log.warning("%s: line %d looks like a title, but counts as a row", source, number)
    return Sheet(names, _rows(chain(first, records), names, source, "--columns"), delimiter)


def open_sheet(
    lines: Lines,
    source: str,
    expected: Sequence[str],
    *,
    tabs: bool = False,
    of_data: bool = False,
    strict: bool = False,
    is_ragged: bool = False,
) -> Sheet:
    """Find the header, below any title, by the `expected` names or else by the rows' width.

    A `strict` writer quotes a TSV file as CSV files are quoted. The rows of one that `is_ragged`
    may lack their last cells.
    """
    head, delimiters = _head(lines, tabs)
    known = {*map(folded, expected), *LABEL_NAMES, *TEXT_NAMES, "id"}
    guesses = [(*_find_header(head, delimiter, known), delimiter) for delimiter in delimiters]
    _, start, delimiter = max(guesses, key=lambda guess: guess[0])
    records = _records(chain(head[start:], lines), delimiter, source, strict=strict)
    number, header = next(records, (1, []))
    if isinstance(header, InputError):
        raise header
    if not header:
        raise InputError("the file has no rows", source)
    names = [name.strip() for name in header]
    if len(names) > MAX_COLUMNS:
        raise InputError(f"past the limit of {MAX_COLUMNS:,} columns", source, number)
    if not known & set(map(folded, names)):
        below = look_ahead(records, _HEAD_LINES)
        records = chain(below, records)
        numbers = any("." in name and looks_numeric(name) for name in names)
        if numbers or (of_data and _are_data(names, sound([row for _, row in below]))):
            cause = "the first row must name the columns, but holds data"
            advice = f"{NO_HEADER}; if that row is the header, give --labels or --text"
            raise InputError(f"{cause}; {advice}" if of_data else cause, source, number)
    for name, count in Counter(filter(None, names)).most_common(1):
        if count > 1:
            raise InputError(f"two columns are called {shown(name)}", source, number)
    if is_ragged:
        records = ((number, _padded(row, len(names))) for number, row in records)
    return Sheet(names, _rows(records, names, source), delimiter)


def _padded(row: list[str] | InputError, width: int) -> list[str] | InputError:
    return row if isinstance(row, InputError) else row + [""] * (width - len(row))


def _are_data(names: list[str], rows: list[list[str]]) -> bool:
    """Tell whether a supposed header is just like the rows below it."""
    if names == [str(place) for place in range(len(names))]:  # as pandas names a matrix's columns
        return False
    for place, name in enumerate(names):
        column = [row[place].strip() for row in rows if place < len(row)]
        sentence = len(name.split()) > 3 and not any(map(looks_numeric, column))
        if sentence or (name and name in column) or _LABEL_CELL.fullmatch(name):
            return True
    return False


def _find_header(
    head: list[tuple[int, str]], delimiter: str, known: set[str]
) -> tuple[tuple[int, bool, float], int]:
    """Return how well `delimiter` fits, and the header's position in `head`."""
    reader = csv.reader((line for _, line in head), delimiter=delimiter)
    rows, start = [], 0
    try:
        for row in reader:
            if any(cell.strip() for cell in row):
                rows.append((start, row))
            start = reader.line_num
    except csv.Error:
        pass  # reading in earnest will report it
    if not rows:
        return (0, False, 0), 0
    width, count = Counter(len(row) for _, row in rows).most_common(1)[0]
    top = rows[:TITLE_ROWS]
    hits = [len(known & set(map(folded, row))) for _, row in top]
    filled = [sum(bool(cell.strip()) for cell in row) for _, row in top]
    # A title fills a cell or two, even where the spreadsheet pads its row to the full width.
    first = next(at for at, cells in enumerate(filled) if cells > max(filled) / 2)
    best = hits.index(max(hits))
    if max(hits) and (best <= first or hits[first] == 0):
        first = best
    elif width == 1:
        first = 0
    header = top[first][1]
    return (hits[first], len(header) == width > 1, count / len(rows)), top[first][0]


def _records(
    lines: Lines, delimiter: str, source: str, width: int = 0, *, strict: bool = False
) -> Rows:
    """Yield each record that holds anything, with the line on which it starts."""
    if is_loose := delimiter == "\t" and not strict:
        lines = map(_quote_stray_quotes, lines)
    taken: list[tuple[int, str]] = []
    again: deque[tuple[int, str]] = deque()  # the lines that an open quote ran on into

    def feed() -> Iterator[str]:
        while found := again.popleft() if again else next(lines, None):
            line = found[1]
            if is_loose and not taken and line.count("\t") + 1 == width:
                line = _UNCLOSED.sub(_quoted, line)  # the row is whole, so no field runs on
            taken.append(found)
            yield line

    while True:
        try:
            for row in csv.reader(feed(), delimiter=delimiter, skipinitialspace=True, strict=True):
                if "".join(row).strip():
                    width = width or len(row)
                    yield taken[0][0], row
                taken.clear()
            return
        except csv.Error:
            cause = 'a quote is not closed where its field ends; write a quote inside a field as ""'
            yield taken[0][0], in_place_of_row(InputError(cause, source, taken[0][0]))
            again.extendleft(reversed(taken[1:]))
            taken.clear()


def _quote_stray_quotes(numbered: tuple[int, str]) -> tuple[int, str]:
    """Keep the quotes of a field like `"Hi" she said`, as most writers of TSV quote nothing."""
    number, line = numbered
    if '"' not in line:
        return numbered
    stray = r'(?<![^\t])"(?:[^"\t\n]|"")*+"[^\t\n]++'
    return number, re.sub(stray, _quoted, line)


def _quoted(field: re.Match[str]) -> str:
    return '"' + field[0].replace('"', '""') + '"'


def _rows(records: Rows, names: list[str], source: str, header: str = "the header") -> Rows:
    width = max(place for place, name in enumerate(names) if name) + 1
    for number, row in records:
        if isinstance(row, InputError):
            yield number, row
            continue
        if len(row) < width or (len(row) > width and "".join(row[width:]).strip()):
            cause = f"the row has {len(row)} fields but {header} has {width}"
            if width < len(row) <= len(names):
                cause += "; a column after its last name holds a value, so name or clear it"
            yield number, in_place_of_row(InputError(cause, source, number))
            continue
        row = row[: len(names)] + [""] * (len(names) - len(row))
        if row[0].strip() != names[0] or [cell.strip() for cell in row] != names:
            yield number, row  # files that were joined repeat their header

"""LibMultiLabel's format: tabs divide an optional id, the labels and the text. No quoting."""

from collections.abc import Iterator
from dataclasses import replace

from mlf.data.dataset import Dataset, tagged_texts
from mlf.data.faults import converted, in_place_of_row
from mlf.data.lines import Lines, batched
from mlf.data.options import ReadOptions
from mlf.errors import InputError

_HEADERS = (["labels", "text"], ["label", "text"])


def is_libmultilabel(head: list[str], options: ReadOptions) -> bool:
    """Tell it from a table without a header, whose three fields come in another order."""
    rows = [fields for line in head if len(fields := line.rstrip().split("\t")) == 3]
    if len(rows) <= len(head) / 2:
        return False
    columns = list(zip(*rows, strict=True))
    words = [sum(len(cell.split()) for cell in column) / len(rows) for column in columns]
    sizes = [sum(len(cell.encode()) for cell in column) / len(rows) for column in columns]
    distinct = [len(set(column)) for column in columns]
    ids_first = words[0] <= 1 or (words[0] < words[2] and sizes[0] < sizes[2])
    if words[2] <= 1 and sizes[2] < 12:  # too short for a text, even in a script without spaces
        return ids_first and max(sizes) < 12 and words[1] <= 1
    return ids_first and not (words[1] > words[2] and distinct[1] > distinct[2])


def read_libmultilabel(lines: Lines, source: str, options: ReadOptions) -> Iterator[Dataset]:
    """Yield batches. Spaces divide the labels, unless the options name another separator."""

    def convert(numbers: list[int], rows: list[list[str]]) -> Dataset:
        data = tagged_texts(source, numbers, [row[-2] for row in rows], [row[-1] for row in rows])
        ids = [row[0].strip() for row in rows] if len(rows[0]) == 3 else None
        separators = () if options.label_separator else data.separators
        return replace(data, ids=list(ids) if ids else None, separators=separators)

    for numbers, rows in batched(_fields(lines, source), lambda row: len(row[-1])):
        yield from converted(numbers, rows, convert)


def _fields(lines: Lines, source: str) -> Iterator[tuple[int, list[str] | InputError]]:
    width = 0
    for number, line in lines:
        row = line.rstrip("\n").split("\t")
        if not line.strip() or [cell.lower() for cell in row[-2:]] in _HEADERS:
            continue
        while len(row) > (width or 3) and not row[-1].strip():
            row.pop()
        cause = None
        if len(row) == 1:
            cause = "the line has no tab; tabs divide the fields, and this format has no title"
        elif not width and not "".join(row[1:]).strip():
            cause = "the first row has neither labels nor text; this format has no title"
        elif len(row) != (width or min(len(row), 3)):
            cause = f"the row has {len(row)} tab-separated fields, not {width or '2 or 3'}"
        elif row[-2].startswith('"'):
            cause = "the labels are quoted, but this format quotes nothing"
        if cause:
            yield number, in_place_of_row(InputError(cause, source, number))
            continue
        width = len(row)
        yield number, row

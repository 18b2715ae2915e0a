"""Rows that are objects, from JSON, Parquet or Python: their keys are a table's columns."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from itertools import groupby
from typing import Any, TypeAlias

from mlf.data.arrivals import is_answering, is_piped, wants_input
from mlf.data.dataset import Dataset
from mlf.data.faults import converted, in_place_of_row, sound
from mlf.data.limits import MAX_BATCH_CELLS, MAX_COLUMNS
from mlf.data.options import ReadOptions
from mlf.data.tables.cells import folded, shown
from mlf.data.tables.label_columns import is_label_name
from mlf.data.tables.label_studio import Tasks
from mlf.data.tables.table import TEXT_NAMES, Table
from mlf.data.tables.values import as_json, cell, is_vector, label_cell
from mlf.data.tables.vectors import entries, may_be_vector, spread_roles
from mlf.errors import InputError

Record: TypeAlias = dict[str, Any]
Records: TypeAlias = Iterable[tuple[list[int], Sequence[Record | InputError]]]  # with their lines
_Row: TypeAlias = tuple[Record, Record]  # an object's columns, and the object

log = logging.getLogger("mlf")


def read_records(
    batches: Records, source: str, options: ReadOptions, *, alone: bool = False
) -> Iterator[Dataset]:
    """Yield batches. A list of numbers is a column for each entry; an absent key is missing.

    With `alone`, and from a pipe, rows for a model are each read as if no other were there.
    """
    is_alone = (alone or is_piped()) and options.categories is not None
    reader = (_LoneReader if is_alone else _Reader)(source, options)
    for numbers, records in batches:
        fault = reader.tasks.survey(sound(records))
        rows = [reader.row(record, n) for n, record in zip(numbers, records, strict=True)]
        for batch in reader.batches(numbers, rows):
            yield replace(batch, label_fault=fault) if fault else batch


class _Reader:
    """The first batch settles the columns."""

    def __init__(self, source: str, options: ReadOptions) -> None:
        self.source, self.options, self.tasks = source, options, Tasks(source, options)
        self.table: Table | None = None
        self.needs_text = is_answering() and options.categories is not None
        self.is_open = options.categories is None and not options.features  # to any column
        self.folded = lru_cache(2**16)(folded)
        self.is_label = lru_cache(2**16)(partial(is_label_name, options=options))
        self.may_be_vector = lru_cache(2**16)(partial(may_be_vector, options=options))
        self.texts = set(map(folded, options.text))
        self.told: set[str] = set()  # the keys that a warning has named

    def row(self, record: Record | InputError, number: int) -> _Row | InputError:
        if isinstance(record, InputError):
            return record
        record = self.tasks.row(record, number)
        if sum(len(v) if isinstance(v, list | dict) else 1 for v in record.values()) > MAX_COLUMNS:
            cause = f"past the limit of {MAX_COLUMNS:,} columns"
            return in_place_of_row(InputError(cause, self.source, number))
        flat: Record = {}
        for key, value in record.items():
            listed = entries(value) if isinstance(value, str) else None
            if listed and self.may_be_vector(key):
                flat.update({f"{key}[{place}]": entry for place, entry in enumerate(listed)})
            elif isinstance(value, dict) and not self._stays_whole(key):
                flat.update({f"{key}.{inner}": entry for inner, entry in value.items()})
            elif is_vector(value) and not self._stays_whole(key):
                flat.update({f"{key}[{place}]": entry for place, entry in enumerate(value)})
            else:
                flat[key] = value
        return flat, record

    def _stays_whole(self, key: str) -> bool:
        return self.is_label(key) or self.folded(key) in self.texts

    def batches(self, numbers: list[int], rows: list[_Row | InputError]) -> Iterator[Dataset]:
        if self.table is None and (good := [flat for flat, _ in sound(rows)]):
            lines = [n for n, row in zip(numbers, rows, strict=True) if isinstance(row, tuple)]
            self.table = self._settle(lines, good)
        return converted(numbers, rows, self.convert)

    def _settle(self, numbers: list[int], rows: list[Record]) -> Table:
        keys = _keys(rows)
        self._check_size(len(keys), rows)
        options = spread_roles(self.options, keys)
        cells = (row.get(key) for key in keys if self.is_label(key) for row in rows)
        lists = any(isinstance(each, list | dict) for each in cells)
        # Bytes, such as images, trouble no one who does not use them.
        unused = {"id", *map(folded, options.ignore)}
        sample = [
            self._column(key, numbers, rows)
            if self.is_open and folded(key) not in unused
            else [cell(as_json(row.get(key))) for row in rows]
            for key in keys
        ]
        return Table(keys, sample, self.source, options, lists=lists)

    def _check_size(self, width: int, rows: list[Record]) -> None:
        if width > MAX_COLUMNS or width * len(rows) - sum(map(len, rows)) > MAX_BATCH_CELLS:
            advice = "give sparse features in the LIBSVM format, or words as text"
            raise InputError(f"{width:,} keys are too many to be columns; {advice}", self.source)

    def _column(
        self, key: str, numbers: list[int], rows: list[Record], is_label: bool = False
    ) -> list[str]:
        cells: list[str] = []
        try:
            cells.extend(map(label_cell if is_label else cell, (row.get(key) for row in rows)))
        except UnicodeDecodeError:
            cause = f"column {shown(key)} is not UTF-8 text; save it as such, or give --ignore"
            raise InputError(cause, self.source, numbers[len(cells)]) from None
        return cells

    def convert(self, numbers: list[int], pairs: list[_Row]) -> Dataset:
        table, rows = self.table, [flat for flat, _ in pairs]
        assert table
        self._check_size(len(table.names), rows)
        self._check_keys(table, numbers, rows)
        texts = [table.names[place] for place in table.text]
        for number, row in zip(numbers, rows, strict=True) if self.needs_text and texts else ():
            if row.keys().isdisjoint(texts):
                cause = f"there is no column {shown(texts[0])} in the row; --text names another"
                raise InputError(cause, self.source, number)
        used = table.used()
        names = table.labels if table.joined else ()  # there null is unknown; a flag is blank
        columns = [
            self._column(key, numbers, rows, place in names) if place in used else ()
            for place, key in enumerate(table.names)
        ]
        ids = None if table.id is None else [as_json(r.get(table.names[table.id])) for r in rows]
        data = table.convert(numbers, columns, ids)
        if not wants_input():
            return data
        return replace(data, inputs=[{k: as_json(v) for k, v in own.items()} for _, own in pairs])

    def _check_keys(self, table: Table, numbers: list[int], rows: list[Record]) -> None:
        """Let no value be lost in silence to a second spelling, or to a key that shows late."""
        spellings = {self.folded(name): name for name in table.names[::-1]}
        for key in _keys(rows):
            usual = spellings.get(self.folded(key))
            if usual is None and self.is_open and f"{key}[0]" not in table.names:
                self._tell(key, f"left out {shown(key)}, which the first rows lack")
            elif usual not in (None, key) and not any(key in r and usual in r for r in rows):
                line = next(n for n, row in zip(numbers, rows, strict=True) if key in row)
                raise InputError(f"key {shown(key)} is spelt {usual} above", self.source, line)

    def _tell(self, key: str, warning: str) -> None:
        if key not in self.told:
            self.told.add(key)
            log.warning("%s: %s", self.source, warning)


class _LoneReader(_Reader):
    """The model's columns are the table's, so that no row has a say in another's reading."""

    def __init__(self, source: str, options: ReadOptions) -> None:
        text = options.text or (() if options.features else TEXT_NAMES)
        super().__init__(source, replace(options, text=text))
        self.needs_text, self.names = True, [*text, *options.features]
        self.spellings = {folded(name): name for name in ["id", *self.names]}
        self.spellings |= {name: name for name in self.names}
        self.tables: dict[bool, Table] = {}  # with an id, and without

    def row(self, record: Record | InputError, number: int) -> _Row | InputError:
        row = super().row(record, number)
        if isinstance(row, InputError):
            return row
        flat, spellings = row[0], self.spellings
        own = {name: flat[key] for key in flat if (name := spellings.get(self.folded(key)))}
        own |= {key: value for key, value in flat.items() if spellings.get(key) == key}
        absent = [n for n in self.options.features if n not in own and n.split("[")[0] not in flat]
        if len(absent) == len(self.names):
            cause = f"there is no column {shown(absent[0])} in the row, nor another of the model's"
            return in_place_of_row(InputError(cause, self.source, number))
        if absent and is_piped():
            self._tell("", f"line {number} lacks {shown(absent[0])}, which counts as missing")
        return own, row[1]

    def batches(self, numbers: list[int], rows: list[_Row | InputError]) -> Iterator[Dataset]:
        start = 0
        for has_id, run in groupby(rows, lambda row: isinstance(row, tuple) and "id" in row[0]):
            if has_id not in self.tables:
                names = list(dict.fromkeys(self.names + ["id"] * has_id))
                options, sample = replace(self.options, labels=()), [[""]] * len(names)
                self.tables[has_id] = Table(names, sample, self.source, options, alone=True)
            self.table, own = self.tables[has_id], list(run)
            yield from converted(numbers[start : start + len(own)], own, self.convert)
            start += len(own)


def _keys(rows: list[Record]) -> list[str]:
    """Return the rows' keys. A vector that is missing as a whole is no column of its own."""
    keys = dict.fromkeys(key for row in rows for key in row)
    return [key for key in keys if f"{key}[0]" not in keys or any(_holds(r.get(key)) for r in rows)]


def _holds(value: object) -> bool:
    return any(v is not None for v in value) if isinstance(value, list) else value is not None

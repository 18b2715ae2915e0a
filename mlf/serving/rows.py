"""The rows of a request, each read as `mlf predict` would read it if it came alone."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any, TypeAlias

import numpy as np
from pydantic import JsonValue
from scipy import sparse

from mlf.core.arrays import Floats, Ints, Matrix, as_matrix
from mlf.data.dataset import Dataset, concatenate
from mlf.data.options import ABOUT_ROWS
from mlf.data.tables.cells import folded, shown, suggestion, to_numbers
from mlf.data.tables.records import read_records
from mlf.data.tables.table import LABEL_NAMES
from mlf.errors import InputError
from mlf.estimator import Classifier
from mlf.tagger.python_rows import text_rows
from mlf.tagger.tagger import Tagger

Record: TypeAlias = dict[str, JsonValue]
Line: TypeAlias = dict[str, Any]  # of `prediction_lines`
Rows: TypeAlias = list[str] | Dataset  # bare texts are much quicker to join

SOURCE = "rows"
MOST_COMPARED = 20  # unknown keys of a row, with the names of its missing columns


class TableRows:
    """For a tagger of texts or named columns. A row is a text, or an object as in JSON Lines."""

    def __init__(self, tagger: Tagger) -> None:
        inputs = tagger.featurizer_.inputs
        self.features = tagger.features
        self.layout = replace(inputs.layout, format="jsonl")
        self.text = (self.layout.text or ("text",)) if inputs.has_text else ()
        self.columns = self.layout.features
        self.only_text = not inputs.columns
        self._needed = {folded(name): name for name in (*self.text, *self.columns)}
        told = (tagger.settings or {}).get
        unused = [*self.layout.labels, *(told("ignore") or ()), *map(told, ABOUT_ROWS)]
        self._known = {"id", *LABEL_NAMES, *(folded(name) for name in unused if name)}
        self._known |= {key for name in self._needed for key in _holders(name)}

    def check_keys(self, rows: Sequence[JsonValue]) -> None:
        """Refuse a row that lacks a column and has a key that is none: likely a misspelling."""
        for number, row in enumerate(rows if self.columns else (), 1):
            keys = {folded(key): key for key in _keys(row)}
            unknown = [key for name, key in keys.items() if self._is_unknown(name)]
            if not unknown:
                continue
            missing = [
                column
                for name, column in self._needed.items()
                if name not in keys and name.partition("[")[0] not in keys
            ]
            if missing:
                hints = ((key, suggestion(key, missing)) for key in unknown[:MOST_COMPARED])
                key, hint = next((pair for pair in hints if pair[1]), (unknown[0], ""))
                hint = hint or f", and the row lacks {shown(missing[0])}; give null if it is empty"
                raise InputError(f"the model has no column {shown(key)}{hint}", SOURCE, number)

    def _is_unknown(self, name: str) -> bool:
        in_objects = name.partition(".")[0] in ("id", *LABEL_NAMES)
        return name not in self._known and not in_objects

    def fields(self) -> list[JsonValue]:
        """Return the name and kind of each column."""
        categories = self.layout.categories or ()
        kinds = dict.fromkeys(self.text, "text")
        kinds |= {name: "category" if name in categories else "number" for name in self.columns}
        return [{"name": name, "kind": kind} for name, kind in kinds.items()]

    def example(self) -> JsonValue:
        if self.only_text:
            return "A text to tag"
        categories = self.layout.categories or ()
        row: Record = dict.fromkeys(self.text, "A text to tag")
        return row | {name: "" if name in categories else 0 for name in self.columns}

    def read(self, rows: Sequence[JsonValue]) -> Rows:
        if not self.only_text:
            return _joined(self._tables(dict(enumerate(rows, 1))))
        texts = [*map(self._plain_text, rows)]
        others = {at + 1: rows[at] for at, text in enumerate(texts) if text is None}
        read = (text for part in self._tables(others) for text in part.texts or ())
        return [next(read) if text is None else text for text in texts]

    def _tables(self, rows: dict[int, JsonValue]) -> list[Dataset]:
        if not rows:
            return []
        records = [self._record(row, number) for number, row in rows.items()]
        return list(read_records([(list(rows), records)], SOURCE, self.layout, alone=True))

    def _plain_text(self, row: JsonValue) -> str | None:
        """Return the text of a row that is plain enough to spare the reader."""
        if isinstance(row, dict) and len(self.text) == 1 and row.keys() <= {"id", *self.text}:
            row = row.get(self.text[0])
        return row if isinstance(row, str) else None

    def _record(self, row: JsonValue, number: int) -> Record:
        if isinstance(row, dict):
            return row
        names = [*map(shown, (*self.text, *self.columns))]
        wanted = f"an object with {', '.join(names[:8])}" + ", ..." * (len(names) > 8)
        raise InputError(f"expected {'a text or ' * self.only_text}{wanted}", SOURCE, number)


class MatrixRows:
    """For a model of numbered features, or an estimator saved from Python.

    A row is a list of all its numbers, or an object of those that are not 0 by their index. An
    estimator also takes columns: by name if it was trained on a DataFrame, and else in order.
    """

    text: tuple[str, ...] = ()
    only_text = False

    def __init__(self, model: Tagger | Classifier) -> None:
        self.tagger = model if isinstance(model, Tagger) else None
        self.columns = tuple(map(str, getattr(model, "feature_names_in_", ())))
        if isinstance(model, Tagger):
            inputs = model.featurizer_.inputs
            self.first, self.width = inputs.first_index, inputs.n_numbered
        else:
            self.first, self.width = 0, model.n_features_in_

    def example(self) -> JsonValue:
        return dict.fromkeys(self.columns, 0) or {str(self.first): 1}

    def check_keys(self, rows: Sequence[JsonValue]) -> None:
        """`read` refuses any row that lacks a column."""

    def fields(self) -> list[JsonValue]:
        return [{"name": name, "kind": "number"} for name in self.columns]

    def features(self, rows: Dataset) -> Matrix:
        return self.tagger.features(rows) if self.tagger else as_matrix(rows.values)

    def read(self, rows: Sequence[JsonValue]) -> Rows:
        places, values = zip(*(self._entries(row, n) for n, row in enumerate(rows, 1)), strict=True)
        ends, shape = np.cumsum([0, *map(len, places)]), (len(rows), self.first + self.width)
        matrix = sparse.csr_array((np.concatenate(values), np.concatenate(places), ends), shape)
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
        return replace(text_rows([""] * len(rows)), texts=None, values=matrix, columns=None)

    def _entries(self, row: JsonValue, number: int) -> tuple[Ints, Floats]:
        def refuse(cause: str) -> InputError:
            return InputError(cause, SOURCE, number)

        if not isinstance(row, list | dict):
            raise refuse("expected a list of numbers, or an object of them; the model has no text")
        if isinstance(row, dict):
            row = {key: cell for key, cell in row.items() if folded(key) != "id"}
            if not self.columns and all(key.isdecimal() and len(key) < 19 for key in row):
                places = np.array([*map(int, row)], np.int64)
                known = places < self.first + self.width  # as in a file, others are left out
                return places[known], self._numbers(list(row.values()), number)[known]
            row = self._in_order(row, number)
        if len(row) != self.width:
            raise refuse(f"{len(row)} features, but the model takes {self.width}")
        return self.first + np.arange(self.width), self._numbers(row, number)

    def _in_order(self, row: Record, number: int) -> list[JsonValue]:
        if self.tagger:
            cause = "the model was trained on numbered features, unlike these"
            raise InputError(cause, SOURCE, number)
        columns = self.columns or tuple(key for key in row if folded(key) not in LABEL_NAMES)
        for name in sorted(set(map(folded, columns)) - set(map(folded, row)))[:1]:
            raise InputError(f"there is no feature column {shown(name)}", SOURCE, number)
        cells = {folded(key): cell for key, cell in row.items()} | row
        return [cells.get(name, cells[folded(name)]) for name in columns]

    def _numbers(self, cells: list[JsonValue], number: int) -> Floats:
        flags = (int(cell) if isinstance(cell, bool) else cell for cell in cells)
        written = ["" if cell is None or cell != cell else str(cell) for cell in flags]

        def refuse(at: int, fault: str) -> InputError:
            if not written[at]:
                return InputError("this model cannot take a missing value", SOURCE, number)
            return InputError(f"value {shown(written[at])} {fault}", SOURCE, number)

        return to_numbers(written, refuse, ("",) if self.tagger else ())


def _keys(row: JsonValue) -> Iterator[str]:
    """Yield a row's keys, and those of an object within it as the columns are named."""
    for key, value in row.items() if isinstance(row, dict) else ():
        if isinstance(value, dict):
            yield from (f"{key}.{inner}" for inner in value)
        else:
            yield key


def _holders(column: str) -> set[str]:
    """Return the keys that may hold a column: its own, or that of its list or object."""
    return {column, column.partition("[")[0], column.partition(".")[0]}


def reader_of(model: Tagger | Classifier) -> TableRows | MatrixRows:
    if isinstance(model, Tagger) and model.featurizer_.inputs.columns is not None:
        return TableRows(model)
    return MatrixRows(model)


def joined(parts: Sequence[Rows]) -> Dataset:
    """Return the rows of several requests to one model as one batch."""
    if tables := [part for part in parts if isinstance(part, Dataset)]:
        return _joined(tables)
    return text_rows(list(chain.from_iterable(p for p in parts if isinstance(p, list))))


def _joined(parts: Sequence[Dataset]) -> Dataset:
    return replace(concatenate(parts) if parts[1:] else parts[0], ids=None)


def ids_of(rows: Sequence[JsonValue]) -> Iterator[Record]:
    """Yield what starts each row's answer: its id, if it has one."""
    for number, row in enumerate(rows, 1):
        keys = [key for key in row if folded(key) == "id"] if isinstance(row, dict) else []
        if not (keys and isinstance(row, dict)) or isinstance(own := row[keys[0]], dict):
            yield {}
            continue
        try:
            json.dumps(own, allow_nan=False)
        except ValueError:
            raise InputError("the id is not a finite number", SOURCE, number) from None
        yield {"id": own}

"""ARFF rows, dense and sparse, as Mulan and MEKA write them."""

import logging
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
from scipy import sparse

from mlf.core.arrays import Floats, Ints, Matrix
from mlf.data.arrivals import is_answering, wants_input
from mlf.data.dataset import Dataset, Unsure, align, indicators, unknown_rows
from mlf.data.faults import converted, sound
from mlf.data.lines import Lines, batched
from mlf.data.options import ReadOptions
from mlf.data.readers.arff_header import Attribute, find_labels, read_header, tokens, unquote
from mlf.data.tables.cells import TRUTH, UNKNOWN, find_columns, present, shown, to_numbers
from mlf.data.tables.keys import is_key, warn_of_keys
from mlf.data.tables.label_columns import hinted_columns
from mlf.data.tables.set_aside import about_columns, without_ignored
from mlf.errors import InputError

log = logging.getLogger("mlf")

# Rows that `str.split` can take apart; the rest go through the tokeniser.
_PLAIN_SPARSE = re.compile(r"\{(?:[0-9]++ [^\s,{}%'\"]++,?+)*+\}")
_NOT_PLAIN_DENSE = " \t{}%'\""


def is_arff(head: list[str], options: ReadOptions) -> bool:
    return head[0].lstrip().lower().startswith("@relation")


def read_arff(lines: Lines, source: str, options: ReadOptions) -> Iterator[Dataset]:
    """Yield batches. A nominal feature becomes a 0/1 column for each value."""
    header = read_header(lines, source)
    reader = _Reader(*header, source, options)
    is_open = options.categories is None and not is_answering()
    rows = ((n, row) for n, line in lines if (row := line.strip()) and row[0] != "%")
    for numbers, batch in batched(rows, len):
        keys = reader.keys(numbers, sound(batch)) if is_open and not options.features else []
        if keys := [key for key in keys if not present(options.text, [key])]:
            warn_of_keys(keys, source)
            reader = _Reader(*header, source, replace(options, ignore=(*options.ignore, *keys)))
        is_open = False
        yield from converted(numbers, batch, reader.parse)


def _is_flag(attribute: Attribute) -> bool:
    return attribute.kind == "nominal" and set(attribute.values) <= {"0", "1"}


class _Reader:
    def __init__(
        self, relation: str, attributes: list[Attribute], source: str, options: ReadOptions
    ) -> None:
        self.attributes, self.source, self.warned = attributes, source, False
        names = [attribute.name for attribute in attributes]
        settled = options.categories is not None
        ways = "name them with --labels, in a Mulan XML file beside it, or by -C in @relation"
        self.no_labels = InputError(f"no attribute is marked as a label; {ways}", source)
        try:
            self.labels = find_labels(relation, names, source, options)
        except InputError as error:
            if not settled:
                raise
            self.labels, self.no_labels = [], error
        if options.hints and not self.labels and not options.labels:
            features = set(options.features)
            flags = [_is_flag(each) and each.name not in features for each in attributes]
            self.labels = [*map(names.index, hinted_columns(names, flags, options.hints, source))]
        names, options = without_ignored(names, options, source)
        self.labels = [i for i in self.labels if names[i]]
        # The weights in braces, unless an attribute has that name.
        is_weighted = (options.weights or "").lower() == "weight" and not present(["weight"], names)
        self.weights: list[str] | None = [] if is_weighted else None
        self.about = about_columns(
            replace(options, weights=None) if is_weighted else options, names, source
        )
        others = sorted(
            {i for i, name in enumerate(names) if name} - {*self.labels, *self.about.values()}
        )
        self.id = next((i for i in others if self._is_id(attributes[i], options)), None)
        others = [i for i in others if i != self.id]
        self.text = find_columns(options.text, names, source)
        if not self.text and not (options.features and settled):
            self.text = [i for i in others if attributes[i].kind == "string"]
        self.features = find_columns(options.features, names, source)
        if not self.features and not settled:
            usable = [i for i in others if attributes[i].kind in ("numeric", "nominal")]
            self.features = [i for i in usable if i not in self.text]
            for i in sorted(set(others) - {*usable, *self.text}):
                log.warning("%s: left out the %s %s", source, attributes[i].kind, shown(names[i]))
        self._check_roles()
        self.layout = ReadOptions(
            groups=options.groups,
            time=options.time,
            weights=options.weights,
            partial=options.partial,
            ignore=options.ignore,
            labels=tuple(names[i] for i in self.labels),
            text=tuple(names[i] for i in self.text),
            features=tuple(names[i] for i in self.features),
            categories=tuple(names[i] for i in self.features if not self._is_number(i)),
        )
        # Numbers, and flags declared {0,1}, mean what they say and are 0 if left out of a row.
        self.flags = np.array([a.values == ("0", "1") for a in attributes])
        self.literal = self.flags | [a.kind == "numeric" for a in attributes]

    @staticmethod
    def _is_id(attribute: Attribute, options: ReadOptions) -> bool:
        # In a bag of words "id" is a word, so a numeric attribute of that name stays a feature.
        chosen = attribute.name in (*options.text, *options.features)
        return attribute.name.lower() == "id" and attribute.kind == "string" and not chosen

    def _is_number(self, place: int) -> bool:
        return self.attributes[place].kind == "numeric" or _is_flag(self.attributes[place])

    def _check_roles(self) -> None:
        labels = set(self.labels)
        for place in {*self.about.values()} & {*labels, *self.text, *self.features}:
            name = shown(self.attributes[place].name)
            raise InputError(f"attribute {name} is given two roles", self.source)
        for place in self.labels:
            name, values = self.attributes[place].name, self.attributes[place].values
            truths = bool(values) and all(value.lower() in TRUTH for value in values)
            if not truths and self.attributes[place].kind != "numeric":
                raise InputError(f"label {shown(name)} is not declared as 0 or 1", self.source)
        for places, kinds, role in (
            (self.features, ("numeric", "nominal"), "a feature"),
            (self.text, ("string", "nominal"), "text"),
        ):
            for place in places:
                attribute = self.attributes[place]
                if place in labels or attribute.kind not in kinds:
                    kind = "label" if place in labels else f"{attribute.kind} attribute"
                    cause = f"the {kind} {shown(attribute.name)} cannot be {role}"
                    raise InputError(cause, self.source)

    def keys(self, numbers: list[int], batch: list[str]) -> list[str]:
        """Return the attributes that are keys of these rows, unless the rows are sparse."""
        if any(row.startswith("{") for row in batch):
            return []
        places = [*self.features, *(self.text if self.features or self.text[1:] else ())]
        first = self._split(batch[0], numbers[0])[1]
        places = [i for i in places if i in self.text or "." not in first[i]]  # to spare the work
        rows = [self._split(row, n)[1] for n, row in zip(numbers, batch, strict=True) if places]
        columns = ((self.attributes[i].name, [unquote(row[i]) for row in rows]) for i in places)
        return [name for name, column in columns if is_key(name, column)]

    def parse(self, numbers: list[int], batch: list[str]) -> Dataset:
        self.weights = None if self.weights is None else []
        split = [self._split(row, number) for number, row in zip(numbers, batch, strict=True)]
        rows = np.repeat(np.arange(len(batch)), [len(cells) for _, cells in split])
        lines = np.array(numbers)
        places = self._places([indices for indices, _ in split], rows, lines)
        cells = np.array(list(chain.from_iterable(cells for _, cells in split)), dtype=object)
        dense, of_labels = not batch[0].startswith("{"), np.isin(places, self.labels)
        odd = set(cells[of_labels].tolist()) - {"0", "1"}
        for withheld in (cell for cell in odd if cell and unquote(cell).lower() in UNKNOWN):
            cells[of_labels & (cells == withheld)] = "?"
        try:
            data = self._convert(numbers, cells, places, rows, dense)
        except InputError as fault:
            cells[of_labels] = "?"  # if that mends the rows, they can still be predicted
            data = replace(self._convert(numbers, cells, places, rows, dense), label_fault=fault)
        if not wants_input():
            return data
        names, pairs = (
            [each.name for each in self.attributes],
            (zip(*r, strict=True) for r in split),
        )
        return replace(data, inputs=[{names[int(i)]: unquote(c) for i, c in row} for row in pairs])

    def _convert(
        self, numbers: list[int], cells: np.ndarray, places: Ints, rows: Ints, dense: bool
    ) -> Dataset:
        lines, literal = np.array(numbers), self.literal[places]
        entries = self._numbers(cells[literal], places[literal], lines[rows[literal]])
        shape = (len(lines), len(self.attributes))
        table = sparse.csr_array((entries, (rows[literal], places[literal])), shape=shape)
        table.eliminate_zeros()
        words = self._words(cells[~literal], places[~literal], rows[~literal], numbers)

        labels = self._select(table, words, self.labels)
        values, columns = self._values(table, words)
        texts = [words.get(place, ["?"] * len(lines)) for place in self.text]
        data = Dataset(
            self.source,
            lines,
            labels == 1,
            self.layout.labels,
            values,
            columns,
            dense=dense,
            texts=["\n".join(filter(None, row)) for row in zip(*texts, strict=True)] or None,
            ids=None if self.id is None else list(words[self.id]),
            layout=self.layout,
            unlabelled=None if self.labels else self.no_labels,
        )
        return self._checked(replace(data, **self._about_rows(data, table, words)), labels.tocoo())

    def _about_rows(self, data: Dataset, table: Matrix, words: dict[int, list]) -> dict[str, Any]:
        found: dict[str, Any] = {
            role: np.array(words[place], object)
            if place in words
            else table[:, [place]].toarray()[:, 0]
            for role, place in self.about.items()
        }
        if (cells := self.weights) is not None:
            found["weights"] = to_numbers(
                cells, lambda row, fault: data.fault(f"weight {shown(cells[row])} {fault}", row)
            )
        return found

    def _split(self, row: str, number: int) -> tuple[Sequence[str | int], list[str]]:
        """Return a row's attribute indices and its cells."""
        if self.weights is not None:
            self.weights.append("1")
        if _PLAIN_SPARSE.fullmatch(row):
            words = row[1:-1].replace(",", " ").split()
            return words[::2], words[1::2]
        if any(character in row for character in _NOT_PLAIN_DENSE):
            words = self._without_weight(tokens(row, self.source, number))
            if words[0] == "{":
                return self._split_sparse(words, number)
            cells = [word for word in words if word != ","]
        else:
            cells = row.removesuffix(",").split(",")
        if len(cells) != len(self.attributes):
            declared = f"{len(self.attributes)} attributes are declared"
            raise InputError(f"the row has {len(cells)} values but {declared}", self.source, number)
        return range(len(cells)), cells

    def _split_sparse(self, words: list[str], number: int) -> tuple[list[str], list[str]]:
        inner = [word for word in words[1:-1] if word != ","]
        if words[-1] != "}" or len(inner) % 2 or not all(map(str.isdecimal, inner[::2])):
            raise InputError("expected a sparse row, {index value, ...}", self.source, number)
        return inner[::2], inner[1::2]

    def _without_weight(self, words: list[str]) -> list[str]:
        if len(words) < 5 or (words[-3], words[-1]) != ("{", "}"):
            return words
        if self.weights is not None:
            self.weights[-1] = words[-2]
        elif not self.warned:
            advice = "every row counts once, unless training gets --weights weight"
            log.warning("%s: instance weights are not used; %s", self.source, advice)
            self.warned = True
        return words[:-3]

    def _places(self, indices: list[Sequence[str | int]], rows: Ints, lines: Ints) -> Ints:
        width = len(self.attributes)
        places = np.fromiter(map(float, chain.from_iterable(indices)), np.float64, len(rows))
        for at in np.flatnonzero(places >= width)[:1]:
            allowed = f"the {width} attributes have indices 0 to {width - 1}"
            cause = f"index {places[at]:.15g} is out of range; {allowed}"
            raise InputError(cause, self.source, lines[rows[at]])
        keys = np.sort(rows * width + places.astype(np.int64), kind="stable")
        for key in keys[1:][np.diff(keys) == 0][:1]:
            raise InputError(f"index {key % width} occurs twice", self.source, lines[key // width])
        return places.astype(np.int64)

    def _numbers(self, cells: np.ndarray, places: Ints, lines: Ints) -> Floats:
        def refuse(at: int, fault: str) -> InputError:
            attribute = self.attributes[places[at]]
            if attribute.values:
                return self._undeclared(cells[at], attribute, lines[at])
            cause = f"value {shown(cells[at])} of attribute {shown(attribute.name)} {fault}"
            return InputError(cause, self.source, lines[at])

        plain = cells.tolist()
        if any(quote in "".join(plain) for quote in "'\""):
            plain = list(map(unquote, plain))
        numbers = to_numbers(plain, refuse, missing=("?",))
        wrong = self.flags[places] & (numbers != 0) & (numbers != 1) & ~np.isnan(numbers)
        if wrong.any():
            raise refuse(int(wrong.argmax()), "")
        return numbers

    def _undeclared(self, cell: str, attribute: Attribute, line: int) -> InputError:
        allowed = " and ".join(map(shown, attribute.values[:6]))
        more = " and more" if len(attribute.values) > 6 else ""
        cause = f"value {shown(cell)} is not declared for attribute {shown(attribute.name)}"
        return InputError(f"{cause}, which allows {allowed}{more}", self.source, line)

    def _words(
        self, cells: np.ndarray, places: Ints, rows: Ints, numbers: list[int]
    ) -> dict[int, list[str | None]]:
        """Return the columns that are not literal. Left out of a row means the first value."""
        words: dict[int, list[str | None]] = {}
        allowed = {}
        for place in np.flatnonzero(~self.literal).tolist():
            values = self.attributes[place].values
            words[place] = [values[0] if values else None] * len(numbers)
            allowed[place] = set(values)
        for cell, place, row in zip(cells, places.tolist(), rows.tolist(), strict=True):
            words[place][row] = word = None if cell == "?" else unquote(cell)
            if word is not None and allowed[place] and word not in allowed[place]:
                raise self._undeclared(word, self.attributes[place], numbers[row])
        return words

    def _select(self, table: Matrix, words: dict[int, list], places: list[int]) -> Matrix:
        """Return columns of numbers and truth values, wherever each was parsed."""
        selected = table[:, places]
        spelled = [(column, words[place]) for column, place in enumerate(places) if place in words]
        if spelled:
            truths = [[np.nan if w is None else TRUTH[w.lower()] for w in c] for _, c in spelled]
            found = sparse.coo_array(np.array(truths, dtype=np.float64))
            columns = np.array([column for column, _ in spelled])[found.row]
            selected += sparse.csr_array((found.data, (found.col, columns)), shape=selected.shape)
        selected.sort_indices()
        return selected

    def _checked(self, data: Dataset, flags: Matrix) -> Dataset:
        """Refuse a flag that is not 0 or 1, and mark the rows that have an unknown one."""
        unknown = np.isnan(flags.data)
        for at in np.flatnonzero((flags.data != 1) & ~unknown)[:1]:
            name = shown(data.label_names[flags.col[at]])
            cause = f"value {flags.data[at]:g} of label {name} is not 0 or 1"
            raise InputError(cause, self.source, data.lines[flags.row[at]])
        if self.layout.partial:
            cells = sparse.csr_array((unknown, flags.coords), flags.shape)
            return replace(data, unsure=Unsure(cells, data.label_names))
        for label in flags.col[unknown][:1]:
            mask = np.isin(np.arange(len(data)), flags.row[unknown])
            return unknown_rows(
                data, mask, f"label {shown(data.label_names[label])} is unknown (?)"
            )
        return data

    def _values(self, table: Matrix, words: dict[int, list]) -> tuple[Matrix, tuple[str, ...]]:
        numeric = [place for place in self.features if self._is_number(place)]
        blocks = [self._select(table, words, numeric)]
        columns = [self.attributes[place].name for place in numeric]
        for place in self.features:
            if not self._is_number(place):
                attribute = self.attributes[place]
                held, values = indicators([] if w is None else [w] for w in words[place])
                blocks.append(align(held, values, attribute.values))
                columns += [f"{attribute.name}={value}" for value in attribute.values]
        return sparse.hstack(blocks, "csr", dtype=np.float64), tuple(columns)

"""Named columns of text cells, from any kind of table: settling their roles and converting them."""

import logging
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from mlf.core.arrays import Floats
from mlf.data.arrivals import is_answering
from mlf.data.dataset import Dataset, indicators
from mlf.data.options import ReadOptions
from mlf.data.tables.cells import MISSING, find_columns, folded, present, shown
from mlf.data.tables.flags import with_flags
from mlf.data.tables.keys import is_key, warn_of_keys
from mlf.data.tables.label_columns import (
    LABEL_NAMES,
    hinted_columns,
    hold_names,
    holds_flags,
    label_columns,
    listing_column,
    named_in,
    stem,
)
from mlf.data.tables.numerals import Numerals, looks_numeric
from mlf.data.tables.set_aside import about_columns, without_ignored
from mlf.data.times import may_be_months
from mlf.errors import InputError

log = logging.getLogger("mlf")

TEXT_NAMES = ("text",)
MAX_CATEGORIES = 100
_ANSWERS = {"accept", "reject", "ignore"}
_BOOKKEEPING = {"annotation id", "annotator", "lead time"}  # in Label Studio's tables
_DATE = re.compile(r"\s*[0-9]{1,4}([-/.])[0-9]{1,2}\1[0-9]{2,4}([T ][0-9:.+\-ZAPMUTCG ]*)?\s*")
_MEASURE = re.compile(r"-?[0-9][0-9.,]*+ ?([^\s0-9]{1,6})")


class Table:
    """Settles each column's role on the first batch, and then converts batch after batch."""

    def __init__(
        self,
        names: Sequence[str],
        sample: Sequence[Sequence[str]],
        source: str,
        options: ReadOptions,
        *,
        semicolons: bool = False,
        lists: bool = False,
        alone: bool = False,
    ) -> None:
        """`sample` holds the columns of the first batch; `lists` says the labels are JSON lists.

        With `alone`, each row has its own decimal mark.
        """
        self.alone, self.semicolons = alone, semicolons
        self.names, self.source, settled = names, source, options.categories is not None
        has_roles = bool(options.text or options.features)
        names, options = without_ignored(names, options, source)
        self.labels = label_columns(names, sample, source, options)
        if options.hints and not options.labels and not self.labels:
            options = replace(options, labels=_hinted(names, sample, source, options))
            self.labels = find_columns(options.labels, names, source)
        self.wanted_labels = options.labels
        own = [names[i] for i in self.labels], [sample[i] for i in self.labels]
        self.joined = bool(self.labels) and (lists or hold_names(*own))
        self.text = find_columns(options.text, names, source)
        features = find_columns(options.features, names, source)
        self.about = about_columns(options, names, source)
        taken = [*self.labels, *self.text, *features, *{*self.about.values()}]
        for place in sorted({place for place in taken if taken.count(place) > 1})[:1]:
            raise InputError(f"column {shown(names[place])} is given two roles", source)
        others = sorted(set(range(len(names))) - set(taken))
        free = [*others, *self.about.values()]  # the rows of a group may share their id
        self.id = next((i for i in free if folded(names[i]) == "id"), None)
        others = [i for i in others if i != self.id and not _is_index(names[i])]

        if settled:
            categories = set(find_columns(options.categories or (), names, source))
            if not has_roles:  # trained on a format without columns
                self.text = self._text_among(others, sample)
        else:
            categories = {i for i in features if _kind(sample[i]) != "number"}
            features = features or self._infer(others, sample, categories)
            if options.features and not self.text:
                self.text = [i for i in others if folded(names[i]) in TEXT_NAMES]
        self.numeric = [i for i in features if i not in categories]
        self.categories = [i for i in features if i in categories]
        self.counts = {  # the roles whose columns hold numbers
            role
            for role, i in self.about.items()
            if role == "weights" or (role == "times" and _counts_time(sample[i]))
        }
        numbers = [*self.numeric, *(self.about[role] for role in sorted(self.counts))]
        self.numerals = Numerals([sample[i] for i in numbers], source, semicolons=semicolons)
        # Prodigy writes the label that it asked about, and in this column whether it holds.
        self.answer = next((i for i in others if names[i] == "answer"), None)
        self.settled = settled

        # The training data's spelling of each name, so that columns match whatever their case.
        self.spelling = list(names)
        if settled:
            wanted = present(options.labels or LABEL_NAMES, names)[: None if options.labels else 1]
            for chosen, places in ((wanted, self.labels), (options.features, features)):
                for name, place in zip(chosen, places, strict=False):
                    self.spelling[place] = name
        self.layout = replace(
            options,
            labels=self._named(self.labels),
            text=self._named(self.text),
            features=self._named(features),
            categories=self._named(self.categories),
        )

    def used(self) -> set[int | None]:
        """Return the places of the columns whose cells `convert` reads, given the ids."""
        features = (*self.text, *self.numeric, *self.categories)
        return {*self.labels, *features, *self.about.values(), self.answer}

    def _named(self, places: Sequence[int]) -> tuple[str, ...]:
        return tuple(self.spelling[place] for place in places)

    def _text_among(self, places: list[int], sample: Sequence[Sequence[str]]) -> list[int]:
        named = [i for i in places if folded(self.names[i]) in TEXT_NAMES]
        return named or [i for i in places if _kind(sample[i]) == "text"]

    def _infer(
        self, places: list[int], sample: Sequence[Sequence[str]], categories: set[int]
    ) -> list[int]:
        """Give the unclaimed columns their roles; return the features among them."""
        chosen_text = bool(self.text)
        has_model = is_answering()  # an estimator from Python, which may have learnt from a key
        features, left_out, keys = [], [], []
        # What tells of the labelling, or is one more column of labels, gives the labels away.
        apart = {stem(self.names[self.labels[0]])} if self.joined else set()
        apart |= _BOOKKEEPING if set(map(folded, self.names)) >= _BOOKKEEPING else set()
        for place in places:
            is_text = folded(self.names[place]) in TEXT_NAMES
            kind = "text" if is_text else _kind(sample[place])
            if kind == "empty" and re.search(
                r"\[[0-9]+\]$", self.names[place]
            ):  # a vector stays whole
                kind = "number"
            is_unused = kind in ("empty", "constant", "date") or (chosen_text and kind != "number")
            if is_unused or stem(self.names[place]) in apart or self._is_of_question(place):
                left_out.append(shown(self.names[place]))
            elif not (is_text or has_model) and is_key(self.names[place], sample[place]):
                keys.append(self.names[place])
            elif kind == "text":
                self.text.append(place)
            else:
                features.append(place)
                if kind == "category":
                    categories.add(place)
        if left_out:
            advice = "--text or --features brings a column in"
            log.warning("%s: left out %s; %s", self.source, ", ".join(left_out), advice)
        warn_of_keys(keys, self.source)
        return features

    def _is_of_question(self, place: int) -> bool:
        """Tell what Argilla keeps beside topics.responses: who answered, and a model's guess."""
        question = self.names[place].partition(".")[0]
        return any(self.names[label] == f"{question}.responses" for label in self.labels)

    def convert(
        self, numbers: list[int], columns: Sequence[Sequence[str]], ids: Any = None
    ) -> Dataset:
        """Return a batch, given each row's line and the cells column by column."""
        numeric = self._numbers(numbers, [columns[place] for place in self.numeric])
        held, values = indicators(
            [
                f"{self.spelling[place]}={cell}"
                for place in self.categories
                if (cell := columns[place][row].strip().casefold()) not in ("", "?")
            ]
            for row in range(len(numbers))
        )
        if self.categories:
            features = sparse.hstack([sparse.csr_array(numeric), held], "csr", dtype=np.float64)
        else:
            features = sparse.csr_array(numeric) if self.numeric else held.astype(np.float64)
        texts = zip(*(columns[place] for place in self.text), strict=True)
        if self.id is not None and ids is None:
            ids = [cell.strip() for cell in columns[self.id]]
        data = Dataset(
            self.source,
            np.array(numbers),
            sparse.csr_array((len(numbers), 0), dtype=bool),
            (),
            features,
            (*self._named(self.numeric), *values),
            dense=True,
            texts=["\n".join(row) for row in texts] or None,
            ids=ids,
            layout=self.layout,
            joined=self.joined,
            unlabelled=self._absent_labels() or self._rejected(numbers, columns),
        )
        for role, place in self.about.items():
            own: Any = np.array(columns[place], object)
            if role in self.counts:
                own = self.numerals.parse(columns[place], self.names[place], numbers)
            data = replace(data, **{role: own})
        label_cells = [columns[place] for place in self.labels]
        if not self.joined:
            return with_flags(data, label_cells) if label_cells else data
        labels, cells = indicators(named_in(label_cells))
        levels = np.array(label_cells, object).T if len(label_cells) > 1 else None
        return replace(data, labels=labels, label_names=cells, levels=levels)

    def _numbers(self, lines: list[int], columns: Sequence[Sequence[str]]) -> Floats:
        numerals = self.numerals
        if self.alone:
            if lines[1:] and any("," in "".join(column) for column in columns):
                rows = enumerate(lines)
                return np.vstack([self._numbers([n], [[c[at]] for c in columns]) for at, n in rows])
            numerals = Numerals(columns, self.source, semicolons=self.semicolons)
        numeric = np.empty((len(lines), len(columns)))
        for at, (place, column) in enumerate(zip(self.numeric, columns, strict=True)):
            numeric[:, at] = numerals.parse(column, self.names[place], lines)
        return numeric

    def _rejected(self, numbers: list[int], columns: Sequence[Sequence[str]]) -> InputError | None:
        answers = () if self.answer is None else columns[self.answer]
        if not self.joined or not {"accept"} < {*answers, "accept"} <= _ANSWERS:
            return None
        row = next(row for row, answer in enumerate(answers) if answer != "accept")
        cause = f"the answer is {answers[row]}, so the row's label may not hold"
        advice = "list only accepted labels, or make answer a feature with --features"
        error = InputError(f"{cause}; {advice}", self.source, numbers[row])
        if self.settled:
            self.answer = None
            log.warning("%s", error)
        return None if self.settled else error

    def _absent_labels(self) -> InputError | None:
        if self.labels and not self.wanted_labels:
            return None
        try:
            find_columns(self.wanted_labels or LABEL_NAMES[:1], self.names, self.source)
        except InputError as error:
            advice = "--labels names the label columns"
            if not present((*TEXT_NAMES, "id"), self.names):
                advice += "; --columns names those of a table without a header"
            return InputError(f"{error.cause} ({advice})", self.source)
        return None


def _hinted(
    names: Sequence[str], sample: Sequence[Sequence[str]], source: str, options: ReadOptions
) -> tuple[str, ...]:
    """Return the label columns that the options' hints point to, if any."""
    assert options.hints
    taken = set(map(folded, (*options.named(), *TEXT_NAMES, "id")))
    columns = zip(names, sample, strict=True)
    free = {n: cells for n, cells in columns if folded(n) not in taken and not _is_index(n)}
    flags = [name in free and holds_flags(free[name]) for name in names]
    found = hinted_columns(names, flags, options.hints, source)
    return tuple(found or listing_column(free, options.hints))


def _counts_time(column: Sequence[str]) -> bool:
    return _kind(column) == "number" and not may_be_months(column)


def _is_index(name: str) -> bool:
    """Tell the row numbers that pandas and R write, and rewrite under a made-up name."""
    return not name or name.startswith("Unnamed: ")


def _kind(column: Sequence[str]) -> str:
    """Judge by the majority, so that a typo in a column of numbers is refused, not read as text."""
    cells = [cell for raw in column if (cell := raw.strip()).lower() not in MISSING]
    if not cells:
        return "empty"
    some = cells[:: 1 + len(cells) // 200]
    if sum(bool(_DATE.fullmatch(cell)) for cell in some) > len(some) / 2:
        return "date"
    if sum(map(looks_numeric, some)) >= len(some) / 2:
        return "number"
    units = Counter(found[1] for cell in some if (found := _MEASURE.fullmatch(cell)))
    if max(units.values(), default=0) > 0.8 * len(some):
        return "number"  # to be refused: as words, 12 cm would be no nearer to 13 cm than to 90
    if len(cells) == len(column) > 2 and len(set(cells)) == 1:
        return "constant"
    few = len(set(cells)) <= min(MAX_CATEGORIES, max(2, len(cells) / 2))
    return "category" if few and all(len(cell.split()) <= 3 for cell in cells) else "text"

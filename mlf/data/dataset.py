"""Rows as the readers give them, before any feature is fitted."""

import hashlib
import json
from collections import ChainMap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, compress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from mlf.core.arrays import Floats, Ints, Labels, Matrix
from mlf.data.options import ReadOptions
from mlf.errors import InputError

_BY_ROW = ("unknown", "groups", "times", "weights", "levels")


class Unsure(NamedTuple):
    """The cells whose flags are unknown: a boolean matrix of rows by `names`."""

    cells: Matrix
    names: tuple[str, ...]


class FlagPlace(NamedTuple):
    """A cell in a column of flags."""

    line: int
    label: int
    cell: str


@dataclass(frozen=True, eq=False)
class Dataset:
    """A whole data file, or one batch of its rows."""

    source: str
    lines: Ints  # where each row starts in the file
    labels: Matrix  # boolean csr_array, a column for each of `label_names`
    label_names: tuple[str, ...]
    values: Matrix  # float64 csr_array; NaN is a missing value
    # The names of the columns of `values`. None if the file numbers its features: then column k
    # is index k, whether the file counts from 0 or 1.
    columns: tuple[str, ...] | None = ()
    first_index: int = 0  # of numbered features: 1 until the file shows that it counts from 0
    dense: bool = False  # the file writes its zeros out
    texts: list[str] | None = None
    ids: list[str | int | None] | None = None
    layout: ReadOptions = field(default_factory=ReadOptions)  # the roles, as they were settled
    joined: bool = False  # `label_names` are still whole cells, such as "a|b"
    separators: tuple[str, ...] = ()  # what divides those cells, where the format says
    unlabelled: InputError | None = None  # why the rows cannot serve to train or evaluate
    unknown: Labels | None = None  # a mask of rows, if that is because their labels are unknown
    label_fault: InputError | None = None  # of malformed labels, which only prediction ignores
    lists_labels: bool = False  # its labels are those that its rows name, and no declared ones
    # Until the whole file settles what they mean: the blank cells of columns of flags, where each
    # word first stands in those columns, and the cells of several columns of names.
    blanks: Matrix | None = None
    flag_words: dict[str, FlagPlace] = field(default_factory=dict)
    levels: NDArray[np.object_] | None = None
    # With partial labels. A row that `unknown` marks is then unknown in every label.
    unsure: Unsure | None = None
    groups: NDArray[np.object_] | None = None
    times: NDArray[np.object_] | None = None  # numbers, or dates as they were written
    weights: Floats | None = None
    numbered: tuple[str, ...] = ()  # the name of each label's number, if the file gives both
    # For prediction alone: each row's own columns, and why an empty batch stands for a row.
    inputs: list[dict[str, object]] | None = None
    refusal: InputError | None = None

    def __len__(self) -> int:
        return len(self.lines)

    @cached_property
    def Y(self) -> Labels:
        """The labels, rows by `label_names`."""
        return self.labels_as(self.label_names)

    def labels_as(self, names: Sequence[str]) -> Labels:
        """Return the labels with a column for each of `names`; other labels are left out."""
        return align(self.labels, self.label_names, names).toarray()

    def unknown_as(self, names: Sequence[str]) -> Matrix:
        """Return which cells are unknown, with a column for each of `names`."""
        cells = (
            align(*self.unsure, names) if self.unsure else sparse.csr_array((len(self), len(names)))
        )
        if self.unknown is not None:
            cells = cells + sparse.csr_array(self.unknown[:, None]) @ sparse.csr_array(
                np.ones((1, len(names)))
            )
        return sparse.csr_array(cells != 0)

    def fault(self, cause: str, row: int) -> InputError:
        return InputError(cause, self.source, int(self.lines[row]))

    def take(self, rows: Any) -> "Dataset":
        """Return the rows that an index array or a mask selects."""
        rows = np.arange(len(self))[rows]
        return replace(
            self,
            lines=self.lines[rows],
            labels=self.labels[rows],
            values=self.values[rows],
            texts=None if self.texts is None else [self.texts[row] for row in rows],
            ids=None if self.ids is None else [self.ids[row] for row in rows],
            inputs=None if self.inputs is None else [self.inputs[row] for row in rows],
            blanks=None if self.blanks is None else self.blanks[rows],
            unsure=self.unsure and Unsure(self.unsure.cells[rows], self.unsure.names),
            **{k: own[rows] for k in _BY_ROW if (own := getattr(self, k)) is not None},
        )

    def only(self, rows: Labels) -> "Dataset":
        """Return the marked rows, without the labels that only the others have named."""
        kept = self.take(rows)
        if not self.lists_labels:
            return kept
        is_lost = (kept.labels.sum(axis=0) == 0) & (self.labels.sum(axis=0) > 0)
        names = tuple(compress(self.label_names, ~is_lost))
        return replace(kept, labels=align(kept.labels, self.label_names, names), label_names=names)

    @cached_property
    def digest(self) -> str:
        """A SHA-256 of the content, whatever the file's name, compression or line endings."""
        digest = hashlib.sha256(json.dumps([self.label_names, self.columns, self.texts]).encode())
        for matrix in (self.labels, self.values):
            digest.update(matrix.indptr.astype("<i8").tobytes())
            digest.update(matrix.indices.astype("<i8").tobytes())
        digest.update(self.values.data.astype("<f8").tobytes())
        return digest.hexdigest()


def indicators(rows: Iterable[Iterable[str]]) -> tuple[Matrix, tuple[str, ...]]:
    """Return a boolean matrix of which row holds which name, and the names of its columns."""
    numbers: dict[str, int] = {}
    held = [sorted({numbers.setdefault(name, len(numbers)) for name in row}) for row in rows]
    indptr = np.cumsum([0, *map(len, held)])
    indices = np.fromiter(chain.from_iterable(held), np.int64)
    matrix = (np.ones(len(indices), dtype=bool), indices, indptr)
    return sparse.csr_array(matrix, shape=(len(held), len(numbers))), tuple(numbers)


def move_columns(matrix: Matrix, targets: Ints, width: int) -> Matrix:
    """Return `matrix` with each stored entry in the column `targets` gives it; -1 drops it."""
    kept = targets >= 0
    indptr = np.concatenate([[0], np.cumsum(kept)])[matrix.indptr]
    index = np.int32 if max(len(targets), width) < 2**31 else np.int64
    parts = (matrix.data[kept], targets[kept].astype(index), indptr.astype(index))
    moved = sparse.csr_array(parts, shape=(matrix.shape[0], width))
    moved.sum_duplicates()
    return moved


def align(matrix: Matrix, names: Sequence[str], wanted: Sequence[str]) -> Matrix:
    """Return the columns that `wanted` names, with zeros for those that `matrix` lacks."""
    if tuple(names) == tuple(wanted):
        return matrix
    place = {name: column for column, name in enumerate(wanted)}
    targets = np.array([place.get(name, -1) for name in names], dtype=np.int64)
    return move_columns(matrix, targets[matrix.indices], len(wanted))


def whole_cells(cells: Iterable[str]) -> tuple[Matrix, tuple[str, ...]]:
    """Return the labels of a `joined` data set: which row holds which cell."""
    return indicators([cell] if cell else [] for cell in map(str.strip, cells))


def tagged_texts(source: str, lines: list[int], cells: list[str], texts: list[str]) -> Dataset:
    """Return a batch of texts, each with a cell of labels that spaces divide."""
    labels, nothing = whole_cells(" ".join(c.split()) for c in cells), (len(texts), 0)
    data = Dataset(source, np.array(lines), *labels, sparse.csr_array(nothing), texts=texts)
    return replace(data, joined=True, separators=(" ",))


def unknown_rows(data: Dataset, mask: Labels, cause: str) -> Dataset:
    """Return `data` with the labels of some rows marked as unknown. `cause` is the first's."""
    if not mask.any():
        return data
    if data.layout.partial:
        return replace(data, unknown=mask, unsure=data.unsure or Unsure(data.labels[:, :0], ()))
    error = InputError(cause, data.source, data.lines[mask.argmax()])
    return replace(data, unknown=mask, unlabelled=data.unlabelled or error)


def concatenate(batches: Sequence[Dataset]) -> Dataset:
    """Join batches whose features are of one kind."""
    first = batches[0]
    names = tuple(dict.fromkeys(chain.from_iterable(batch.label_names for batch in batches)))
    if first.columns is None:
        columns, width = None, max(batch.values.shape[1] for batch in batches)
        values = [move_columns(batch.values, batch.values.indices, width) for batch in batches]
    else:
        columns = tuple(dict.fromkeys(chain.from_iterable(b.columns or () for b in batches)))
        values = [align(batch.values, batch.columns or (), columns) for batch in batches]
    unknown = [np.zeros(len(b), bool) if b.unknown is None else b.unknown for b in batches]
    told = {name: [getattr(batch, name) for batch in batches] for name in _BY_ROW[1:]}
    joined: dict[str, Any] = {
        name: None if any(each is None for each in own) else np.concatenate(own)
        for name, own in told.items()
    }
    if unsure := [batch.unsure for batch in batches if batch.unsure]:
        named = tuple(dict.fromkeys(chain.from_iterable(each.names for each in unsure)))
        cells = [replace(batch, unknown=None).unknown_as(named) for batch in batches]
        joined["unsure"] = Unsure(sparse.vstack(cells, "csr"), named)
    if first.blanks is not None:
        joined["blanks"] = sparse.vstack([batch.blanks for batch in batches], "csr")
        joined["flag_words"] = dict(ChainMap(*(batch.flag_words for batch in batches)))
    return replace(
        first,
        **joined,
        lines=np.concatenate([batch.lines for batch in batches]),
        labels=sparse.vstack([align(b.labels, b.label_names, names) for b in batches], "csr"),
        label_names=names,
        values=sparse.vstack(values, "csr"),
        columns=columns,
        numbered=tuple(dict.fromkeys(name for batch in batches for name in batch.numbered)),
        first_index=min(batch.first_index for batch in batches),
        texts=first.texts and [text for batch in batches for text in batch.texts or ()],
        ids=[name for b in batches for name in b.ids or ()]
        if all(b.ids for b in batches)
        else None,
        unlabelled=next((batch.unlabelled for batch in batches if batch.unlabelled), None),
        unknown=np.concatenate(unknown) if any(mask.any() for mask in unknown) else None,
        label_fault=next((batch.label_fault for batch in batches if batch.label_fault), None),
    )

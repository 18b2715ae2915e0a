"""LIBSVM's multi-label format, and the extreme-classification format that adds a header to it."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import sparse

from mlf.data.dataset import Dataset, align, indicators, unknown_rows, whole_cells
from mlf.data.faults import converted
from mlf.data.limits import MAX_COLUMNS, MAX_INDEX, MAX_ROWS
from mlf.data.lines import Lines, batched
from mlf.data.options import ReadOptions
from mlf.data.tables.cells import shown, to_numbers
from mlf.errors import InputError

XC_HEADER = re.compile(r"\s*([0-9]{1,30})\s+([0-9]{1,30})\s+([0-9]{1,30})\s*")
_PAIRS = re.compile(r"(?:[0-9]++:[^\s:]++\s*+)*+")
_ROW = re.compile(r"\s*+(?:[^\s:,]++(?:,\s*+[^\s:,]++)*+\s++)?(?:qid|[0-9]++):\S++")
_QUERY = re.compile(r"qid:\S*")


def is_libsvm(head: list[str], options: ReadOptions) -> bool:
    return sum(bool(_ROW.match(line)) for line in head) > len(head) / 2


def is_xc(head: list[str], options: ReadOptions) -> bool:
    return bool(XC_HEADER.fullmatch(head[0]))


def read_libsvm(lines: Lines, source: str, options: ReadOptions) -> Iterator[Dataset]:
    """Yield batches. A line of just one space is scikit-learn's row with nothing in it."""
    rows = ((n, line) for n, line in lines if line == " \n" or line.partition("#")[0].strip())
    for numbers, batch in batched(rows, len):
        yield from converted(numbers, batch, partial(_parse, source=source))


def read_xc(lines: Lines, source: str, options: ReadOptions) -> Iterator[Dataset]:
    """Yield batches, checked against the header's counts of rows, features and labels."""
    start, first = next(((n, line) for n, line in lines if line.strip()), (1, ""))
    header = XC_HEADER.fullmatch(first)
    if not header:
        raise InputError("expected the numbers of rows, features and labels", source, start)
    n_rows, n_features, n_labels = counts = [int(count) for count in header.groups()]
    limits = {"rows": MAX_ROWS, "features": MAX_INDEX, "labels": MAX_COLUMNS}
    for count, (what, limit) in zip(counts, limits.items(), strict=True):
        if count > limit:
            cause = f"the header declares {count:,} {what}, past the limit of {limit:,}"
            raise InputError(cause, source, start)
    names = tuple(map(str, range(n_labels)))
    declared = set(names)

    def convert(numbers: list[int], batch: list[str]) -> Dataset:
        data = _parse(numbers, batch, source)
        parts, found = indicators(filter(None, cell.split(",")) for cell in data.label_names)
        labels = data.labels @ parts
        for column, name in enumerate(found):
            if name not in declared:
                holders = labels[:, [column]].toarray().ravel()
                cause = _out_of_range("label", name, n_labels)
                fault = data.label_fault or InputError(cause, source, numbers[holders.argmax()])
                if name == "?":
                    data = unknown_rows(data, holders, "the labels are unknown (?)")
                else:
                    data = replace(data, label_fault=fault)
        if data.values.shape[1] > n_features:
            row, index = data.values.nonzero()
            if (past := index >= n_features).any():
                cause = _out_of_range("feature", index[past][0], n_features)
                raise InputError(cause, source, numbers[row[past][0]])
        data.values.resize(len(data), n_features)
        labels = align(labels, found, names).sorted_indices()
        return replace(data, labels=labels, label_names=names, first_index=0, joined=False)

    seen = 0
    rows = ((n, line) for n, line in lines if line.strip() or n - start <= n_rows)
    for numbers, batch in batched(rows, len):
        seen += len(batch)
        yield from converted(numbers, batch, convert)
    if seen != n_rows:
        cause = f"the header declares {n_rows} rows but the file has {seen}"
        raise InputError(cause, source, start)


def _out_of_range(kind: str, value: object, count: int) -> str:
    declared = f"the header declares {count} {kind}s, 0 to {count - 1}"
    return f"{kind} {shown(str(value))} is out of range; {declared}"


def _parse(numbers: list[int], batch: list[str], source: str) -> Dataset:
    cells, bodies, fault = [], [], None
    for number, line in zip(numbers, batch, strict=True):
        line = line.partition("#")[0]
        if "qid:" in line:
            line = _QUERY.sub("", line)
        head, colon, rest = line.partition(":")
        index = "".join(head.split()[-1:]) if colon else ""
        head, body = head.rstrip().removesuffix(index), index + colon + rest
        if not _PAIRS.fullmatch(body):
            word = next((word for word in body.split() if not _PAIRS.fullmatch(word)), body)
            raise InputError(f"expected index:value, not {shown(word)}", source, number)
        names = [name for part in head.split(",") if (name := part.strip())]
        if any(len(name.split()) > 1 for name in names):
            cause = f"expected labels joined by commas, not {shown(head.strip())}"
            fault = fault or InputError(cause, source, number)
        cells.append(",".join(names))
        bodies.append(body)

    indptr = np.cumsum([0, *(body.count(":") for body in bodies)])
    rows = np.repeat(np.arange(len(batch)), np.diff(indptr))
    words = " ".join(bodies).replace(":", " ").split()

    def refuse(position: int, wrong: str) -> InputError:
        index, value = map(shown, words[2 * position : 2 * position + 2])
        cause = f"value {value} of feature {index} {wrong}"
        return InputError(cause, source, numbers[rows[position]])

    indices = np.fromiter(map(float, words[::2]), np.float64, len(rows))
    for position in np.flatnonzero(indices > MAX_INDEX)[:1]:
        cause = f"feature index {shown(words[2 * position])} is past the limit of {MAX_INDEX:,}"
        raise InputError(cause, source, numbers[rows[position]])
    parts = (to_numbers(words[1::2], refuse), indices.astype(np.int32), indptr)
    values = sparse.csr_array(parts, shape=(len(batch), int(indices.max(initial=-1)) + 1))
    values.sort_indices()
    for position in np.flatnonzero((np.diff(values.indices) == 0) & (np.diff(rows) == 0))[:1]:
        cause = f"feature index {values.indices[position]} occurs twice"
        raise InputError(cause, source, numbers[rows[position]])
    values.eliminate_zeros()
    return Dataset(
        source,
        np.array(numbers),
        *whole_cells(cells),
        values,
        columns=None,
        first_index=int(indices.min(initial=1)),
        joined=True,
        separators=(",",),
        label_fault=fault,
    )

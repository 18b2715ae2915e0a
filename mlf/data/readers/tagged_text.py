"""Text with its labels, a row a line: fastText's format and LibMultiLabel's."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from mlf.data.dataset import Dataset, indicators
from mlf.data.lines import Lines, batched
from mlf.data.options import ReadOptions
from mlf.errors import InputError

FASTTEXT_LABEL = re.compile(r"(?<!\S)__label__(\S*)")
_HEADERS = (["labels", "text"], ["label", "text"])


def read_fasttext(lines: Lines, source: str, options: ReadOptions) -> Iterator[Dataset]:
    """Yield batches. Every word that starts with __label__ is a label."""
    for numbers, batch in batched(((n, line) for n, line in lines if line.strip()), len):
        labels = [FASTTEXT_LABEL.findall(line) for line in batch]
        for number, names in zip(numbers, labels, strict=True):
            if "" in names:
                raise InputError("__label__ is not followed by a name", source, number)
        texts = [FASTTEXT_LABEL.sub("", line).strip() for line in batch]
        yield _batch(source, numbers, labels, texts, None)


def read_libmultilabel(lines: Lines, source: str, options: ReadOptions) -> Iterator[Dataset]:
    """Yield batches. Tabs divide an optional id, the labels and the text; nothing is quoted."""
    for numbers, rows in batched(_fields(lines, source), lambda row: len(row[-1])):
        ids = [row[0].strip() for row in rows] if len(rows[0]) == 3 else None
        labels = [row[-2].split() for row in rows]
        yield _batch(source, numbers, labels, [row[-1] for row in rows], ids)


def _fields(lines: Lines, source: str) -> Iterator[tuple[int, list[str]]]:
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
            raise InputError(cause, source, number)
        width = len(row)
        yield number, row


def _batch(
    source: str, numbers: list[int], labels: Sequence[list[str]], texts: list[str], ids: Any
) -> Dataset:
    unknown = next((n for n, names in zip(numbers, labels, strict=True) if "?" in names), None)
    return Dataset(
        source,
        np.array(numbers),
        *indicators([] if "?" in names else names for names in labels),
        sparse.csr_array((len(texts), 0)),
        texts=texts,
        ids=ids,
        unlabelled=InputError("the labels are unknown (?)", source, unknown) if unknown else None,
    )

"""fastText's format: a text a line, in which every word that starts with __label__ is a label."""

import logging
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

from mlf.data.arrivals import is_answering, look_ahead
from mlf.data.dataset import Dataset, tagged_texts
from mlf.data.faults import converted
from mlf.data.lines import Lines, batched
from mlf.data.options import ReadOptions
from mlf.errors import InputError

log = logging.getLogger("mlf")

_LABEL = re.compile(r"(?<!\S)__label__(\S*)")


def is_fasttext(head: list[str], options: ReadOptions) -> bool:
    return not options.columns and any(_LABEL.search(line) for line in head)


def read_fasttext(lines: Lines, source: str, options: ReadOptions) -> Iterator[Dataset]:
    """Yield batches."""
    may_doubt = is_answering()

    def convert(numbers: list[int], batch: list[str]) -> Dataset:
        nonlocal may_doubt
        labels = [_LABEL.findall(line) for line in batch]
        texts = [_LABEL.sub("", line).strip() for line in batch]
        data = tagged_texts(source, numbers, [" ".join(names) for names in labels], texts)
        for number in [n for n, names in zip(numbers, labels, strict=True) if "" in names][:1]:
            fault = InputError("__label__ is not followed by a name", source, number)
            data = replace(data, label_fault=fault)
        if may_doubt and any(line.startswith('{"') for line in batch):
            advice = "--format jsonl or --format text settles it"
            log.warning("%s: lines that look like JSON are read as text; %s", source, advice)
            may_doubt = False
        return data

    for numbers, batch in batched(((n, line) for n, line in _rows(lines) if line.strip()), len):
        yield from converted(numbers, batch, convert)


def _rows(lines: Lines) -> Lines:
    """Take a lone carriage return for a space, as fastText does, unless it ends every line."""
    head = look_ahead(lines, 1000)
    if len(head) > 2 and all(line.endswith("\r") for _, line in head[:-1]):
        yield from chain(head, lines)
        return
    start, pieces = 0, list[str]()
    for number, line in chain(head, lines):
        start = start if pieces else number
        pieces.append(line.removesuffix("\r"))
        if not line.endswith("\r"):
            yield start, " ".join(pieces)
            pieces = []
    if pieces:
        yield start, " ".join(pieces)

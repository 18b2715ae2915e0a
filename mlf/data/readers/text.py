"""Plain text: each line is a row without labels, whatever it looks like."""

from collections.abc import Iterator
from dataclasses import replace

from mlf.data.dataset import Dataset, tagged_texts
from mlf.data.faults import converted
from mlf.data.lines import Lines, batched
from mlf.data.options import ReadOptions
from mlf.errors import InputError


def read_text(lines: Lines, source: str, options: ReadOptions) -> Iterator[Dataset]:
    """Yield batches. An empty line is a row too, so that answers stay beside their lines."""

    def convert(numbers: list[int], batch: list[str]) -> Dataset:
        texts = [line.removesuffix("\n") for line in batch]
        data = tagged_texts(source, numbers, [""] * len(texts), texts)
        return replace(data, unlabelled=InputError("the format text has no labels", source))

    for numbers, batch in batched(lines, len):
        yield from converted(numbers, batch, convert)

"""A Parquet file, or a folder of them. A row's number stands for its line."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

from mlf.core.arrays import Labels
from mlf.data.dataset import Dataset
from mlf.data.lines import open_bytes
from mlf.data.options import ReadOptions
from mlf.data.readers.parquet_rows import copy_rows, parquet_rows
from mlf.data.tables.cells import TRUTH
from mlf.data.tables.label_columns import is_label_name
from mlf.data.tables.label_forms import clean
from mlf.data.tables.records import Records, read_records


def read_parquet(content: IO[bytes] | Path, source: str, options: ReadOptions) -> Iterator[Dataset]:
    """Yield batches. Cells mean what they do in JSON Lines, and NaN is a missing value."""
    numbered: dict[str, None] = {}

    def named() -> Records:
        for numbers, records, metadata in parquet_rows(content, source):
            classes = {} if options.label_names else _class_names(metadata)
            classes = {key: names for key, names in classes.items() if is_label_name(key, options)}
            for key, names in classes.items() if len(classes) == 1 else ():
                numbered.update(dict.fromkeys(names))
                for record in records:
                    record[key] = _named(record.get(key), names)
            yield numbers, records

    for batch in read_records(named(), source, options):
        yield replace(batch, numbered=tuple(numbered) if batch.joined else ())


def copy(data: Dataset, rows: Labels, file: IO[bytes]) -> None:
    if Path(data.source).is_dir():
        copy_rows(Path(data.source), data.source, rows, file)
    else:
        with open_bytes(data.source) as whole:
            copy_rows(whole, data.source, rows, file)


def _class_names(metadata: Any) -> dict[str, list[str]]:
    """Return the names of each column's numbers, as Hugging Face's datasets records them."""
    found = {}
    with suppress(AttributeError, LookupError, TypeError, ValueError):
        for key, kind in json.loads(metadata[b"huggingface"])["info"]["features"].items():
            kind = kind[0] if isinstance(kind, list) else kind.get("feature", kind)
            if isinstance(kind, dict) and kind.get("_type") == "ClassLabel":
                found[key] = [clean(str(name)) for name in kind["names"]]
    return {key: names for key, names in found.items() if {*map(str.lower, names)} - TRUTH.keys()}


def _named(value: object, names: list[str]) -> list[str] | None:
    """A number without a name, such as -1, means that the labels are withheld."""
    numbers: list[Any] = value if isinstance(value, list) else [value]
    if not all(isinstance(number, int) and 0 <= number < len(names) for number in numbers):
        return None
    return [names[number] for number in numbers]

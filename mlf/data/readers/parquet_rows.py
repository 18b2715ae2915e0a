"""The rows of Parquet shards, whose sizes are checked before they are unpacked."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import pairwise
from pathlib import Path
from typing import IO, Any
from urllib.parse import unquote

import numpy as np

from mlf.core.arrays import Ints, Labels
from mlf.data.folders import shards
from mlf.data.limits import MAX_COLUMNS, MAX_LINE, MAX_ROWS, check_expansion
from mlf.data.lines import BATCH_ROWS
from mlf.data.tables.records import Record
from mlf.data.tables.values import native
from mlf.errors import InputError

try:
    import pyarrow
    import pyarrow.compute
    import pyarrow.parquet
except ImportError:
    raise InputError("Parquet files need pyarrow: pip install 'mlf[tables]'") from None

log = logging.getLogger("mlf")

_SPLIT = re.compile(r"(?:train|test|validation)(?=[-./])")


def parquet_rows(
    content: IO[bytes] | Path, source: str
) -> Iterator[tuple[list[int], list[Record], dict[bytes, bytes] | None]]:
    """Yield batches of row numbers and rows, with their file's metadata."""
    first = 1
    with _reading(source):
        for file, partitions, packed in _files(content, source):
            plain = pyarrow.parquet.ParquetFile(file)
            _check_declared(plain.metadata, first - 1, packed, source)
            unpacked, schema = 0, plain.schema_arrow
            may_hold_nan = any(re.search("float|double", str(kind)) for kind in schema.types)
            for batch in _batches(file, plain):
                sizes = sum(map(_sizes, batch.columns), np.zeros(len(batch), np.int64))
                if sizes.max(initial=0) > MAX_LINE:
                    cause = f"the row is past the limit of {MAX_LINE:,} characters or values"
                    raise InputError(cause, source, first + int((sizes > MAX_LINE).argmax()))
                check_expansion(unpacked := unpacked + int(sizes.sum()), packed, source)
                cuts = np.flatnonzero(np.diff(np.cumsum(sizes) // (MAX_LINE // 4))) + 1
                if not len(cuts):  # then it fits unpacked, and is much quicker to convert
                    with suppress(pyarrow.ArrowException):
                        batch = batch.cast(pyarrow.schema(map(schema.field, batch.schema.names)))
                for start, stop in pairwise([0, *cuts.tolist(), len(batch)]):
                    rows: Any = batch[start:stop].to_pylist(maps_as_pydicts="strict")
                    rows = native(rows) if may_hold_nan else rows
                    numbers = list(range(first + start, first + stop))
                    yield numbers, [partitions | row for row in rows], schema.metadata
                first += len(batch)


def _batches(file: IO[bytes], plain: Any) -> Iterator[Any]:
    """A string that many rows repeat is held once, in the dictionary of its group of rows."""
    strings = [leaf.path for leaf in plain.schema if leaf.physical_type == "BYTE_ARRAY"]
    lazy = pyarrow.parquet.ParquetFile(file, metadata=plain.metadata, read_dictionary=strings)
    names = [name for name in lazy.schema_arrow.names if not name.startswith("__index_level_")]
    for group in range(lazy.num_row_groups):
        yield from filter(len, lazy.iter_batches(BATCH_ROWS, [group], names, use_threads=False))


def copy_rows(content: IO[bytes] | Path, source: str, rows: Labels, output: IO[bytes]) -> None:
    tables = []
    with _reading(source):
        for file, partitions, _ in _files(content, source):
            table = pyarrow.parquet.ParquetFile(file).read()
            for name in (name for name in partitions if name not in table.column_names):
                table = table.append_column(name, pyarrow.repeat(partitions[name], len(table)))
            tables.append(table)
        whole = pyarrow.concat_tables(tables, promote_options="permissive")
        try:
            kept = whole.filter(rows)
        except pyarrow.ArrowNotImplementedError:  # as for string_view, at any depth
            edges = np.flatnonzero(np.diff(np.r_[False, rows, False])).reshape(-1, 2)
            kept = pyarrow.concat_tables([whole[start:stop] for start, stop in edges])
    pyarrow.parquet.write_table(kept, output)


@contextmanager
def _reading(source: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (pyarrow.ArrowException, KeyError, ValueError, OverflowError, OSError) as error:
        cause = " ".join(str(error).split())
        raise InputError(f"damaged, or not a Parquet file ({cause})", source) from None


def _files(content: IO[bytes] | Path, source: str) -> Iterator[tuple[IO[bytes], Record, int]]:
    """Yield each file, the columns that its folders stand for (as lang=de does), and its size."""
    if not isinstance(content, Path):
        is_file = Path(source).is_file()
        yield content, {}, Path(source).stat().st_size if is_file else content.seek(0, 2)
        return
    paths = shards(content)
    found = (_SPLIT.match(path.relative_to(content).as_posix()) for path in paths)
    if len(splits := sorted({each[0] for each in found if each})) > 1:
        log.warning("%s: the shards of %s are read as one table", source, " and ".join(splits))
    for path in paths:
        pairs = (part.partition("=") for part in path.relative_to(content).parts[:-1])
        values = {key: unquote(value) for key, mark, value in pairs if mark}
        columns = {k: None if v == "__HIVE_DEFAULT_PARTITION__" else v for k, v in values.items()}
        with path.open("rb") as file:
            with _reading(str(path)):  # to name the shard that is damaged
                pyarrow.parquet.read_metadata(file)
            yield file, columns, path.stat().st_size


def _check_declared(metadata: Any, n_before: int, packed: int, source: str) -> None:
    """Refuse what the footer shows to be past a limit."""
    if n_before + metadata.num_rows > MAX_ROWS:
        raise InputError(f"the file is past the limit of {MAX_ROWS:,} rows", source)
    unpacked = 0
    for group in map(metadata.row_group, range(metadata.num_row_groups)):
        chunks = [group.column(place) for place in range(group.num_columns)]
        n_values = sum(chunk.num_values for chunk in chunks)
        if n_values > MAX_COLUMNS * max(1, group.num_rows):
            raise InputError(f"past the limit of {MAX_COLUMNS:,} columns", source)
        unpacked += sum(chunk.total_uncompressed_size for chunk in chunks) + 4 * n_values
    check_expansion(unpacked, packed, source)


def _sizes(array: Any) -> Ints:
    """Return each entry's number of bytes of text, or of values."""
    kind = array.type
    if isinstance(kind, pyarrow.BaseExtensionType):
        return _sizes(array.storage)
    if pyarrow.types.is_dictionary(kind):
        places = array.indices.cast("int64").fill_null(-1).to_numpy()
        return np.append(_sizes(array.dictionary), 1)[places]
    if pyarrow.types.is_struct(kind):
        return sum(map(_sizes, array.flatten()), np.zeros(len(array), np.int64))
    if pyarrow.types.is_map(kind):
        return _sizes(array.view(pyarrow.list_(kind.field(0))))
    if pyarrow.types.is_nested(kind):
        ends = np.cumsum(pyarrow.compute.list_value_length(array).fill_null(0).to_numpy())
        return np.diff(np.r_[0, np.cumsum(_sizes(array.flatten()))][np.r_[0, ends]])
    if str(kind) in ("string_view", "binary_view"):
        return _sizes(array.cast(pyarrow.large_binary()))
    if str(kind) in ("string", "binary", "large_string", "large_binary"):
        return pyarrow.compute.binary_length(array).cast("int64").fill_null(1).to_numpy()
    return np.full(len(array), kind.byte_width if pyarrow.types.is_fixed_size_binary(kind) else 1)

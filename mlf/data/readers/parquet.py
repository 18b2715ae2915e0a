"""Parquet files. A row's number stands for its line."""

from collections.abc import Iterator
from typing import IO

from mlf.core.arrays import Labels
from mlf.data.dataset import Dataset
from mlf.data.lines import BATCH_ROWS, open_bytes
from mlf.data.options import ReadOptions
from mlf.data.tables.records import Records, read_records
from mlf.errors import InputError

try:
    import pyarrow
    import pyarrow.parquet
except ImportError:
    raise InputError("Parquet files need pyarrow: pip install 'mlf[tables]'") from None


def read_parquet(file: IO[bytes], source: str, options: ReadOptions) -> Iterator[Dataset]:
    """Yield batches. Cells mean what they do in JSON Lines."""
    return read_records(_records(file, source), source, options)


def copy(data: Dataset, rows: Labels, file: IO[bytes]) -> None:
    with open_bytes(data.source) as whole:
        pyarrow.parquet.write_table(pyarrow.parquet.ParquetFile(whole).read().filter(rows), file)


def _records(file: IO[bytes], source: str) -> Records:
    first = 1
    try:
        table = pyarrow.parquet.ParquetFile(file)
        names = [name for name in table.schema_arrow.names if not name.startswith("__index_level_")]
        for batch in table.iter_batches(BATCH_ROWS, columns=names, use_threads=False):
            yield list(range(first, first + len(batch))), batch.to_pylist(maps_as_pydicts="strict")
            first += len(batch)
    except (pyarrow.ArrowException, KeyError, ValueError, OverflowError) as error:
        raise InputError(f"damaged, or not a Parquet file ({error})", source) from None

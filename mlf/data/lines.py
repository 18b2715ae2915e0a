"""Text files, plain or compressed: numbered lines in, batches of them, and text out."""

import bz2
import gzip
import lzma
import zlib
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, TypeAlias, TypeVar

from mlf.data.limits import MAX_LINE, MAX_ROWS
from mlf.errors import InputError
from mlf.files import PathLike, atomic_write

T = TypeVar("T")
Lines: TypeAlias = Iterator[tuple[int, str]]

COMPRESSIONS: dict[str, Any] = {".gz": gzip, ".bz2": bz2, ".xz": lzma}
BATCH_ROWS = 2048
BATCH_CHARACTERS = 2**20


def plain_name(path: PathLike) -> Path:
    """Return `path` without the suffix of its compression."""
    path = Path(path)
    return path.with_suffix("") if path.suffix.lower() in COMPRESSIONS else path


def read_lines(path: PathLike) -> Generator[tuple[int, str], None, None]:
    """Yield each line, with its ending as "\\n", and its number."""
    module = COMPRESSIONS.get(Path(path).suffix.lower())
    try:
        with (module.open if module else open)(path, "rt", encoding="utf-8-sig") as file:
            for number, line in enumerate(iter(lambda: file.readline(MAX_LINE + 1), ""), 1):
                if len(line) > MAX_LINE:
                    cause = f"the line is past the limit of {MAX_LINE:,} characters"
                    raise InputError(cause, path, number)
                if number > MAX_ROWS:
                    raise InputError(f"the file is past the limit of {MAX_ROWS:,} lines", path)
                yield number, line
    except UnicodeDecodeError:
        cause = "not UTF-8 text; save it as UTF-8 (in a spreadsheet, as CSV UTF-8)"
        raise InputError(cause, path) from None
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        cause = getattr(error, "strerror", None) or f"damaged or cut off ({error})"
        raise InputError(cause, path) from None


@contextmanager
def write_text(path: PathLike) -> Iterator[IO[str]]:
    """Yield a text file that replaces `path` at the end, compressed if the name says so."""
    module = COMPRESSIONS.get(Path(path).suffix.lower())
    with atomic_write(path, binary=bool(module)) as file:
        if module is None:
            yield file
        else:
            with module.open(file, "wt", encoding="utf-8", newline="") as packed:
                yield packed


def batched(rows: Iterable[tuple[int, T]], size: Callable[[T], int]) -> Iterator[tuple[Any, Any]]:
    """Yield line numbers and their rows, in lists of bounded length and total `size`."""
    numbers: list[int] = []
    batch: list[T] = []
    total = 0
    for number, row in rows:
        numbers.append(number)
        batch.append(row)
        total += size(row)
        if len(batch) == BATCH_ROWS or total > BATCH_CHARACTERS:
            yield numbers, batch
            numbers, batch, total = [], [], 0
    if batch:
        yield numbers, batch

"""Text files, plain or compressed: numbered lines in, batches of them, and text out."""

import bz2
import gzip
import io
import lzma
import re
import sys
import zipfile
import zlib
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import IO, Any, TypeAlias, TypeVar

from mlf.data.arrivals import is_answering, is_idle, watched
from mlf.data.formats import with_suffix
from mlf.data.limits import MAX_LINE, MAX_ROWS, MAX_UNPACKED, check_expansion
from mlf.errors import InputError
from mlf.system.files import STANDARD, PathLike, atomic_write

T = TypeVar("T")
Lines: TypeAlias = Iterator[tuple[int, str]]

# The standard library unpacks. xopen would replace only this table: it reads no .zip, which the
# docs promise, and it brings compiled packages, where mlf promises to need no compiler.
COMPRESSIONS: dict[str, Any] = {".gz": gzip, ".bz2": bz2, ".xz": lzma}
_NO_CONTENT = re.compile(r"/$|^__MACOSX/|(?:^|/)\.[^/]*$")  # folders, and what macOS adds
BATCH_ROWS = 2048
BATCH_CHARACTERS = 2**20


def plain_name(path: PathLike) -> Path:
    """Return `path` without the suffix of its compression."""
    path = Path(path)
    return path.with_suffix("") if path.suffix.lower() in (*COMPRESSIONS, ".zip") else path


def content_suffix(path: PathLike) -> str:
    """Return the suffix, in lower case, of what a file holds once it is unpacked."""
    if Path(path).suffix.lower() == ".zip":
        with open_bytes(path) as member:
            return Path(member.name).suffix.lower()
    return plain_name(path).suffix.lower()


@contextmanager
def open_bytes(path: PathLike) -> Iterator[IO[bytes]]:
    """Yield a file's unpacked content, or stdin for "-". A failure to read it is bad input."""
    suffix = Path(path).suffix.lower()
    try:
        if path == STANDARD:
            yield sys.stdin.buffer
        elif suffix == ".zip":
            with zipfile.ZipFile(path) as archive, _only_member(archive, path) as member:
                yield member
        else:
            with (COMPRESSIONS[suffix].open if suffix in COMPRESSIONS else open)(
                path, "rb"
            ) as file:
                yield file
    except (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        cause = getattr(error, "strerror", None) or f"damaged or cut off ({error})"
        raise InputError(cause, path) from None


def _only_member(archive: zipfile.ZipFile, path: PathLike) -> IO[bytes]:
    names = [name for name in archive.namelist() if not _NO_CONTENT.search(name)]
    if len(names) != 1:
        raise InputError(f"the archive holds {len(names)} files, not one table; unpack it", path)
    try:
        return archive.open(names[0])
    except RuntimeError:
        cause = "the archive is encrypted, or packed in an unusual way; unpack it"
        raise InputError(cause, path) from None


def first_bytes(file: IO[bytes]) -> bytes:
    """Return four bytes, which are still there to be read."""
    if hasattr(file, "peek"):
        return file.peek(4)[:4]
    head = file.read(4)
    file.seek(0)
    return head


def read_lines(path: PathLike, *, returns: bool = False) -> Generator[tuple[int, str], None, None]:
    """Yield each line's number, and the line with its ending as "\\n".

    With `returns`, a line that ends in a lone carriage return keeps it.
    """
    with open_bytes(path) as file, closing(line_pieces(file, path, returns=returns)) as pieces:
        yield from whole_lines(pieces, path)


def line_pieces(
    packed: IO[bytes], path: PathLike, *, returns: bool = False
) -> Generator[tuple[int, str], None, None]:
    """As `read_lines`, but a line past the limit comes in pieces."""
    newline = "" if returns else None
    file = io.TextIOWrapper(watched(packed), "utf-8-sig", newline=newline)
    number, total = 1, 0
    try:
        for line in iter(lambda: file.readline(MAX_LINE + 1), ""):
            if number > MAX_ROWS:
                raise InputError(f"the file is past the limit of {MAX_ROWS:,} lines", path)
            if (total := total + len(line)) > MAX_UNPACKED and plain_name(path) != Path(path):
                check_expansion(total, Path(path).stat().st_size, path)
            yield number, line[:-2] + "\n" if line.endswith("\r\n") else line
            number += line[-1] in "\r\n"
    except UnicodeDecodeError as error:
        number += error.object.count(b"\n", 0, error.start)
        cause = "not UTF-8 text; save it as UTF-8 (in a spreadsheet, as CSV UTF-8)"
        raise InputError(cause, path, number) from None
    finally:
        if not file.closed:
            file.detach()  # or it would close stdin


def whole_lines(pieces: Lines, path: PathLike) -> Lines:
    """Refuse a line that is past the limit."""
    for number, line in pieces:
        if len(line) > MAX_LINE:
            raise InputError(f"the line is past the limit of {MAX_LINE:,} characters", path, number)
        yield number, line


@contextmanager
def write_bytes(path: PathLike, usual_suffix: str = "") -> Iterator[IO[bytes]]:
    """Yield a file that replaces `path` at the end, compressed if the name says so.

    The file in a .zip gets the `usual_suffix`, unless the name shows its format.
    """
    suffix, member = Path(path).suffix.lower(), plain_name(path).name
    member += "" if with_suffix(Path(member).suffix) else usual_suffix
    with atomic_write(path, binary=True) as file, ExitStack() as stack:
        if suffix == ".zip":
            archive = stack.enter_context(zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED))
            yield stack.enter_context(archive.open(member, "w", force_zip64=True))
        elif suffix in COMPRESSIONS:
            yield stack.enter_context(COMPRESSIONS[suffix].open(file, "wb"))
        else:
            yield file


@contextmanager
def write_text(path: PathLike, usual_suffix: str = "") -> Iterator[IO[str]]:
    """As `write_bytes`, for UTF-8 text."""
    if plain_name(path) == Path(path):
        with atomic_write(path) as file:
            yield file
    else:
        with (
            write_bytes(path, usual_suffix) as packed,
            io.TextIOWrapper(packed, "utf-8", newline="") as file,
        ):
            yield file


def batched(
    rows: Iterable[tuple[int, T | InputError]], size: Callable[[T], int]
) -> Iterator[tuple[list[int], list[T | InputError]]]:
    """Yield line numbers and their rows, in lists of bounded length and total `size`.

    Only while rows are being answered can an error stand for one.
    """
    numbers: list[int] = []
    batch: list[T | InputError] = []
    total = 0
    try:
        for number, row in rows:
            total += 0 if isinstance(row, InputError) else size(row)
            numbers.append(number)
            batch.append(row)
            if len(batch) == BATCH_ROWS or total > BATCH_CHARACTERS or is_idle():
                yield numbers, batch
                numbers, batch, total = [], [], 0
    except (InputError, EOFError):
        if is_answering() and batch:
            yield numbers, batch
        raise
    if batch:
        yield numbers, batch

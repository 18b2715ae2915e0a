"""Where and how mlf writes. A failed or killed command leaves the old output whole."""

import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import IO, Any, TypeAlias

from mlf.errors import InputError
from mlf.system.temporaries import temporary_file, temporary_folder

PathLike: TypeAlias = str | os.PathLike[str]

STANDARD = "-"  # in place of a path: stdin or stdout

_DESCRIPTOR = re.compile(r"/(?:dev|proc/self)/fd/([0-9]+)")
# Some spreadsheets skip what cannot be seen, and take the full-width signs too.
_FORMULA = re.compile(r"['\s\x00-\x1f\u200b\ufeff]*[-=+@＝＋－＠\t\r\n]")


@contextmanager
def reading(path: PathLike) -> Iterator[None]:
    """Report a failure to open or read `path` as bad input."""
    try:
        yield
    except OSError as error:
        raise InputError(error.strerror or "cannot be read", path) from None


def make_folder(path: Path, inner: str = "") -> None:
    try:
        (path / inner).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot serve as a folder: {error.strerror}", path) from None


def check_output(path: PathLike, *inputs: PathLike | None) -> None:
    """Refuse, before the work starts, a path that cannot be written or is one of `inputs`."""
    if path == STANDARD:
        return
    target = Path(path)
    if target.is_dir() or str(path).endswith(os.sep):
        raise InputError("is a folder; name a file to write", path)
    if _is_stream(target) and not target.is_file():
        return
    folder = target.resolve().parent
    if not folder.is_dir():
        raise InputError(f"the folder {target.parent} does not exist", path)
    if not _is_stream(target) and not os.access(folder, os.W_OK | os.X_OK):
        raise InputError(f"the folder {target.parent} is not writable", path)
    if any(
        Path(other).resolve() == target.resolve() for other in inputs if other and other != STANDARD
    ):
        raise InputError("this command uses the file already; name another for the output", path)


@contextmanager
def atomic_write(path: PathLike, *, binary: bool = False) -> Iterator[IO[Any]]:
    """Yield a file that replaces `path` if the block ends well. Text is UTF-8, newlines as is."""
    check_output(path)
    kind = "b" if binary else ""
    settings: dict[str, Any] = {} if binary else {"encoding": "utf-8", "newline": ""}
    if path == STANDARD or _is_stream(Path(path)):
        with _open_stream(path, kind, settings) as stream:
            if binary:  # a writer of archives seeks back, which a file opened by >> ignores
                with tempfile.TemporaryFile() as whole:
                    yield whole
                    whole.seek(0)
                    shutil.copyfileobj(whole, stream)
            else:
                yield stream
            stream.flush()
        return
    target = Path(path).resolve()  # write through a symbolic link, not over it
    with temporary_file(target, "w" + kind, **settings) as (draft, file):
        if target.exists():
            draft.chmod(target.stat().st_mode & 0o777 | 0o600)
        yield file
        file.flush()
        os.fsync(file.fileno())
        file.close()
        if target.exists():
            draft.chmod(target.stat().st_mode & 0o777)
        draft.replace(target)


def _open_stream(path: PathLike, kind: str, settings: dict[str, Any]) -> Any:
    sys.stdout.flush()
    if path == STANDARD:
        return nullcontext(sys.stdout.buffer if kind else sys.stdout)
    # Opened anew, the file behind a descriptor would be emptied and written from its start.
    descriptor = _descriptor(Path(path))
    return open(path if descriptor is None else os.dup(descriptor), "w" + kind, **settings)


def is_stdout(path: PathLike) -> bool:
    return path == STANDARD or (os.path.exists(path) and _descriptor(Path(path)) == 1)


@contextmanager
def as_file(path: str) -> Iterator[str]:
    """Yield `path`, or for "-" a temporary copy of stdin, which can be read twice."""
    if path != STANDARD:
        yield path
        return
    with temporary_folder(Path(tempfile.gettempdir(), "stdin")) as folder:
        folder.chmod(0o700)
        copy = folder / "stdin"
        with copy.open("wb") as file:
            shutil.copyfileobj(sys.stdin.buffer, file)
        try:
            yield str(copy)
        except InputError as error:
            source = path if error.file == str(copy) else error.file
            raise InputError(error.cause, source, error.line) from None


def as_spreadsheet_text(cell: str) -> str:
    """Return a CSV cell that no spreadsheet runs as a formula."""
    return "'" + cell if _FORMULA.match(cell) else cell


def from_spreadsheet_text(cell: str) -> str:
    """Undo `as_spreadsheet_text`."""
    return cell[1:] if as_spreadsheet_text(cell[1:]) == cell else cell


def _is_stream(path: Path) -> bool:
    """Tell a pipe, device or open descriptor, which a rename would destroy, from a file."""
    return path.exists() and (not path.is_file() or _descriptor(path) is not None)


def _descriptor(path: Path) -> int | None:
    """Return the number of the open file that a name such as /dev/stdout leads to."""
    while not (found := _DESCRIPTOR.fullmatch(os.path.abspath(path))):
        if not path.is_symlink():
            return None
        path = path.parent / path.readlink()
    return int(found[1])
